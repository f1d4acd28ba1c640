"""Chooses the next trial: the start, a repeat of the best, or the strategy's proposal within the cap."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from gainsafe.errors import StudyError
from gainsafe.log import Array
from gainsafe.space import Params
from gainsafe.strategies.base import Strategy, strategy_named
from gainsafe.study.history import History
from gainsafe.study.recommendation import PROGRESS_NOTES, Candidate, ranked, repeatable_best
from gainsafe.study.records import Entry, Plan
from gainsafe.study.spec import Spec
from gainsafe.trial import State

RISKY = 0.05  # a pending trial whose chance of breaking a limit has risen above this is withdrawn


def strategy_of(spec: Spec) -> Strategy:
    return strategy_named(spec.strategy_name)


def next_plan(history: History, context: dict[str, float], *, confirm: bool) -> Plan:
    if not history.start_runs:
        return Plan(params=history.start, origin="start", context=context)
    _require_footing(history)
    if confirm:
        candidates = ranked(history, context)
        if not candidates:
            raise StudyError(
                "No gains have kept every limit under these conditions, so there is nothing to confirm."
            )
        return replace(_repeat(candidates[0], context), progress=history.progress)
    proposal = strategy_of(history.spec).fit(history.evidence(context)).propose()
    said = (PROGRESS_NOTES[proposal.progress],) if proposal.progress in PROGRESS_NOTES else ()
    best = repeatable_best(history, context) if said else None
    if best and best.runs == 1 and all(entry.plan.params != best.params for entry in history.pending):
        plan = _repeat(best, context)
        return replace(plan, progress=proposal.progress, notes=said + plan.notes)
    params = _within_cap(history, proposal.params)
    if params is None:
        raise RuntimeError(
            f"Strategy {proposal.strategy} proposed {proposal.params}, beyond the cap or the bounds."
        )
    return Plan(
        params=params,
        origin=proposal.strategy,
        context=context,
        predicted=dict(proposal.predicted),
        progress=proposal.progress,
        notes=said + tuple(proposal.notes),
    )


def reason_to_withdraw(
    history: History, entry: Entry, context: Mapping[str, float], *, confirm: bool
) -> str | None:
    """Why a pending trial should no longer be run, if the spec, the conditions or the record has changed."""
    plan = entry.plan
    if context != plan.context:
        return "the conditions changed"
    if confirm and plan.origin not in ("start", "repeat"):
        return "a repeat of the best was asked for"
    bad_news = any(
        other.result_id > plan.results_seen
        and (
            other.corrected
            or (other.plan.origin == "added" and history.trial(other.number).state is not State.DONE)
        )
        for other in history.entries
    )
    if plan.specs_seen == history.specs_seen and not bad_news:
        return None
    if not history.start_runs:
        return None if plan.params == history.start else "the start has to be run first"
    if _within_cap(history, plan.params) is None:
        return "it now lies beyond the bounds, or beyond the cap from every safe trial"
    if plan.origin in ("start", "repeat"):
        same = [seen for seen in history.observations if seen.params == plan.params]
        return None if all(seen.safe for seen in same) else "these gains are now known to break a limit"
    values = history.spec.space.vector(plan.params)[None]
    risk = float(strategy_of(history.spec).fit(history.evidence(context)).risk(values)[0])
    return None if risk <= RISKY else f"its chance of breaking a limit is now {risk:.0%}"


def _repeat(best: Candidate, context: dict[str, float]) -> Plan:
    note = f"This repeats trial {best.number} to confirm it."
    return Plan(params=best.params, origin="repeat", context=context, notes=(note,))


def _anchors(history: History) -> Array:
    """The safe trials from which the cap reaches into the bounds."""
    space = history.spec.space
    safe = [space.vector(seen.params) for seen in history.observations if seen.safe]
    anchors = np.array(safe).reshape(-1, len(space.names))
    low, high = space.reach(anchors)
    return anchors[(low <= high).all(axis=1)]


def _within_cap(history: History, params: Params) -> Params | None:
    """The last guard, whatever the strategy: `params` without rounding error, or None if out of reach."""
    space = history.spec.space
    values = space.vector(params)
    allowed = space.snap(values, _anchors(history))
    close = allowed[np.isclose(allowed, values, rtol=1e-9, atol=0).all(axis=1)]
    return space.params(close[np.argmax((close == values).all(axis=1))]) if len(close) else None


def _require_footing(history: History) -> None:
    start = history.trial(history.start_runs[-1])
    if not len(_anchors(history)):
        fault = f"broke a limit: {'; '.join(start.broken)}" if start.broken else "was aborted"
        raise StudyError(
            f"The start (trial {start.number}) {fault}. With no safe gains to search from, the study stops. "
            "Set a safer start in the spec, loosen the limit, or correct the trial if it was told wrongly."
        )
    for name, limit in history.spec.limits.items():
        if (limit.max_ratio or limit.min_ratio) and not history.baseline(name):
            raise StudyError(
                f"The limit on {name} is a ratio to the start's value, but trial {start.number} has zero "
                "or no value. Give the limit as max or min instead."
            )
