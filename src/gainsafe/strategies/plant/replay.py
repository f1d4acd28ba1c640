"""Runs the declared controller on a log's set-point and output, and compares it with the logged input."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gainsafe.controllers import Law
from gainsafe.log import Array
from gainsafe.metrics.response import saturated
from gainsafe.strategies.plant.sampling import Samples
from gainsafe.strategies.plant.signals import Flags, divide, multiply

_WIDTHS = {True: (1, 4, 16, 64), False: (6, 16, 48)}  # time scales compared, by whether the log is exact
_GAP = 5  # missing samples in a row, around which nothing is compared
_OPENING = 15  # samples that show the rest input; the first few also hold the derivative's unknown past


@dataclass(frozen=True)
class Run:
    """A trial on the model's clock. Signals are changes from `level` and `rest_input`."""

    setpoint: Array
    output: Array
    input: Array
    valid: Flags
    timing: float
    stale: float
    level: float  # the first output
    rest_input: float  # what the controller gave before any error
    factor: float | None = None  # how strongly the declared gains act, where the log shows it
    mismatch: float = 0.0  # the share of the input's movement that no such factor explains

    @property
    def at_rest(self) -> bool:
        """Whether the output sits at the set-point for a while before that first moves."""
        scale = abs(self.setpoint).max()
        lead_in = int(np.argmax(abs(self.setpoint - self.setpoint[0]) > 0.02 * scale))
        errors = np.array_split((self.setpoint - self.output)[:lead_in], 2)
        return lead_in >= 8 and all(abs(half.mean()) < 0.03 * scale for half in errors)


def replay(samples: Samples, law: Law) -> Run:
    level = float(samples.output[0])
    setpoint, output = samples.setpoint - level, samples.output - level
    run = partial(
        Run, setpoint, output, valid=samples.valid, timing=samples.timing, stale=samples.stale, level=level
    )
    if samples.input is None:
        rest = _assumed_rest(law, setpoint)
        return run(input=_inputs(law, setpoint, output, np.array([rest]))[0] - rest, rest_input=rest)

    unlimited = _unlimited(law, setpoint, output)
    input = _aligned(samples.input, unlimited, law) if samples.exact else samples.input
    free = saturated(input, law.input_limits) == 0
    seen = np.convolve(samples.valid, np.ones(_GAP), "same") > 0
    factor = _factor(input, unlimited, free & seen, samples.exact)
    law = law.scaled(factor or 1.0)
    rests = _possible_rests(law, input, unlimited * (factor or 1.0), free)
    replayed = _inputs(law, setpoint, output, rests)
    best = int(np.argmin(((replayed - input) ** 2).sum(1)))
    mismatch = _mismatch(input, replayed[best], seen, samples.exact)
    return run(input=input - rests[best], rest_input=float(rests[best]), factor=factor, mismatch=mismatch)


def _factor(logged: Array, declared: Array, usable: Flags, exact: bool) -> float | None:
    logged, declared = _swings(np.stack([logged, declared]), _WIDTHS[exact], usable)
    if not exact and len(declared):  # small swings are noise that the controller never saw
        large = abs(declared) >= np.quantile(abs(declared), 0.9)
        logged, declared = logged[large], declared[large]
    return float(logged @ declared / (declared @ declared)) if declared.any() and logged.any() else None


def _unlimited(law: Law, setpoint: Array, output: Array) -> Array:
    on_input, on_setpoint, on_output, _ = law.polynomials()
    return divide(multiply(on_setpoint, setpoint) - multiply(on_output, output), on_input)


def _inputs(law: Law, setpoint: Array, output: Array, rests: Array) -> Array:
    """What the law would have given, from each of these rest levels."""
    inputs = rests[:, None] + _unlimited(law, setpoint, output)
    if saturated(inputs, law.input_limits).any():
        state: Any = law.rest(0.0, 0.0, rests)
        for k, pair in enumerate(zip(setpoint.tolist(), output.tolist(), strict=True)):
            state, inputs[:, k] = law.step(state, *pair)
    return inputs


def _assumed_rest(law: Law, setpoint: Array) -> float:
    """Zero, unless a loop that starts at rest could not be holding it: then the middle of the limits."""
    low, high = law.input_limits or (-np.inf, np.inf)
    at_rest = abs(setpoint[0]) < 0.1 * abs(setpoint).max()
    if at_rest and not low < 0 < high and np.isfinite(high - low):
        return (low + high) / 2
    return float(np.clip(0.0, low, high))


def _possible_rests(law: Law, input: Array, unlimited: Array, free: Flags) -> Array:
    """One level, unless saturation at the start hides the integral: then many, those nearest zero first."""
    integrates = abs(law.polynomials().input.sum()) < 1e-12
    if integrates and law.input_limits and not free[0]:
        low, high = np.clip(law.input_limits, input.min() - np.ptp(input), input.max() + np.ptp(input))
        rests = np.append(np.linspace(low, high, 101), np.clip(0.0, low, high))
        return rests[np.argsort(abs(rests), kind="stable")]
    opening = slice(max(1, min(_OPENING, int(np.argmin(np.append(free, False))))))
    return np.array([np.median((input - unlimited)[opening if integrates or not free.any() else free])])


def _aligned(input: Array, unlimited: Array, law: Law) -> Array:
    """The input in the rows of the outputs that it answers: some loggers write it a row late or early."""

    def unexplained(logged: Array) -> float:
        ours, theirs = _swings(np.stack([logged, unlimited]), (1,), saturated(logged, law.input_limits) == 0)
        return float(1 - (ours @ theirs) ** 2 / ((ours @ ours) * (theirs @ theirs) + 1e-300))

    moved = min((np.append(input[1:], input[-1]), np.append(input[0], input[:-1])), key=unexplained)
    return moved if unexplained(moved) < unexplained(input) / 10 else input


def _swings(signals: Array, widths: tuple[int, ...], usable: Flags) -> Array:
    """Differences between the means of neighbouring stretches of each width, where all samples are usable.

    They ignore the integral's level, which each spell of saturation changes.
    """
    sums = np.cumsum(np.vstack([signals - signals[:, :1], ~usable]), axis=1)
    parts = [np.empty((len(signals), 0))]
    for width in (w for w in widths if 2 * w < sums.shape[1]):
        first, middle, last = sums[:, : -2 * width], sums[:, width:-width], sums[:, 2 * width :]
        parts.append((first - 2 * middle + last)[:-1, last[-1] == first[-1]] / width**1.5)
    return np.hstack(parts)


def _mismatch(logged: Array, replayed: Array, seen: Flags, exact: bool) -> float:
    """The worst share over the time scales, after allowing for white noise between the two."""
    error = logged - replayed
    white = (np.median(abs(np.diff(error))) / 0.6745) ** 2  # of a difference of two samples
    shares = [max(error.var() - white, 0) / (logged.var() + 1e-300) if exact and seen.all() else 0.0]
    for width in _WIDTHS[exact]:
        moves, errors = _swings(np.stack([logged, error]), (width,), seen)
        shares.append((errors @ errors - 2 * white * len(errors) / width**2) / (moves @ moves + 1e-300))
    return float(np.sqrt(min(max(shares), 1.0)))
