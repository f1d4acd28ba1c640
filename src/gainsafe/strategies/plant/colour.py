"""The colour of a loop's noise. In closed loop, a fit that takes it for white is biased."""

from dataclasses import dataclass, field

import numpy as np

from gainsafe.log import Array
from gainsafe.strategies.plant.signals import delayed, divide, from_roots, multiply, roots

ORDER = 3
# Under white noise, a drift makes one slow zero, and a drift that the plant integrates makes a pair.
_ZEROS = (
    np.ones(1),
    *(np.array([1.0, -root]) for root in (0.6, 0.85, 0.95)),
    *(np.poly(np.exp(-rate * np.array([1 + 1j, 1 - 1j]))).real for rate in (0.04, 0.15)),
)
_ZERO_COUNTS = np.array([len(zero) - 1 for zero in _ZEROS])


@dataclass(frozen=True)
class Colour:
    """poles(q) noise = zero(q) white."""

    poles: Array = field(default_factory=lambda: np.ones(1))
    zero: Array = field(default_factory=lambda: np.ones(1))

    def whiten(self, signal: Array) -> Array:
        return divide(multiply(self.poles, signal), self.zero)

    def restore(self, white: Array) -> Array:
        return divide(multiply(self.zero, white), self.poles)

    @property
    def floor(self) -> float:
        """The variance of the sensor's own white noise, as a share of the whitened noise's."""
        fast = np.exp(-1j * np.linspace(np.pi / 2, np.pi, 8))
        return min(float(np.mean(abs(np.polyval(self.zero, fast) / np.polyval(self.poles, fast)) ** 2)), 1.0)

    def slow_part(self, noise: Array) -> Array:
        """The noise less the sensor's: the steady Kalman filter's estimate."""
        return noise - self.floor * self.whiten(noise)


def fit_colour(noise: Array, weights: Array, floor: float) -> Colour:
    """The model with the best information criterion, as if white noise of sd `floor` were added."""
    count = np.count_nonzero(weights)
    pulse = floor * np.linalg.norm(weights) * np.eye(1, noise.shape[1])  # it has white noise's spectrum
    noise, weights = np.vstack([noise, pulse]), np.vstack([weights, np.ones_like(pulse)])
    columns = (
        delayed(np.stack([divide(noise, zero) for zero in _ZEROS]), np.arange(ORDER + 1)) * weights[:, None]
    )
    grams = (columns @ columns.mT).sum(axis=1)
    best, lowest = Colour(), count * np.log(grams[0, 0, 0])
    for order in (1, ORDER):
        past = slice(1, order + 1)
        poles = -np.linalg.solve(grams[:, past, past] * (1 + 1e-12 * np.eye(order)), grams[:, past, :1])[
            ..., 0
        ]
        squares = grams[:, 0, 0] + np.vecdot(grams[:, 0, past], poles)
        criteria = count * np.log(abs(squares)) + (order + _ZERO_COUNTS) * np.log(count)
        if criteria.min() < lowest:
            k = int(np.argmin(criteria))
            best, lowest = Colour(stabilized(np.append(1.0, poles[k])), _ZEROS[k]), criteria[k]
    return best


def stabilized(polynomial: Array) -> Array:
    """The polynomial with each growing mode replaced by its mirror image, which decays."""
    modes = roots(polynomial)
    if not (abs(modes) > 1).any():
        return polynomial
    return from_roots(modes / np.maximum(abs(modes), 1) ** 2)
