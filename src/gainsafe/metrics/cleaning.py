"""Sets aside what the logger got wrong (missing samples, spikes, glitches), and says so."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gainsafe.errors import ClockError, LogError
from gainsafe.log import Array, Log
from gainsafe.metrics.noise import Sensor, assess_sensor

Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]

MIN_SAMPLES = 8
MAX_SAMPLES = 10_000_000
_LARGEST = 1e100  # a diverged simulation is clipped here, so that its squares stay finite
_BURST = 4  # samples in the longest spike
_GLITCH = 2  # samples; a set-point that lasts no longer than this was never meant


@dataclass(frozen=True, eq=False)
class Cleaned:
    log: Log
    sensor: Sensor
    rows: Indices  # where each sample stood in the log as given
    measured: Mask  # False where the output was filled in
    joins: Indices  # samples that follow a stretch cut out for having no set-point


def runs(mask: Mask) -> tuple[Indices, Indices]:
    """Start and stop of each stretch of True."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]


def clean(log: Log) -> Cleaned:
    _check(log)
    notes = list(log.notes)
    keep = _scored(log, notes)
    rows = np.flatnonzero(keep)
    joins = np.flatnonzero(np.diff(rows) > 1) + 1
    time = _close_gaps(log.time[rows], joins)
    setpoint, output = hold(log.setpoint[rows]), np.clip(log.output[rows], -_LARGEST, _LARGEST)

    def report(what: str, values: Array, mask: Mask, action: str) -> None:
        if mask.any():
            notes.append(f"{what} {_name_samples(log.time, values, rows[mask])}: {action}.")

    missing = ~np.isfinite(log.output[rows])
    report("No output at", log.output, missing, "filled in from the neighbours")
    report("No set-point at", log.setpoint, ~np.isfinite(log.setpoint[rows]), "the last one is held")
    sensor = assess_sensor(output[~missing])
    output = _fill(time, output, missing)

    glitches = _glitches(setpoint, output)
    report("Set-point glitch at", log.setpoint, glitches, "not a step, so set aside")
    setpoint = hold(np.where(glitches, np.nan, setpoint))

    spikes = _spikes(output, setpoint, sensor) & ~missing
    report("Output spike at", log.output, spikes, "set aside")
    output = _fill(time, output, missing | spikes)

    applied = None
    if log.input is not None and np.isfinite(log.input[rows]).any():
        report("No input at", log.input, ~np.isfinite(log.input[rows]), "the last one is held")
        applied = np.clip(hold(log.input[rows]), -_LARGEST, _LARGEST)
    return Cleaned(
        Log(time, setpoint, output, applied, tuple(notes)), sensor, rows, ~(missing | spikes), joins
    )


def _check(log: Log) -> None:
    if len(log.time) > MAX_SAMPLES:
        raise LogError(
            f"The log has {len(log.time):,} samples, and the limit is {MAX_SAMPLES:,}. Cut it with a window."
        )
    stuck = np.flatnonzero(~(np.diff(log.time) > 0))
    if len(stuck):
        at = stuck[0] + 1
        raise ClockError(
            f"Time goes from {log.time[at - 1]:g} s to {log.time[at]:g} s at sample {at + 1}, "
            "and it must increase. Give the log of one run."
        )


def _scored(log: Log, notes: list[str]) -> Mask:
    """The samples from the first output to the last, less the stretches that have no set-point."""
    keep = np.ones(len(log.time), dtype=bool)
    for start, stop in zip(*runs(~np.isfinite(log.setpoint)), strict=True):
        keep[start:stop] = stop - start <= _GLITCH
    if not keep.all():
        notes.append(
            f"There is no set-point for {np.count_nonzero(~keep)} of {len(keep)} samples, "
            f"first at {log.time[~keep][0]:.6g} s. Those stretches are cut out and not scored."
        )
    usable = np.flatnonzero(keep & np.isfinite(log.output) & np.isfinite(log.setpoint))
    if len(usable) < MIN_SAMPLES:
        raise LogError(
            f"The log has {len(usable)} samples with both a set-point and an output, and measuring needs "
            f"{MIN_SAMPLES}. Check the columns, or log a longer run."
        )
    outside = keep.copy()
    outside[usable[0] : usable[-1] + 1] = False
    if outside.any():
        where = _name_samples(log.time, log.output, np.flatnonzero(outside))
        notes.append(f"A value is missing at the log's edge, at {where}: left out.")
    return keep & ~outside


def _close_gaps(time: Array, joins: Indices) -> Array:
    if not len(joins):
        return time
    intervals = np.diff(time, prepend=time[0])
    intervals[joins] = np.median(intervals)
    return time[0] + np.cumsum(intervals)


def _name_samples(time: Array, values: Array, rows: Indices) -> str:
    named = [f"{row + 1} ({values[row]:.6g} at {time[row]:.6g} s)" for row in rows[:6]]
    more = f" and {len(rows) - 6:,} more" if len(rows) > 6 else ""
    return f"sample{'s' * (len(rows) > 1)} {', '.join(named)}{more}"


def hold(values: Array) -> Array:
    """Each missing value becomes the last one known, or at the start the first."""
    known = np.isfinite(values)
    if known.all():
        return values
    return values[np.maximum.accumulate(np.where(known, np.arange(len(values)), np.argmax(known)))]


def _fill(time: Array, values: Array, bad: Mask) -> Array:
    if not bad.any():
        return values
    filled = values.copy()
    filled[bad] = np.interp(time[bad], time[~bad], values[~bad])
    return filled


def _glitches(setpoint: Array, output: Array) -> Mask:
    """Brief departures from a steady set-point. The first row is one only if the output shows it stale."""
    edges = np.flatnonzero(np.diff(setpoint, prepend=np.nan, append=np.nan))
    lengths, levels = np.diff(edges), setpoint[edges[:-1]]
    brief = lengths <= _GLITCH
    glitch = np.zeros(len(lengths), dtype=bool)
    glitch[1:-1] = brief[1:-1] & ~brief[:-2] & ~brief[2:] & (levels[:-2] == levels[2:])
    if len(levels) > 1 and brief[-1] and not brief[-2]:
        glitch[-1] = True  # the controller was switched off
    if len(levels) > 1 and brief[0] and not brief[1]:
        glitch[0] = abs(output[0] - levels[1]) < 0.1 * abs(levels[1] - levels[0])
    return np.repeat(glitch, lengths)


def _spikes(output: Array, setpoint: Array, sensor: Sensor) -> Mask:
    """Samples that leap from both neighbours, much further than the output moves around them.

    A real peak has flanks, however short it is. A burst of such samples counts only when it is
    far outside the range of everything else.
    """
    span = float(np.ptp(np.quantile(output, [0.02, 0.98], method="nearest")) + np.ptp(setpoint))
    floor = max(6 * sensor.noise, 2.5 * sensor.resolution, 0.002 * span)
    pad = 4  # room for the flanks of a spike at either end
    padded = np.pad(output, pad, mode="reflect")
    moves = np.abs(np.diff(padded))
    leaps = pad + np.flatnonzero(moves[pad - 1 : -pad] > floor)  # where a spike could start
    spikes = np.zeros(len(output), dtype=bool)
    for width in range(1, _BURST + 1):
        at = leaps[leaps + width <= pad + len(output)]
        first, last, before, after = padded[at], padded[at + width - 1], padded[at - 1], padded[at + width]
        leap = np.maximum(
            np.minimum(first, last) - np.maximum(before, after),
            np.minimum(before, after) - np.maximum(first, last),
        )
        left, right = (np.max([moves[side + k] for k in range(3)], axis=0) for side in (at - 4, at + width))
        flanks = [moves[at - 2], moves[at + width], np.abs(after - before) / 2, np.minimum(left, right)]
        activity = np.maximum(np.max(flanks, axis=0) - 3 * sensor.noise, 0)
        at_edge = (at == pad) | (at + width == pad + len(output))  # with one neighbour, ask for more
        least = (floor + 4 * activity + (2 * span if width > 1 else 0)) * (1 + at_edge)
        for offset in range(width):
            spikes[at[leap > least] - pad + offset] = True
    if spikes[0] and np.ptp(setpoint) == 0:  # a first-row step that is over in a sample is no spike
        spikes[0] = abs(setpoint[0] - output[1]) > 3 * moves[pad + 1] + floor
    return spikes
