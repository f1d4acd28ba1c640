"""Groups the runs by their gains, and ranks those that may be recommended."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from gainsafe.space import Params, Space
from gainsafe.strategies.evidence import Observation
from gainsafe.study.assessment import Assessment
from gainsafe.study.normalisation import depends_on_test
from gainsafe.study.spec import BALANCED

_BATCH = 16  # candidates that the model judges at a time, since the first usually passes
_AS_GOOD = 1.02  # two runs of the same gains differ by this factor
_MUCH_NOISIER = 1.5  # in the input's standard deviation: more than twice the power


@dataclass(frozen=True)
class ProvenGains:
    """One set of gains, all of whose runs kept every limit."""

    number: int  # of its most typical run
    params: Params
    runs: int
    objective: float  # mean over the runs; infinitely bad if none of them can be compared
    alike: bool  # every run was on the study's usual test


def proven(space: Space, seen: Sequence[Observation]) -> list[Observation]:
    """The runs of those gains that kept every limit each time."""
    failed = np.array([space.vector(trial.params) for trial in seen if not trial.safe])
    safe = [trial for trial in seen if trial.safe]
    return [x for x in safe if not space.same(failed, space.vector(x.params)).any()] if len(failed) else safe


def ranked(assessment: Assessment) -> Iterator[ProvenGains]:
    """Gains that were run under these conditions and obey the spec, best first."""
    candidates = in_order(assessment)
    for first in range(0, len(candidates), _BATCH):
        batch = candidates[first : first + _BATCH]
        objections = assessment.objections([candidate.params for candidate in batch])
        yield from (
            candidate for candidate, objection in zip(batch, objections, strict=True) if not objection
        )


def in_order(assessment: Assessment) -> list[ProvenGains]:
    """All proven gains, best first. Where the runs cannot be ranked as measured, the model ranks them."""
    space, objective = assessment.history.space, assessment.evidence.objective
    runs = proven(space, assessment.familiar)
    values = np.array([space.vector(seen.params) for seen in runs]).reshape(-1, len(space.names))
    inside = np.flatnonzero(((space.low <= values) & (values <= space.high)).all(axis=1))
    groups = (inside[same] for same in space.groups(values[inside]))
    candidates = [_candidate(assessment, [runs[k] for k in group]) for group in groups]
    costs = [candidate.objective for candidate in candidates]
    if objective in assessment.history.modelled or not all(candidate.alike for candidate in candidates):
        expected = assessment.expected([candidate.params for candidate in candidates], [objective])
        costs = [row[objective] for row in expected] if all(expected) else costs
    order = np.argsort(np.negative(costs) if assessment.spec.maximizes else costs, kind="stable")
    if objective == BALANCED and len(order):
        close = [k for k in order if costs[k] <= _AS_GOOD * costs[order[0]]]
        noise = [
            row.get("input_noise", 0.0)
            for row in assessment.expected([candidates[k].params for k in close], ["input_noise"])
        ]
        noisy = [k for k, own in zip(close, noise, strict=True) if own > _MUCH_NOISIER * min(noise)]
        order = np.array([*(k for k in close if k not in noisy), *noisy, *order[len(close) :]])
    return [candidates[k] for k in order]


def _candidate(assessment: Assessment, runs: list[Observation]) -> ProvenGains:
    """The runs of one set of gains, summed up by those whose objective can be compared with others'."""
    history, objective = assessment.history, assessment.evidence.objective
    maximizes = assessment.spec.maximizes
    worst = -math.inf if maximizes else math.inf
    fair = [
        seen
        for seen in runs
        if objective in seen.told or not depends_on_test(objective) or history.comparable[seen.number].alike
    ]
    whole = [seen for seen in fair if maximizes or objective not in seen.incomplete]
    whole = whole or [seen for seen in fair if _whole_of_its_test(assessment, seen)]
    values = sorted((seen.metrics.get(objective, worst), seen.number) for seen in whole)
    values = values or [(worst, runs[0].number)]
    _, number = values[len(values) // 2 if maximizes else (len(values) - 1) // 2]
    mean = fmean(value for value, _ in values)
    return ProvenGains(number, history.entries[number - 1].params, len(runs), mean, len(whole) == len(runs))


def _whole_of_its_test(assessment: Assessment, seen: Observation) -> bool:
    """Whether a run may be ranked on a lower bound: it is the start's, or no log shows a whole response."""
    reference = assessment.history.reference
    return seen.number in assessment.history.start_runs or bool(reference and reference.incomplete)
