"""Puts recordings on one even clock."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from gainsafe.identification.roles import Roles
from gainsafe.identification.survey import Stretch
from gainsafe.log import Array, Indices, Mask
from gainsafe.metrics.samples import runs
from gainsafe.signals.filters import multiply

_RESOLVED = 12  # samples in the time that the fastest output takes to go half way
_STILL_RESOLVED = 5  # and in a later log's: a finer clock than it needs spends the model on the noise
_MOVED = 0.3  # of the largest range; the speed of a log that moves less may be its noise's
SAME_RATE = 1.1  # sample times within this factor are one and the same


@dataclass(frozen=True)
class Segment:
    """One stretch of a recording on the model's clock, in their own units."""

    signals: Mapping[str, Array]
    valid: Mapping[str, Mask]  # by output: false in a gap, and just after it
    levels: Mapping[str, float]  # each signal's level at rest, from which the plant's changes count
    start: float  # seconds on the recording's clock
    recording: int = 0  # which one it comes from
    lead_in: int = 0  # samples before the first move
    at_rest: bool = False  # every output sits still, at its set-point, before anything moves
    timing: float = 0.0  # the standard error, in samples, of when an input changed
    stale: float = 0.0  # how many samples old a logged input is, on average

    def __len__(self) -> int:
        return len(next(iter(self.signals.values())))

    def first(self, count: int) -> "Segment":
        signals = {name: x[:count] for name, x in self.signals.items()}
        return replace(self, signals=signals, valid={name: x[:count] for name, x in self.valid.items()})

    def change(self, name: str) -> Array:
        return self.signals[name] - self.levels[name]


def sample_time(logs: Sequence[Sequence[Stretch]], roles: Roles, samples: int) -> float:
    """The model's sample time: a whole number of the controller's or the slowest log's, as long as
    that leaves the first log this many samples and every response resolved."""
    stretches = [one for some in logs for one in some]
    slowest, held = max(one.spacing for one in stretches), roles.controller_dt
    base = held if held and slowest <= held / SAME_RATE else slowest
    ranges = np.array([[np.ptp(one.signals[x]) for x in roles.outputs] for one in stretches])
    moved = compress(stretches, (ranges >= _MOVED * ranges.max(axis=0)).any(axis=1))
    wanted = min(
        sum(np.ptp(one.time) for one in logs[0]) / samples,
        max(logs[0], key=lambda one: len(one.time)).half_time / _RESOLVED,
        min(one.half_time for one in moved) / _STILL_RESOLVED,
    )
    return base * max(1, int(wanted / base))


def antialiased(one: Stretch, roles: Roles, dt: float) -> Stretch:
    """A closed loop's inputs and outputs through a moving mean over `dt`, centred on each row.

    The mean over each sample alone lets a quarter of a vibration fold into the plant's band. This leaves a
    sixteenth, but it colours the noise, which only a fit with instruments can bear.
    """
    half = dt / one.spacing / 2
    if half < 1 / SAME_RATE or not any(name in one.signals for name, _ in roles.setpoints):
        return one
    reach = int(half + 0.5)
    weights = np.clip(half + 0.5 - abs(np.arange(-reach, reach + 1)), 0, 1) / (2 * half)
    smooth = {
        name: multiply(weights, np.pad(one.signals[name], reach, "edge"))[2 * reach :]
        for name in (*roles.outputs, *roles.inputs, *roles.disturbances)
    }
    return replace(one, signals=one.signals | smooth)


def resample(one: Stretch, roles: Roles, dt: float, rests: Mapping[str, float], number: int) -> Segment:
    """`rests` are the inputs' levels before the first row, if known."""
    onset = one.time[one.onset]
    lead_in = int((onset - one.time[0]) / dt + 0.5 * one.spacing / dt)
    count = lead_in + int((one.time[-1] - onset + 1.5 * one.spacing) / dt)
    ticks = onset + dt * (np.arange(max(count, 2)) - lead_in)
    held = roles.controller_dt or one.spacing
    if dt < SAME_RATE * held and one.spacing < dt / SAME_RATE:
        whole = _at_ticks(one, roles, ticks, dt)
    else:
        whole, exact = _in_bins(one, ticks, dt)
        if not (exact and dt < SAME_RATE * held) and roles.controller_dt and one.spacing > held / SAME_RATE:
            # A logger that runs free of the controller reads an input that is half a sample old.
            in_step = abs(np.mean(np.exp(2j * np.pi * one.time[:200] / held)))
            whole = replace(whole, stale=(1 - in_step) * held / dt / 2)
    skipped = one.spacing**2 - held**2 if one.spacing > SAME_RATE * held else 0.0
    whole = replace(whole, timing=(skipped / 12) ** 0.5 / dt + whole.stale / 2)

    at_rest = _at_rest(whole, roles, lead_in)
    levels = {name: float(x[: lead_in if at_rest else 1].mean()) for name, x in whole.signals.items()}
    return replace(whole, levels={**levels, **rests}, recording=number, lead_in=lead_in, at_rest=at_rest)


def _at_rest(segment: Segment, roles: Roles, lead_in: int) -> bool:
    if lead_in < 8:  # too few samples to tell
        return False
    targets = {output: segment.signals[name] for name, output in roles.setpoints if name in segment.signals}
    for name in targets or roles.outputs:
        output = segment.signals[name]
        errors = (targets.get(name, output[:lead_in].mean()) - output)[:lead_in]
        if any(abs(half.mean()) > 0.03 * np.ptp(output) for half in np.array_split(errors, 2)):
            return False
    return True


def _at_ticks(one: Stretch, roles: Roles, ticks: Array, dt: float) -> Segment:
    """From a log that is faster than the controller: what the controller read, and then held."""
    changes = abs(np.diff(one.signals[roles.inputs[0]]))
    ticks = ticks + dt * np.angle(changes @ np.exp(2j * np.pi * (one.time[1:] - ticks[0]) / dt)) / (2 * np.pi)

    def rows(times: Array) -> Indices:
        return np.rint(np.interp(times, one.time, np.arange(len(one.time)))).astype(np.intp)

    read, held = rows(ticks), rows(ticks + dt / 4)
    signals = {name: x[held if name in roles.inputs else read] for name, x in one.signals.items()}
    return Segment(signals, {name: x[read] for name, x in one.measured.items()}, {}, float(ticks[0]))


def _in_bins(one: Stretch, ticks: Array, dt: float) -> tuple[Segment, bool]:
    """Means over one set of windows for all signals, so that no input holds a later output's noise.

    Also whether each is simply one of the logged rows.
    """
    count = len(ticks)
    rows = slice(*np.searchsorted(one.time, ticks[[0, -1]] + [0, dt] - one.spacing / 2))
    bins = np.clip(((one.time[rows] - ticks[0] + one.spacing / 2) / dt).astype(np.intp), 0, count - 1)
    counts = np.bincount(bins, minlength=count)
    filled = np.flatnonzero(counts)

    def means(signal: Array | Mask) -> Array:
        return np.interp(
            np.arange(count), filled, np.bincount(bins, signal[rows], count)[filled] / counts[filled]
        )

    early = (ticks + (dt - one.spacing) / 2 - means(one.time)) / dt
    signals = {name: means(x) for name, x in one.signals.items()}
    for name in one.measured:
        signals[name] += early * np.gradient(signals[name])
    # What fills a gap has seen the next sample's noise, and is no true past for about as long as it lasted.
    logged = counts > 0
    for start, stop in zip(*runs(~logged), strict=True):
        logged[stop : 2 * stop - start] = False
    valid = {name: logged & (means(x) > 0.5) for name, x in one.measured.items()}
    return Segment(signals, valid, {}, float(ticks[0])), bool((counts == 1).all() and abs(early).max() < 0.05)
