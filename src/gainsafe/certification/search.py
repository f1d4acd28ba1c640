"""Finds parameters whose rollouts keep the bound.

Candidates are proposed with the help of pilot batches. Only a fresh batch, which had no part in choosing
the parameters, certifies them.

For a law with several parameters, the one knob is the radius outside which V must fall: the smaller it
is, the higher the gains. It starts at the error bound, as in the paper, and shrinks until a pilot looks
safe. If that never happens, the gains may be too high for the limits or the rate, and it grows instead.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from gainsafe.certification.decrease import Decrease, NoStatesError
from gainsafe.certification.loop import MAX_SUBSTEPS, ClosedLoop
from gainsafe.certification.rollouts import STEP_MARGIN, RolloutCheck, check, pilot, rollouts_needed
from gainsafe.scenario import Solution

ATTEMPT_SHARES = (0.5, 0.1, 0.1, 0.1, 0.1, 0.1)  # of beta, one for each fresh batch
TIGHTENINGS, LOOSENINGS = 8, 6
PILOT_STREAM, FRESH_STREAM, RECHECK_STREAM, SURVEY_STREAM = 1, 2, 3, 4  # keep their random numbers apart


@dataclass(frozen=True, eq=False)
class Attempt:
    """One set of parameters, with its check."""

    radius: float
    solution: Solution
    check: RolloutCheck
    beta: float | None = None  # what a fresh check spent; None for a pilot

    @property
    def certified(self) -> bool:
        return self.beta is not None and self.check.passed


@dataclass(frozen=True)
class GainSearch:
    """The search for one certificate. Each fresh check spends a share of `beta`."""

    decrease: Decrease
    loop: ClosedLoop
    risk: float
    beta: float
    seed: int
    progress: Callable[[int, int | None], None]

    def run(self, propose: Callable[["GainSearch", list[Attempt]], Iterator[Attempt]]) -> list[Attempt]:
        """Every candidate tried, in order. If one is certified, it is the last."""
        tried: list[Attempt] = []
        shares, substeps = list(ATTEMPT_SHARES), 1
        for candidate in propose(self, tried):
            beta = shares.pop(0) * self.beta
            seed, size = random_stream(self.seed, FRESH_STREAM, len(shares)), rollouts_needed(self.risk, beta)
            substeps = max(substeps, candidate.check.substeps)
            fresh = check(self.loop, candidate.solution.theta, seed, size, substeps)
            tried.append(Attempt(candidate.radius, candidate.solution, fresh, beta))
            if fresh.passed or not shares:
                break
            substeps = substeps if fresh.step_is_fine else min(2 * substeps, MAX_SUBSTEPS)
        return tried

    def by_radius(self, tried: list[Attempt]) -> Iterator[Attempt]:
        """Candidates for several parameters: those forecast to pass, then those whose pilot passed."""
        target = (1 - STEP_MARGIN) * self.loop.problem.error_bound
        size, doubtful = rollouts_needed(self.risk, self.beta), []
        for candidate in self._radii(tried, target, size):
            if candidate.check.passed and candidate.check.forecast(size) <= target:
                yield candidate
            elif candidate.check.passed:
                doubtful.append(candidate)
        yield from sorted(doubtful, key=lambda candidate: candidate.check.forecast(size))

    def _radii(self, tried: list[Attempt], target: float, size: int) -> Iterator[Attempt]:
        bound = radius = best_radius = self.loop.problem.error_bound
        best, idle = np.inf, 0
        for _ in range(TIGHTENINGS):
            yield (candidate := self.piloted(tried, radius, self.solve(radius)))
            forecast = candidate.check.forecast(size)
            idle = 0 if forecast < 0.98 * best else idle + 1
            patience = 4 if best < 2 * bound else 2  # near the bound, forecasts scatter as much as they fall
            if candidate.solution.status == "infeasible" or idle >= patience:
                break
            if forecast > 2 * best:  # too far: the sampled loop went unstable
                radius = float(np.sqrt(radius * best_radius))
                continue
            best, best_radius = min((best, best_radius), (forecast, radius))
            radius *= float(np.clip(0.9 * target / max(forecast, 1e-300), 0.4, 0.85))
        for power in range(1, LOOSENINGS + 1):
            try:
                solution = self.solve(radius := bound * 2**power)
            except NoStatesError:
                return
            yield (candidate := self.piloted(tried, radius, solution))
            if best * 1.5 < candidate.check.forecast(size) and best < 2 * bound:
                return
            best = min(best, candidate.check.forecast(size))

    def solve(self, radius: float) -> Solution:
        """Solves the scenario problem at a radius. It only proposes parameters, and claims no risk."""
        scenarios = 4000 + 32 * len(self.loop.problem.law.names)
        return self.decrease.solve(radius, scenarios=scenarios, seed=self.seed)

    def piloted(self, tried: list[Attempt], radius: float, solution: Solution) -> Attempt:
        """The solution with its pilot, which joins `tried`."""
        self.progress(len(tried), None)
        substeps = max(
            (candidate.check.substeps for candidate in tried if candidate.check.passed),
            default=self.loop.substeps,
        )
        found = pilot(self.loop, solution.theta, random_stream(self.seed, PILOT_STREAM), substeps)
        tried.append(Attempt(radius, solution, found))
        return tried[-1]


def random_stream(seed: int, *key: int) -> np.random.SeedSequence:
    return np.random.SeedSequence(seed, spawn_key=key)
