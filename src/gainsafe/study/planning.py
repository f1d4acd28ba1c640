"""Chooses the next trial: the start, a repeat of the best, or the strategy's proposal within the cap."""

from dataclasses import replace

import numpy as np

from gainsafe.errors import StudyError
from gainsafe.space import Params
from gainsafe.strategies.evidence import PEAK_SENSITIVITY, Proposal
from gainsafe.study import stopping
from gainsafe.study.assessment import Assessment
from gainsafe.study.history import History
from gainsafe.study.ranking import ProvenGains
from gainsafe.study.recommendation import PROGRESS_NOTES, awaiting_repeat, best_of, status
from gainsafe.study.records import Entry, Plan
from gainsafe.study.spec import TRACKING
from gainsafe.study.trials import trial_of
from gainsafe.trial import State

RISKY = 0.05  # a pending trial whose chance of breaking a limit has risen above this is withdrawn
_ENOUGH_RUNS = 2  # of one set of gains: a model of the plant learns nothing new from a third


def next_plan(assessment: Assessment, *, confirm: bool) -> Plan:
    """Raises StudyError, by the checks in `stopping`, where no gains may be given."""
    history, context = assessment.history, assessment.context
    stopping.check_objective(history)
    if not confirm:
        stopping.check_conclusive(history)
    if history.start and not history.start_runs:
        return _start(assessment, history.start)
    if history.start and (need := _start_fell_short(history)):
        return Plan(params=history.start, origin="start", context=context, notes=(need,))
    if confirm:
        if (best := best_of(assessment)) is None:
            why = " ".join(status(assessment).notes[-1:])
            raise StudyError(f"There are no gains to confirm under these conditions. {why}".strip())
        return replace(_repeat(best, context), progress=history.progress)
    uncapped = _needs_first_gains(history)
    if uncapped:
        stopping.check_first_gains(assessment)
    proposal = assessment.model.propose()
    params = _within_reach(history, proposal.params)
    if params is None:
        raise RuntimeError(
            f"Strategy {proposal.strategy} proposed {proposal.params}, beyond the cap or the bounds."
        )
    stopping.check_proposal(assessment, params, uncapped=uncapped)
    proposal = _stalled_if_repeating(assessment, proposal)
    said = (PROGRESS_NOTES[proposal.progress],) if proposal.progress in PROGRESS_NOTES else ()
    test = proposal.test and {"time": proposal.test.time, **proposal.test.signals}
    plan = Plan(
        params=params,
        origin=proposal.strategy,
        context=context,
        predicted=dict(proposal.predicted),
        progress=proposal.progress,
        notes=said + tuple(proposal.notes),
        uncapped=uncapped,
        test={name: values.tolist() for name, values in test.items()} if test else None,
    )
    best = awaiting_repeat(assessment) if said else None
    if best and all(entry.params != best.params for entry in history.pending):
        repeat = _repeat(best, context)
        reasons = tuple(proposal.notes) if proposal.progress == "stalled" else ()
        return replace(repeat, progress=plan.progress, notes=said + reasons + repeat.notes, test=plan.test)
    return plan


def reason_to_withdraw(assessment: Assessment, entry: Entry, *, confirm: bool) -> str | None:
    """Why a pending trial should no longer be run, if the spec, the conditions or the record has changed."""
    history, plan = assessment.history, entry.plan
    if assessment.context != plan.context:
        return "the conditions changed"
    if confirm and plan.origin not in ("start", "repeat"):
        return "a repeat of the best was asked for"
    if plan.specs_seen == history.specs_seen and not _news_since(history, plan):
        return None
    space, values = history.space, history.space.vector(plan.params)
    if history.spec.space.scaled and not history.start_runs:
        return None if plan.params == history.start else "the start has to be run first"
    if any(not seen.safe and space.same(space.vector(seen.params), values) for seen in assessment.familiar):
        return "these gains are now known to break a limit"
    if not history.spec.space.scaled and not history.start_runs:
        return (
            None if plan.origin == "start" else "the first gains are chosen again, on all that is now known"
        )
    if (_needs_first_gains(history) and not plan.uncapped) or _within_reach(history, plan.params) is None:
        return "it now lies beyond the bounds, or beyond the cap from every safe trial"
    if plan.origin == "start":
        return None
    if objection := assessment.objections([plan.params])[0]:
        return objection[0].lower() + objection[1:].rstrip(".")
    risk = 0.0 if plan.origin == "repeat" else float(assessment.model.risk(values[None])[0])
    return None if risk <= RISKY else f"its chance of breaking a limit is now {risk:.0%}"


def _news_since(history: History, plan: Plan) -> bool:
    """A correction, a manual test, or a run that nobody proposed and that was not plainly safe."""
    later = [entry for entry in history.entries if entry.result_id > plan.results_seen]
    unplanned = [
        entry for entry in later if entry.plan.origin == "added" or entry.params != entry.plan.params
    ]
    return (
        history.manual_edited > plan.results_seen
        or any(entry.corrected for entry in later)
        or any(trial_of(history, entry.number).state is not State.DONE for entry in unplanned)
    )


def _start_fell_short(history: History) -> str | None:
    """Why the start's one safe run should be repeated. After a second, the search goes on regardless."""
    runs = history.start_runs
    if len(runs) != 1 or runs[0] not in history.comparable or history.broken[runs[0]]:
        return None
    result, limits = history.results[runs[0]], history.spec.limits
    lost = result.metrics.keys() - history.comparable[runs[0]].metrics.keys()
    if any(limit.relative and name in lost for name, limit in limits.items()):
        return "The start runs again, so that ratios to it are on the study's usual test."
    cut_off = result is history.reference and TRACKING in result.incomplete  # and so is every other log
    if cut_off and (hidden := [name for name in limits if name in result.incomplete]):
        return (
            f"The start runs again, since no log shows enough to check the limit on {hidden[0]}. Log the "
            "whole response this time."
        )
    return None


def _needs_first_gains(history: History) -> bool:
    return not history.space.scaled or not history.safe_trials


def _stalled_if_repeating(assessment: Assessment, proposal: Proposal) -> Proposal:
    if proposal.progress != "searching" or proposal.test or not assessment.has_recordings:
        return proposal
    space = assessment.history.space
    values = space.vector(proposal.params)
    runs = sum(bool(space.same(space.vector(seen.params), values)) for seen in assessment.familiar)
    if runs < _ENOUGH_RUNS:
        return proposal
    note = "The only gains that it can pass have already run twice. Loosen a limit, or log a larger step."
    return replace(proposal, progress="stalled", notes=(*proposal.notes, note))


def _start(assessment: Assessment, params: Params) -> Plan:
    """With a prediction, where earlier logs already give a model of the plant."""
    plan = Plan(params=params, origin="start", context=assessment.context)
    if not assessment.expected([params], [PEAK_SENSITIVITY])[0]:
        return plan
    names = [assessment.evidence.objective, *assessment.spec.limits, PEAK_SENSITIVITY]
    found = assessment.model.predict(assessment.history.space.vector(params)[None], dict.fromkeys(names))
    return replace(plan, predicted={name: forecast.at(0) for name, forecast in found.items()})


def _repeat(best: ProvenGains, context: dict[str, float]) -> Plan:
    note = f"This repeats trial {best.number} to confirm it."
    return Plan(params=best.params, origin="repeat", context=context, notes=(note,))


def _within_reach(history: History, params: Params) -> Params | None:
    """The last guard, whatever the strategy: `params` without rounding error, or None if out of reach."""
    space = history.space
    values = space.vector(params)
    if not np.isfinite(values).all():
        return None
    if _needs_first_gains(history):
        allowed = space.bounded(values)[None]
    else:
        allowed = space.snap(values, np.array([space.vector(seen.params) for seen in history.safe_trials]))
    close = allowed[np.isclose(allowed, values, rtol=1e-9, atol=0).all(axis=1)]
    return space.params(close[np.argmax((close == values).all(axis=1))]) if len(close) else None
