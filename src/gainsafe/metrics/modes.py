"""The modes of a signal: the poles of a linear predictor, fitted at one sampling rate after another.

The predictor is an ARX model, y[k] = Σ a[i] y[k-i] + Σ b[j] r[k-j] + c, whose inputs r are the run's
references. What follows a reference goes into b. A transient, a limit cycle and a resonance that noise
drives all show in the poles, and the last has a large standard error, since it cannot be predicted far.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gainsafe.log import Array

MIN_SAMPLES = 16  # three or four equations for each coefficient of the smallest useful predictor
_ORDER = 12  # two modes, a drift, and room to model the sensor's noise
_MAX_ROWS = 2048  # at each rate; this bounds the work on a long log
_FLOOR = 5e-4  # white noise assumed at least, as a share of the range: finer detail is no mode
_SLOWEST = np.pi / 16  # radians a sample; a slower mode is left to a lower rate


@dataclass(frozen=True, eq=False)
class Mode:
    pole: complex  # growth rate + j frequency, in 1/s
    error: float  # standard error of the growth rate
    peak_damping: float  # the damping ratio that the height of its peak in the spectrum implies
    blur: float  # its relative standard error
    envelope: Array  # its amplitude along the samples, apart from all other modes
    samples: Array  # that it was fitted to
    interval: float  # between them, in seconds

    @property
    def duration(self) -> float:
        return len(self.samples) * self.interval

    @property
    def cycles(self) -> float:
        return self.pole.imag * self.duration / (2 * np.pi)

    @property
    def damping(self) -> float:
        """The damping ratio. A predictor has spare poles, which raise no peak and so read as well damped."""
        ratio, error = -self.pole.real / abs(self.pole), self.error / abs(self.pole)
        grows = max(self.peak_damping / 2, 2 * error) < -ratio
        return ratio if grows else max(ratio, self.peak_damping, error)

    @property
    def damping_error(self) -> float:
        by_peak = self.damping == self.peak_damping
        return max(self.error / abs(self.pole), self.blur * min(self.peak_damping, 1) * by_peak)

    @cached_property
    def swing(self) -> Array:
        """The amplitude of the samples themselves near this frequency, over two cycles at a time.

        Unlike `envelope` it needs no model, and it follows a cycle whose period wanders.
        """
        angle = self.pole.imag * self.interval
        length = min(round(4 * np.pi / angle), len(self.samples) - 1)
        window = np.hanning(length + 1)[:-1]
        wave = window * np.exp(1j * angle * np.arange(length))
        return np.abs(np.convolve(np.diff(self.samples), wave, "valid")) / (window.sum() * np.sin(angle / 2))


def find_modes(signal: Array, references: Sequence[Array], interval: float, span: float) -> Iterator[Mode]:
    """The modes of evenly sampled data, from a signal of range `span`. Several rates may show one mode."""
    data = np.array([signal, *(x for x in references if np.ptp(x) > 0)])
    fastest = np.pi
    while (count := data.shape[1]) >= MIN_SAMPLES:
        slowest = _SLOWEST if count >= 2 * MIN_SAMPLES else 0.0
        yield from _fit(data[:, -_MAX_ROWS:], interval, span, slowest, fastest)
        data = (data[:, count % 2 :: 2] + data[:, count % 2 + 1 :: 2]) / 2
        interval, fastest = 2 * interval, 0.6 * np.pi  # above that, averaging lets aliases through


def _fit(data: Array, interval: float, span: float, slowest: float, fastest: float) -> Iterator[Mode]:
    ranges = np.ptp(data, axis=1)
    if ranges[0] <= _FLOOR * span:
        return
    samples, ranges[0] = data[0], span
    data = (data - data.mean(axis=1, keepdims=True))[ranges > 0] / ranges[ranges > 0, None]
    order = int(np.clip(data.shape[1] // (3 + 2 * len(data)), 2, _ORDER))
    lagged = sliding_window_view(data, order + 1, axis=1)[..., ::-1]
    target, past = lagged[0, :, 0], lagged[0, :, 1:]
    regressors = np.column_stack([past, *lagged[1:], np.ones(len(target))])
    ridge = np.where(np.arange(regressors.shape[1]) < order, _FLOOR**2, 1e-9) * len(target)
    gram = regressors.T @ regressors
    inverse = np.linalg.inv(gram + np.diag(ridge))
    coefficients = inverse @ (regressors.T @ target)
    spare = max(len(target) - np.sum(inverse * gram), 1)
    variance = np.sum((target - regressors @ coefficients) ** 2) / spare + _FLOOR**2

    denominator = np.r_[1, -coefficients[:order]]
    roots = np.roots(denominator).astype(complex)
    angles = np.abs(np.angle(roots))
    swinging = (roots.imag >= 0) & (np.abs(roots) > 0.3) & (angles <= fastest) & (angles > slowest)
    wanted = swinging | ((angles == 0) & (roots.real > 1))
    roots, angles = roots[wanted], angles[wanted]
    powers = roots[:, None] ** np.arange(order)[::-1]
    slopes = powers @ np.polyder(denominator)
    shifts = (powers / (slopes * roots)[:, None]).real  # of each growth rate, with each coefficient
    errors = np.sqrt(variance * np.abs(np.sum(shifts @ inverse[:order, :order] * shifts, axis=1)))
    envelopes = span * _envelopes(denominator, roots, slopes, regressors, order, lagged[0])
    own = np.r_[:order, -1]  # a fit without the references shows if a zero of theirs has cancelled the pole
    alone = np.linalg.solve((gram + np.diag(ridge))[np.ix_(own, own)], regressors[:, own].T @ target)
    blur = float(np.sqrt(order / len(target) / 2))  # the standard error of such a spectrum's log amplitude
    peaks = np.max([_peak_damping(a, angles, blur) for a in (denominator, np.r_[1, -alone[:-1]])], axis=0)
    for root, angle, error, peak, envelope in zip(roots, angles, errors, peaks, envelopes, strict=True):
        pole = complex(np.log(abs(root)), angle) / interval
        yield Mode(pole, float(error / interval), float(peak), blur, envelope, samples, interval)


def _envelopes(denominator: Array, roots: Any, slopes: Any, regressors: Array, order: int, own: Array) -> Any:
    """Each mode's amplitude: the signal, filtered by the denominator without that mode's root."""
    quotients = np.ones((len(roots), order), complex)
    for k in range(1, order):
        quotients[:, k] = quotients[:, k - 1] * roots + denominator[k]
    states = own[:, :-1] @ (quotients * (roots ** (order - 1) / slopes)[:, None]).T
    forced = regressors[:, order:] if regressors.shape[1] > order + 1 else regressors[:, -1:]
    gram = forced.T @ forced + 1e-9 * len(forced) * np.eye(forced.shape[1])
    free = states - forced @ np.linalg.solve(gram, forced.T @ states)
    return np.abs(free.T) * np.where(roots.imag > 0, 2, 1)[:, None]


def _peak_damping(denominator: Array, angles: Array, blur: float) -> Array:
    """The power of a mode with damping ratio z is 1 + (0.75 / z)² times that an octave to either side.

    The sides' geometric mean cancels any slope of the spectrum. `blur` discounts chance.
    """
    points = np.outer([1, 0.5, 2], angles)
    points[2] = np.where(points[2] > 1.3 * np.pi, points[1], np.minimum(points[2], np.pi))
    at, below, above = np.abs(np.exp(1j * points[..., None] * np.arange(len(denominator))) @ denominator)
    return 0.75 * at / np.sqrt(np.maximum(below * above * np.exp(-blur) - at**2, 1e-30))
