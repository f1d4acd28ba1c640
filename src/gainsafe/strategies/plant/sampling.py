"""Puts a loop's logs on one even clock, short enough to fit and fine enough for the loop's speed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from gainsafe.log import Array, Log
from gainsafe.metrics.cleaning import clean
from gainsafe.metrics.noise import white_noise
from gainsafe.strategies.plant.signals import Flags, Indices

ENOUGH_SAMPLES = 380  # a log with twice as many is averaged down, if its response stays resolved
MAX_SAMPLES = 1500  # beyond this, only a window is used
_RESOLVED = 12  # samples in the time that the output takes to go half way
_RUNAWAY = 4.0
MIN_ROWS = 20  # a shorter stump of an aborted trial teaches nothing
SAME_RATE = 1.1  # sample times within this factor are one and the same


@dataclass(frozen=True)
class Survey:
    """A cleaned log, and what decides its clock."""

    log: Log
    measured: Flags
    noise: float
    spacing: float  # seconds between most rows
    onset: int  # the row of the first large change of set-point
    half_time: float  # seconds that the output takes to go half way


@dataclass(frozen=True)
class Samples:
    setpoint: Array
    output: Array
    input: Array | None
    valid: Flags  # false in a gap, and just after it: what was filled in there has seen that sample's noise
    exact: bool  # each is one of the controller's own samples
    timing: float = 0.0  # the standard error, in samples, of when the input changed
    stale: float = 0.0  # how many samples old the logged input is, on average
    whole: bool = True  # false if this is a window


_surveys: WeakKeyDictionary[Log, Survey] = WeakKeyDictionary()


def survey(raw: Log) -> Survey:
    if raw not in _surveys:
        cleaned = clean(raw)
        log = _before_runaway(cleaned.log)
        even = np.linspace(log.time[0], log.time[-1], len(log.time))
        spacing = float(even[1] - even[0])
        if abs(log.time - even).max() < spacing and abs(np.diff(log.time) / spacing - 1).max() < 0.9:
            log = replace(log, time=even)  # the stamps jitter, not the samples
        else:
            spacing = float(np.median(np.diff(log.time)))
        _surveys[raw] = Survey(
            log, cleaned.measured[: len(log.time)], white_noise(log.output), spacing, *_response(log)
        )
    return _surveys[raw]


def sample_time(surveys: Sequence[Survey], controller_dt: float) -> float:
    """The model's sample time: a whole number of the controller's or the slowest log's."""
    slowest = max(one.spacing for one in surveys)
    base = slowest if slowest > controller_dt / SAME_RATE else controller_dt
    time = surveys[0].log.time
    wanted = min((time[-1] - time[0]) / ENOUGH_SAMPLES, min(one.half_time for one in surveys) / _RESOLVED)
    return base * max(1, int(wanted / base))


def resample(one: Survey, dt: float, controller_dt: float) -> Samples:
    log = one.log
    onset, total = log.time[one.onset], int((log.time[-1] - log.time[0] + one.spacing) / dt + 0.01)
    lead_in = int((onset - log.time[0]) / dt + 0.5 * one.spacing / dt)
    if total > MAX_SAMPLES:
        lead_in = min(lead_in, MAX_SAMPLES // 10)
    count = min(MAX_SAMPLES, lead_in + int((log.time[-1] - onset + 1.5 * one.spacing) / dt))
    ticks = onset + dt * (np.arange(max(count, 2)) - lead_in)
    own_rate = dt < SAME_RATE * controller_dt
    if own_rate and one.spacing < dt / SAME_RATE:
        samples = _at_ticks(log, ticks, dt)
    else:
        samples = _in_bins(one, ticks, dt)
        samples = replace(samples, exact=samples.exact and own_rate)
        if not samples.exact and one.spacing > controller_dt / SAME_RATE:
            # A logger that runs free of the controller reads an input that is half a sample old.
            in_step = abs(np.mean(np.exp(2j * np.pi * log.time[:200] / controller_dt)))
            samples = replace(samples, stale=(1 - in_step) * controller_dt / dt / 2)
    skipped = max(one.spacing**2 - controller_dt**2, 0.0) if one.spacing > SAME_RATE * controller_dt else 0.0
    timing = ((skipped / 12) ** 0.5 / dt) + samples.stale / 2
    return replace(samples, timing=timing, whole=total <= MAX_SAMPLES)


def _before_runaway(log: Log) -> Log:
    """A diverging run is cut at a few times its set-point's range: the rest would swamp the fit."""
    error = abs(log.setpoint - log.output)
    scale = abs(log.setpoint - log.output[0]).max()
    beyond = np.flatnonzero(error > _RUNAWAY * scale)
    rows = slice(max(int(beyond[0]), MIN_ROWS) if len(beyond) and scale > 0 else None)
    return Log(
        log.time[rows], log.setpoint[rows], log.output[rows], None if log.input is None else log.input[rows]
    )


def _response(log: Log) -> tuple[int, float]:
    jumps = abs(np.diff(log.setpoint))
    span = np.ptp(log.setpoint)
    if 0 < jumps.max() < 0.1 * span:  # a path: the error is about the set-point's rate times the lag
        onset = int(np.argmax(abs(log.setpoint - log.setpoint[0]) > 0.02 * span))
        rate = jumps.sum() / (log.time[-1] - log.time[0])
        return onset, float(np.std(log.setpoint - log.output) / rate)
    large = np.flatnonzero(jumps > 0.3 * jumps.max()) + 1
    onset = int(large[0]) if len(large) else 0
    later = large[large > onset + 4]
    moved = abs(log.output[onset : later[0] if len(later) else None] - log.output[onset])
    half_way = int(np.argmax(moved >= np.quantile(moved, 0.9) / 2))
    return onset, float(log.time[onset + half_way] - log.time[onset])


def _at_ticks(log: Log, ticks: Array, dt: float) -> Samples:
    """From a log that is faster than the controller: what the controller read, and then held."""
    if log.input is not None:
        turns = abs(np.diff(log.input)) @ np.exp(2j * np.pi * (log.time[1:] - ticks[0]) / dt)
        ticks = ticks + dt * np.angle(turns) / (2 * np.pi)

    def rows(times: Array) -> Indices:
        return np.rint(np.interp(times, log.time, np.arange(len(log.time)))).astype(np.intp)

    read, held = rows(ticks), rows(ticks + dt / 4)
    input = None if log.input is None else log.input[held]
    return Samples(log.setpoint[read], log.output[read], input, np.ones(len(ticks), bool), exact=False)


def _in_bins(one: Survey, ticks: Array, dt: float) -> Samples:
    """Means over one set of windows for all signals, so that no input holds a later output's noise."""
    log, count = one.log, len(ticks)
    rows = slice(*np.searchsorted(log.time, ticks[[0, -1]] + [0, dt] - one.spacing / 2))
    bins = np.clip(((log.time[rows] - ticks[0] + one.spacing / 2) / dt).astype(np.intp), 0, count - 1)
    counts = np.bincount(bins, minlength=count)
    filled = np.flatnonzero(counts)

    def means(signal: Array | Flags) -> Array:
        return np.interp(
            np.arange(count), filled, np.bincount(bins, signal[rows], count)[filled] / counts[filled]
        )

    output = means(log.output)
    early = (ticks + (dt - one.spacing) / 2 - means(log.time)) / dt
    valid = means(one.measured) > 0.5
    valid &= (counts > 0) & np.append(True, counts[:-1] > 0)
    return Samples(
        setpoint=means(log.setpoint),
        output=output + early * np.gradient(output),
        input=None if log.input is None else means(log.input),
        valid=valid,
        exact=bool((counts == 1).all() and abs(early).max() < 0.05),
    )
