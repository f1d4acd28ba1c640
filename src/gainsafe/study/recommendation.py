"""Where a study stands: its best gains, whether a repeat has confirmed them, and whether they are robust."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from gainsafe.log import Array
from gainsafe.space import Params
from gainsafe.strategies.evidence import PEAK_SENSITIVITY, Observation
from gainsafe.study.history import History, point
from gainsafe.trial import Progress, Trial

SAME_CONDITION = 0.05  # share of a condition's range within which two trials are compared

PROGRESS_NOTES: dict[Progress, str] = {
    "converged": "The study has converged: more trials are unlikely to improve on the best.",
    "stalled": "The study has stalled: it finds no safe step that promises an improvement.",
}


@dataclass(frozen=True)
class Candidate:
    """One set of gains, all of whose runs kept every limit."""

    number: int  # of its most typical run
    params: Params
    runs: int
    objective: float  # mean over the runs


@dataclass(frozen=True)
class Status:
    progress: Progress
    start: Trial | None
    best: Trial | None
    confirmed: bool  # the best gains were run twice or more, and kept every limit each time
    pending: tuple[Trial, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Recommendation:
    trial: Trial | None
    start: Trial | None  # the way back
    confirmed: bool
    peak_sensitivity: float | None = None  # where a plant model gives it
    fragile: bool = False
    robust: Trial | None = None  # the best trial that is not fragile, where `trial` is
    notes: tuple[str, ...] = ()


def ranked(history: History, context: Mapping[str, float]) -> list[Candidate]:
    """Gains that were run under these conditions and obey the spec, best first."""
    spec = history.spec
    runs: dict[tuple[str, ...], list[Observation]] = {}
    for seen in history.observations:
        spans = spec.context.items()
        if all(abs(seen.context[n] - context[n]) <= SAME_CONDITION * (s.high - s.low) for n, s in spans):
            runs.setdefault(point(seen.params), []).append(seen)
    candidates = [
        _candidate(history, group)
        for group in runs.values()
        if all(seen.safe for seen in group)
        and all(p.low <= group[0].params[name] <= p.high for name, p in spec.parameters.items())
    ]
    if candidates and (limit := spec.limits.get(PEAK_SENSITIVITY)):
        peaks = _peak_sensitivities(history, context, candidates)
        candidates = [c for c, peak in zip(candidates, peaks, strict=True) if not peak > limit.max]
    return sorted(candidates, key=lambda c: -c.objective if spec.maximizes else c.objective)


def repeatable_best(history: History, context: Mapping[str, float]) -> Candidate | None:
    """The best gains that the study may repeat unasked. Added runs never had to pass its robustness limit."""
    candidates = ranked(history, context)
    added = [history.entries[c.number - 1].plan.origin == "added" for c in candidates]
    if history.spec.strategy_name == "plant" and any(added) and PEAK_SENSITIVITY not in history.spec.limits:
        from gainsafe.strategies.plant import DEFAULT_PEAK_SENSITIVITY

        barred = added & (_peak_sensitivities(history, context, candidates) > DEFAULT_PEAK_SENSITIVITY)
        candidates = [c for c, fragile in zip(candidates, barred, strict=True) if not fragile]
    return next(iter(candidates), None)


def status(history: History, context: Mapping[str, float]) -> Status:
    best = next(iter(ranked(history, context)), None)
    progress = history.progress
    notes = [PROGRESS_NOTES[progress]] if progress in PROGRESS_NOTES else []
    return Status(
        progress=progress,
        start=_start(history),
        best=history.trial(best.number) if best else None,
        confirmed=best is not None and best.runs > 1,
        pending=tuple(history.trial(entry.number) for entry in history.pending),
        notes=(*notes, *_caveats(history, best)),
    )


def recommendation(history: History, context: Mapping[str, float]) -> Recommendation:
    candidates = ranked(history, context)
    if not candidates:
        return Recommendation(None, _start(history), False, notes=tuple(_caveats(history, None)))
    best = candidates[0]
    notes = tuple(_caveats(history, best))
    advice = Recommendation(history.trial(best.number), _start(history), best.runs > 1, notes=notes)
    return (
        _with_robustness(advice, history, context, candidates)
        if history.spec.strategy_name == "plant"
        else advice
    )


def _with_robustness(
    advice: Recommendation, history: History, context: Mapping[str, float], candidates: list[Candidate]
) -> Recommendation:
    from gainsafe.strategies.plant import DEFAULT_PEAK_SENSITIVITY as LIMIT

    peaks = _peak_sensitivities(history, context, candidates)
    if math.isnan(peaks[0]):
        return advice
    if peaks[0] <= LIMIT or PEAK_SENSITIVITY in history.spec.limits:
        return replace(advice, peak_sensitivity=float(peaks[0]))
    robust = next(
        (history.trial(c.number) for c, p in zip(candidates, peaks, strict=True) if p <= LIMIT), None
    )
    note = (
        f"Trial {candidates[0].number} is fragile: its peak sensitivity is about {peaks[0]:.2f}, above "
        f"{LIMIT:g}, so a small change in the plant may make it ring. "
    ) + (f"The best robust trial is {robust.number}." if robust else "No trial so far is robust.")
    return replace(
        advice, peak_sensitivity=float(peaks[0]), fragile=True, robust=robust, notes=(*advice.notes, note)
    )


def _candidate(history: History, runs: list[Observation]) -> Candidate:
    worst = -math.inf if history.spec.maximizes else math.inf
    values = [seen.metrics.get(history.spec.objective, worst) for seen in runs]
    mean = fmean(values)
    typical = sorted(zip(values, (seen.number for seen in runs), strict=True), key=lambda run: run[0])
    _, number = typical[len(typical) // 2 if history.spec.maximizes else (len(typical) - 1) // 2]
    return Candidate(number, runs[0].params, len(runs), mean)


def _peak_sensitivities(history: History, context: Mapping[str, float], candidates: list[Candidate]) -> Array:
    from gainsafe.strategies.plant import peak_sensitivity

    values = np.array([history.spec.space.vector(c.params) for c in candidates])
    return peak_sensitivity(history.evidence(context), values)


def _start(history: History) -> Trial | None:
    return history.trial(history.start_runs[0]) if history.start_runs else None


def _caveats(history: History, best: Candidate | None) -> Iterator[str]:
    if best is None and history.observations:
        yield "No gains have kept every limit so far."
    if best is not None and best.runs == 1:
        yield f"Trial {best.number} has run once, so it is not confirmed. `ask --confirm` repeats it."
    for name, limit in history.spec.limits.items():
        if (limit.max_ratio or limit.min_ratio) and history.observations and history.baseline(name) is None:
            yield f"The limit on {name} is relative to the start, which has no value for it yet."
