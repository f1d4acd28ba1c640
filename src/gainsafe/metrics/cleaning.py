"""Sets aside what the logger got wrong (missing samples, spikes, glitches), and says so."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gainsafe.errors import ClockError, LogError
from gainsafe.log import MAX_SAMPLES, Array, Indices, Log, Mask
from gainsafe.metrics.noise import Sensor, assess_sensor
from gainsafe.metrics.on_change import held_rows, quiet_stretches
from gainsafe.metrics.samples import bounded, hold, median, runs
from gainsafe.metrics.spikes import find_spikes
from gainsafe.metrics.wrapping import unwrap, unwrap_loop

MIN_SAMPLES = 8
_OFTEN = 0.002  # more wild samples than this share is a fault of the sensor
_KICK = 4  # samples that a controller's kick may last, a late logger included
_GLITCH = 2  # samples; a set-point that lasts no longer than this was never meant


@dataclass(frozen=True, eq=False)
class Cleaned:
    """A log with its faults set aside, and how its samples relate to those given."""

    log: Log
    sensor: Sensor
    rows: Indices  # where each sample stood in the log as given
    measured: Mask  # False where the output was filled in
    joins: Indices  # samples that follow a stretch cut out for having no set-point
    clock: Array  # each sample's time in the log as given, which runs on through those stretches
    turn: float | None  # of an output that wraps


def clean(log: Log) -> Cleaned:
    """The log with its faults filled in or cut out. Raises LogError if too little of it is left."""
    _check(log)
    notes = list(log.notes)
    keep = _scored(log, notes)
    rows = np.flatnonzero(keep)
    joins = np.flatnonzero(np.diff(rows) > 1) + 1
    time = _close_gaps(log.time[rows], joins)
    quiet = quiet_stretches(time, [("setpoint", log.setpoint[rows]), ("output", log.output[rows])])
    if not len(joins) and quiet.any():
        grid = held_rows(time, quiet)
        notes.append("A row is written only when a value changes, so each value is held until the next.")
        time, rows = grid[0], rows[grid[1]]

    def report(what: str, values: Array, mask: Mask, action: str) -> None:
        if mask.any():
            notes.append(f"{what} {_name_samples(log.time, values, np.unique(rows[mask]))}: {action}.")

    missing = ~np.isfinite(log.output[rows])
    report("No output at", log.output, missing, "filled in from the neighbours")
    report("No set-point at", log.setpoint, ~np.isfinite(log.setpoint[rows]), "the last one is held")
    setpoint, output, turn = unwrap_loop(hold(log.setpoint[rows]), bounded(hold(log.output[rows])))
    if turn:
        notes.append(f"The output wraps round once in {turn:.6g}, so it is unwrapped.")
    sensor = assess_sensor(output[~missing])
    output = _fill(time, output, missing)

    glitches = _glitches(setpoint, output)
    report("Set-point glitch at", log.setpoint, glitches, "not a step, so set aside")
    setpoint = hold(np.where(glitches, np.nan, setpoint))

    spikes, sensor = _wild(output, missing, sensor, float(np.ptp(setpoint)))
    if spikes[0] and np.ptp(setpoint) == 0:  # a first-row step that is over in a sample is no spike
        spikes[0] = abs(setpoint[0] - output[1]) > 3 * abs(output[2] - output[1]) + 6 * sensor.noise
    report("Output spike at", log.output, spikes, "set aside")
    if np.count_nonzero(spikes) > max(6, _OFTEN * len(spikes)):
        notes.append(f"The sensor gives wild readings in {spikes.mean():.1%} of the samples. Check it.")
    output = _fill(time, output, missing | spikes)

    applied = None
    if log.input is not None and np.isfinite(log.input[rows]).any():
        report("No input at", log.input, ~np.isfinite(log.input[rows]), "the last one is held")
        applied = bounded(hold(log.input[rows]))
    cleaned = Log(time, setpoint, output, applied, tuple(notes))
    return Cleaned(
        cleaned, sensor, rows, ~(missing | spikes), joins, log.time[rows] if len(joins) else time, turn
    )


def clean_signal(time: Array, signal: Array, references: Sequence[Array] = ()) -> tuple[Array, Mask]:
    """Any one signal, unwrapped and with its missing and wild samples filled in; and which were measured.

    A controller's output may really leap and return when its set-point jumps, so nothing is taken for wild
    at a jump in `references`. A signal with no finite sample comes back as it is.
    """
    missing = ~np.isfinite(signal)
    if np.count_nonzero(~missing) < MIN_SAMPLES:
        return hold(signal), ~missing
    signal = _fill(time, unwrap(bounded(hold(signal))), missing)
    spikes, _ = _wild(signal, missing, assess_sensor(signal[~missing]), 0.0)
    for reference in map(hold, references if spikes.any() else ()):
        jumps = np.abs(np.diff(reference, prepend=reference[0])) > 0.02 * np.ptp(reference)
        spikes &= np.convolve(jumps, np.ones(_KICK))[: len(jumps)] == 0
    return _fill(time, signal, missing | spikes), ~(missing | spikes)


def _wild(signal: Array, missing: Mask, sensor: Sensor, commanded: float) -> tuple[Mask, Sensor]:
    """The wild samples, and the sensor without them. Many of them inflate the noise, and so hide others."""
    spikes = find_spikes(signal, sensor, commanded) & ~missing
    if np.count_nonzero(spikes) > _OFTEN * len(spikes):
        rest = ~(missing | spikes)
        spikes[rest] = find_spikes(signal[rest], assess_sensor(signal[rest]), commanded, int(spikes.sum()))
        sensor = assess_sensor(signal[~(missing | spikes)])
    return spikes, sensor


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
    intervals[joins] = median(intervals)
    return time[0] + np.cumsum(intervals)


def _name_samples(time: Array, values: Array, rows: Indices) -> str:
    named = [f"{row + 1} ({values[row]:.6g} at {time[row]:.6g} s)" for row in rows[:6]]
    more = f" and {len(rows) - 6:,} more" if len(rows) > 6 else ""
    return f"sample{'s' * (len(rows) > 1)} {', '.join(named)}{more}"


def _fill(time: Array, values: Array, bad: Mask) -> Array:
    if not bad.any():
        return values
    filled = values.copy()
    filled[bad] = np.interp(time[bad], time[~bad], values[~bad])
    return filled


def _glitches(setpoint: Array, output: Array) -> Mask:
    """Brief departures from a steady set-point. The first row is one only if the output shows it stale."""
    (edges,) = np.concatenate([[True], setpoint[1:] != setpoint[:-1], [True]]).nonzero()
    lengths, levels = np.diff(edges), setpoint[edges[:-1]]
    brief = lengths <= _GLITCH
    fast = len(lengths) > 20 and np.mean(~brief & (lengths <= 4 * _GLITCH)) > 0.1
    if fast or not brief.any():  # in a fast test signal, brief levels are meant
        return np.zeros(len(setpoint), dtype=bool)
    glitch = np.zeros(len(lengths), dtype=bool)
    astray = (levels[1:-1] > levels[:-2]) == (levels[1:-1] > levels[2:])  # not on the way to the next level
    glitch[1:-1] = brief[1:-1] & ~brief[:-2] & ~brief[2:] & astray
    if len(levels) > 1 and brief[-1] and not brief[-2]:
        glitch[-1] = True  # the controller was switched off
    if len(levels) > 1 and brief[0] and not brief[1]:
        glitch[0] = abs(output[0] - levels[1]) < 0.1 * abs(levels[1] - levels[0])
    return np.repeat(glitch, lengths)
