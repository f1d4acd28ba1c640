"""Chooses the next trial from a model that can be trusted: where to head, from where, and how far."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gainsafe.log import Array
from gainsafe.space import Space
from gainsafe.strategies import rules
from gainsafe.strategies.evidence import DEFAULT_PEAK_SENSITIVITY, FRAGILE, Observation
from gainsafe.strategies.plant.machine import Machine
from gainsafe.strategies.plant.minimising import Box
from gainsafe.strategies.plant.objective import Objective, objectives
from gainsafe.strategies.plant.optimising import Found, Search, Term
from gainsafe.strategies.plant.subsystem import ALL
from gainsafe.strategies.plant.trial_metrics import Draws
from gainsafe.strategies.plant.veto import Veto

SHORT_STEP = 1.7  # the largest factor of change while the model is in doubt: within a gain margin of 2
_COMPARED = 6  # of the best trials
_NEARLY = 0.02  # robust enough to compare with: a peak of 2.08 against a limit of 2
_PULL = 0.5  # in log objective, for each factor of e that the next trial would be left short


@dataclass(frozen=True)
class Choice:
    values: Array
    draws: Draws  # of each loop at these values
    cost: float
    violation: float  # zero if they pass everything
    breaking: float  # the share of the draws on which they break a limit
    fragile: float  # and on which their peak sensitivity is too high


@dataclass(frozen=True)
class NextStep:
    choice: Choice
    beyond: Array  # a short step further toward the likeliest plant's optimum
    vetoed: bool  # that step is barred by a told metric or a failed trial
    next_gain: float  # in log objective, over the best robust trial
    possible_gain: float


def anchors(machine: Machine) -> list[Observation]:
    """The trials that a proposal may step from: the best first or, with no objective, the latest."""
    return rules.best_first(machine.evidence, rules.safe_trials(machine.space, machine.history))


def next_step(machine: Machine, *, short: bool) -> NextStep:
    """From a start that rings, it goes to robust gains if any are in reach."""
    groups = objectives(machine)
    ceilings = (np.quantile(ceiling, 0.05) for group in groups for ceiling in group.ceilings)
    if machine.peak_limit is None and max(ceilings) > FRAGILE * DEFAULT_PEAK_SENSITIVITY:
        step = _step(machine, objectives(machine, strict=True), short)
        if step.choice.violation == 0:
            return step
    return _step(machine, groups, short)


def optimum_of(groups: Sequence[Objective], space: Space, origin: Array, rng: np.random.Generator) -> Array:
    values = np.clip(origin, space.low, space.high)
    for objective in groups:
        values = Search(objective, space, rng).optimum(values)
    return values


def best_in(
    groups: Sequence[Objective],
    space: Space,
    anchor: Array,
    optimum: Array,
    box: Box,
    rng: np.random.Generator,
    veto: Term,
    pull: Term,
) -> Choice:
    """Each group in turn, with the others where they then stand."""
    values = np.clip(anchor, *box)
    standing = [objective(values[None], ALL) for objective in groups[1:] if objective.machine.limits]
    found: list[Found] = []
    for k, objective in enumerate(groups):
        latest = [one.evaluation for one in found] + standing[k:]
        objective.others = {name: loop for evaluation in latest for name, loop in evaluation.draws.items()}
        guess = values.copy()
        guess[objective.columns] = optimum[objective.columns]
        found.append(Search(objective, space, rng).best(values, guess, box, veto, pull))
        values = found[-1].values
    final = [one.evaluation for one in found]
    breaking, fragile = np.any([(x.limit_violation > 0, x.peak_violation > 0) for x in final], axis=0).mean(
        axis=(1, 2)
    )
    draws = {name: loop for evaluation in final for name, loop in evaluation.draws.items()}
    cost = float(np.mean([evaluation.cost for evaluation in final]))
    return Choice(values, draws, cost, sum(one.violation for one in found), float(breaking), float(fragile))


def _step(machine: Machine, groups: Sequence[Objective], short: bool) -> NextStep:
    space, rng = machine.space, machine.evidence.rng()
    safe = np.array([space.vector(seen.params) for seen in anchors(machine)])
    anchor = safe[0]
    optimum = optimum_of(groups, space, anchor, rng)

    # Once a trial has failed to improve, it is doubt that holds the search back, and not the cap.
    weight = 0.0 if rules.trials_since(anchors(machine)[0], machine.history) else _PULL

    def pull(rows: Array) -> Array:
        """Plans a trial ahead: a step should leave the optimum within the next one's reach."""
        return weight * abs(space.encode(np.clip(optimum, *space.reach(rows))) - space.encode(optimum)).sum(
            axis=1
        )

    veto = Veto(machine, anchor)
    choice = best_in(groups, space, anchor, optimum, _box(space, anchor, short), rng, veto, pull)
    # Trials are compared on the model, so that a lucky or a fragile one ends nothing.
    judged = [
        objective(np.vstack([optimum, safe[:_COMPARED]]), objective.typical, hidden=False)
        for objective in groups
    ]
    robust = np.all([one.peak_violation[1:].mean(axis=1) <= _NEARLY for one in judged], axis=0)
    costs = np.mean([one.cost for one in judged], axis=0)
    least, tried = min(float(costs[0]), choice.cost), float(np.min(costs[1:][robust], initial=np.inf))
    beyond = np.clip(optimum, *_box(space, choice.values, short=True))
    return NextStep(choice, beyond, bool(veto(beyond[None])[0] > 0), tried - choice.cost, tried - least)


def _box(space: Space, anchor: Array, short: bool) -> Box:
    low, high = space.reach(anchor)
    if not short:
        return low, high
    down, up = (space.decode(space.encode(anchor) + way * np.log(SHORT_STEP)) for way in (-1, 1))
    return np.clip(space.rounded(down, np.floor), low, high), np.clip(space.rounded(up, np.ceil), low, high)
