"""Proposes the next trial: from the plant model where it can be trusted, else from the scores."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from gainsafe.errors import StudyError
from gainsafe.log import Array
from gainsafe.metrics.names import MODELLED, split_key
from gainsafe.strategies import rules
from gainsafe.strategies.evidence import PEAK_SENSITIVITY, Forecast, Proposal
from gainsafe.strategies.plant.advice import bad_pairings, helpful_test, longer_test
from gainsafe.strategies.plant.first_gains import first_gains
from gainsafe.strategies.plant.machine import Machine, band
from gainsafe.strategies.plant.objective import objectives
from gainsafe.strategies.plant.selection import SHORT_STEP, NextStep, anchors, next_step
from gainsafe.strategies.plant.subsystem import ALL
from gainsafe.strategies.plant.trial_metrics import Draws
from gainsafe.strategies.plant.veto import scores_model
from gainsafe.trial import Interval, Progress

NAME = "plant"
_LOST = 0.2  # the share of the draws that may break a limit at the safest gains found
_RECENT, _MAX_FAILURES = 4, 2  # one failure may be chance; two so close together are the model's
_HELD_BACK = 0.3  # a step that wins under this share of what is possible calls for a better test
_SHARES = np.array([[1.0], [0.7], [0.4], [0.15], [0.0]])  # of the way to the scores' choice


def propose(machine: Machine) -> Proposal:
    if not machine.space.scaled or not rules.safe_trials(machine.space, machine.evidence.history):
        return _first(machine)
    if reason := _reason_to_hand_over(machine):
        return _handed_over(machine, reason)
    if reason := _blind_spot(machine):
        return _checked(machine, reason)
    doubts = [*machine.trust.doubts, *filter(None, [_surprise(machine)])]
    step = next_step(machine, short=bool(doubts))
    choice = step.choice
    if choice.breaking > _LOST:
        return _handed_over(
            machine, "The plant model is too unsure to pass any gains, even some that were safe."
        )
    notes = [*machine.trust.notes, *bad_pairings(machine)]
    notes += [f"{doubt} So no gain changes by more than {SHORT_STEP} times." for doubt in doubts]
    if failing := max(choice.breaking, choice.fragile):
        notes.append(
            f"No gains in reach pass on every scenario. These fail on {math.ceil(100 * failing)}% of them, "
            "and do no worse than the trial that they start from."
        )
    held_back = rules.LITTLE_LEFT < step.possible_gain < np.inf and step.next_gain < _HELD_BACK * min(
        step.possible_gain, rules.LITTLE_LEFT * 2
    )
    advice = helpful_test(machine, step.beyond) if held_back and not step.vetoed else None
    return Proposal(
        machine.space.params(choice.values),
        NAME,
        _intervals(machine, choice.values, choice.draws),
        _progress(machine, step, doubted=bool(doubts)),
        (*notes, *([advice.note] if advice else [])),
        advice.test if advice else None,
    )


def forecasts(
    machine: Machine, values: Array, names: Iterable[str], draws: Mapping[str, Array]
) -> dict[str, Forecast]:
    """From these draws where the model gives the metric, and from the scores where it does not."""
    names = list(dict.fromkeys(names))
    found = {name: band(draws[name]) for name in names if name in machine.predictable and name in draws}
    others = [
        name for name in names if name not in found and any(name in seen.metrics for seen in machine.history)
    ]
    if others and machine.space.scaled:
        found |= scores_model(machine.evidence).predict(values, others)
    return {name: found[name] for name in names if name in found}


def _intervals(machine: Machine, values: Array, draws: Draws) -> dict[str, Interval]:
    """What a proposal shows: the objective, each limited metric, and the peak sensitivity."""
    names = [
        machine.evidence.objective,
        *(limit.metric for limit in machine.evidence.limits),
        PEAK_SENSITIVITY,
    ]
    return {
        name: x.at(0) for name, x in forecasts(machine, values[None], names, machine.combined(draws)).items()
    }


def _first(machine: Machine) -> Proposal:
    if machine.trust.refusal:
        raise StudyError(
            "No gains are known to be safe, and the logs give no model to find some. "
            f"{machine.trust.refusal} {longer_test(machine)}"
        )
    choice = first_gains(machine)
    note = "These gains come from the model alone, with no safe trial to step from. Watch their first run."
    notes = (*machine.trust.notes, *bad_pairings(machine), *machine.trust.doubts, note)
    return Proposal(
        machine.space.params(choice.values),
        NAME,
        _intervals(machine, choice.values, choice.draws),
        notes=notes,
    )


def _progress(machine: Machine, step: NextStep, *, doubted: bool) -> Progress:
    """Little is left only by a model that has foretold a trial of its own, and is not in doubt."""
    proven = (
        not doubted and any(seen.origin == NAME for seen in machine.history) and len(machine.history) >= 3
    )
    since_best = rules.trials_since(anchors(machine)[0], machine.history)
    next_gain = step.next_gain if np.isfinite(step.next_gain) else 0.0  # no trial is robust yet
    return rules.progress(
        next_gain=next_gain, possible_gain=step.possible_gain if proven else np.inf, since_best=since_best
    )


def _surprise(machine: Machine) -> str | None:
    """What the last trial did that the model ruled out, if anything. Only a repeat of the test can tell."""
    last, one = machine.history[-1], machine.subsystems[0]
    if last.origin != NAME:
        return None
    if not last.safe:
        return f"Trial {last.number} was predicted to be safe, and was not."
    repeats = (machine.runs.runs[one.posterior.segments[k].recording].trial for k in one.reference.repeats)
    if (
        (missed := rules.surprises(last.predicted, last.metrics))
        and any(trial is last for trial in repeats)
        and last is not machine.runs.runs[0].trial
    ):
        return f"The {missed[0]} of trial {last.number} was far from its prediction."
    return None


def _reason_to_hand_over(machine: Machine) -> str | None:
    if machine.trust.refusal:
        return machine.trust.refusal
    if not anchors(machine):
        return "No trial under these conditions has kept every limit."
    failed = [seen.number for seen in machine.history[-_RECENT:] if seen.origin == NAME and not seen.safe]
    if len(failed) >= _MAX_FAILURES:
        return f"The plant model passed trials {failed[0]} and {failed[1]}, and both failed."
    return None


def _blind_spot(machine: Machine) -> str | None:
    """Why the model can veto a trial but not choose one."""
    space, objective = machine.space, machine.evidence.objective
    if objective not in machine.predictable:
        return f"The plant model cannot predict {objective}."
    read = {column for one in machine.subsystems for column in one.columns}
    if unread := [
        name for k, name in enumerate(space.names) if k not in read and space.low[k] < space.high[k]
    ]:
        return f"No declared controller reads {unread[0]}, so the plant model cannot tell what it does."
    return None


def _handed_over(machine: Machine, reason: str) -> Proposal:
    """The scores choose, unless the spec names something that only the model could judge."""
    evidence = machine.evidence
    for name in (evidence.objective, *(limit.metric for limit in evidence.limits)):
        if split_key(name)[1] in MODELLED and not any(name in seen.metrics for seen in evidence.history):
            raise StudyError(
                f"{reason} So {name}, which only a model of the plant gives, cannot be judged. "
                f"{longer_test(machine)}"
            )
    if not machine.trust.refusal and anchors(machine):
        return _checked(machine, reason)
    proposal = scores_model(evidence).propose()
    note = f"{reason} So this trial is chosen from the scores alone."
    note += f" {longer_test(machine)}" if machine.trust.faint else ""
    return replace(proposal, notes=(*machine.trust.notes, note, *proposal.notes))


def _checked(machine: Machine, reason: str) -> Proposal:
    """The scores' choice, drawn back toward the nearest safe trial until the scenarios pass it."""
    space, proposal = (
        machine.space,
        scores_model(replace(machine.evidence, history=tuple(machine.history))).propose(),
    )
    wanted = space.vector(proposal.params)
    safe = np.array([space.vector(seen.params) for seen in anchors(machine)])
    anchor = safe[np.argmin(np.linalg.norm(space.encode(safe) - space.encode(wanted), axis=1))]
    line = space.snap(anchor + _SHARES * (wanted - anchor), anchor)
    violation = np.sum([objective(line, ALL).violation for objective in objectives(machine)], axis=0)
    values = line[np.argmax(violation <= violation[-1])]
    draws = machine.draws(values[None], [limit.metric for limit in machine.limits])
    note = f"{reason} So the scores choose this trial, and the model checks it."
    return replace(
        proposal,
        params=space.params(values),
        predicted=_intervals(machine, values, draws),
        notes=(*machine.trust.notes, note, *proposal.notes),
    )
