"""Finds the best parameters of one objective that pass on every scenario.

The search works on a few scenarios. Its favourite is checked on all of them, and those that it fails on
join the few.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gainsafe.log import Array, Indices
from gainsafe.space import Space
from gainsafe.strategies.plant.minimising import PENALTY, Box, Effort, Judge, Minimiser, merit
from gainsafe.strategies.plant.objective import Evaluation, Objective
from gainsafe.strategies.plant.subsystem import ALL

# Together these end within about 1% of the optimum.
_ROUGHLY, _FINELY = Effort(0.7, 1, worthwhile=0.05), Effort(0.25, 2)
_STEPPING, _MENDING = Effort(0.3, 3), Effort(0.15, 1)
_CHECKS = 5  # on all scenarios; the third seldom fails
_MANY = 4  # parameters, from which gradients are the quicker, and follow a thin valley better
_FINALISTS = 12  # of an evolution's last round
_FEW = 4  # draws in an objective that leaps, while evolving; the finalists get all the typical ones
_PRICE = 2.5  # in log objective, of a unit of distance from -1: what it usually costs at a peak of 2
_LEAPS = np.array([-3.0, -2.0, -1.0, 1.0, 2.0, 3.0, 3.7, 4.4])  # in search coordinates
_BACK_OFF = 1 - np.geomspace(0.01, 0.9, 10)  # shares of the way from the anchor to the favourite
_SET_OUT = np.geomspace(0.004, 0.5, 8)  # and to the guess, for when only a short step can pass

Term = Callable[[Array], Array]


@dataclass(frozen=True)
class Found:
    values: Array
    evaluation: Evaluation  # of these values alone, on every draw
    violation: float  # zero if they pass; it counts broken limits by their share, which no wild draw can sway


@dataclass(frozen=True)
class Search:
    """Rows hold all the study's parameters. Only the objective's own change."""

    objective: Objective
    space: Space
    rng: np.random.Generator

    def optimum(self, origin: Array) -> Array:
        """Optimal values for the likeliest plant, ignoring the cap and all doubt."""
        within = Minimiser(self.space, self.objective.columns, (self.space.low, self.space.high), self.rng)
        judge = partial(self.objective, rows=ALL[:1], screen=ALL[:0], hidden=False)
        # Saturation takes ten times as long to simulate, so the valley is found without it.
        rough = partial(judge, limited=False)
        best = self._minimised(within, rough, origin[None], _ROUGHLY)[0]
        seeds = np.vstack([_leaps(within, rough, best), best, origin])
        if not self._by_gradients:
            seeds = seeds[np.argsort(_traded(judge(seeds)), kind="stable")]
        return self._minimised(within, judge, seeds, _FINELY)[0]

    def best(self, anchor: Array, guess: Array, box: Box, veto: Term, pull: Term) -> Found:
        """The best values in the box that pass, or else that fail by no more than the anchor does.

        `veto` adds to a candidate's violation, and `pull` to its cost.
        """
        few = _FewScenarios(self.objective, veto, pull)
        within = Minimiser(self.space, self.objective.columns, box, self.rng, few.screen_for)
        guess, anchor = seeds = np.clip([guess, anchor], *box)
        few.screen_for(guess)
        ranked = self._minimised(within, few, seeds, _STEPPING)
        checked: list[Found] = []
        few.rows = self.objective.typical
        for _ in range(_CHECKS):
            home, far, aim = self.space.encode(np.array([anchor, ranked[0], guess]))
            lines = home + np.vstack([_BACK_OFF[:, None] * (far - home), _SET_OUT[:, None] * (aim - home)])
            pool = np.vstack([ranked[:_FINALISTS], within.snapped(lines, anchor)])
            ranked = few.ranked(pool, anchor)
            if checked and (ranked[0] == checked[-1].values).all():
                break
            checked.append(few.checked(ranked[0]))
            if checked[-1].violation == 0:
                return checked[-1]
            if self.objective.smooth:  # few parameters may be at fault, but a retreat takes back them all
                ranked = within.descended(few, ranked[:1], _MENDING)
        checked.append(few.checked(anchor))
        no_worse = [found for found in checked if found.violation <= checked[-1].violation]
        return min(no_worse, key=lambda found: found.evaluation.cost[0] + PENALTY * found.violation)

    @property
    def _by_gradients(self) -> bool:
        return len(self.objective.columns) >= _MANY and self.objective.smooth

    def _minimised(self, within: Minimiser, judge: Judge, seeds: Array, effort: Effort) -> Array:
        return (within.descended if self._by_gradients else within.evolved)(judge, seeds, effort)


class _FewScenarios:
    """Judges candidates on the draws that have mattered so far: simulated `rows`, and a `screen` of more."""

    def __init__(self, objective: Objective, veto: Term, pull: Term) -> None:
        self._objective, self._veto, self._pull = objective, veto, pull
        self.rows, self.screen = objective.typical[:_FEW], ALL[:0]
        self._screened: set[bytes] = set()

    def __call__(self, values: Array) -> Evaluation:
        found, vetoed = self._objective(values, self.rows, screen=self.screen), self._veto(values)
        others = np.vstack([found.others, np.where(vetoed > 0, vetoed, -1.0)])
        return replace(found, cost=found.cost + self._pull(values), others=others)

    def ranked(self, pool: Array, anchor: Array) -> Array:
        """By merit: first those that pass, then those that fail by no more than the anchor, then the rest."""
        found = self(np.vstack([pool, anchor]))
        violation = found.violation[:-1]
        return pool[np.lexsort([merit(found)[:-1], violation > found.violation[-1], violation > 0])]

    def screen_for(self, values: Array) -> None:
        """Adds the draws on which these values are the least robust."""
        if bytes(values) not in self._screened:
            self._screened.add(bytes(values))
            self.screen = _with_worst(self.screen, self._objective.peaks(values[None], ALL)[:, 0])

    def checked(self, values: Array) -> Found:
        """These values on every draw. The worst draws join the few."""
        found = self._objective(values[None], ALL)
        self.rows = _with_worst(self.rows, found.limits[:, 0])
        self.screen = _with_worst(self.screen, found.peaks[:, 0])
        broken = np.mean(found.limit_violation > 0) + np.maximum(found.others, 0).sum()
        return Found(values, found, float(max(found.peaks.max(), 0) + broken + self._veto(values[None])[0]))


def no_term(values: Array) -> Array:
    """For a search with no veto, or no pull."""
    return np.zeros(len(values))


def _leaps(within: Minimiser, judge: Judge, values: Array) -> Array:
    """The best leap of one parameter from these values, and the best leaps of all of them together.

    A gain that is far too small does nothing nearby, so no search would find its use.
    """
    point, leaps = within.space.encode(values), np.eye(len(values))[within.columns, None] * _LEAPS[:, None]
    pool = within.snapped((point + leaps).reshape(-1, len(values)), values)
    merits = _traded(judge(np.vstack([values, pool])))
    gains = (merits[0] - merits[1:]).reshape(len(leaps), -1)
    chosen = leaps[np.arange(len(leaps)), gains.argmax(axis=1)] * (gains.max(axis=1) > 0)[:, None]
    return np.vstack([pool[np.argmax(gains)], within.snapped(point + chosen.sum(axis=0)[None], values)])


def _traded(found: Evaluation) -> Array:
    """The cost, with any margin in robustness counted as what the other gains could make of it."""
    return found.cost + _PRICE * found.peak_violation[:, 0] + np.maximum(found.limit_violation[:, 0], 0)


def _with_worst(rows: Indices, violations: Array) -> Indices:
    """With the three worst draws of these (constraints, draws), and the worst of each that is broken."""
    worst = np.argsort(-violations.max(axis=0), kind="stable")[:3]
    broken = violations.argmax(axis=1)[violations.max(axis=1) > 0]
    return np.array([*dict.fromkeys([*rows, *worst, *broken])], np.intp)
