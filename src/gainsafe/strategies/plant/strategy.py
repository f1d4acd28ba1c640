"""Proposes the next trial: from the plant model where it can be trusted, else from the scores."""

import math
from dataclasses import replace

import numpy as np

from gainsafe.metrics import combine
from gainsafe.strategies import scores
from gainsafe.strategies.evidence import Evidence, Proposal
from gainsafe.strategies.plant.judging import ALL, groups
from gainsafe.strategies.plant.model import Model
from gainsafe.strategies.plant.predicting import intervals
from gainsafe.strategies.plant.stepping import SHORT_STEP, anchors, choose, surprise

_HAND_OVER = "So this trial is chosen from the scores alone."
_LOST = 0.2  # the share of the draws that may break a limit at the safest gains found
_MAX_FAILURES = 2  # of the last four trials


def propose(evidence: Evidence) -> Proposal:
    model = Model(evidence)
    if reasons := _reasons_to_hand_over(model):
        return _hand_over(model, reasons)
    if reason := _blind_spot(model):
        return _vetted(model, reason)
    doubts = [*model.reasons("doubt"), *filter(None, [surprise(model)])]
    choice = choose(model, short=bool(doubts))
    notes = [
        *model.notes,
        *(f"{doubt} So no gain changes by more than {SHORT_STEP} times." for doubt in doubts),
    ]
    if choice.breaking > _LOST:
        return _hand_over(
            model, ["The plant model is too unsure to pass any gains, even some that were safe."]
        )
    if failing := max(choice.breaking, choice.fragile):
        notes.append(
            f"No gains in reach pass on every scenario. These fail on {math.ceil(100 * failing)}% of them, "
            "and do no worse than the trial that they start from."
        )
    predicted = intervals(model, choice.values, combine(choice.draws))
    return Proposal(model.space.params(choice.values), "plant", predicted, choice.progress, tuple(notes))


def _reasons_to_hand_over(model: Model) -> list[str]:
    if not model.usable:
        return model.reasons("refusal") or ["No loop declares its controller."]
    if not anchors(model):
        return ["No trial under these conditions has kept every limit."]
    failed = [seen.number for seen in model.history[-4:] if seen.origin == "plant" and not seen.safe]
    if len(failed) >= _MAX_FAILURES:
        return [f"The plant model passed trials {failed[0]} and {failed[1]}, and both failed."]
    return []


def _blind_spot(model: Model) -> str | None:
    """Why the model can veto a trial but not choose one."""
    if model.evidence.objective not in model.predictable:
        return f"The plant model cannot predict {model.evidence.objective}."
    read = {column for loop in model.loops for column in loop.columns}
    space = model.space
    if unread := [
        name for k, name in enumerate(space.names) if k not in read and space.low[k] < space.high[k]
    ]:
        return f"No declared controller reads {unread[0]}, so the plant model cannot tell what it does."
    return None


def _hand_over(model: Model, reasons: list[str]) -> Proposal:
    proposal = scores.propose(model.evidence)
    notes = (*model.notes, *reasons[:-1], f"{reasons[-1]} {_HAND_OVER}", *proposal.notes)
    return replace(proposal, notes=notes)


def _vetted(model: Model, reason: str) -> Proposal:
    """The scores' choice, drawn back toward the nearest safe trial until the scenarios pass it."""
    proposal, space = scores.propose(model.evidence), model.space
    wanted = space.vector(proposal.params)
    safe = np.array([space.vector(seen.params) for seen in anchors(model)])
    anchor = safe[np.argmin(np.linalg.norm(space.encode(safe) - space.encode(wanted), axis=1))]
    shares = np.array([[1.0], [0.7], [0.4], [0.15], [0.0]])
    line = space.snap(anchor + shares * (wanted - anchor), anchor)
    excess = np.sum([judge(line, ALL).excess for judge in groups(model)], axis=0)
    values = line[np.argmax(excess <= excess[-1])]
    draws = model.draws(values[None], [limit.metric for limit in model.limits])
    note = f"{reason} So the scores choose this trial, and the model checks it."
    return replace(
        proposal,
        params=space.params(values),
        predicted=intervals(model, values, draws),
        notes=(*model.notes, note, *proposal.notes),
    )
