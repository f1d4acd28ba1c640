"""Filters on sampled signals. Time is the last axis, and every signal is zero before its first sample.

A polynomial holds the coefficients of 1, q, q², and so on, where q delays by one sample.
"""

from functools import reduce

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dgeev, dtbtrs

from gainsafe.log import Array

Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]
Complex = NDArray[np.complex128]
Rows = slice | Indices


def multiply(polynomial: Array, signal: Array) -> Array:
    """polynomial(q) signal. The polynomial's leading axes broadcast against the signal's."""
    length = signal.shape[-1]
    if polynomial.shape[-1] > 12:
        size = 1 << (length + min(length, polynomial.shape[-1]) - 1).bit_length()
        spectrum = np.fft.rfft(polynomial[..., :length], size) * np.fft.rfft(signal, size)
        return np.fft.irfft(spectrum, size)[..., :length]
    product = polynomial[..., :1] * signal
    for lag in range(1, min(polynomial.shape[-1], length)):
        product[..., lag:] += polynomial[..., lag : lag + 1] * signal[..., :-lag]
    return product


def divide(signal: Array, polynomial: Array) -> Array:
    """signal / polynomial(q), which starts with 1. It is a banded solve: scipy.signal is slow to import."""
    if len(polynomial) == 1:
        return signal
    length = signal.shape[-1]
    band = polynomial[None, :length].repeat(length, axis=0).T
    solution, _ = dtbtrs(band, signal.reshape(-1, length).T, uplo="L", diag="U")
    return solution.T.reshape(signal.shape)


def difference(signal: Array) -> Array:
    """(1 - q) signal."""
    return multiply(np.array([1.0, -1.0]), signal)


def delayed(signal: Array, lags: Indices) -> Array:
    """The signal after each delay, along a new axis before time."""
    longest = int(lags.max())
    padded = np.zeros((*signal.shape[:-1], longest + signal.shape[-1]))
    padded[..., longest:] = signal
    shape = (*signal.shape[:-1], longest + 1, signal.shape[-1])
    windows = np.ndarray(shape, float, padded, strides=(*padded.strides, padded.itemsize))
    return windows[..., longest - lags, :]


def bin_responses(signal: Array, edges: Indices) -> Array:
    """The signal's mean over each bin of lags: those above one edge, up to the next."""
    sums = delayed(np.cumsum(signal, axis=-1), edges + 1)
    return (sums[..., :-1, :] - sums[..., 1:, :]) / np.diff(edges)[:, None]


def pulse_of_bins(masses: Array, edges: Indices) -> Array:
    """The pulse response that spreads each mass evenly over its bin of lags."""
    widths = np.diff(edges)
    before = np.zeros((*masses.shape[:-1], edges[0] + 1))
    return np.concatenate([before, np.repeat(masses / widths, widths, axis=-1)], axis=-1)


def padded(signal: Array, length: int) -> Array:
    """Cut to this length, or filled up to it with zeros."""
    result = np.zeros((*signal.shape[:-1], length))
    result[..., : signal.shape[-1]] = signal[..., :length]
    return result


def roots(polynomial: Array) -> Complex:
    """The modes of a polynomial that starts with 1; several times quicker than numpy.roots."""
    if len(polynomial) <= 2:
        return -polynomial[1:].astype(complex)
    companion = np.eye(len(polynomial) - 1, k=-1)
    companion[0] = -polynomial[1:]
    real, imaginary, *_ = dgeev(companion, compute_vl=False, compute_vr=False)
    return real + 1j * imaginary


def from_roots(modes: Array | Complex) -> Array:
    return reduce(np.convolve, ([1.0, -mode] for mode in modes), np.ones(1)).real
