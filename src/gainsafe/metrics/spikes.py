"""Finds wild samples: readings that leap away from the signal and back, with no flanks."""

import numpy as np

from gainsafe.log import Array, Mask
from gainsafe.metrics.noise import Sensor
from gainsafe.metrics.samples import mirrored, order_statistics, runs

_BURST = 8  # samples in the longest burst
_WINDOW = 3 * _BURST + 3  # so that two thirds of a window round a burst are sound
_HABIT = 5  # a sensor with this many wild readings is not trusted for any short peak
_CHUNK = 50_000  # windows sorted at once, which bounds the memory


def find_spikes(signal: Array, sensor: Sensor, commanded: float, known: int = 0) -> Mask:
    """The wild samples. `commanded` is the set-point's range, and `known` counts those already taken out."""
    usual = signal[:: len(signal) // 100_000 + 1]
    lowest, low, high, highest = order_statistics(usual, (0.02, 0.15, 0.85, 0.98), round)
    span, typical = max(highest - lowest, commanded), max(high - low, commanded)
    floor = max(6 * sensor.noise, 2.5 * sensor.resolution, 0.004 * typical)
    leaps = np.abs(signal[1:] - signal[:-1]) > floor
    if not leaps.any():
        return np.zeros(len(signal), dtype=bool)
    return _lone(signal, leaps, sensor.noise, floor) | _bursts(signal, leaps, floor, span, known)


def _lone(signal: Array, leaps: Mask, noise: float, floor: float) -> Mask:
    """Samples that leap from both neighbours, much further than the signal moves around them."""
    spikes, pad = np.zeros(len(signal), dtype=bool), 4
    (at,) = np.concatenate([leaps[:1], leaps[:-1] & leaps[1:], leaps[-1:]]).nonzero()
    if not len(at):
        return spikes
    around = mirrored(signal, pad)[at + np.arange(2 * pad + 1)[:, None]]
    before, here, after = around[pad - 1 : pad + 2]
    leap = np.maximum(here - np.maximum(before, after), np.minimum(before, after) - here)
    moves = np.abs(around[1:] - around[:-1])
    left, right = moves[: pad - 1], moves[pad + 1 :]  # without the leap itself
    flanks = [left[-1], right[0], np.abs(after - before) / 2, np.minimum(left.max(axis=0), right.max(axis=0))]
    activity = np.maximum(np.max(flanks, axis=0) - 3 * noise, 0)
    at_edge = (at == 0) | (at == len(signal) - 1)  # with one neighbour, ask for more
    spikes[at] = leap > (floor + 4 * activity) * (1 + at_edge)
    return spikes


def _bursts(signal: Array, leaps: Mask, floor: float, span: float, known: int) -> Mask:
    """Hampel's test: samples far from the median of their window, in units of that window's spread.

    They are wild if they start and end with a leap of half the span, or if the sensor often does this.
    """
    wild = np.zeros(len(signal), dtype=bool)
    if len(signal) < _WINDOW:
        return wild
    wild[:_BURST] = True  # these have no leap before them
    for offset in range(_BURST):
        wild[offset + 1 :] |= leaps[: len(leaps) - offset]
    (suspects,) = wild.nonzero()
    padded, away = mirrored(signal, _WINDOW // 2), np.zeros(len(signal))
    for first in range(0, len(suspects), _CHUNK):
        rows = suspects[first : first + _CHUNK]
        ordered = np.sort(padded[rows[:, None] + np.arange(_WINDOW)], axis=1)
        spread = (ordered[:, -_BURST - 1 :] - ordered[:, : _BURST + 1]).min(axis=1)  # of the closest 19
        away[rows] = np.abs(signal[rows] - ordered[:, _WINDOW // 2])
        wild[rows] = away[rows] > 0.5 * floor + 2 * spread
    starts, stops = runs(wild)
    if not len(starts):
        return wild
    heights = np.maximum.reduceat(np.where(wild, away, 0), starts)
    padded = mirrored(signal, 1)
    edge = np.minimum(np.abs(padded[starts + 1] - padded[starts]), np.abs(padded[stops + 1] - padded[stops]))
    sharp = edge > np.maximum(0.7 * heights, floor)
    habit = known + np.count_nonzero(sharp) >= _HABIT
    wild[wild] = np.repeat((edge > 0.5 * floor) if habit else sharp & (heights > 0.5 * span), stops - starts)
    return wild
