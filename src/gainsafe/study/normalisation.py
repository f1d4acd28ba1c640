"""Makes runs with different steps comparable: half the step halves the IAE with no better gains."""

import math
from collections.abc import Mapping

from gainsafe.errors import LogError
from gainsafe.metrics.names import combine
from gainsafe.study.records import Excitation, Metrics, Result

SAME_SIZE = 0.02  # steps within this share of the reference's are left as measured
SHORT = 0.8  # a log under this share of the reference's length must show its response settle
SETTLED = 0.75  # within this share of its own length
INTEGRALS = ("iae", "ise", "itae", "rms_error", "control_effort")


def rescaled(result: Result, values: Mapping[str, float | None], reference: Result | None) -> Metrics:
    """`values`, as a linear loop would have given them on the steps of `reference`."""
    factors = {
        loop: _factors(excitation, reference.excitation[loop])
        for loop, excitation in result.excitation.items()
        if reference and excitation.steps and reference.excitation[loop].steps
    }
    if not any(factors.values()):
        return dict(values)
    per_loop: dict[str, Metrics] = {loop: {} for loop in result.excitation}
    for loop, metrics in per_loop.items():
        for name in (*INTEGRALS, "max_error"):
            if (value := values.get(_key(loop, name))) is not None:
                metrics[name] = value * factors.get(loop, {}).get(name, 1.0)
    return {**values, **{name: value for name, value in combine(per_loop).items() if name not in result.told}}


def refuse_cut_short(result: Result, reference: Result | None, judged: tuple[str, ...]) -> None:
    """An integral over a log that ends before its response does would pass for a better trial."""
    integrals = [name for name in judged if name.rpartition(".")[2] in INTEGRALS and name not in result.told]
    if reference is None or result.kind != "measured" or result.unsafe or not integrals:
        return
    for loop, excitation in result.excitation.items():
        expected = reference.excitation[loop]
        if not excitation.steps or not expected.steps:
            continue
        length, usual = (run.duration / len(run.steps) for run in (excitation, expected))
        settling = result.metrics.get(_key(loop, "settling_time"))
        if length < SHORT * usual and (settling is None or settling > SETTLED * length):
            raise LogError(
                f"The log ends {length:.4g} s after a step, before it has clearly settled, while the "
                f"study's first log runs for {usual:.4g} s. Its {integrals[0]} cannot be compared. Give the "
                "whole log, tell the trial as aborted if it was stopped as unsafe, or discard it."
            )


def _key(loop: str, metric: str) -> str:
    return f"{loop}.{metric}" if loop else metric


def _factors(run: Excitation, reference: Excitation) -> dict[str, float]:
    linear = sum(reference.steps) / sum(run.steps)
    square = sum(size**2 for size in reference.steps) / sum(size**2 for size in run.steps)
    if max(abs(linear - 1), abs(math.sqrt(square) - 1)) <= SAME_SIZE:
        return {}
    return {
        "iae": linear,
        "itae": linear,
        "ise": square,
        "control_effort": square,
        "rms_error": math.sqrt(square * run.duration / reference.duration),
        "max_error": max(reference.steps) / max(run.steps),
    }
