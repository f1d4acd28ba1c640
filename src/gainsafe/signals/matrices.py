"""Small matrices at very many points. The two leading axes are the matrix's, and the rest a batch.

One array operation for each entry is many times quicker than one LAPACK call for each point.
"""

import numpy as np

from gainsafe.signals.filters import Complex


def product(left: Complex, right: Complex) -> Complex:
    total = left[:, :1] * right[0]
    for k in range(1, len(right)):
        total += left[:, k : k + 1] * right[k]
    return total


def inverse(matrix: Complex) -> tuple[Complex, Complex]:
    """The inverse, which overwrites the matrix, and the determinant's phase as a unit number.

    Gauss-Jordan without pivoting. It suits matrices like I + L, whose leading minors are themselves the
    characteristic functions of fewer loops, and so vanish only by rare chance.
    """
    total = np.ones((), matrix.dtype)
    for k in range(len(matrix)):
        shrink = 1 / abs(matrix[k, k])  # in real numbers, which is several times quicker
        phase = matrix[k, k] * shrink
        total = total * phase
        matrix[k, k] = 1.0
        matrix[k] *= phase.conj() * shrink
        for row in (row for row in range(len(matrix)) if row != k):
            factor = matrix[row, k].copy()
            matrix[row, k] = 0.0
            matrix[row] -= factor * matrix[k]
    return matrix, total


def factorised(matrix: Complex) -> Complex:
    """L and U in the matrix's place, with reciprocals on the diagonal: a third of the inverse's work."""
    for k in range(len(matrix)):
        np.reciprocal(matrix[k, k], out=matrix[k, k])
        for row in matrix[k + 1 :]:
            row[k] *= matrix[k, k]
            row[k + 1 :] -= row[k] * matrix[k, k + 1 :]
    return matrix


def solved(factors: Complex, right: Complex) -> Complex:
    """The inverse of a `factorised` matrix times `right`, which it overwrites."""
    for k in range(len(factors) - 1):
        right[k + 1 :] -= factors[k + 1 :, k, None] * right[k]
    for k in reversed(range(len(factors))):
        right[k] *= factors[k, k]
        right[:k] -= factors[:k, k, None] * right[k]
    return right


def determinant(factors: Complex) -> Complex:
    """A positive multiple of a `factorised` matrix's."""
    total = factors[0, 0]
    for k in range(1, len(factors)):
        total = total * (1 / abs(total)) * factors[k, k]
    return total.conj()


def add_identity(matrix: Complex) -> Complex:
    for k in range(len(matrix)):
        matrix[k, k] += 1.0
    return matrix
