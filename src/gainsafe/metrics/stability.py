"""The two faults that are unsafe with no limit set: divergence and sustained oscillation."""

from dataclasses import dataclass

import numpy as np

from gainsafe.log import Array
from gainsafe.metrics.cleaning import Indices
from gainsafe.metrics.noise import Sensor
from gainsafe.metrics.steps import SETTLING_BAND

_MIN_TURNS = 6  # three peaks and three troughs
_MANY_SWINGS = 16
_DYING = 0.75  # late swings under this share of early ones are dying away
_OFF_BEAT = 0.25  # a regular cycle keeps its period to within this share
_LOST = 100  # with no step, an error that ends this many times its first size has run away


@dataclass(frozen=True)
class Oscillation:
    period: float  # seconds
    amplitude: float  # half a swing, in the output's unit
    swings: int
    share: float  # of the step that the swings fill
    scatter: float  # of the swings' sizes about their trend, as a share


def sustained_oscillation(
    time: Array, error: Array, raw_error: Array, scale: float, sensor: Sensor
) -> Oscillation | None:
    """Three or more regular cycles that last to the end, and stand above the sensor and 2% of `scale`.

    A disturbance that excites a stable loop swings unevenly, so the smaller and briefer the swings,
    the steadier they must be. A cycle of two or three samples may have been smoothed away as noise,
    so the raw error is searched too: noise never makes many swings of one size.
    """
    floor = max(SETTLING_BAND * scale, 1.25 * sensor.resolution)
    least = max(floor, 1.5 * sensor.noise)
    if cycle := _lasting_cycle(time, error, least):
        slight = cycle.amplitude < 3 * least and cycle.swings < _MANY_SWINGS and cycle.share < 0.4
        allowed = 0.06 if slight else 0.18 if cycle.amplitude < 0.3 * scale else 0.35
        if cycle.scatter <= allowed and (cycle.swings >= _MIN_TURNS or cycle.amplitude >= 3 * least):
            return cycle
    end = slice(-400, None)
    cycle = _lasting_cycle(time[end], raw_error[end], floor)
    fast = cycle and cycle.period < 6 * np.median(np.diff(time[end]))
    return cycle if cycle and fast and cycle.swings >= _MANY_SWINGS and cycle.scatter <= 0.12 else None


def _lasting_cycle(time: Array, error: Array, least: float) -> Oscillation | None:
    """The regular swings of the second half (or the last three cycles), unless they die away."""
    turns = turning_points(error, least)
    if len(turns) < _MIN_TURNS:
        return None
    late = int(np.count_nonzero(time[turns] >= (time[0] + time[-1]) / 2))
    turns = _regular_ending(time, turns[-max(late, _MIN_TURNS + 1) :])
    if len(turns) < _MIN_TURNS:
        return None
    period = float(np.mean(time[turns[2:]] - time[turns[:-2]]))
    swings = np.abs(np.diff(error[turns], 2)) / 2  # against both neighbours, which cancels a drift
    third = len(swings) // 3
    early, recent = swings[:third].mean(), swings[-third:].mean()
    dying = min(recent, swings[-2:].mean() / _DYING) < _DYING * early
    if dying or recent / 2 <= least or time[-1] - time[turns[-1]] > 1.25 * period:
        return None
    position = np.linspace(-1, 1, len(swings))
    trend = np.polyval(np.polyfit(position, np.log(swings), 2 if len(swings) > 9 else 1), position)
    share = float((time[-1] - time[turns[0]]) / (time[-1] - time[0]))
    return Oscillation(
        period, float(recent / 2), len(turns) - 1, share, float(np.std(np.log(swings) - trend))
    )


def turning_points(signal: Array, least: float) -> Indices:
    """Peaks and troughs in turn, each of which the signal leaves by more than `least`."""
    moving = np.flatnonzero(np.diff(signal))
    if not len(moving) or np.ptp(signal) <= least:
        return np.array([], dtype=np.intp)
    rising = signal[moving + 1] > signal[moving]
    candidates = np.r_[moving[1:][rising[1:] != rising[:-1]], len(signal) - 1]
    if (
        len(candidates) > 1000 and least > 0
    ):  # wiggles far below `least` change nothing, and would only cost time
        cells = np.floor((signal[candidates] - signal[0]) / (least / 8))
        candidates = candidates[np.r_[True, (cells[1:-1] != cells[:-2]) | (cells[1:-1] != cells[2:]), True]]
    turns = []
    direction, extreme, extreme_at = 0.0, float(signal[0]), 0
    for index, value in zip(candidates.tolist(), signal[candidates].tolist(), strict=True):
        if (value - extreme) * direction > 0:
            extreme, extreme_at = value, index
        elif abs(value - extreme) > least:
            turns.append(extreme_at)
            direction, extreme, extreme_at = np.sign(value - extreme), value, index
    return np.array(turns[1:], dtype=np.intp)


def _regular_ending(time: Array, turns: Indices) -> Indices:
    """The last turns that keep one period, to within a sample. A long run may miss a beat in ten."""
    periods = time[turns[2:]] - time[turns[:-2]]
    usual = np.median(periods[-9:])
    sample = (time[-1] - time[0]) / (len(time) - 1)
    odd = (np.abs(periods - usual) > max(_OFF_BEAT * usual, 1.1 * sample))[::-1]
    fits = np.flatnonzero(~odd & (np.cumsum(odd) <= np.arange(1, len(odd) + 1) // 10))
    return turns[-(fits[-1] + 3) :] if len(fits) else turns[:0]


def diverges(time: Array, error: Array, scale: float, sensor: Sensor, *, stepped: bool) -> bool:
    """Whether the error ends far beyond where it began, or is large and growing with no sign of easing."""
    distance = np.abs(error)
    edges = np.searchsorted(time, time[0] + np.array([0.4, 0.6, 0.8]) * (time[-1] - time[0]) * (1 + 1e-9))
    early, middle, late = np.maximum.reduceat(distance, edges)
    margin = max(SETTLING_BAND * scale, 3 * sensor.noise)
    growing = late > middle + margin and middle > early + margin
    if not stepped:
        return bool(
            (growing and late > 2 * scale) or distance[-1] > _LOST * scale > 10 * _LOST * sensor.noise
        )
    far = 2 * max(scale, distance[0]) + margin
    unchecked = growing and late > 0.4 * scale and late - middle >= 0.9 * (middle - early)
    return bool(distance[-1] > far or (late > far and late > middle) or unchecked)
