"""Cleans a recording, and finds what decides its clock: its spacing, its first move and its speed."""

from dataclasses import dataclass, replace
from itertools import pairwise
from weakref import WeakKeyDictionary

import numpy as np

from gainsafe.identification.roles import Roles
from gainsafe.log import Array, Indices, Mask
from gainsafe.metrics.cleaning import clean_signal
from gainsafe.metrics.noise import white_noise
from gainsafe.metrics.samples import hold, runs
from gainsafe.signals import Recording

MIN_ROWS = 20  # a shorter stump of an aborted trial teaches nothing
_MISSED = 0.05  # of an output's range: a move in a gap that is beyond any usual noise or deadband
_RUNAWAY = 4.0  # an error of this many set-point ranges is far outside where the plant is linear


@dataclass(frozen=True)
class Stretch:
    """A part of a recording with the loops on and the logger running. It lacks any unlogged signal."""

    time: Array
    signals: dict[str, Array]
    measured: dict[str, Mask]  # by output: false where a sample was filled in
    spacing: float  # seconds between most rows
    onset: int  # the row of the first large move of a set-point or, with none, of an input
    half_time: float  # the least time in which an output covers about half of its range


_surveys: WeakKeyDictionary[Recording, dict[Roles, list[Stretch]]] = WeakKeyDictionary()


def survey(recording: Recording, roles: Roles) -> list[Stretch]:
    """Its stretches that are long enough to learn from. A blank set-point marks a loop that is off."""
    known, roles = _surveys.setdefault(recording, {}), replace(roles, controller_dt=None)
    if roles not in known:
        on = np.ones(len(recording.time), bool)
        for name in (name for name, _ in roles.setpoints if name in recording.signals):
            for start, stop in zip(*runs(np.isnan(recording.signals[name])), strict=True):
                on[start:stop] &= stop - start < MIN_ROWS
        cuts = _dropouts(recording, roles)
        edges = ([a, *cuts[(cuts > a) & (cuts < b)], b] for a, b in zip(*runs(on), strict=True))
        spans = (slice(a, b) for own in edges for a, b in pairwise(own) if b - a >= MIN_ROWS)
        known[roles] = [_stretch(recording, roles, rows) for rows in spans]
    return known[roles]


def _dropouts(recording: Recording, roles: Roles) -> Indices:
    """The rows after each long gap in which an output moved, so that no line across it would be true."""
    time = recording.time
    after = np.flatnonzero(np.diff(time) * (len(time) - 1) > MIN_ROWS * np.ptp(time)) + 1
    if not len(after):
        return after
    outputs = np.array([hold(recording.signals[name]) for name in roles.outputs])
    moved = abs(outputs[:, after] - outputs[:, after - 1]) > _MISSED * np.ptp(outputs, axis=1, keepdims=True)
    return after[moved.any(axis=0)]


def _stretch(recording: Recording, roles: Roles, rows: slice) -> Stretch:
    time, signals, measured = recording.time[rows], {}, {}
    for name in (name for name in roles.names if name in recording.signals):
        if name in roles.outputs:
            signals[name], measured[name] = clean_signal(time, recording.signals[name][rows])
        else:
            signals[name] = np.nan_to_num(hold(recording.signals[name][rows]))
    pairs = [
        (signals[setpoint], signals[output]) for setpoint, output in roles.setpoints if setpoint in signals
    ]
    end = _before_runaway(pairs) or len(time)
    time, signals = time[:end], {name: x[:end] for name, x in signals.items()}

    even = np.linspace(time[0], time[-1], len(time))
    spacing = float(even[1] - even[0])
    if abs(time - even).max() < spacing and abs(np.diff(time) / spacing - 1).max() < 0.9:
        time = even  # the stamps jitter, not the samples
    else:
        spacing = float(np.median(np.diff(time)))
    drivers = [setpoint[:end] for setpoint, _ in pairs] or [signals[name] for name in roles.inputs]
    return Stretch(
        time,
        signals,
        {name: x[:end] for name, x in measured.items()},
        spacing,
        onset=min((_onset(x) for x in drivers if np.ptp(x)), default=0),
        half_time=spacing * min(_half_time(signals[name]) for name in roles.outputs),
    )


def _before_runaway(pairs: list[tuple[Array, Array]]) -> int | None:
    """The row at which a diverging run is cut, since the rest would swamp the fit."""
    ends = []
    for setpoint, output in pairs:
        scale = abs(setpoint - output[0]).max()
        beyond = np.flatnonzero(abs(setpoint - output) > _RUNAWAY * scale)
        if len(beyond) and scale > 10 * white_noise(output) + np.ptp(output[:MIN_ROWS]) * (
            not np.ptp(setpoint)
        ):
            ends.append(max(int(beyond[0]), MIN_ROWS))
    return min(ends, default=None)


def _onset(driver: Array) -> int:
    jumps, span = abs(np.diff(driver)), np.ptp(driver)
    if jumps.max() < 0.1 * span:  # a path, and no step
        return int(np.argmax(abs(driver - driver[0]) > 0.02 * span))
    return int(np.argmax(jumps > 0.3 * jumps.max())) + 1


def _half_time(output: Array) -> int:
    """In rows. Means over neighbouring windows see through noise; an output that is all noise is slow."""
    sums, noise, width = np.cumsum(output - output[0]), white_noise(output), 1
    while 4 * width < len(output):
        means = np.diff(sums[::width]) / width
        if abs(means[2:] - means[:-2]).max() > 0.4 * np.ptp(means) + 8 * noise / width**0.5:
            return 2 * width
        width += width // 2 + 1 if width > 1 else 1
    return len(output) // 2
