"""Filters on sampled signals. Time is the last axis, and every signal is zero before its first sample.

A polynomial holds the coefficients of 1, q⁻¹, q⁻², and so on, where q⁻¹ delays by one sample.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from gainsafe.log import Array, Indices

Complex = NDArray[np.complexfloating]
Rows = slice | Indices

_SHORT = 12  # polynomials up to this length are quicker to sum than to transform


def multiply(polynomial: Array, signal: Array) -> Array:
    """polynomial(q⁻¹) signal. The polynomial's leading axes broadcast against the signal's."""
    length = signal.shape[-1]
    if polynomial.shape[-1] > _SHORT:
        size = _fast_size(length + min(length, polynomial.shape[-1]) - 1)
        spectrum = np.fft.rfft(polynomial[..., :length], size) * np.fft.rfft(signal, size)
        return np.fft.irfft(spectrum, size)[..., :length]
    product = polynomial[..., :1] * signal
    for lag in range(1, min(polynomial.shape[-1], length)):
        product[..., lag:] += polynomial[..., lag : lag + 1] * signal[..., :-lag]
    return product


def autocorrelation(signals: Array, lags: int) -> Array:
    """The products of these signals with their own past, summed over time and over the signals."""
    size = _fast_size(signals.shape[-1] + lags)
    spectra = np.fft.rfft(signals, size)
    return np.fft.irfft((spectra.real**2 + spectra.imag**2).sum(axis=0), size)[:lags]


def delayed(signal: Array, lags: Indices) -> Array:
    """The signal after each delay, along a new axis before time."""
    longest = int(lags.max())
    wide = np.zeros((*signal.shape[:-1], longest + signal.shape[-1]))
    wide[..., longest:] = signal
    return np.lib.stride_tricks.sliding_window_view(wide, signal.shape[-1], axis=-1)[..., longest - lags, :]


def padded(signal: Array, length: int) -> Array:
    """Cut to this length, or filled up to it with zeros."""
    result = np.zeros((*signal.shape[:-1], length))
    result[..., : signal.shape[-1]] = signal[..., :length]
    return result


def held(signal: Array, length: int, tail: int = 1) -> Array:
    """Cut to this length, or filled up to it with the mean of its last `tail` samples."""
    result = padded(signal, length)
    result[..., signal.shape[-1] :] = signal[..., -tail:].mean(axis=-1, keepdims=True)
    return result


class AtPoints:
    """Evaluates polynomials in q⁻¹ at q = exp(s), for points s in radians a sample."""

    def __init__(self, points: Complex) -> None:
        self.points, self._powers = points, np.ones((1, len(points)), complex)

    def __call__(self, polynomials: Array) -> Complex:
        count = polynomials.shape[-1]
        if count > len(self._powers):
            self._powers = _powers(np.exp(-self.points), count)
        rows = polynomials.reshape(-1, count) @ self._powers[:count].view(float)
        return rows.view(complex).reshape(*polynomials.shape[:-1], -1)


class Fourier(AtPoints):
    """The transform of signals of one length, on a circle just outside the unit circle.

    There a product of transforms is a convolution that starts from rest, even through an integrator.
    """

    _FADE = 1e-6  # the share of a response that wraps round; any less would cost precision at its end

    def __init__(self, length: int) -> None:
        self.length, self._size = length, _fast_size(length)
        self._fade = self._FADE ** (np.arange(length) / self._size)
        self._regrowth = 1 / self._fade
        super().__init__((2j * np.pi * np.arange(self._size // 2 + 1) - np.log(self._FADE)) / self._size)

    def __call__(self, polynomials: Array) -> Complex:
        if polynomials.shape[-1] <= _SHORT:
            return super().__call__(polynomials)
        signal = polynomials[..., : self.length]
        return np.fft.rfft(signal * self._fade[: signal.shape[-1]], self._size)

    def inverse(self, spectrum: Complex) -> Array:
        return np.fft.irfft(spectrum, self._size)[..., : self.length] * self._regrowth


def _powers(base: Complex, count: int) -> Complex:
    """(count, points), by doubling: a running product takes ten times as long."""
    powers, done = np.empty((count, len(base)), complex), 1
    powers[0] = 1.0
    while done < count:
        np.multiply(powers[: min(done, count - done)], base, out=powers[done : 2 * done])
        base, done = base * base, 2 * done
    return powers


@lru_cache(maxsize=256)
def _fast_size(length: int) -> int:
    """The next even size that is a power of two times a small odd number."""
    return min(odd << max((length - 1) // odd, 1).bit_length() for odd in (1, 3, 5, 9, 15, 25, 27, 45))
