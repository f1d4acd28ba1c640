"""Runs the declared controller on a log's set-point and output, and compares it with the logged input."""

from dataclasses import dataclass

import numpy as np

from gainsafe.controllers import Law
from gainsafe.log import Array
from gainsafe.metrics.response import saturated
from gainsafe.strategies.plant.sampling import Samples
from gainsafe.strategies.plant.signals import Flags, divide, multiply

_GAP = 5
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
    if samples.input is None:
        rest = _assumed_rest(law, setpoint)
        input = _inputs(law, setpoint, output, np.array([rest]))[0]
        return Run(setpoint, output, input - rest, samples.valid, samples.timing, samples.stale, level, rest)

    unlimited = _unlimited(law, setpoint, output)
    widths = (1, 4, 16, 64) if samples.exact else (6, 16, 48)
    input = _aligned(samples.input, unlimited, law) if samples.exact else samples.input
    free = saturated(input, law.input_limits) == 0
    seen = np.convolve(samples.valid, np.ones(_GAP), "same") > 0  # outside any long gap in the log
    logged, declared = _swings(np.stack([input, unlimited]), widths, free & seen)
    if not samples.exact and len(declared):  # small swings are noise that the controller never saw
        large = abs(declared) >= np.quantile(abs(declared), 0.9)
        logged, declared = logged[large], declared[large]
    factor = float(logged @ declared / (declared @ declared)) if declared.any() and logged.any() else None
    law, unlimited = law.scaled(factor or 1.0), unlimited * (factor or 1.0)

    opening = max(1, min(_OPENING, int(np.argmin(np.append(free, False)))))
    integrates = abs(law.polynomials().input.sum()) < 1e-12
    gaps = (input - unlimited)[:opening] if integrates or not free.any() else (input - unlimited)[free]
    rests = np.array([np.median(gaps)])
    if integrates and not free[0]:
        rests = _possible_rests(law, input)
    replayed = _inputs(law, setpoint, output, rests)
    best = int(np.argmin(((replayed - input) ** 2).sum(1)))
    mismatch = _mismatch(input, replayed[best], widths, seen, samples.exact and seen.all())
    rest = float(rests[best])
    return Run(
        setpoint,
        output,
        input - rest,
        samples.valid,
        samples.timing,
        samples.stale,
        level,
        rest,
        factor,
        mismatch,
    )


def _unlimited(law: Law, setpoint: Array, output: Array) -> Array:
    on_input, on_setpoint, on_output = law.polynomials()
    return divide(multiply(on_setpoint, setpoint) - multiply(on_output, output), on_input)


def _inputs(law: Law, setpoint: Array, output: Array, rests: Array) -> Array:
    """What the law would have given, from each of these rest levels."""
    inputs = rests[:, None] + _unlimited(law, setpoint, output)
    if saturated(inputs, law.input_limits).any():
        state = law.rest(0.0, 0.0, rests)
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


def _possible_rests(law: Law, input: Array) -> Array:
    """For a log that starts in saturation; those nearest zero first, since they win a tie."""
    low, high = np.clip(law.input_limits, input.min() - np.ptp(input), input.max() + np.ptp(input))
    rests = np.append(np.linspace(low, high, 101), np.clip(0.0, low, high))
    return rests[np.argsort(abs(rests), kind="stable")]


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


def _mismatch(logged: Array, replayed: Array, widths: tuple[int, ...], seen: Flags, exact: bool) -> float:
    """The worst share over the time scales, after allowing for white noise between the two."""
    error = logged - replayed
    white = (np.median(abs(np.diff(error))) / 0.6745) ** 2  # of a difference of two samples
    shares = [max(error.var() - white, 0) / (logged.var() + 1e-300)] if exact else [0.0]
    for width in widths:
        moves, errors = _swings(np.stack([logged, error]), (width,), seen)
        shares.append((errors @ errors - 2 * white * len(errors) / width**2) / (moves @ moves + 1e-300))
    return float(np.sqrt(min(max(shares), 1.0)))
