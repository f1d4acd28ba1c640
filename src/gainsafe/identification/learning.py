"""From recordings to posteriors: one for each set of inputs that the logs show to be independent."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from typing import NamedTuple

import numpy as np

from gainsafe.errors import LogError
from gainsafe.heap import keep_freed_memory
from gainsafe.identification.enriching import enriched
from gainsafe.identification.evidence import COUPLING
from gainsafe.identification.feedback import FedBack, faster, fed_back, with_effects
from gainsafe.identification.fitting import Fitting
from gainsafe.identification.posterior import Posterior
from gainsafe.identification.resampling import Segment, antialiased, resample, sample_time
from gainsafe.identification.roles import Roles, linked
from gainsafe.identification.survey import MIN_ROWS, Stretch, survey
from gainsafe.log import Array
from gainsafe.metrics.noise import assess_sensor, denoise
from gainsafe.signals import Recording

_MAX_VALUES = 1_400_000  # samples times signals in a fit, which keeps it within 1 GB
# Log odds that a coupling must stay below: at its usual size, so that under one draw in a thousand would
# have it; and at a tenth of that, which the first would pass over.
_INDEPENDENT = ((1.0, -8.0), (0.1, 3.0))


class Detail(NamedTuple):
    """How fine a model is."""

    samples: int  # that must remain of a log when it is averaged down
    memory: float  # the longest lag, as a share of the log from its first move
    tolerance: float = 0.0  # white noise that is added to each output, as a share of its range
    instruments: bool = False  # learn only from what the set-points caused, where feedback would mislead


# No lag spans a whole log. So a response that is still moving at the log's end has to come from a slow pole,
# and the doubt about that pole is the doubt about what happens next.
# The first keeps a log's high frequencies. But a predictor that fine can also learn a logger's artefacts, or
# a disturbance that swings, and take them for the plant. Then a coarser one is truer, and the last also takes
# what is under 1% of an output's range for noise.
DETAILS = (Detail(1500, 0.4, instruments=True), Detail(300, 0.08), Detail(300, 0.08, 0.01))


@dataclass(frozen=True)
class LoggedTest:
    """A recording, with the inputs' levels before its first row where a controller's replay shows them."""

    recording: Recording
    rests: tuple[tuple[str, float], ...] = ()


def learn(experiments: Sequence[LoggedTest], roles: Roles, detail: Detail = DETAILS[0]) -> list[Posterior]:
    """The first experiment sets the clock and the scales. Raises LogError if it is too short to learn from.

    A manual test may begin at its first row, the inputs being off until then. The evidence decides.
    """
    keep_freed_memory()
    held = _learn(experiments, roles, detail)
    doubtful = {
        x.recording
        for x in held[0].segments
        if not (x.at_rest or experiments[x.recording].rests) and any(x.levels[name] for name in roles.inputs)
    }
    if not doubtful:
        return held
    off = tuple((name, 0.0) for name in roles.inputs)
    switched = [replace(x, rests=off) if k in doubtful else x for k, x in enumerate(experiments)]
    return max(held, _learn(switched, roles, detail), key=lambda found: sum(x.log_evidence for x in found))


def _learn(experiments: Sequence[LoggedTest], roles: Roles, detail: Detail) -> list[Posterior]:
    stretches = [survey(one.recording, roles) for one in experiments]
    if not stretches[0]:
        raise LogError(f"The log has under {MIN_ROWS} rows to learn from. Log a longer test.")
    stretches[0] = sorted(stretches[0], key=lambda one: -_travel(one, roles))
    dt = sample_time(stretches, roles, detail.samples)
    if detail.instruments and faster(roles, dt):
        stretches = [[antialiased(one, roles, dt) for one in some] for some in stretches]
    segments = [
        resample(
            one, roles, dt, dict(experiment.rests) if one.time[0] == experiment.recording.time[0] else {}, k
        )
        for k, (experiment, some) in enumerate(zip(experiments, stretches, strict=True))
        for one in some
    ]
    segments = _within_size(
        segments, _MAX_VALUES // len([*roles.outputs, *roles.inputs, *roles.disturbances])
    )
    chains = tuple(_quickest_first(chain, segments[0]) for chain in roles.chains)
    roles = replace(roles, chains=chains)

    span = max(len(segment) - segment.lead_in * segment.at_rest for segment in segments)
    whole = Fitting(
        segments, [FedBack()] * len(segments), roles, dt, round(detail.memory * span), detail.tolerance
    )
    parts = (replace(whole, roles=roles.part(inputs)) for inputs in _independent_inputs(whole))
    return [enriched(_instrumented(part) if detail.instruments else part) for part in parts]


def _travel(one: Stretch, roles: Roles) -> float:
    """How far its set-points go. The first log's stretch with the most is the one that predictions repeat."""
    return sum(abs(np.diff(one.signals[name])).sum() for name, _ in roles.setpoints if name in one.signals)


def _instrumented(fitting: Fitting) -> Fitting:
    """Without the noise that the controllers fed back, and what a rough fit says that it did."""
    removed = [fed_back(segment, fitting.roles, fitting.dt) for segment in fitting.segments]
    if not any(one.parts for one in removed):
        return fitting
    plant = replace(fitting, removed=removed).posterior(rough=True).mean
    return replace(fitting, removed=[with_effects(one, plant) for one in removed])


def _independent_inputs(whole: Fitting) -> list[tuple[str, ...]]:
    """By rough fits, since a full one could take another input's step for a load."""
    roles = whole.roles
    groups = linked(roles.inputs, roles.joined)
    if not groups[1:]:
        return groups
    apart = {inputs: replace(whole, roles=roles.part(inputs)).posterior(rough=True) for inputs in groups}
    coupled = [(a[0], b[0]) for a, b in permutations(apart, 2) if not _ignores(apart[a], apart[b])]
    return linked(roles.inputs, (*roles.joined, *coupled))


def _ignores(posterior: Posterior, other: Posterior) -> bool:
    """Whether the logs show that the other's inputs do nothing to these outputs."""
    for one in posterior.predictors.values():
        problem = one.problem
        prior = COUPLING**0.5 * one.priors[problem.main]
        theirs, columns = next(iter(other.predictors.values())).problem, []
        for log in theirs.logs:
            columns.append(prior.T @ log.past.reshape(len(log.signals), len(prior), -1)[theirs.inputs])
        sizes, most = np.transpose(_INDEPENDENT)[..., None]
        if (one.evidence_for(dict(enumerate(columns)), sizes)[0] > most).any():
            return False
    return True


def _within_size(segments: Sequence[Segment], samples: int) -> list[Segment]:
    """The longest are cut to one length, if all together hold more samples than this."""
    lengths = np.sort([len(segment) for segment in segments])
    caps = (samples - np.cumsum(lengths) + lengths) // np.arange(len(lengths), 0, -1)
    return [
        segment.first(int(caps[np.argmax(caps < lengths)])) if (caps < lengths).any() else segment
        for segment in segments
    ]


def _quickest_first(chain: tuple[str, ...], segment: Segment) -> tuple[str, ...]:
    return tuple(sorted(chain, key=lambda name: -_quickness(segment.signals[name]))) if chain[1:] else chain


def _quickness(signal: Array) -> float:
    """Its root-mean-square frequency, which integrating or lagging a signal lowers."""
    smooth = denoise(signal[:20000], assess_sensor(signal[:20000]).noise)
    return float(np.std(np.diff(smooth)) / (np.std(smooth) + 1e-300))
