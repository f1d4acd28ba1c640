"""Conditioning on more points than an exact GP can take, or needs.

A few of the points, Z, determine the function at the rest to within a tolerance. The measurements
are projected onto them, with what the projection misses added to each one's noise (FITC). The result
is an ordinary GP on Z whose pseudo-measurements have correlated noise. For n points and m in Z it
costs O(n m²) time and O(m²) memory.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import blas, cho_solve, lapack, solve_triangular

from gainsafe.errors import GainsafeError
from gainsafe.gp.kernels import Kernel
from gainsafe.gp.process import GP, NOISE_FLOOR, cholesky, with_noise
from gainsafe.log import Array

MAX_INDUCING = 2000
CANDIDATES = 3000  # Z is chosen among this many points
ROWS = 2048  # projected at a time
TOLERANCE = 1e-4  # variance that Z may leave unexplained, as a share of the noise's


def inducing_points(kernel: Kernel, x: Array, variance: float, most: int) -> tuple[Array, Array]:
    """Rows of `x` that leave at most `variance` unexplained at the rest, and their kernel's lower factor."""
    if len(x) > CANDIDATES:
        x = x[np.random.default_rng(0).choice(len(x), CANDIDATES, replace=False)]
    matrix = kernel(x, x)
    variance = max(variance, 1e-12 * matrix.diagonal().max())
    factor, order, rank, _ = lapack.dpstrf(matrix.T, tol=variance, lower=True, overwrite_a=True)
    count = min(max(rank, 1), most)
    return x[order[:count] - 1], np.tril(factor[:count, :count])


def condition_sparse(prior: GP, x: Array, y: Array, *, most: int = MAX_INDUCING) -> GP:
    """`prior.condition(x, y)` for one output, through at most `most` inducing points."""
    if len(prior.x) or np.shape(y) != (len(x),) or not (np.isfinite(x).all() and np.isfinite(y).all()):
        raise GainsafeError(
            "Sparse conditioning takes a GP without data, and one finite value for each point."
        )
    kernel = prior.kernel
    inducing, factor = inducing_points(kernel, x, TOLERANCE * prior.noise**2, most)
    if len(x) <= min(most, 1.3 * len(inducing)):
        return prior.condition(x, y)

    inverse = lapack.dtrtri(factor, lower=True)[0]
    gram, moment = np.zeros_like(factor), np.zeros(len(factor))
    for first in range(0, len(x), ROWS):
        points, values = x[first : first + ROWS], y[first : first + ROWS] - prior.mean
        white = blas.dtrmm(1.0, inverse, kernel(points, inducing).T, lower=True, overwrite_b=True)
        total = kernel.diagonal(points)
        missed = np.maximum(total - np.einsum("ij,ij->j", white, white), NOISE_FLOOR * total)
        noise = np.sqrt(prior.noise**2 + missed)
        white /= noise
        gram += white @ white.T
        moment += white @ (values / noise)

    root = cholesky(with_noise(gram, 0.0))
    pseudo_noise = solve_triangular(root, factor.T, lower=True)
    joint = cholesky(factor @ factor.T + pseudo_noise.T @ pseudo_noise)
    residual = solve_triangular(joint, factor @ cho_solve((root, True), moment), lower=True)
    return replace(prior, x=inducing, factor=joint, residual=residual)
