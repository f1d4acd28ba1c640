"""Proposes the lowest value of a law's only gain that the rollouts are likely to pass.

A survey of many rollouts finds the few hardest cases. Those alone are then run over a ladder of gains,
which shows where the bound starts to hold, and where a delay or noise breaks it again.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gainsafe.certification.cases import Cases
from gainsafe.certification.law import ControlLaw
from gainsafe.certification.loop import BATCH, ClosedLoop
from gainsafe.certification.rollouts import STEP_MARGIN, roll
from gainsafe.certification.search import SURVEY_STREAM, Attempt, GainSearch, random_stream
from gainsafe.log import Array
from gainsafe.scenario.batches import joined, length, rows

SURVEY = 8 * BATCH
HARDEST = 16  # cases kept from the survey; each failed check adds half as many
RUNGS = 16  # of the ladder over the gain's whole range; twice as many then surround the best
FAILURES = 3  # a gain that fails this many of the survey passes a full check under one time in 25
HEADROOM = 1.45  # over such a gain: as safe as can be, while within 1.5 times the lowest that passes
# For each fresh batch: how many of the hardest cases may fail, and the share of the spare error that the
# rest must leave unused. A rare case can ask for many times the lowest gain, so only late batches heed it.
ATTEMPTS = (*[(FAILURES - 1, 0.0)] * 3, (0, 0.03), (0, 0.15), (0, 0.5))


def applies(law: ControlLaw) -> bool:
    """Whether the law has one parameter, which is a gain: positive, and dearer as it grows."""
    first, *others = law.parameters
    if others or first.low < 0 or first.start <= 0:
        return False
    return bool(law.cost(np.array([first.start])) < law.cost(np.array([2.0 * first.start])))


def proposals(search: GainSearch, tried: list[Attempt]) -> Iterator[Attempt]:
    """The candidates for a fresh check, each more cautious than the one that failed before it."""
    loop, bound = search.loop, search.loop.problem.error_bound
    solution, substeps = search.solve(bound), loop.substeps
    rng = np.random.default_rng(random_stream(search.seed, SURVEY_STREAM))

    # The hardest of a few cases errs about half as much as the hardest of many.
    gains = _whole_range(loop)
    errors = _errors(loop, loop.cases(rng, BATCH // RUNGS), gains, substeps).max(axis=1)
    rough = gains[np.argmax(errors <= max(0.6 * bound, errors.min()))]
    hardest = rows(roll(loop, np.array([rough]), rng, SURVEY, substeps, whole=True)[1], slice(HARDEST))

    for ignored, caution in ATTEMPTS:
        gain, hopeful = _lowest(loop, hardest, substeps, ignored, caution)
        candidate = search.piloted(tried, bound, replace(solution, theta=np.array([gain])))
        if candidate.check.passed or (hopeful and candidate.check.step_is_fine):
            yield candidate
        if not (hopeful and candidate.check.step_is_fine):
            return
        substeps = tried[-1].check.substeps
        hardest = joined([hardest, rows(tried[-1].check.hardest, slice(HARDEST // 2))])


def _lowest(
    loop: ClosedLoop, cases: Cases, substeps: int, ignored: int, caution: float
) -> tuple[float, bool]:
    """The gain to try, and whether it has a chance."""
    target = (1 - STEP_MARGIN) * loop.problem.error_bound

    def worst(errors: Array) -> Array:
        return np.sort(errors, axis=1)[:, -1 - ignored]

    def first_good(errors: Array) -> int:
        least = worst(errors).min()
        return int(
            np.argmax(worst(errors) <= (least if least > target else target - caution * (target - least)))
        )

    coarse = _whole_range(loop)
    errors = _errors(loop, cases, coarse, substeps)
    steps = np.arange(2 * RUNGS) - 1.25 * RUNGS  # the edge lies below the first good rung
    ratio = max(HEADROOM**0.2, (coarse[1] / coarse[0]) ** (1 / RUNGS))
    fine = np.clip(coarse[first_good(errors)] * ratio**steps, coarse[0], coarse[-1])
    gains, order = np.unique(np.append(coarse, fine), return_index=True)
    errors = np.vstack([errors, _errors(loop, cases, fine, substeps)])[order]

    good = gains[first_good(errors)]
    failing = gains[(gains < good) & (np.sum(errors > target, axis=1) >= FAILURES)]
    allowed = gains <= max(good, HEADROOM * 1.001 * failing.max(initial=0))
    best = np.argmin(worst(errors[allowed]))
    return float(gains[best]), bool(np.sum(errors[best] > target) < FAILURES)


def _whole_range(loop: ClosedLoop) -> Array:
    """A geometric ladder over the gain's range. An open end lies four decades from the start."""
    gain = loop.problem.law.parameters[0]
    return np.geomspace(
        gain.low or 1e-4 * gain.start, gain.high if gain.high < np.inf else 1e4 * gain.start, RUNGS
    )


def _errors(loop: ClosedLoop, cases: Cases, gains: Array, substeps: int) -> Array:
    """The severity of each case under each gain, as (gains, cases)."""
    count = length(cases)
    every = rows(cases, np.tile(np.arange(count), len(gains)))
    outcomes = loop.rollouts(every, np.repeat(gains, count)[:, None], substeps)
    return outcomes.severity(loop.problem.error_bound).reshape(len(gains), count)
