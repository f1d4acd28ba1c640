"""What the sensor adds to a signal, and the signal without it."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from gainsafe.log import Array
from gainsafe.metrics.samples import median, order_statistics, quantile

_FRAME = 32  # samples in one short spectrum
_MAX_FRAMES = 2000
_MAX_LOOKED = 50_000  # samples that are searched for levels
_MAX_LEVELS = 12
_AT_ONCE = 25_000  # samples of a batch that are smoothed together, so that they stay in the processor's cache
_KEEP_ABOVE = 6.0  # detail is kept where its local power is this many times that of the noise
_STRONG = 10.0  # the same ratio, for detail that vouches for the octave below it


@dataclass(frozen=True)
class Sensor:
    """The noise and rounding that a signal shows, in its own units."""

    noise: float  # standard deviation, rounding included
    resolution: float  # 0 where no rounding shows
    repeats: int = 1  # rows that each reading fills, where the log is faster than the sensor

    @property
    def density(self) -> float:
        """The white noise, fresh in each row, that would blur slow motion as much."""
        return self.noise * self.repeats**0.5

    def smooth(self, signal: Array) -> Array:
        return denoise(signal, self.density)


def assess_sensor(signal: Array) -> Sensor:
    """Estimates the noise, the resolution and the pace of the sensor from a signal with no gaps."""
    resolution = max(_resolution(signal), coarse_resolution(signal))
    repeats = _repeats(signal)
    noise, rounding = white_noise(signal[::repeats]), resolution / 12**0.5
    return Sensor(noise, resolution, repeats) if noise > rounding else Sensor(rounding, resolution)


def _repeats(signal: Array) -> int:
    """The shortest time between two changes, in rows, if most changes come at just that pace."""
    looked = signal[:_MAX_LOOKED]
    (changes,) = (looked[1:] != looked[:-1]).nonzero()
    gaps = changes[1:] - changes[:-1]
    if len(gaps) < 30:
        return 1
    shortest, usual = order_statistics(gaps, (0.03, 0.4))
    return int(usual) if shortest == usual and 2 * usual * len(gaps) > len(looked) else 1


def white_noise(signal: Array) -> float:
    """The standard deviation of white noise on a signal.

    Fast ringing inflates an estimate from differences, and sharp corners one from short spectra.
    Neither reads low, so the smaller is taken.
    """
    if len(signal) < 12:
        return 0.0
    curvature = np.diff(signal, 2)
    from_differences = median(np.abs(curvature[1:] - curvature[:-1])) / (0.6745 * 20**0.5)
    if not from_differences:
        return 0.0

    length = min(_FRAME, len(signal) // 2)
    starts = np.arange(0, len(curvature) - length + 1, max(length // 4, len(signal) // _MAX_FRAMES))
    cosines, sines = curvature[starts[:, None] + np.arange(length)] @ _waves(length)
    power = cosines**2 + sines**2  # exponentially distributed, where it is noise
    quiet = power[power <= 4 * quantile(power, 0.25) / math.log(4 / 3)]
    variance = quiet.mean() / (1 - 4 / math.expm1(4))  # steadier than the quartile
    return float(min(1.1 * from_differences, variance**0.5))


@cache
def _waves(length: int) -> Array:
    """Windowed cosines and sines of a frame's upper frequencies, in columns.

    They are scaled so that the second differences of unit white noise have unit power at each frequency.
    """
    bins = np.arange(length // 6, length // 2)
    waves = np.hanning(length) * np.exp(2j * np.pi * np.outer(bins, np.arange(length)) / length)
    waves /= np.linalg.norm(np.diff(np.pad(waves, ((0, 0), (2, 2))), 2), axis=1, keepdims=True)
    return np.array([waves.real.T, waves.imag.T])


def _resolution(signal: Array) -> float:
    """The smallest usual move of a signal that rests between its moves, as a rounded one does."""
    moves = np.abs(signal[1:] - signal[:-1])
    if not 5 <= np.count_nonzero(moves) < len(moves):
        return 0.0
    (smallest,) = order_statistics(moves[moves > 0], [0.05])
    small = (moves[:-1] > 0) & (moves[:-1] < 1.5 * smallest)
    rests = np.count_nonzero(small & (moves[1:] == 0))
    return smallest if rests >= max(4, 0.15 * np.count_nonzero(small)) else 0.0


def coarse_resolution(signal: Array) -> float:
    """The count of a signal that keeps to evenly spaced levels, like an encoder's speed; or else 0."""
    stride, low, high = len(signal) // _MAX_LOOKED + 1, float(signal.min()), float(signal.max())
    moves = np.abs(signal[1::stride] - signal[:-1:stride])
    moves = moves[moves > 0.002 * (high - low)]
    if not len(moves):
        return high - low if np.isin(signal[::stride], (low, high)).all() else 0.0
    values = signal[::stride] - signal[0]
    for guess in order_statistics(moves, (0.5, 0.05)):
        count = median(moves[np.abs(moves / guess - 1) < 0.25])
        if _on_levels(values / count):
            return count
    return 0.0


def _on_levels(counts: Array) -> bool:
    """Whether these are whole numbers, but for jitter. A smooth signal with a few wild samples is not."""
    levels = np.rint(counts)
    jitter = counts - levels
    if np.abs(jitter).max() < 1e-6:
        return True
    taken = np.unique(np.rint(16 * counts)) / 16  # each value once, however long it is held
    if abs(np.exp(2j * np.pi * taken).sum()) <= 0.7 * len(taken):
        return False
    busy = len(np.unique(levels)) > 4 or np.mean(np.diff(levels) != 0) > 0.25
    return bool(busy and jitter.std() < np.diff(jitter).std())


def denoise(signal: Array, noise: float) -> Array:
    """Smooths as far as the signal allows at each moment, along the last axis.

    The signal is split into octaves (the à trous wavelet transform). An octave is dropped only where
    it is no stronger than noise, so a flat tail is averaged over many samples and a sharp peak over none.
    """
    low, high = signal.min(axis=-1, keepdims=True), signal.max(axis=-1, keepdims=True)
    if noise <= 1e-6 * (high.max() - low.min()):
        return signal
    centre = signal.mean()
    scaled = ((signal - centre) / noise).astype(np.float32)  # twice as fast, and far finer than the noise
    rows, count = scaled.reshape(-1, signal.shape[-1]), max(_AT_ONCE // signal.shape[-1], 1)
    for first in range(0, len(rows), count):
        part = rows[first : first + count]
        part[:] = _without_unit_noise(np.ascontiguousarray(part.T)).T
    smooth = centre + noise * rows.reshape(signal.shape).astype(np.float64)
    return smooth.clip(low, high, out=smooth)


def _without_unit_noise(coarse: Any) -> Any:
    """Takes one octave after another off `coarse`, and adds back what stands out from the noise.

    Here and below, time is the first axis, so that a batch moved in time is still one block of memory.
    """
    levels = max(int(math.log2(len(coarse) / 5)), 0)
    kept = np.zeros_like(coarse)
    finer: tuple[Any, Any, float] | None = None
    for level, share in enumerate(_noise_shares()[:levels]):
        gap = 2**level
        smoother = _lowpass(coarse, gap)
        detail = coarse - smoother
        power = _sum_of_seven(detail * detail, gap) / (7 * share)
        if finer:  # a strong feature spills into the next finer octave, so less proof is needed there
            kept += _shrunk(*finer[:2], floor=finer[2] * _STRONG / power.clip(_STRONG, np.inf))
        chances = max(len(coarse) / gap / 20, 1)  # a longer log gives noise more tries
        finer, coarse = (detail, power, _KEEP_ABOVE + math.log(chances)), smoother
    if finer:
        kept += _shrunk(*finer[:2], floor=finer[2])
    return coarse + kept


def _shrunk(detail: Any, power: Any, *, floor: Any) -> Any:
    """The detail: dropped where its power is below the floor, shrunk just above it, and whole far above."""
    return detail * (1 - np.square(floor / np.maximum(power, floor)))


def _extended(signal: Any, margin: int) -> Any:
    """With its first and last `margin` samples repeated in reverse."""
    return np.concatenate([signal[margin - 1 :: -1], signal, signal[: -margin - 1 : -1]])


def _sum_of_seven(signal: Any, gap: int) -> Any:
    """Each sample plus the three to either side, `gap` apart."""
    ones = _extended(signal, 3 * gap)
    pairs = ones[: -2 * gap] + ones[gap:-gap]
    total = pairs[: -4 * gap] + pairs[2 * gap : -2 * gap]
    total += pairs[4 * gap :]
    total += ones[6 * gap :]
    return total


def _lowpass(signal: Any, gap: int) -> Any:
    """Passes cubics unchanged, so it does not flatten a round peak."""
    wide = _extended(signal, 2 * gap)
    near = wide[gap : -3 * gap] + wide[3 * gap : -gap]
    far = wide[: -4 * gap] + wide[4 * gap :]
    return 0.625 * signal + 0.25 * near - 0.0625 * far


@cache
def _noise_shares() -> tuple[float, ...]:
    """The variance of unit white noise in each octave."""
    pulse = np.zeros(2 ** (_MAX_LEVELS + 2) + 1)
    pulse[len(pulse) // 2] = 1.0
    shares = []
    for level in range(_MAX_LEVELS):
        smoother = _lowpass(pulse, 2**level)
        shares.append(float(np.sum((pulse - smoother) ** 2)))
        pulse = smoother
    return tuple(shares)
