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
from gainsafe.strategies.plant.objective import Evaluation, Objective
from gainsafe.strategies.plant.subsystem import ALL
from gainsafe.strategies.search import descend, evolve

_ROUNDS = 3  # and one more for every two parameters, which ends within about 1% of the optimum
_MOST_SLACK = 0.065  # in distance from -1, as from a peak of 2 to 2.3: beyond it, robustness comes first
_CLOSELY = (0.1, 8)  # the spread and the rounds of a search along a thin valley
_WORTHWHILE = 0.01  # in log objective: a round that wins more is still on its way down a valley
_ROUGHLY = 0.05  # the same, for a search that another will refine
_CHECKS = 5  # on all scenarios; the third seldom fails
_MANY = 7  # parameters, from which gradients are the quicker
_FINALISTS = 6  # of a descent's points, that are judged again at their resolution
_FEW = 4  # draws in an objective that leaps, while evolving; the finalists get all the typical ones
_PENALTY = 8.0  # in log objective, for each unit of violation: more than any gain that it could buy
# A retreat from the favourite that loses this much, in log objective, shows that the penalty was too mild.
# The search then goes on with the objective at this weight.
_DEAR, _STRICTER = 0.1, 0.2
_PRICE = 2.5  # in log objective, of a unit of distance from -1: what it usually costs at a peak of 2
_LEAPS = np.array([-3.0, -2.0, -1.0, 1.0, 2.0, 3.0, 3.7, 4.4])  # in search coordinates
_BACK_OFF = 1 - np.geomspace(0.01, 0.9, 10)  # shares of the way from the anchor to the favourite
_SET_OUT = np.geomspace(0.004, 0.5, 8)  # and to the guess, for when only a short step can pass

Box = tuple[Array, Array]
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

    def optimum(self, origin: Array) -> tuple[Array, float]:
        """Optimal values for the likeliest plant, ignoring the cap and all doubt; and their cost."""
        space, box = self.space, (self.space.low, self.space.high)
        costs: dict[bytes, float] = {}

        def judged(values: Array, limited: bool = True) -> Evaluation:
            found = self.objective(values, ALL[:1], screen=ALL[:0], hidden=False, limited=limited)
            costs.update(zip(map(bytes, values), found.cost, strict=True))
            return found

        def traded(found: Evaluation) -> Array:
            return (
                found.cost + _PRICE * found.peak_violation[:, 0] + np.maximum(found.limit_violation[:, 0], 0)
            )

        # Saturation takes ten times as long to simulate, so the valley is found without it.
        rough = partial(judged, limited=False)
        best = self._minimise(rough, origin[None], 0.7, box, 1, worthwhile=_ROUGHLY)[0]
        # A gain that is far too small does nothing nearby, so no search would find its use. Each leaps in
        # turn, and the margin that it wins counts as what the other gains could make of it.
        leaps = np.eye(len(best))[self.objective.columns, None] * _LEAPS[:, None]
        pool = self._snap((space.encode(best) + leaps).reshape(-1, len(best)), best, box)
        merits = traded(rough(np.vstack([best, pool])))
        gains = (merits[0] - merits[1:]).reshape(len(leaps), -1)
        chosen = leaps[np.arange(len(leaps)), gains.argmax(axis=1)] * (gains.max(axis=1) > 0)[:, None]
        together = self._snap(space.encode(best) + chosen.sum(axis=0)[None], best, box)
        pool = np.vstack([pool[np.argmax(gains)], together, best, origin])
        pool = pool[np.argsort(traded(judged(pool)), kind="stable")]
        best = self._minimise(judged, pool, 0.25, box, 2)[0]
        return best, costs[bytes(best)]

    def best(self, anchor: Array, guess: Array, box: Box, veto: Term, pull: Term) -> Found:
        """The best values in the box that pass, or else that fail by no more than the anchor does.

        `veto` adds to a candidate's violation, and `pull` to its cost.
        """
        found = self._best(anchor, guess, box, veto, pull)
        if not 0 < (slack := float(found.evaluation.peaks.max())) < _MOST_SLACK:
            return found
        # Whatever fails no worse lies in a thin valley nearby. To miss it would be to repeat the trial.
        near = self._best(found.values, found.values, box, veto, pull, slack)
        no_worse = (x for x in (found, near) if x.violation <= found.violation)
        return min(no_worse, key=lambda x: x.evaluation.cost[0])

    def _best(
        self, anchor: Array, guess: Array, box: Box, veto: Term, pull: Term, slack: float = 0.0
    ) -> Found:
        """With `slack`, a close search for values no more than that past the ceiling on peak sensitivity."""
        objective, space = self.objective, self.space
        spread, rounds = _CLOSELY if slack else (0.3, _ROUNDS)
        rows, screen, weight = objective.typical[:_FEW], ALL[:0], 1.0
        screened: set[bytes] = set()

        def pick(values: Array) -> None:
            nonlocal screen
            if bytes(values) not in screened:
                screened.add(bytes(values))
                screen = _with_worst(screen, objective.peaks(values[None], ALL)[:, 0])

        def judged(values: Array) -> Evaluation:
            found = objective(values, rows, screen=screen)
            cost, others = weight * (found.cost + pull(values)), np.vstack([found.others, veto(values)])
            return replace(found, cost=cost, peaks=found.peaks - slack, others=others)

        def check(values: Array) -> Found:
            found = objective(values[None], ALL)
            broken = np.mean(found.limit_violation > 0) + found.others.sum() + veto(values[None])[0]
            return Found(values, found, float(max(found.peaks.max(), 0) + broken))

        seeds = np.array([np.clip(guess, *box), np.clip(anchor, *box)])
        pick(seeds[0])
        ranked = self._minimise(judged, seeds, spread, box, rounds, after_round=pick)
        checked, rows = [], objective.typical
        for _ in range(_CHECKS):
            home, far, aim = space.encode(np.array([seeds[1], ranked[0], seeds[0]]))
            lines = home + np.vstack([_BACK_OFF[:, None] * (far - home), _SET_OUT[:, None] * (aim - home)])
            pool = np.vstack([ranked[:12], self._snap(lines, anchor, box)])
            found = judged(pool)
            order = np.lexsort([_merit(found), found.violation > 0])
            ranked = pool[order]
            if weight == 1 and found.cost[order[0]] > found.cost[0] + _DEAR:
                weight = _STRICTER
                ranked = self._minimise(judged, pool[[0, order[0]]], 0.15, box, 2, after_round=pick)
                continue
            checked.append(check(ranked[0]))
            if checked[-1].violation <= slack:
                return checked[-1]
            found = checked[-1].evaluation
            rows, screen = (
                _with_worst(rows, found.limits[:, 0]),
                _with_worst(screen, found.peaks[:, 0]),
            )
            if self._by_gradients:  # of many parameters few are at fault, but a retreat takes back them all
                ranked = self._descend(judged, np.array([ranked[0], seeds[1]]), box)
        checked.append(check(seeds[1]))
        no_worse = [found for found in checked if found.violation <= checked[-1].violation]
        return min(no_worse, key=lambda found: found.evaluation.cost[0] + _PENALTY * found.violation)

    @property
    def _by_gradients(self) -> bool:
        return len(self.objective.columns) >= _MANY and self.objective.smooth

    def _minimise(
        self,
        judged: Callable[[Array], Evaluation],
        seeds: Array,
        spread: float,
        box: Box,
        rounds: int,
        after_round: Callable[[Array], None] = lambda best: None,
        worthwhile: float = _WORTHWHILE,
    ) -> Array:
        """Candidates from the best down, sought from the first seed."""
        columns = self.objective.columns
        if self._by_gradients:
            for _ in range(max(rounds - 1, 1)):
                before, seeds = seeds[0], self._descend(judged, seeds, box)
                after_round(seeds[0])
                if (seeds[0] == before).all():
                    break
            return seeds
        return evolve(
            lambda values: _merit(judged(values)),
            seeds,
            spread=spread,
            rounds=rounds + len(columns) // 2,
            rng=self.rng,
            encode=self.space.encode,
            decode=lambda points: self._snap(points, seeds[0], box),
            columns=columns,
            worthwhile=worthwhile,
            after_round=after_round,
        )

    def _descend(self, judged: Callable[[Array], Evaluation], seeds: Array, box: Box) -> Array:
        space, columns = self.space, self.objective.columns
        start = space.encode(seeds[np.argmin(_merit(judged(seeds[:2])))])

        def points(own: Array) -> Array:
            whole = np.tile(start, (len(own), 1))
            whole[:, columns] = own
            return whole

        def problem(own: Array) -> tuple[Array, Array]:
            found = judged(space.decode(points(own)))
            return found.cost, found.constraints

        low, high = space.encode(np.array(box))[:, columns]
        path = descend(problem, start[columns], low, high, penalty=_PENALTY)
        pool = np.vstack([self._snap(points(path[:_FINALISTS]), seeds[0], box), seeds[:2]])
        return pool[np.argsort(_merit(judged(pool)), kind="stable")]

    def _snap(self, points: Array, base: Array, box: Box) -> Array:
        """Values in the box, rounded to their resolution before they are judged."""
        columns, snapped = self.objective.columns, np.tile(base, (len(points), 1))
        snapped[:, columns] = np.clip(self.space.bounded(self.space.decode(points)), *box)[:, columns]
        return snapped


def no_term(values: Array) -> Array:
    """For a search with no veto, or no pull."""
    return np.zeros(len(values))


def _merit(found: Evaluation) -> Array:
    return found.cost + _PENALTY * found.violation


def _with_worst(rows: Indices, violations: Array) -> Indices:
    """With the three worst draws of these (constraints, draws), and the worst of each that is broken."""
    worst = np.argsort(-violations.max(axis=0), kind="stable")[:3]
    broken = violations.argmax(axis=1)[violations.max(axis=1) > 0]
    return np.array([*dict.fromkeys([*rows, *worst, *broken])], np.intp)
