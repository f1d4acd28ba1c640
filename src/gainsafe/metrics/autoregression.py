"""A linear predictor of one signal: the ARX model y[k] = Σ a[i] y[k-i] + Σ b[j] r[k-j] + c.

Its inputs r are the run's references, so what follows them goes into b. A transient, a limit cycle and a
resonance that noise drives all show in the poles.
"""

import cmath
import math
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import accumulate

import numpy as np

from gainsafe.log import Array

FLOOR = 5e-4  # white noise assumed at least, as a share of the signal's range: finer detail is no mode
_ORDER = 12  # two modes, a drift, and room to model the sensor's noise


class Autoregression:
    """The least-squares fit to one stretch at one rate. `data` holds the signal, then the references."""

    def __init__(self, data: Array, interval: float, span: float) -> None:
        self.samples, self.interval, self._span = data[0], interval, span
        ranges = data.max(axis=1, keepdims=True) - data.min(axis=1, keepdims=True)
        ranges[0] = span
        moving = ranges[:, 0] > 0
        data = (data - data.sum(axis=1, keepdims=True) / data.shape[1])[moving] / ranges[moving]
        self._order = order = min(max(data.shape[1] // (3 + 2 * len(data)), 2), _ORDER)
        self.cramped = len(data) > 1 and order < 8  # too few lags to follow a reference of four tones
        self._lagged, equations = _lagged(data, order), data.shape[1] - order
        target, regressors = self._lagged[0], self._lagged[1:]
        products = self._lagged @ self._lagged.T
        gram, self._moments = products[1:, 1:], products[0, 1:]
        self._gram = gram + equations * _ridge(order, len(gram))
        self._inverse = np.linalg.inv(self._gram)
        coefficients = self._inverse @ self._moments
        residual = target - coefficients @ regressors
        spare = max(equations - float(np.vdot(self._inverse, gram)), 1)
        self._variance = float(residual @ residual) / spare + FLOOR**2
        self._denominator = [1.0, *(-coefficients[:order]).tolist()]
        self.blur = math.sqrt(order / equations / 2)  # standard error of its spectrum's log amplitude

    def poles(self, slowest: float, fastest: float) -> Iterator[tuple[complex, float]]:
        """Those between these angles a sample, and real ones that grow; each with its standard error."""
        order = self._order
        companion = np.eye(order, k=-1)
        companion[0] = [-a for a in self._denominator[1:]]
        found = [x for x in np.linalg.eigvals(companion).tolist() if _is_mode(complex(x), slowest, fastest)]
        if not found:
            return
        roots, degrees = np.array(found, dtype=complex), np.arange(order, 0, -1)
        powers = roots[:, None] ** (degrees - 1)
        slopes = powers @ (degrees * self._denominator[:-1])
        shifts = (powers / (slopes * roots)[:, None]).real  # of each growth rate, with each coefficient
        variances = self._variance * np.vecdot(shifts @ self._inverse[:order, :order], shifts)
        for root, variance in zip(found, variances.tolist(), strict=True):
            pole = cmath.log(complex(root.real, abs(root.imag))) / self.interval
            yield pole, math.sqrt(abs(variance)) / self.interval

    def envelope(self, pole: complex) -> Array:
        """The signal filtered by the denominator without this pole, less what the references explain."""
        root, order = cmath.exp(pole * self.interval), self._order
        others = list(accumulate(self._denominator[:-1], lambda carry, a: carry * root + a, initial=0j))[1:]
        weights = np.array(others) * (root ** (order - 1) / _value(others, root))
        state = np.array([weights.real, weights.imag]) @ self._lagged[:order]
        forced = self._lagged[order + 1 :]
        free = state - np.linalg.solve(self._gram[order:, order:], forced @ state.T).T @ forced
        return self._span * np.hypot(*free) * (2 if abs(root.imag) > 1e-9 else 1)

    def prominence(self, pole: complex) -> float:
        """The log of the power at this pole over that an octave to either side, less what chance gives.

        The sides' geometric mean cancels any slope of the spectrum.
        """
        angle = pole.imag * self.interval
        return min(_height(self._denominator, angle), _height(self._alone, angle)) - self.blur

    def implied_prominence(self, pole: complex) -> float:
        """That of a spectrum with this mode and no other."""
        root = cmath.exp(pole * self.interval)
        return _height([1.0, -2 * root.real, abs(root) ** 2], pole.imag * self.interval)

    @cached_property
    def _alone(self) -> list[float]:
        """The denominator of a fit without the references, in which no zero of theirs hides a pole."""
        own = np.array([*range(self._order), -1])
        return [1.0, *(-np.linalg.solve(self._gram[own[:, None], own], self._moments[own])[:-1]).tolist()]


def _lagged(data: Array, order: int) -> Array:
    """A row for each signal at each lag from 0 to `order`, and then a row of ones."""
    count, length = data.shape
    lagged = np.empty((count * (order + 1) + 1, length - order))
    for lag in range(order + 1):
        lagged[lag : -1 : order + 1] = data[:, order - lag : length - lag]
    lagged[-1] = 1.0
    return lagged


@cache
def _ridge(order: int, size: int) -> Array:
    """What each equation adds to the Gram matrix: the noise floor on the signal's own lags."""
    return np.diag(np.where(np.arange(size) < order, FLOOR**2, 1e-9))


def _is_mode(root: complex, slowest: float, fastest: float) -> bool:
    angle = abs(cmath.phase(root))
    return root.imag >= 0 and abs(root) > 0.3 and slowest < angle <= fastest if angle else root.real > 1


def _value(polynomial: Sequence[complex], point: complex) -> complex:
    """By Horner's rule, with the highest power first."""
    value = 0j
    for coefficient in polynomial:
        value = value * point + coefficient
    return value


def _height(denominator: Sequence[float], angle: float) -> float:
    """The log of its power at this angle, over that an octave below and, if there is room, above."""
    angles = angle, angle / 2, min(2 * angle, math.pi) if angle < 2 else angle / 2
    at, below, above = [abs(_value(denominator, cmath.rect(1, x))) for x in angles]
    return math.log((below * above + 1e-30) / (at**2 + 1e-30))
