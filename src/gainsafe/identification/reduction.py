"""A system of low order that matches the likeliest plant within the posterior's doubt.

It is a vector fit (Gustavsen and Semlyen, 1999) to the frequency response, with poles that all paths share.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gainsafe.identification.ensemble import Ensemble
from gainsafe.log import Array
from gainsafe.signals.filters import AtPoints, Complex

_ORDERS = (*range(1, 11), 12, 14, 17, 20, 25, 30)  # poles that are tried, in turn
_POINTS = 250  # frequencies, evenly in their logarithm
_RELOCATIONS = 12  # of the poles; they seldom move after five
_CLOSE = 0.03  # of the gain, a match that needs no bettering however sure the posterior is
_NEGLIGIBLE = 0.01  # and the same, of the gain at the slowest swing that the logs show
_WITHIN = 1.0  # standard deviations of the posterior, at the worst frequencies


@dataclass(frozen=True, eq=False)
class ModalModel:
    """Each path is `residues[output, input] @ (zI - A)⁻¹ b`, where (A, b) is the real form of the poles."""

    poles: Complex  # one of each complex pair
    residues: Array

    def matrices(self) -> tuple[NDArray[np.floating], ...]:
        """A, B and C, with one copy of the poles for each input or, if they are fewer, each output."""
        (a, b), (outputs, inputs, _) = _real_form(self.poles), self.residues.shape
        if inputs <= outputs:
            return (
                np.kron(np.eye(inputs), a),
                np.kron(np.eye(inputs), b[:, None]),
                self.residues.reshape(outputs, -1),
            )
        entries = self.residues.swapaxes(1, 2).reshape(-1, inputs)
        return np.kron(np.eye(outputs), a.T), entries, np.kron(np.eye(outputs), b[None])


def reduce(ensemble: Ensemble) -> ModalModel:
    """The lowest order that is close enough, or else the closest. It is stable if the likeliest plant is."""
    plants, length = ensemble.plants, ensemble.length
    angles = np.geomspace(0.05 / length, np.pi, _POINTS)
    peaks = [np.angle(pole) + np.log(abs(pole)) * np.linspace(-4, 4, 17) for pole in plants.basis.poles]
    angles = np.clip(np.concatenate([angles, *peaks]), angles[0], np.pi)
    draws = plants.transfer(plants.basis.at(AtPoints(1j * angles))).gain.reshape(-1, len(plants), len(angles))
    target = draws[:, 0]
    doubt = np.quantile(abs(draws - target[:, None]), 0.63, axis=1)  # the rms, were they complex normal
    slow = abs(target[:, [np.argmax(angles > 2 * np.pi / length)]])
    weights = 1 / (_WITHIN * doubt + _CLOSE * abs(target) + _NEGLIGIBLE * slow + 1e-300)
    z, unstable, fits = np.exp(1j * angles), ensemble.unstable_poles(1e-3 / length), []
    for order in _ORDERS:
        poles = _poles(z, target, weights, order, unstable)
        basis = _partial_fractions(poles, z)
        residues = np.array([_solve(basis * w[:, None], x * w) for x, w in zip(target, weights, strict=True)])
        error = float(np.quantile(abs(residues @ basis.T - target) * weights, 0.98, axis=1).max())
        fits.append((error, ModalModel(poles, residues.reshape(len(plants.outputs), len(plants.inputs), -1))))
        if error < 1:
            break
    return min(fits, key=lambda fit: fit[0])[1]


def _poles(z: Complex, target: Complex, weights: Array, order: int, unstable: int) -> Complex:
    """Each round finds a σ for which σ times the target has the present poles. Its zeros are the next."""
    slowest = np.angle(z).min()
    pairs = np.exp(np.geomspace(100 * slowest, 2.0, order // 2) * (1j - 0.3))
    poles = np.append(pairs, [np.exp(-50 * slowest)] * (order % 2))
    for _ in range(_RELOCATIONS):
        basis, rows = _partial_fractions(poles, z), []
        for x, w in zip(target, weights, strict=True):
            block = np.hstack([basis, -x[:, None] * basis, x[:, None]]) * w[:, None]
            rows.append(np.linalg.qr(np.vstack([block.real, block.imag])).R[order : 2 * order, order:])
        system, (a, b) = np.vstack(rows), _real_form(poles)
        zeros = np.linalg.eigvals(a - np.outer(b, _solve(system[:, :-1], system[:, -1]))).astype(complex)
        zeros = zeros[np.argsort(np.where(abs(zeros) > 1, abs(zeros - 1), np.inf), kind="stable")]
        mirrored = (abs(zeros) > 1) & (np.arange(order) >= unstable)
        zeros[mirrored] = 1 / zeros[mirrored].conj()
        poles = zeros[zeros.imag >= 0]
    return poles


def _real_form(poles: Complex) -> tuple[Array, Array]:
    size = len(poles) + np.count_nonzero(poles.imag)
    a, b, at = np.zeros((size, size)), np.zeros(size), 0
    for pole in poles:
        width = 2 if pole.imag else 1
        block = np.array([[pole.real, pole.imag], [-pole.imag, pole.real]])
        a[at : at + width, at : at + width], b[at] = block[:width, :width], 1.0
        at += width
    return a, b


def _partial_fractions(poles: Complex, z: Complex) -> Complex:
    """(points, states): (zI - A)⁻¹ b."""
    columns = []
    for pole in poles:
        up, down = 1 / (z - pole), 1 / (z - pole.conjugate())
        columns += [(up + down) / 2, 1j * (up - down) / 2] if pole.imag else [up]
    return np.array(columns).T


def _solve(matrix: Complex | Array, target: Complex | Array) -> Array:
    """The real least-squares solution."""
    real = np.vstack([matrix.real, matrix.imag])
    scales = np.linalg.norm(real, axis=0) + 1e-300
    return np.linalg.lstsq(real / scales, np.append(target.real, target.imag))[0] / scales
