"""The colour of a loop's noise. In closed loop, a fit that takes it for white is biased."""

from dataclasses import dataclass, field

import numpy as np

from gainsafe.log import Array
from gainsafe.strategies.plant.signals import delayed, divide, multiply

ORDER = 3
_ZEROS = (0.0, 0.6, 0.85, 0.95)  # a zero close to a pole is a faint drift under white noise


@dataclass(frozen=True)
class Colour:
    """poles(q) noise = zero(q) white."""

    poles: Array = field(default_factory=lambda: np.ones(1))
    zero: Array = field(default_factory=lambda: np.ones(1))

    def whiten(self, signal: Array) -> Array:
        return divide(multiply(self.poles, signal), self.zero)

    def restore(self, white: Array) -> Array:
        return divide(multiply(self.zero, white), self.poles)

    def draw_slow(self, rng: np.random.Generator, count: int, length: int) -> Array:
        """Draws for white noise of sd 1, less their white floor, which no metric measures."""
        size = 2 * length
        power = (
            abs(np.fft.rfft(self.zero, size)) ** 2 / np.maximum(abs(np.fft.rfft(self.poles, size)), 1e-9) ** 2
        )
        power[0] = 0.0  # a constant is part of the rest level
        excess = np.maximum(power - power[length // 2 :].mean(), 0)
        if not excess.any():
            return np.zeros((count, length))
        white = np.fft.rfft(rng.standard_normal(((count + 1) // 2, size)))
        return np.fft.irfft(white * np.sqrt(excess), size).reshape(-1, length)[:count]


def fit_colour(noise: Array, weights: Array, floor: float) -> Colour:
    """The model with the best information criterion, as if white noise of sd `floor` were added."""
    count = float(np.count_nonzero(weights))
    best, lowest = Colour(), count * np.log(np.sum((weights * noise) ** 2) + np.sum(weights**2) * floor**2)
    lags = np.arange(ORDER + 1)
    for root in _ZEROS:
        zero = np.array([1.0, -root])
        columns = delayed(divide(noise, zero), lags) * weights[:, None]
        gram = (columns @ columns.mT).sum(0)
        gram += np.sum(weights**2) * floor**2 * root ** abs(lags - lags[:, None]) / (1 - root**2)
        for order in (1, ORDER):
            past = slice(1, order + 1)
            poles = np.append(1.0, -np.linalg.solve(gram[past, past], gram[past, 0]))
            criterion = count * np.log(gram[0, : order + 1] @ poles) + (order + (root > 0)) * np.log(count)
            if criterion < lowest:
                best, lowest = Colour(poles, zero), criterion
    return Colour(stabilized(best.poles), best.zero)


def stabilized(polynomial: Array) -> Array:
    """The polynomial with each growing mode replaced by its mirror image, which decays."""
    roots = np.roots(polynomial)
    if not (abs(roots) > 1).any():
        return polynomial
    return np.poly(roots / np.maximum(abs(roots), 1) ** 2).real
