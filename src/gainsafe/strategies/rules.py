"""The rules that every strategy and the study share: which trials to step from, surprise, and stopping."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import compress

import numpy as np

from gainsafe.errors import StudyError
from gainsafe.metrics.names import MODELLED, split_key
from gainsafe.space import Space
from gainsafe.strategies.evidence import Evidence, Limit, Observation
from gainsafe.trial import Interval, Progress

SAME_CONDITIONS = 0.05  # of each condition's range: about what a gain schedule resolves
_NOTICED = 0.05  # a miss under this share of the value is within a real machine's repeatability
WORTH_A_TRIAL = 0.015  # in log objective: less than two runs of the same gains differ by
LITTLE_LEFT = 0.15  # in log objective: about the price of the margins on a well-known plant
_PATIENCE = 3  # trials without a new best


def same_conditions(
    context: Mapping[str, float], other: Mapping[str, float], ranges: Mapping[str, tuple[float, float]]
) -> bool:
    """Whether a trial under `other` speaks for `context`."""
    return all(
        abs(other.get(name, np.nan) - context[name]) <= SAME_CONDITIONS * (high - low)
        for name, (low, high) in ranges.items()
        if name in context
    )


def safe_trials(space: Space, history: Iterable[Observation]) -> list[Observation]:
    """The trials that a proposal may step from: safe, with the bounds within the cap's reach."""
    safe = [seen for seen in history if seen.safe]
    values = np.reshape([space.vector(seen.params) for seen in safe], (len(safe), len(space.names)))
    return list(compress(safe, np.logical_and.reduce(np.less_equal(*space.reach(values)), axis=1)))


def require_safe_trial(evidence: Evidence) -> None:
    """For a strategy that has no model of the plant to take its first gains from."""
    if not safe_trials(evidence.space, evidence.history):
        raise StudyError(
            "No trial within reach of the bounds has kept every limit, so there is nothing to step from. "
            "Add a run with gains that are known to be safe."
        )


def measurable_limits(evidence: Evidence) -> tuple[Limit, ...]:
    """The limits that trials can show. One on a modelled metric counts only if its values were told."""
    told = {name for seen in evidence.history for name in seen.metrics}
    return tuple(x for x in evidence.limits if split_key(x.metric)[1] not in MODELLED or x.metric in told)


def best_first(evidence: Evidence, trials: Iterable[Observation]) -> list[Observation]:
    """By their measured objective; of equals, the latest first."""
    sign = -1 if evidence.maximize else 1
    return sorted(trials, key=lambda s: (sign * s.metrics.get(evidence.objective, sign * np.inf), -s.number))


def surprises(predicted: Mapping[str, Interval], measured: Mapping[str, float | None]) -> list[str]:
    """The metrics that missed their 95% interval by half its width again: about four standard deviations."""
    found = []
    for name, expected in predicted.items():
        slack = max((expected.high - expected.low) / 2, _NOTICED * abs(expected.mean))
        value = measured.get(name)
        if value is not None and not expected.low - slack <= value <= expected.high + slack:
            found.append(name)
    return found


def trials_since(best: Observation, history: Sequence[Observation]) -> int:
    """How many proposals have run after this trial."""
    return sum(seen.number > best.number and seen.origin != "added" for seen in history)


def progress(
    *, next_gain: float, possible_gain: float, since_best: int, patience: int = _PATIENCE
) -> Progress:
    """Gains are in log objective over the best trial: of the next safe step, and at most, within the bounds.

    `possible_gain` must allow for what the model does not know, so that "converged" is never a guess.
    """
    if next_gain > WORTH_A_TRIAL * (1 + since_best):
        return "searching"
    if possible_gain < LITTLE_LEFT:
        return "converged"
    return "stalled" if since_best >= patience else "searching"
