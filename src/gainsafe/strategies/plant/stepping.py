"""Chooses the next trial from a model that can be trusted: where to head, from where, and how far."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gainsafe.log import Array
from gainsafe.strategies.evidence import PEAK_SENSITIVITY, Observation
from gainsafe.strategies.plant.guard import Guard
from gainsafe.strategies.plant.judging import ALL, Draws, Judge, groups
from gainsafe.strategies.plant.model import Model
from gainsafe.strategies.plant.search import Found, Search
from gainsafe.trial import Progress

SHORT_STEP = 1.7  # the largest factor of change while the model is in doubt
_SMALL_GAIN = 0.015  # in log objective: not worth another trial
_OUT_OF_REACH = 0.15  # a gain this large that cannot be proved safe is a stall
_PATIENCE = 3  # trials
_COMPARED = 6  # of the best trials
_NEARLY = 0.02  # robust enough to compare with: a peak of 2.08 against a limit of 2
_PULL = 0.5  # in log objective, for each factor of e that the next trial would be left short


@dataclass(frozen=True)
class Choice:
    values: Array
    draws: Draws  # of each loop at these values
    breaking: float  # the share of the draws on which they break a limit
    fragile: float  # and on which their peak sensitivity is too high
    progress: Progress


def anchors(model: Model) -> list[Observation]:
    """The safe trials from which the cap reaches into the bounds, the best first."""
    evidence, space = model.evidence, model.space
    safe = [s for s in model.history if s.safe and np.less_equal(*space.reach(space.vector(s.params))).all()]
    sign = -1 if evidence.maximize else 1
    return sorted(safe, key=lambda s: (sign * s.metrics.get(evidence.objective, sign * np.inf), -s.number))


def surprise(model: Model) -> str | None:
    """What the last trial did that the model ruled out, if anything."""
    last = model.history[-1]
    if last.origin != "plant":
        return None
    if not last.safe:
        return f"Trial {last.number} was predicted to be safe, and was not."
    for name, expected in last.predicted.items():
        if name in last.metrics and name != PEAK_SENSITIVITY:
            slack = max((expected.high - expected.low) / 2, 0.05 * abs(expected.mean))
            if not expected.low - slack <= last.metrics[name] <= expected.high + slack:
                return f"The {name} of trial {last.number} was far from its prediction."
    return None


def choose(model: Model, *, short: bool) -> Choice:
    space, rng, judges = model.space, model.evidence.rng(), groups(model)
    safe = np.array([space.vector(seen.params) for seen in anchors(model)])
    ideal, ideal_cost = np.clip(safe[0], space.low, space.high), 0.0
    for judge in judges:
        ideal, cost = Search(judge, rng).ideal(ideal)
        ideal_cost += cost / len(judges)

    lacks = np.linalg.norm(
        space.encode(np.clip(ideal, *_box(model, safe, short))) - space.encode(ideal), axis=1
    )
    anchor = safe[np.argmax(lacks <= lacks.min() + 0.3)]
    low, high = _box(model, anchor, short)
    guard, values = Guard(model, anchor), np.clip(anchor, low, high)
    standing = [judge(values[None], ALL) for judge in judges[1:]]

    def pull(rows: Array) -> Array:
        """Plans a trial ahead: a step should leave the ideal within the next one's reach."""
        short_by = space.encode(np.clip(ideal, *space.reach(rows))) - space.encode(ideal)
        return _PULL * abs(short_by).sum(axis=1)

    found: list[Found] = []
    for k, judge in enumerate(judges):
        latest = [f.judgement for f in found] + standing[k:]
        judge.others = {name: loop for judgement in latest for name, loop in judgement.draws.items()}
        guess = values.copy()
        guess[judge.columns] = ideal[judge.columns]
        found.append(Search(judge, rng).best(values, guess, (low, high), guard, pull))
        values = found[-1].values

    judgements = [f.judgement for f in found]
    breaking, fragile = np.any([(j.breach > 0, j.fragility > 0) for j in judgements], axis=0).mean(
        axis=(1, 2)
    )
    cost = float(np.mean([j.cost for j in judgements]))
    draws = {name: loop for judgement in judgements for name, loop in judgement.draws.items()}
    return Choice(
        values, draws, float(breaking), float(fragile), _progress(model, judges, safe, cost, ideal_cost)
    )


def _box(model: Model, anchor: Array, short: bool) -> tuple[Array, Array]:
    space = model.space
    low, high = space.reach(anchor)
    if not short:
        return low, high
    near = [space.decode(space.encode(anchor) + way * np.log(SHORT_STEP)) for way in (-1, 1)]
    down, up = (
        np.where(space.integer, whole(x), x) for whole, x in zip((np.floor, np.ceil), near, strict=True)
    )
    return np.clip(down, low, high), np.clip(up, low, high)


def _progress(model: Model, judges: Sequence[Judge], safe: Array, cost: float, ideal_cost: float) -> Progress:
    """Compares with the best robust trial on the model, so that a lucky or a fragile one ends nothing."""
    judged = [judge(safe[:_COMPARED], judge.typical) for judge in judges]
    robust = np.all([j.fragility.mean(axis=1) <= _NEARLY for j in judged], axis=0)
    tried = np.min(np.mean([j.cost for j in judged], axis=0)[robust], initial=np.inf)
    best = anchors(model)[0].number
    since_best = sum(seen.number > best and seen.origin != "added" for seen in model.history)
    if np.isinf(tried):
        return "stalled" if since_best >= 2 * _PATIENCE else "searching"
    begun = len(model.history) >= 3 and any(seen.origin == "plant" for seen in model.history)
    if not begun or tried - cost > _SMALL_GAIN * (1 + since_best):
        return "searching"
    if tried - ideal_cost < _OUT_OF_REACH * min(1, (len(model.history) - 2) / 3):
        return "converged"
    return "stalled" if since_best >= _PATIENCE else "searching"
