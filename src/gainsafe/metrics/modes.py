"""The modes of a signal: the poles of a linear predictor, fitted at one sampling rate after another."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gainsafe.log import Array
from gainsafe.metrics.autoregression import FLOOR, Autoregression

MIN_SAMPLES = 16  # three or four equations for each coefficient of the smallest useful predictor
_MAX_ROWS = 2048  # at each rate; this bounds the work on a long log
_SHOWN = (0.45, 0.75)  # of the peak that a pole implies: it counts for nothing below, and in full above
_SLOWEST = np.pi / 16  # radians a sample; a slower mode is left to a lower rate


@dataclass(frozen=True, eq=False)
class Mode:
    """One pole of a fit."""

    pole: complex  # growth rate + j frequency, in 1/s
    error: float  # standard error of the growth rate
    fit: Autoregression

    @property
    def duration(self) -> float:
        return len(self.fit.samples) * self.fit.interval

    @property
    def period(self) -> float:
        """In seconds, of a mode that swings."""
        return 2 * np.pi / self.pole.imag

    @property
    def cycles(self) -> float:
        return self.pole.imag * self.duration / (2 * np.pi)

    @cached_property
    def damping(self) -> tuple[float, float]:
        """The damping ratio and its standard error.

        A predictor has spare poles. They raise less of a peak in the spectrum than their place implies, and
        are given the ratio z that their peak does imply: a height of 1 + (0.75 / z)².
        """
        ratio, error = -self.pole.real / abs(self.pole), self.error / abs(self.pole)
        shown = self.fit.prominence(self.pole)
        by_peak = 0.75 / math.sqrt(math.expm1(shown)) if shown > 0.1 else math.inf
        if ratio < -2 * error and by_peak < -2 * ratio:
            return ratio, error
        ratio = max(ratio, error)
        share = shown / max(self.fit.implied_prominence(self.pole), 1e-9)
        doubt = min(max((_SHOWN[1] - share) / (_SHOWN[1] - _SHOWN[0]), 0.0), 1.0)
        ratio += doubt * max(min(by_peak, 2) - ratio, 0)
        return ratio, max(error, doubt * self.fit.blur * ratio)

    @cached_property
    def envelope(self) -> Array:
        """Its amplitude along the samples, apart from all other modes."""
        return self.fit.envelope(self.pole)

    @cached_property
    def swing(self) -> Array:
        """The amplitude of the samples themselves near this frequency, over two cycles at a time.

        Unlike `envelope` it needs no model, and it follows a cycle whose period wanders.
        """
        angle, moves = self.pole.imag * self.fit.interval, np.diff(self.fit.samples)
        length = min(round(4 * np.pi / angle), len(moves))
        window = np.hanning(length + 1)[:-1]
        wave = window * np.exp(1j * angle * np.arange(length))
        return np.abs(np.convolve(moves, wave, "valid")) / (window.sum() * np.sin(angle / 2))


def find_modes(
    signal: Array, references: Sequence[Array], interval: float, span: float, least: float = 0.0
) -> Iterator[Mode]:
    """The modes of evenly sampled data, from a signal of range `span`. Several rates may show one mode.

    A rate at which the samples move by less than `least` is skipped.
    """
    data = np.array([signal, *(x for x in references if np.ptp(x) > 0)])
    fastest = np.pi
    while (count := data.shape[1]) >= MIN_SAMPLES:
        if np.ptp(data[0, -_MAX_ROWS:]) > max(least, FLOOR * span):
            slowest = _SLOWEST if count >= 2 * MIN_SAMPLES else 0.0
            fit = Autoregression(data[:, -_MAX_ROWS:], interval, span)
            yield from (Mode(pole, error, fit) for pole, error in fit.poles(slowest, fastest))
        data = (data[:, count % 2 :: 2] + data[:, count % 2 + 1 :: 2]) / 2
        interval, fastest = 2 * interval, 0.6 * np.pi  # above that, averaging lets aliases through
