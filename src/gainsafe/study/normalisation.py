"""Makes unlike runs comparable: half the step halves the IAE with no better gains."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from gainsafe.errors import ResponseError
from gainsafe.metrics.names import Metrics, combine, metric_key, split_key
from gainsafe.study.records import Excitation, Result

if TYPE_CHECKING:
    from gainsafe.metrics import Measurement

SAME_SIZE = 0.02  # a test within this share of the reference's is left as measured
SAME_PATH = 0.1  # two flights of one mission differ by less, and two of one pilot's by more
SAME_LENGTH = 0.95  # a response that has not settled must be logged for this share of the reference's time
SHORT = 0.8  # a log under this share of the reference's length must show its response settle
SETTLED = 0.75  # within this share of its own length
_WINDOWS = 128  # a path's rate is taken over this share of the log, which averages its jitter away
INTEGRALS = ("iae", "ise", "itae", "rms_error", "control_effort", "input_travel")
_SCALED = (*INTEGRALS, "max_error")

Factors = Mapping[str, float]


@dataclass(frozen=True)
class Comparable:
    """A run's metrics as a linear loop would have given them on the reference's test."""

    metrics: Metrics  # without those that no scaling can give
    noise: Metrics
    alike: bool  # the tests are so close that these values may be ranked


def depends_on_test(name: str) -> bool:
    return split_key(name)[1] in _SCALED


def excitation_of(measurement: "Measurement", *, inner: bool) -> Excitation:
    """The steps and the path of a measured loop's set-point."""
    time, steps = measurement.cleaned.time, measurement.steps
    duration = float(time[-1] - (steps[0].time if steps else time[0]))
    if inner:
        return Excitation((), duration, inner=True)
    even = np.interp(np.linspace(time[0], time[-1], len(time)), time, measurement.cleaned.setpoint)
    width, dt = max(len(time) // _WINDOWS, 1), (time[-1] - time[0]) / (len(time) - 1)
    sums = np.cumsum(np.pad(even - even[0], width, mode="edge"))
    rate = abs(sums[2 * width :] - 2 * sums[width:-width] + sums[: -2 * width]) / (width**2 * dt)
    path = (float(rate.sum() * dt), math.sqrt(rate @ rate * dt), float(rate.max()))
    return Excitation(tuple(abs(float(step.size)) for step in steps), duration, path)


def comparable(result: Result, reference: Result | None) -> Comparable:
    """Scales a run's integrals by the size of the reference's set-point moves over its own."""
    if reference is None or not result.excitation:
        return Comparable(result.metrics, dict(result.noise), True)
    pairs = {x: (run, reference.excitation[x]) for x, run in result.excitation.items() if not run.inner}
    found = {loop: _factors(*pair) for loop, pair in pairs.items()}
    alike = all(_alike(*pair, _settled(result, loop)) for loop, pair in pairs.items())
    cut_short = not alike and any(
        run.duration < SAME_LENGTH * usual.duration for run, usual in pairs.values()
    )
    if None in found.values() or (cut_short and result.incomplete):
        kept = [name for name in result.metrics if name in result.told or not depends_on_test(name)]
        return Comparable({name: result.metrics[name] for name in kept}, dict(result.noise), False)
    factors = {loop: own or {} for loop, own in found.items() if _moves(pairs[loop][0])}
    if not any(factors.values()):
        return Comparable(result.metrics, dict(result.noise), alike)
    # An inner loop, or one that holds still, is moved by the others.
    shared = {name: float(np.mean([own.get(name, 1.0) for own in factors.values()])) for name in _SCALED}
    by_loop = {loop: factors.get(loop, shared) for loop in result.excitation}
    return Comparable(_scaled(result, result.metrics, by_loop), _scaled(result, result.noise, by_loop), alike)


def refuse_cut_short(result: Result, reference: Result | None, judged: tuple[str, ...]) -> None:
    """An integral over a log that ends before its response does would pass for a better trial."""
    integrals = [name for name in judged if split_key(name)[1] in INTEGRALS and name not in result.told]
    if reference is None or result.kind != "measured" or result.unsafe or not integrals:
        return
    for loop, run in result.excitation.items():
        usual = reference.excitation[loop]
        if _stepped(run, usual) and _per_step(run) < SHORT * _per_step(usual) and not _settled(result, loop):
            raise ResponseError(
                f"The log ends {_per_step(run):.4g} s after a step, before it has clearly settled, while the "
                f"study's first log runs for {_per_step(usual):.4g} s. Its {integrals[0]} cannot be "
                "compared. Give the whole log, tell the trial as aborted if it was unsafe, or discard it."
            )


def _scaled(result: Result, values: Mapping[str, float | None], factors: Mapping[str, Factors]) -> Metrics:
    per_loop = {
        loop: {
            x: value * own.get(x, 1.0)
            for x in _SCALED
            if (value := values.get(metric_key(loop, x))) is not None
        }
        for loop, own in factors.items()
    }
    return {**values, **{name: value for name, value in combine(per_loop).items() if name not in result.told}}


def _factors(run: Excitation, usual: Excitation) -> Factors | None:
    """None if only one of the two set-points moves. On a path, the error follows the set-point's rate."""
    if _stepped(run, usual):
        ours, theirs = ((sum(x.steps), math.hypot(*x.steps), max(x.steps)) for x in (run, usual))
    elif run.path is None or usual.path is None or not (_moves(run) or _moves(usual)):
        return {}
    elif run.path[0] and usual.path[0]:
        ours, theirs = run.path, usual.path
    else:
        return None
    linear, root, peak = (a / b for a, b in zip(theirs, ours, strict=True))
    mean = root * math.sqrt(run.duration / usual.duration)
    if max(abs(linear - 1), abs(root - 1)) <= SAME_SIZE:
        return {"rms_error": mean} if abs(mean - 1) > SAME_SIZE else {}
    squared = dict.fromkeys(("ise", "control_effort"), root**2)
    return (
        dict.fromkeys(("iae", "itae", "input_travel"), linear)
        | squared
        | {"rms_error": mean, "max_error": peak}
    )


def _alike(run: Excitation, usual: Excitation, settled: bool) -> bool:
    if _stepped(run, usual):
        return settled or (
            len(run.steps) == len(usual.steps) and run.duration >= SAME_LENGTH * usual.duration
        )
    if run.path and usual.path and _moves(run):
        same_path = np.allclose(run.path[:2], usual.path[:2], rtol=SAME_PATH, atol=0)
        return same_path and SHORT * usual.duration <= run.duration <= usual.duration / SHORT
    return math.isclose(run.duration, usual.duration, rel_tol=SAME_PATH)


def _stepped(*runs: Excitation) -> bool:
    """Whether steps make up most of each set-point's travel."""
    return all(run.steps and (run.path is None or run.path[0] < 2 * sum(run.steps)) for run in runs)


def _moves(run: Excitation) -> bool:
    return bool(run.steps or (run.path and run.path[0]))


def _per_step(run: Excitation) -> float:
    return run.duration / len(run.steps)


def _settled(result: Result, loop: str) -> bool:
    settling, run = result.metrics.get(metric_key(loop, "settling_time")), result.excitation[loop]
    return bool(run.steps) and settling is not None and settling <= SETTLED * _per_step(run)
