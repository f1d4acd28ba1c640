"""Finds the set-point steps in a log."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gainsafe.log import Array, Indices, Log
from gainsafe.metrics.cleaning import Cleaned, clean
from gainsafe.metrics.noise import Sensor, white_noise
from gainsafe.metrics.samples import median, runs

SETTLING_BAND = 0.02
MAX_STEPS = 2000  # a set-point that changes more often is treated as a path
_MIN_HOLD = 5  # samples at the new level
_MAX_RAMP = 0.1  # a slewed change is a step if it takes at most this share of the hold after it

_Change = tuple[int, int, float, float]  # start, stop, before, after


@dataclass(frozen=True)
class Step:
    """A change of set-point from `before` to `after`, which samples `start` to `stop` - 1 answer.

    `time` is that of sample `start`, in seconds. For a step in the first row, `before` is the output there.
    `band` is the settling band as a share of the step: 2%, unless the sensor cannot resolve that.
    """

    start: int
    stop: int
    time: float
    before: float
    after: float
    band: float = SETTLING_BAND

    @property
    def size(self) -> float:
        """`after` less `before`."""
        return self.after - self.before


def find_steps(log: Log) -> tuple[Step, ...]:
    """The log's steps. Their sample numbers count in `measure(log).cleaned`."""
    cleaned = clean(log)
    return locate_steps(cleaned, cleaned.sensor.smooth(cleaned.log.output))


def first_scored_time(*logs: Log) -> float:
    """The time at which scoring starts for the `logs` of one run: the earliest step or path, or the start."""
    moments = []
    for log in logs:
        cleaned = clean(log)
        steps = locate_steps(cleaned, cleaned.sensor.smooth(cleaned.log.output))
        if steps or np.ptp(cleaned.log.setpoint) > 0:
            moments.append(float(cleaned.clock[steps[0].start if steps else 0]))
    return min(moments, default=float(logs[0].time[0]))


def locate_steps(cleaned: Cleaned, smooth: Array) -> tuple[Step, ...]:
    """The steps of a cleaned log, whose output is `smooth` without its noise."""
    setpoint, sensor = cleaned.log.setpoint, cleaned.sensor
    jitter = _jitter(setpoint, sensor)
    if np.ptp(setpoint) <= 1.5 * jitter:
        changes = _first_row_offset(median(setpoint), smooth, sensor)
    else:
        changes = _changes(setpoint, jitter, cleaned.joins)
        if len(changes) > 1 and _cut_short(changes, smooth):
            changes.pop()
    blur = max(0.6 * sensor.resolution, 0.75 * sensor.noise)
    return tuple(
        Step(
            start,
            stop,
            float(cleaned.log.time[start]),
            before,
            after,
            max(SETTLING_BAND, blur / abs(after - before)),
        )
        for start, stop, before, after in changes
    )


def undisturbed(step: Step, references: Sequence[Array]) -> Step:
    """The step until another of the run's references moves, in the last nine tenths of it."""
    start, stop = step.start + (step.stop - step.start) // 10 + _MIN_HOLD, step.stop
    for reference in references:
        moved = np.abs(reference[start:stop] - reference[start : start + 1]) > 0.05 * np.ptp(reference)
        stop = start + int(np.argmax(moved)) if moved.any() else stop
    return replace(step, stop=stop)


def setpoint_changes(signal: Array, sensor: Sensor) -> list[_Change]:
    """The steps that a signal would make if it were the set-point."""
    return _changes(signal, _jitter(signal, sensor), np.array([], dtype=np.intp))


def _jitter(setpoint: Array, sensor: Sensor) -> float:
    """The largest change that means nothing: a measured set-point's noise, or one lost in the output's."""
    low, high = float(setpoint.min()), float(setpoint.max())
    lost = min(0.02 * (high - low), 2 * sensor.noise)
    return max(8 * white_noise(setpoint), lost, 1e-4 * (high - low), 1e-12 * max(-low, high))


def _first_row_offset(level: float, smooth: Array, sensor: Sensor) -> list[_Change]:
    """A step, unless the offset is lost in the noise or is small beside later disturbances."""
    error = np.abs(level - smooth)
    visible = error[0] > max(3 * sensor.noise, 1.5 * sensor.resolution, 1e-9 * abs(level))
    tenth = len(error) // 10 + 1
    runs_away = np.ptp(smooth[:tenth]) > error[0] / 4 and error[-2 * tenth :].max() > error.max() / 2
    if visible and (error[0] > error.max() / 2.5 or runs_away):
        return [(0, len(smooth), float(smooth[0]), level)]
    return []


def _cut_short(changes: list[_Change], smooth: Array) -> bool:
    """Whether the log ends just after the last change, with the output still on its way, as at a shutdown."""
    start, stop, before, after = changes[-1]
    share = (smooth[start:stop] - before) / (after - before)
    brief = stop - start < 0.1 * min(end - begin for begin, end, _, _ in changes[:-1])
    return stop == len(smooth) and brief and bool(np.all((share > -0.5) & (share < 1)))


def _holds(setpoint: Array, jitter: float) -> list[tuple[int, int]]:
    """Start and stop of each steady level; none for a path that is updated more slowly than it is logged."""
    starts, stops = runs(np.abs(np.diff(setpoint)) <= jitter)
    long = (stops + 1 - starts >= _MIN_HOLD) | (starts == 0)
    starts, stops = starts[long], stops[long] + 1
    if not 0 < len(starts) <= MAX_STEPS + 1:
        return []
    lengths = stops - starts
    moves = np.abs(np.diff(setpoint[starts], append=np.inf)) / (np.ptp(setpoint) or 1)
    creeping = (moves < 0.05) & (lengths < 0.1 * lengths.max())  # the rounded tail of a filtered set-point
    if np.count_nonzero(~creeping) > 20 and np.median(moves) < 0.1 and np.median(lengths) < 50:
        return []
    holds = list(zip(starts[~creeping].tolist(), stops[~creeping].tolist(), strict=True))
    return [(0, 1), *holds] if holds[0][0] == 1 else holds


def _changes(setpoint: Array, jitter: float, joins: Indices) -> list[_Change]:
    """Quick moves from one steady level to another; none if the set-point mostly follows a path."""
    holds = _holds(setpoint, jitter)
    changes = []
    for (earlier, start), (arrival, stop) in zip(holds, holds[1:], strict=False):
        before = median(setpoint[max(earlier, start - 20) : start])
        after = median(setpoint[arrival:stop])
        quick = arrival - start <= max(1, _MAX_RAMP * (stop - arrival))
        steady = np.ptp(setpoint[arrival:stop]) <= 1.5 * jitter + SETTLING_BAND * abs(after - before)
        joined = np.any((joins >= start) & (joins <= arrival))
        if quick and steady and abs(after - before) > jitter and not joined:
            changes.append((start, stop, before, after))
    if not changes:
        return []
    warm_up = holds[0][1] if holds[0][1] == changes[0][0] else 0
    covered = sum(stop - start for start, stop, _, _ in changes)
    return changes if covered >= (len(setpoint) - warm_up) / 3 else []
