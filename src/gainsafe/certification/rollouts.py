"""Checks the error bound itself, on closed-loop rollouts over draws from the learned model.

For fixed parameters, n independent rollouts without a failure bound the risk by 1 - beta^(1/n).
"""

import math
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from gainsafe.certification.cases import Cases, Outcomes
from gainsafe.certification.loop import BATCH, MAX_SUBSTEPS, ClosedLoop
from gainsafe.errors import GainsafeError
from gainsafe.log import Array, Mask
from gainsafe.scenario.batches import joined, rows

STEP_MARGIN = 0.01  # of the bound, kept for integration error; halving the step may move a peak by half of it
MAX_ROLLOUTS = 250_000
PILOT = 2 * BATCH
THREADS = min(os.cpu_count() or 1, 8)


@dataclass(frozen=True, eq=False)
class RolloutCheck:
    """What a batch of rollouts showed under one set of parameters."""

    outcomes: Outcomes
    failed: Mask
    hardest: Cases  # one batch of them, the worst first
    substeps: int
    step_change: float | None  # the most that halving the step moved a peak, among the worst rollouts
    step_is_fine: bool  # a failure stands without this check

    @property
    def passed(self) -> bool:
        return self.step_is_fine and not self.failed.any()

    def forecast(self, count: int) -> float:
        """The peak `count` rollouts exceed one time in five, if the top tenth's tail is exponential."""
        top = np.sort(self.outcomes.peak)[-(len(self.failed) // 10 + 1) :]
        if not np.isfinite(top).all():
            return math.inf
        return float(max(top[0] + np.mean(top[1:] - top[0]) * math.log(max(count / 2, 1)), top[-1]))


def rollouts_needed(risk: float, beta: float) -> int:
    count = math.ceil(math.log(beta) / math.log1p(-risk))
    if count > MAX_ROLLOUTS:
        raise GainsafeError(
            f"A risk of {risk:g} takes {count:,} rollouts, and the limit is {MAX_ROLLOUTS:,}. "
            "Allow a higher risk."
        )
    return count


def proven_risk(count: int, beta: float) -> float:
    return -math.expm1(math.log(beta) / count)


def check(
    loop: ClosedLoop, theta: Array, seed: Any, count: int, substeps: int, *, whole: bool = False
) -> RolloutCheck:
    """Up to `count` rollouts. Unless `whole`, it stops with the first batch that holds a failure."""
    bound = loop.problem.error_bound
    outcomes, hardest = roll(loop, theta, np.random.default_rng(seed), count, substeps, whole=whole)
    if (failed := _failed(outcomes, bound)).any():
        return RolloutCheck(outcomes, failed, hardest, substeps, None, True)
    fine = loop.rollouts(hardest, theta, 2 * substeps)
    change = float(np.max(abs(np.minimum(fine.peak, 2 * bound) - np.sort(outcomes.peak)[::-1][:BATCH])))
    converged = change <= STEP_MARGIN / 2 * bound and not fine.left_box.any()
    return RolloutCheck(outcomes, failed, hardest, substeps, change, converged)


def roll(
    loop: ClosedLoop, theta: Array, rng: np.random.Generator, count: int, substeps: int, *, whole: bool
) -> tuple[Outcomes, Cases]:
    """Every outcome, and a batch of the hardest cases in order."""
    bound, batches = loop.problem.error_bound, []
    kept: list[tuple[Cases, Array]] = []
    for cases, rolled in _batches(loop, theta, rng, count, substeps):
        batches.append(rolled)
        pool = joined([*kept, (cases, rolled.severity(bound))])
        kept = [rows(pool, np.argsort(-pool[1])[:BATCH])]
        if not whole and _failed(rolled, bound).any():
            break
    return joined(batches), kept[0][0]


def pilot(loop: ClosedLoop, theta: Array, seed: Any, substeps: int) -> RolloutCheck:
    """A small check that proves nothing, with the step halved until that no longer matters."""
    found = check(loop, theta, seed, PILOT, substeps)
    while not found.step_is_fine and found.substeps < MAX_SUBSTEPS:
        found = check(loop, theta, seed, PILOT, 2 * found.substeps)
    return found


def _batches(
    loop: ClosedLoop, theta: Array, rng: np.random.Generator, count: int, substeps: int
) -> Iterator[tuple[Cases, Outcomes]]:
    """Runs batches of rollouts, one on each core. They come in order, so the cores change no result."""
    sizes = [min(BATCH, count - first) for first in range(0, count, BATCH)]
    _ = loop.compiled_rollouts  # compiled here, and not once in each thread
    with ThreadPoolExecutor(THREADS) as pool:
        for first in range(0, len(sizes), THREADS):
            group = [loop.cases(rng, size) for size in sizes[first : first + THREADS]]
            yield from zip(
                group, pool.map(lambda cases: loop.rollouts(cases, theta, substeps), group), strict=True
            )


def _failed(outcomes: Outcomes, bound: float) -> Mask:
    return outcomes.severity(bound) > (1 - STEP_MARGIN) * bound
