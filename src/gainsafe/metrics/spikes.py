"""Finds wild samples: readings that leap away from the signal and back, with no flanks."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from gainsafe.log import Array
from gainsafe.metrics.noise import Sensor

Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]

_BURST = 8  # samples in the longest burst
_WINDOW = 3 * _BURST + 3  # so that two thirds of a window round a burst are sound
_HABIT = 5  # a sensor with this many wild readings is not trusted for any short peak
_CHUNK = 50_000  # windows sorted at once, which bounds the memory


def runs(mask: Mask) -> tuple[Indices, Indices]:
    """Start and stop of each stretch of True."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]


def find_spikes(signal: Array, sensor: Sensor, commanded: float, known: int = 0) -> Mask:
    """`commanded` is the range of the set-point, and `known` counts the wild samples already taken out."""
    usual = signal[:: len(signal) // 100_000 + 1]
    span = max(float(np.ptp(np.quantile(usual, [0.02, 0.98], method="nearest"))), commanded)
    typical = max(float(np.ptp(np.quantile(usual, [0.15, 0.85], method="nearest"))), commanded)
    floor = max(6 * sensor.noise, 2.5 * sensor.resolution, 0.004 * typical)
    leaps = np.abs(np.diff(signal)) > floor
    if not leaps.any():
        return np.zeros(len(signal), dtype=bool)
    return _lone(signal, leaps, sensor.noise, floor) | _bursts(signal, leaps, floor, span, known)


def _lone(signal: Array, leaps: Mask, noise: float, floor: float) -> Mask:
    """Samples that leap from both neighbours, much further than the signal moves around them."""
    pad = 4
    padded = np.pad(signal, pad, mode="reflect")
    moves = np.abs(np.diff(padded))
    at = pad + np.flatnonzero(np.r_[True, leaps] & np.r_[leaps, True])
    here, before, after = padded[at], padded[at - 1], padded[at + 1]
    leap = np.maximum(here - np.maximum(before, after), np.minimum(before, after) - here)
    left, right = (np.max([moves[side + k] for k in range(3)], axis=0) for side in (at - 4, at + 1))
    flanks = [moves[at - 2], moves[at + 1], np.abs(after - before) / 2, np.minimum(left, right)]
    activity = np.maximum(np.max(flanks, axis=0) - 3 * noise, 0)
    at_edge = (at == pad) | (at == pad + len(signal) - 1)  # with one neighbour, ask for more
    spikes = np.zeros(len(signal), dtype=bool)
    spikes[at[leap > (floor + 4 * activity) * (1 + at_edge)] - pad] = True
    return spikes


def _bursts(signal: Array, leaps: Mask, floor: float, span: float, known: int) -> Mask:
    """Hampel's test: samples far from the median of their window, in units of that window's spread.

    They are wild if they start and end with a leap of half the span, or if the sensor often does this.
    """
    wild = np.zeros(len(signal), dtype=bool)
    at = np.flatnonzero(leaps)
    for offset in range(1, _BURST + 1):
        wild[np.minimum(at + offset, len(signal) - 1)] = True
    wild[:_BURST] = True  # these have no leap before them
    suspects = np.flatnonzero(wild)
    if len(signal) < _WINDOW:
        return np.zeros_like(wild)
    windows = sliding_window_view(np.pad(signal, _WINDOW // 2, mode="reflect"), _WINDOW)
    away = np.zeros(len(signal))
    for rows in np.split(suspects, range(_CHUNK, len(suspects), _CHUNK)):
        ordered = np.sort(windows[rows], axis=1)
        spread = (ordered[:, -_BURST - 1 :] - ordered[:, : _BURST + 1]).min(axis=1)  # of the closest 19
        away[rows] = np.abs(signal[rows] - ordered[:, _WINDOW // 2])
        wild[rows] = away[rows] > 0.5 * floor + 2 * spread
    starts, stops = runs(wild)
    if not len(starts):
        return wild
    heights = np.maximum.reduceat(np.where(wild, away, 0), starts)
    padded = np.pad(signal, 1, mode="reflect")
    edge = np.minimum(np.abs(padded[starts + 1] - padded[starts]), np.abs(padded[stops + 1] - padded[stops]))
    sharp = edge > np.maximum(0.7 * heights, floor)
    habit = known + np.count_nonzero(sharp) >= _HABIT
    wild[wild] = np.repeat((edge > 0.5 * floor) if habit else sharp & (heights > 0.5 * span), stops - starts)
    return wild
