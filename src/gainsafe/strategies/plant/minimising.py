"""Minimises an evaluation over some of a study's parameters, by evolution or by gradients."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from gainsafe.log import Array
from gainsafe.space import Space
from gainsafe.strategies.descent import descend
from gainsafe.strategies.evolution import evolve
from gainsafe.strategies.plant.objective import Evaluation

PENALTY = 8.0  # in log objective, for each unit of violation: more than any gain that it could buy

Box = tuple[Array, Array]
Judge = Callable[[Array], Evaluation]


@dataclass(frozen=True)
class Effort:
    """How far one search looks, and how closely."""

    spread: float  # of the first candidates, in search coordinates
    rounds: int  # of an evolution, and one more for every two parameters
    worthwhile: float = 0.01  # in log objective: a round that wins more is still on its way down a valley


@dataclass(frozen=True)
class Minimiser:
    """Rows hold all the study's parameters. Only `columns` change, within the box."""

    space: Space
    columns: Sequence[int]
    box: Box
    rng: np.random.Generator
    heading_for: Callable[[Array], None] = lambda values: None  # is shown each round's favourite

    def evolved(self, judge: Judge, seeds: Array, effort: Effort) -> Array:
        """Candidates from the best down, sought round the first seed."""
        return evolve(
            lambda values: merit(judge(values)),
            seeds,
            spread=effort.spread,
            rounds=effort.rounds + len(self.columns) // 2,
            rng=self.rng,
            encode=self.space.encode,
            decode=lambda points: self.snapped(points, seeds[0]),
            columns=self.columns,
            worthwhile=effort.worthwhile,
            after_round=self.heading_for,
        )

    def descended(self, judge: Judge, seeds: Array, effort: Effort) -> Array:
        """Candidates from the best down, sought from the best seed."""
        space, columns, encoded = self.space, self.columns, self.space.encode(seeds)

        def points(own: Array) -> Array:
            whole = encoded[:1].repeat(len(own), axis=0)
            whole[:, columns] = own
            return whole

        low, high = space.encode(np.array(self.box))[:, columns]
        path = descend(
            lambda own: judge(space.decode(points(own))).table(),
            encoded[:, columns],
            low,
            high,
            reach=1.5 * effort.spread,
            settled=effort.worthwhile / 2,
            before_round=lambda own: self.heading_for(space.decode(points(own[None]))[0]),
        )
        return self.snapped(points(path), seeds[0])

    def snapped(self, points: Array, base: Array) -> Array:
        """The values at these search coordinates, in the box and at their resolution. The rest are `base`."""
        values = base[None].repeat(len(points), axis=0)
        values[:, self.columns] = self.space.bounded(self.space.decode(points)).clip(*self.box)[
            :, self.columns
        ]
        return values


def merit(found: Evaluation) -> Array:
    return found.cost + PENALTY * found.violation
