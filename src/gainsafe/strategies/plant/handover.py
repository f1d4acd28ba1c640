"""Trials that the scores choose. This module is loaded only when needed, since `scores` is slow to import."""

from dataclasses import replace

import numpy as np

from gainsafe.strategies import scores
from gainsafe.strategies.evidence import Proposal
from gainsafe.strategies.plant.judging import ALL, groups
from gainsafe.strategies.plant.model import Model
from gainsafe.strategies.plant.predicting import intervals
from gainsafe.strategies.plant.stepping import anchors


def unchecked(model: Model, reasons: list[str]) -> Proposal:
    proposal = scores.STRATEGY.fit(model.evidence).propose()
    why = (*reasons[:-1], f"{reasons[-1]} So this trial is chosen from the scores alone.")
    return replace(proposal, notes=(*model.notes, *why, *proposal.notes))


def checked(model: Model, reason: str) -> Proposal:
    """The scores' choice, drawn back toward the nearest safe trial until the scenarios pass it."""
    proposal = scores.STRATEGY.fit(replace(model.evidence, history=tuple(model.history))).propose()
    space = model.space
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
