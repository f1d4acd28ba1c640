"""Hyper-parameters by maximum a posteriori.

Maximum likelihood alone is overconfident on few or similar points: it can drive the amplitude to
zero. So each hyper-parameter has a log-normal prior, centred on the value that it starts from.
"""

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize

from gainsafe.errors import GainsafeError
from gainsafe.gp.process import GP
from gainsafe.log import Array

REACH = 5.0  # prior standard deviations that the search may go from the start


def fit(
    prior: GP,
    x: Array,
    y: Array,
    *,
    spread: float | Array = 1.0,
    noise_spread: float = 1.0,
    known_noise: float | Array = 0.0,
    iterations: int = 50,
) -> GP:
    """Fit `prior`'s kernel and noise to the measurements, and return it conditioned on them.

    `spread` is the prior standard deviation of each of `kernel.log_parameters` (one number, or one
    each), and `noise_spread` that of the noise's logarithm. Zero holds a value fixed. `known_noise`
    is a standard deviation, per point if need be, that adds to the fitted noise.
    """
    spreads = np.append(np.broadcast_to(spread, prior.kernel.log_parameters.shape), noise_spread)
    if not np.all(np.isfinite(spreads) & (spreads >= 0)):
        raise GainsafeError(f"The priors' spreads are {spreads}. Give finite numbers, zero or more.")

    def posterior(offset: Array) -> GP:
        kernel = prior.kernel.with_log_parameters(prior.kernel.log_parameters + (spreads * offset)[:-1])
        noise = float(prior.noise * np.exp(noise_spread * offset[-1]))
        return GP(kernel, noise=noise, mean=prior.mean).condition(x, y, noise=np.hypot(noise, known_noise))

    def loss(offset: Array) -> tuple[float, Array]:
        gp = posterior(offset)
        return offset @ offset / 2 - gp.log_likelihood, offset - spreads * likelihood_gradient(gp)

    bounds = [(-REACH, REACH)] * len(spreads)
    options = {"maxiter": iterations, "ftol": 1e-6}
    found = minimize(
        loss, np.zeros(len(spreads)), jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    return posterior(found.x)


def likelihood_gradient(gp: GP) -> Array:
    """Gradient of `gp.log_likelihood` in the kernel's `log_parameters`, then in the log of its noise."""
    # d log p = ½ tr((α αᵀ - K⁻¹) dK), summed over outputs
    weights = gp.weights.reshape(len(gp.x), -1)
    lower = lapack.dpotri(gp.factor, lower=True)[0]
    inverse = lower + np.tril(lower, -1).T
    pull = (weights @ weights.T - weights.shape[1] * inverse) / 2
    return np.append(gp.kernel.gradient(gp.x, pull), 2 * gp.noise**2 * np.trace(pull))
