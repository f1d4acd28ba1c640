"""Algorithm 1: pick the worst scenario, solve for those picked, and repeat until none is violated.

Every decision depends only on the picks so far and on the worst violators. A run on any subset that
holds the picks therefore ends at the same parameters, which is what the risk bounds rest on.
"""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import jax
import numpy as np

from gainsafe.log import Array
from gainsafe.scenario.batches import rows
from gainsafe.scenario.local import Iterate, Subproblem, minimum
from gainsafe.scenario.program import Program
from gainsafe.scenario.stream import Stream

# A few picks may leave the cost without a minimum, so the search keeps within these multiples of the
# start's size, and takes the next only when it needs the room.
FENCES = (1e2, 1e7, 1e13)

Ending = Literal["solved", "crowded", "infeasible", "unbounded", "unconverged"]


class Worst(NamedTuple):
    """A scenario with a high constraint, and its place in the stream."""

    number: int
    scenario: Any
    value: float


class GreedyRun(NamedTuple):
    """Where one run ended. It is "crowded" if it ran out of picks."""

    outcome: Ending
    point: Iterate
    picks: list[Any]
    worst: Worst
    scenarios: int


@dataclass(frozen=True)
class Greedy:
    """Algorithm 1 for one problem and one stream of scenarios."""

    program: Program
    stream: Stream
    start: Array
    low: Array
    high: Array
    iterations: int
    growth: float  # each round also picks this share of the picks so far; the paper picks one at a time

    def run(self, count: int, most_picks: int) -> GreedyRun:
        """Solves on the first `count` scenarios. The worst at the start is always picked, as in the paper."""
        worst = self.worst(self.start, count)[0]
        picks, fences, theta, searches = {worst.number: worst.scenario}, list(FENCES), self.start, 0
        while True:
            reach = fences[0] * max(abs(self.start).max(), 1.0)
            low, high = np.maximum(self.low, -reach), np.minimum(self.high, reach)
            problem = Subproblem(self.program.restricted(list(picks.values())), low, high)
            point, converged = minimum(problem, theta, self.start, self.iterations)
            theta = point.theta
            worst, *others = self.worst(theta, count, 1 + int(self.growth * len(picks)))
            at_fence = np.any(
                (theta < -0.99 * reach) & (low > self.low) | (theta > 0.99 * reach) & (high < self.high)
            )

            outcome: Ending
            if point.feasible and worst.value > 0 and worst.number not in picks:
                if len(picks) < most_picks:
                    new = [worst, *others][: most_picks - len(picks)]
                    picks |= {one.number: one.scenario for one in new if one.value > 0}
                    searches = 0
                    continue
                outcome = "crowded"
            elif at_fence and len(fences) > 1:
                fences.pop(0)
                continue
            elif not point.feasible:
                outcome = "infeasible"
            elif at_fence:
                outcome = "unbounded"
            elif not converged and (searches := searches + 1) < self.iterations:
                continue
            else:
                outcome = "solved" if converged and worst.value <= 0 else "unconverged"
            return GreedyRun(outcome, point, list(picks.values()), worst, count)

    def worst(self, theta: Array, count: int, number: int = 1) -> list[Worst]:
        """The `number` scenarios with the highest constraint, in order. A tie goes to the earlier."""
        worst: list[Worst] = []
        for first, batch in self.stream.batches(0, count):
            values = self.program.values(theta, batch)
            higher = (
                np.flatnonzero(values > worst[-1].value) if len(worst) == number else np.arange(len(values))
            )
            for index in higher[np.argsort(-values[higher], kind="stable")[:number]].tolist():
                worst.append(
                    Worst(first + index, jax.tree.map(np.copy, rows(batch, index)), float(values[index]))
                )
            worst = sorted(worst, key=lambda one: -one.value)[:number]
        return worst

    def first_violator(self, theta: Array, start: int, stop: int) -> int | None:
        for first, batch in self.stream.batches(start, stop):
            violators = np.flatnonzero(self.program.values(theta, batch) > 0)
            if len(violators):
                return first + int(violators[0])
        return None
