"""Finds the best parameters of one group of loops that pass on every scenario.

A small evolution strategy works on a few scenarios. Its favourite is checked on all of them, and
those that it fails on join the few.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gainsafe.log import Array
from gainsafe.strategies.plant.judging import ALL, Judge, Judgement
from gainsafe.strategies.plant.signals import Indices

_POPULATION = 10  # a round, for each parameter, and as many more
_ROUNDS = 4
_CHECKS = 4
_FEW = 4  # draws in the objective while evolving; the finalists get all the typical ones
_FAR = 0.02  # a breach beyond this calls for more search, and not only for a retreat
_PENALTY = 8.0  # in log objective, for each unit past a limit
_LEAPS = np.array([-3.0, -2.0, -1.0, 1.0, 2.0, 3.0, 3.7, 4.4])  # in search coordinates
_BACK_OFF = 1 - np.geomspace(0.01, 0.9, 10)  # shares of the way from the anchor


@dataclass(frozen=True)
class Found:
    values: Array
    judgement: Judgement  # of these values alone, on every draw
    excess: float  # zero if they pass; it counts breaches by their share, which no wild draw can sway


@dataclass(frozen=True)
class Search:
    """Rows hold all the study's parameters. Only the judge's own change."""

    judge: Judge
    rng: np.random.Generator

    def ideal(self, origin: Array) -> tuple[Array, float]:
        """The best values within the bounds, and their cost, were the model's middle the truth."""
        space, rows = self.judge.model.space, ALL[:1]
        costs: dict[bytes, float] = {}

        def merit(values: Array, *, lenient: bool = False) -> Array:
            found = self.judge(values, rows, screen=ALL[:0])
            costs.update(zip(map(bytes, values), found.cost, strict=True))
            excess = np.maximum(found.fragility.mean(axis=1), 0) + np.maximum(found.breach.mean(axis=1), 0)
            return found.cost + (1.0 if lenient else _PENALTY) * excess

        best = self._evolve(merit, origin[None], 0.7, space.low, space.high, rounds=_ROUNDS - 1)[0]
        # One gain often has a second valley, as an integral has on a slow plant. So each leaps in turn.
        leaps = (np.eye(len(best))[self.judge.columns, None] * _LEAPS[:, None]).reshape(-1, len(best))
        pool = np.vstack([best, self._snap(space.encode(best) + leaps, best, space.low, space.high)])
        best = pool[np.argmin(merit(pool, lenient=True))]
        best = self._evolve(merit, np.array([best, pool[0]]), 0.12, space.low, space.high, rounds=1)[0]
        return best, costs[bytes(best)]

    def best(
        self,
        anchor: Array,
        guess: Array,
        box: tuple[Array, Array],
        guard: Callable[[Array], Array],
        pull: Callable[[Array], Array],
    ) -> Found:
        """The best values in the box that pass, or else that fail by no more than the anchor does.

        `guard` adds to a candidate's excess, and `pull` to its cost.
        """
        judge, space = self.judge, self.judge.model.space
        rows, screen = judge.typical[:_FEW], ALL[:0]

        def pick(values: Array) -> None:
            nonlocal screen
            screen = _with_worst(screen, judge.fragility(values[None], ALL)[0])

        def merit(values: Array, *, strict: bool = False) -> Array:
            found = judge(values, rows, screen=screen)
            excess = found.excess + guard(values)
            return found.cost + pull(values) + _PENALTY * excess + 10.0 * (strict & (excess > 0))

        def check(values: Array) -> Found:
            judgement = judge(values[None], ALL)
            excess = (
                max(judgement.fragility.max(), 0) + np.mean(judgement.breach > 0) + guard(values[None])[0]
            )
            return Found(values, judgement, float(excess))

        seeds = np.array([np.clip(guess, *box), np.clip(anchor, *box)])
        pick(seeds[0])
        ranked = self._evolve(merit, seeds, 0.3, *box, after_round=pick)
        checked, rows = [], judge.typical
        for _ in range(_CHECKS):
            home, far = space.encode(seeds[1]), space.encode(ranked[0])
            retreats = self._snap(home + _BACK_OFF[:, None] * (far - home), anchor, *box)
            pool = np.vstack([ranked[:12], retreats])
            ranked = pool[np.argsort(merit(pool, strict=True), kind="stable")]
            checked.append(check(ranked[0]))
            judgement = checked[-1].judgement
            if checked[-1].excess == 0:
                return checked[-1]
            rows, screen = _with_worst(rows, judgement.breach[0]), _with_worst(screen, judgement.fragility[0])
            if judgement.breach.max() > _FAR:  # the few scenarios misled the whole search
                ranked = self._evolve(merit, np.array([ranked[0], seeds[1]]), 0.25, *box, rounds=2)
        checked.append(check(seeds[1]))
        no_worse = [found for found in checked if found.excess <= checked[-1].excess]
        return min(no_worse, key=lambda found: found.judgement.cost[0] + _PENALTY * found.excess)

    def _evolve(
        self,
        merit: Callable[[Array], Array],
        seeds: Array,
        spread: float,
        low: Array,
        high: Array,
        *,
        rounds: int = _ROUNDS,
        after_round: Callable[[Array], None] = lambda best: None,
    ) -> Array:
        """The last round's candidates, the best first. Each round spreads as the last one's best did."""
        space, columns = self.judge.model.space, self.judge.columns
        size, count = len(columns), _POPULATION * (len(columns) + 1)
        ranked, centre, root = seeds, space.encode(seeds[0]), spread * np.eye(size)
        weights = np.log(count // 5 + 1) - np.log(np.arange(1, count // 5 + 1))
        for _ in range(rounds + size // 2):
            points = np.tile(centre, (count, 1))
            moves = self.rng.standard_normal((count // 2, size)) @ root.T
            points[:, columns] += np.vstack([moves, -moves])
            pool = np.vstack([ranked[:3], self._snap(points, seeds[0], low, high)])
            ranked = pool[np.argsort(merit(pool), kind="stable")]
            after_round(ranked[0])
            steps = space.encode(ranked[: len(weights)]) - centre
            centre = centre + weights @ steps / weights.sum()
            covariance = steps[:, columns].T * weights @ steps[:, columns] / weights.sum()
            root = np.linalg.cholesky(0.85 * covariance + 0.15 * root @ root.T)
        return ranked

    def _snap(self, points: Array, base: Array, low: Array, high: Array) -> Array:
        """Values in the box, with integers rounded before they are judged."""
        space, columns = self.judge.model.space, self.judge.columns
        values, snapped = space.decode(points), np.tile(base, (len(points), 1))
        values = np.clip(np.where(space.integer, np.round(values), values), low, high)
        snapped[:, columns] = values[:, columns]
        return snapped


def _with_worst(rows: Indices, excess: Array) -> Indices:
    worst = np.argsort(-excess, kind="stable")[:3]
    return np.append(rows, [row for row in worst if row not in rows]).astype(np.intp)
