"""A linear predictor of one signal: the ARX model y[k] = Σ a[i] y[k-i] + Σ b[j] r[k-j] + c.

Its inputs r are the run's references, so what follows them goes into b. A transient, a limit cycle and a
resonance that noise drives all show in the poles.
"""

import cmath
import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gainsafe.log import Array

FLOOR = 5e-4  # white noise assumed at least, as a share of the signal's range: finer detail is no mode
_ORDER = 12  # two modes, a drift, and room to model the sensor's noise


class Autoregression:
    """The least-squares fit to one stretch at one rate. `data` holds the signal, then the references."""

    def __init__(self, data: Array, interval: float, span: float) -> None:
        self.samples, self.interval, self._span = data[0], interval, span
        ranges = np.r_[span, np.ptp(data[1:], axis=1)]
        data = (data - data.mean(axis=1, keepdims=True))[ranges > 0] / ranges[ranges > 0, None]
        self._order = order = min(max(data.shape[1] // (3 + 2 * len(data)), 2), _ORDER)
        self.cramped = len(data) > 1 and order < 8  # too few lags to follow a reference of four tones
        lagged = sliding_window_view(data, order + 1, axis=1)[..., ::-1]
        self._own, target = lagged[0], lagged[0, :, 0]
        self._regressors = np.column_stack([lagged[0, :, 1:], *lagged[1:], np.ones(len(target))])
        gram, self._moments = self._regressors.T @ self._regressors, self._regressors.T @ target
        self._gram = gram + np.diag(np.where(np.arange(len(gram)) < order, FLOOR**2, 1e-9) * len(target))
        inverse = np.linalg.inv(self._gram)
        coefficients = inverse @ self._moments
        spare = max(len(target) - np.sum(inverse * gram), 1)
        variance = np.sum((target - self._regressors @ coefficients) ** 2) / spare + FLOOR**2
        self._covariance = variance * inverse[:order, :order]
        self._denominator = np.append(1, -coefficients[:order])
        self.blur = float(np.sqrt(order / len(target) / 2))  # standard error of its spectrum's log amplitude

    def poles(self, slowest: float, fastest: float) -> Iterator[tuple[complex, float]]:
        """Those between these angles a sample, and real ones that grow; each with its standard error."""
        companion = np.eye(self._order, k=-1)
        companion[0] = -self._denominator[1:]
        roots = np.linalg.eigvals(companion).astype(complex)
        angles = np.abs(np.angle(roots))
        swinging = (roots.imag >= 0) & (np.abs(roots) > 0.3) & (angles > slowest) & (angles <= fastest)
        roots = roots[swinging | ((angles == 0) & (roots.real > 1))]
        degrees = np.arange(self._order, 0, -1)
        powers = roots[:, None] ** (degrees - 1)
        slopes = powers @ (degrees * self._denominator[:-1])
        shifts = (powers / (slopes * roots)[:, None]).real  # of each growth rate, with each coefficient
        errors = np.sqrt(np.abs(np.sum(shifts @ self._covariance * shifts, axis=1)))
        for root, error in zip(roots.tolist(), errors.tolist(), strict=True):
            pole = cmath.log(complex(root.real, abs(root.imag))) / self.interval
            yield pole, error / self.interval

    def envelope(self, pole: complex) -> Array:
        """The signal filtered by the denominator without this pole, less what the references explain."""
        root = cmath.exp(pole * self.interval)
        others = np.polydiv(self._denominator, [1, -root])[0]
        state = self._own[:, :-1] @ others * (root ** (self._order - 1) / np.polyval(others, root))
        forced = self._regressors[:, self._order :]
        free = state - forced @ np.linalg.solve(self._gram[self._order :, self._order :], forced.T @ state)
        return self._span * np.abs(free) * (2 if abs(root.imag) > 1e-9 else 1)

    def prominence(self, pole: complex) -> float:
        """The log of the power at this pole over that an octave to either side, less what chance gives.

        The sides' geometric mean cancels any slope of the spectrum.
        """
        waves = _octaves(pole.imag * self.interval)[:, None] ** np.arange(self._order + 1)
        return min(_height(waves @ a) for a in (self._denominator, self._alone)) - self.blur

    def implied_prominence(self, pole: complex) -> float:
        """That of a spectrum with this mode and no other."""
        root, points = cmath.exp(pole * self.interval), _octaves(pole.imag * self.interval)
        return _height((points - root) * (points - root.conjugate()))

    @cached_property
    def _alone(self) -> Array:
        """The denominator of a fit without the references, in which no zero of theirs hides a pole."""
        own = np.append(np.arange(self._order), -1)
        return np.append(1, -np.linalg.solve(self._gram[np.ix_(own, own)], self._moments[own])[:-1])


def _octaves(angle: float) -> Any:
    """Points on the unit circle: at this angle, below it, and above it if there is room."""
    return np.exp(1j * np.array([angle, angle / 2, min(2 * angle, np.pi) if angle < 2 else angle / 2]))


def _height(denominator: Any) -> float:
    at, below, above = np.abs(denominator).tolist()
    return math.log((below * above + 1e-30) / (at**2 + 1e-30))
