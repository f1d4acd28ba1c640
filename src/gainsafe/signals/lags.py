"""A few basis functions that hold a long pulse response."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gainsafe.log import Array, Indices
from gainsafe.signals.filters import AtPoints, Complex, delayed, multiply, padded

_FADED = 40  # time constants, after which nothing is left of a sinusoid
RINGING = 4  # functions for each pole p: the real and imaginary parts of p^lag and of lag p^lag


@dataclass(frozen=True)
class LagBasis:
    """Hats of unit sum, one on each inner knot, and then damped sinusoids. All are zero at lag 0."""

    knots: tuple[int, ...]  # from 0 up
    poles: tuple[complex, ...] = ()

    def __len__(self) -> int:
        return len(self.knots) - 2 + RINGING * len(self.poles)

    @cached_property
    def ramps(self) -> Array:
        """(hats, knots): each hat as a sum of ramps that start at the knots."""
        gaps = np.diff(self.knots)
        slopes = np.diff(np.eye(len(self.knots))[1:-1], axis=1) / gaps
        return np.diff(slopes, axis=1, prepend=0.0, append=0.0) / ((gaps[1:] + gaps[:-1]) / 2)[:, None]

    def table(self, length: int) -> Array:
        """(functions, lags)."""
        hats = padded(self._hats, length)
        return np.vstack([hats, self._sinusoids(length)]) if self.poles else hats

    def pulse(self, coefficients: Array, length: int) -> Array:
        """The sum of the functions with these coefficients, which lie along the last axis."""
        found = padded(coefficients[..., : len(self._hats)] @ self._hats, length)
        return found + coefficients[..., len(self._hats) :] @ self._sinusoids(length) if self.poles else found

    def responses(self, signals: Array) -> Array:
        """The signals through each function, along a new axis before time."""
        hats = self.ramps @ delayed(np.cumsum(np.cumsum(signals, axis=-1), axis=-1), self._knots + 1)
        if not self.poles:
            return hats
        return np.concatenate([hats, multiply(self._sinusoids(signals.shape[-1]), signals[..., None, :])], -2)

    def at(self, evaluate: AtPoints) -> Complex:
        """(functions, points): each one's transfer function."""
        rows = [evaluate(self._hats)]
        for pole in self.poles:
            up, down = (p * np.exp(-evaluate.points) for p in (pole, pole.conjugate()))
            for power in (1, 2):
                one, other = ((1 - abs(pole)) ** power * x / (1 - x) ** power for x in (up, down))
                rows.append(np.array([(one + other) / 2, (one - other) / 2j]))
        return np.vstack(rows)

    @cached_property
    def shifts(self) -> tuple[Array, Array]:
        """The matrices that make a row of coefficients one sample sooner (but not than lag 1), and later."""
        table = self.table(2 * self.knots[-1])
        sooner = np.hstack([table[:, :1], table[:, 1:2] + table[:, 2:3], table[:, 3:], table[:, -1:]])
        inverse = np.linalg.pinv(table)
        return sooner @ inverse, np.roll(table, 1, axis=1) @ inverse

    @cached_property
    def _knots(self) -> Indices:
        return np.array(self.knots)

    @cached_property
    def _hats(self) -> Array:
        return self.ramps @ np.maximum(np.arange(self.knots[-1]) - self._knots[:, None], 0)

    def _sinusoids(self, length: int) -> Array:
        rows = [np.zeros((0, length))]
        for pole in self.poles:
            lags = np.arange(min(length, _FADED / (1 - abs(pole))))
            first = (1 - abs(pole)) * np.exp(np.log(pole) * lags) * (lags > 0)
            second = (1 - abs(pole)) * lags * first
            rows.append(padded(np.array([first.real, first.imag, second.real, second.imag]), length))
        return np.vstack(rows)


class LagFilter:
    """`LagBasis.responses`, one sample at a time, for signals along the first axis and a batch after it."""

    def __init__(self, basis: LagBasis, shape: tuple[int, ...], length: int) -> None:
        self._lags, self._poles = np.array(basis.knots), np.array(basis.poles).reshape(-1, *[1] * len(shape))
        self._now = basis.knots[-1]
        self._sum, self._ramps = np.zeros(shape), np.zeros((self._now + length + 1, *shape))
        self._modes = np.zeros((2, len(basis.poles), *shape), complex)

    @staticmethod
    def weights(basis: LagBasis, coefficients: Array) -> Array:
        """Coefficients of the basis, along the last axis, as coefficients of what `push` returns."""
        hats, ringing = coefficients[..., : len(basis.ramps)], coefficients[..., len(basis.ramps) :]
        scale = np.repeat([(1 - abs(pole)) ** power for pole in basis.poles for power in (1, 2)], 2)
        return np.concatenate([hats @ basis.ramps, ringing * scale], axis=-1)

    def skip(self, samples: Array) -> None:
        """Takes in many samples, which have time first."""
        sums = self._sum + np.cumsum(samples, axis=0)
        before, self._now, self._sum = self._now, self._now + len(samples), sums[-1]
        self._ramps[before + 1 : self._now + 1] = self._ramps[before] + np.cumsum(sums, axis=0)
        ages, faded = np.arange(len(samples), 0, -1), self._poles ** len(samples)
        powers, (first, second) = self._poles.reshape(-1, 1) ** ages, self._modes
        second[:] = faded * (second + len(samples) * first) + np.tensordot(ages * powers, samples, 1)
        first[:] = faded * first + np.tensordot(powers, samples, 1)

    def push(self, sample: Array) -> Array:
        """Takes in the present sample, and gives the past as the next sees it, along a new first axis."""
        self._sum += sample
        self._now += 1
        self._ramps[self._now] = self._ramps[self._now - 1] + self._sum
        past = self._ramps[self._now - self._lags]
        if not len(self._poles):
            return past
        first, second = self._modes
        second[:] = self._poles * (second + first + sample)
        first[:] = self._poles * (first + sample)
        parts = np.stack([first.real, first.imag, second.real, second.imag], axis=1)
        return np.concatenate([past, parts.reshape(-1, *sample.shape)])
