"""Chooses the next trial, and the best gains that are known."""

from dataclasses import replace

import numpy as np

from gainsafe.errors import StudyError
from gainsafe.log import Array, Mask
from gainsafe.space import Params
from gainsafe.strategies.evidence import Proposal
from gainsafe.strategies.scores.acquisition import OPTIMISM, Acquisition
from gainsafe.strategies.scores.candidates import FAILURE_RISK, Candidates, CandidateSearch
from gainsafe.strategies.scores.coordinates import distance_to
from gainsafe.strategies.scores.margin import CLEAR
from gainsafe.strategies.scores.posterior import MetricPosterior
from gainsafe.strategies.scores.simulation_prior import HEADWAY, SimulationPrior
from gainsafe.strategies.scores.step_length import STRIDE
from gainsafe.strategies.scores.trials import FAR_OFF

ANCHORS = 2  # the best trial may lie where only short steps are safe, so the next best serves too
MAX_KNOWN = 200  # safe trials that are ranked, nearest to the best first
KNOWN_RISK = 0.05  # the most that gains which ran safely may carry under other conditions
_LIKELY = 0.5  # standard deviations of optimism in the gain that a trial promises


def next_trial(posterior: MetricPosterior) -> Proposal:
    evidence = posterior.evidence
    if posterior.far_off:
        return _back_to_start(posterior)
    acquisition = _acquisition(posterior)
    anchors = _anchors(acquisition)
    if (prior := SimulationPrior.of(acquisition, anchors)) is not None:
        found = CandidateSearch(posterior, prior.anchor, acquisition.pending, prior).run(evidence.rng())
        if not found.shortfall[0] and prior.headway(found.points[:1])[0] > HEADWAY:
            return _proposal(posterior, found.values[0], "This trial heads for the simulation's best gains.")
    search = CandidateSearch(posterior, anchors, acquisition.pending, acquisition, acquisition.scale)
    return _choose(acquisition, search.run(evidence.rng()), anchors)


def best_known(posterior: MetricPosterior) -> Params | None:
    if posterior.far_off:
        return None
    known = _known_safe(posterior)
    if not len(known):
        return None
    return posterior.evidence.space.params(
        known[_acquisition(posterior).cost(posterior.points_of(known)).argmin()]
    )


def _acquisition(posterior: MetricPosterior) -> Acquisition:
    pending = [posterior.coords.space.vector(params) for params in posterior.evidence.pending]
    return Acquisition(posterior, posterior.points_of(np.reshape(pending, (-1, posterior.coords.size))))


def _anchors(acquisition: Acquisition) -> Array:
    """The best gains that ran safely, and the next best of those with room around them."""
    posterior = acquisition.posterior
    values = posterior.values[posterior.nearest_first(posterior.anchorable)[:MAX_KNOWN]]
    values = np.unique(values, axis=0)
    points = posterior.points_of(values)
    order = np.argsort(acquisition.cost(points) - acquisition.room(points), kind="stable")
    tight = (posterior.clearance(points, lenient=True) < CLEAR)[order]
    tight[0] = False
    return values[order[np.argsort(tight, kind="stable")][:ANCHORS]]


def _known_safe(posterior: MetricPosterior) -> Array:
    """Gains within the bounds that ran safely under these conditions, or carry over to them."""
    space, rows = posterior.coords.space, posterior.nearest_first(posterior.safe)[:MAX_KNOWN]
    values = posterior.values[rows]
    points = posterior.points_of(values)
    ran_here = posterior.familiar[rows] & (posterior.clearance(points) > 0)
    failed_here = space.same(values[:, None], posterior.values[~posterior.safe & posterior.familiar]).any(
        axis=1
    )
    inside = ((values >= space.low) & (values <= space.high)).all(axis=1)
    return values[inside & ~failed_here & (ran_here | (posterior.risk(points) <= KNOWN_RISK))]


def _choose(acquisition: Acquisition, found: Candidates, anchors: Array) -> Proposal:
    """The best safe candidate; failing that, a repeat of the best trial."""
    posterior, convergence = acquisition.posterior, acquisition.convergence
    space = posterior.coords.space
    familiar = (posterior.safe & posterior.familiar).any()
    new = distance_to(found.points, posterior.points) > 1e-9
    hope = convergence.best - acquisition.cost(found.points, OPTIMISM)
    passing = found.shortfall == 0
    choices = passing & new
    if space.resolution.all() and familiar:  # the untried may all be known to be worse
        choices &= hope > 0
    if choices.any():
        # Gains that print as an earlier trial's would run as a repeat. Only a cramped search takes them.
        tried = posterior.values[posterior.nearest_first(posterior.familiar)[:MAX_KNOWN]]
        distinct = (k for k in np.flatnonzero(choices) if not space.same(found.values[k], tried).any())
        chosen = next(distinct, choices.argmax())
        return _with_progress(acquisition, found, _proposal(posterior, found.values[chosen]))
    known = _known_safe(posterior)
    if not familiar and not len(known):
        return _back_to_start(posterior)
    known = np.vstack([known[np.argsort(acquisition.cost(posterior.points_of(known)))], anchors[:1]])
    values = known[np.argmax(distance_to(posterior.points_of(known), acquisition.pending) > 0)]
    note = "No untried gains are both safe and promising, so this repeats an earlier trial."
    proposal = _proposal(posterior, space.snap(values, values), note)
    if len(acquisition.pending) or not familiar:
        return proposal
    return _with_progress(acquisition, found, proposal, exhausted=True)


def _with_progress(
    acquisition: Acquisition, found: Candidates, proposal: Proposal, *, exhausted: bool = False
) -> Proposal:
    """The proposal with the state of the search and, if that has stalled, the reason."""
    posterior, convergence = acquisition.posterior, acquisition.convergence
    passing = found.shortfall == 0
    promise = convergence.best - acquisition.cost(found.points, _LIKELY)
    # Whatever is not surely beyond a limit may yet be reached, so it counts against "converged".
    possible = convergence.best - acquisition.cost(found.points, OPTIMISM)
    for margin in posterior.margins:
        possible[~margin.may_hold(found.points, OPTIMISM)] = 0.0
    progress = convergence.progress(
        next_gain=0.0 if exhausted else promise[passing].max(),
        possible_gain=possible.max(),
        exhausted=exhausted,
    )
    notes = (_obstacle(posterior, found, possible > convergence.tolerance),) if progress == "stalled" else ()
    return replace(proposal, progress=progress, notes=proposal.notes + notes)


def _obstacle(posterior: MetricPosterior, found: Candidates, better: Mask) -> str:
    """Why the search has stalled short of the candidates that may be `better`."""
    points, safe = found.points[better], posterior.points[posterior.safe]
    barred = (posterior.failure_model.risk(points) > FAILURE_RISK).any()
    if barred and not posterior.ringing[row := posterior.nearest_first(posterior.failed)[0]]:
        failed = posterior.evidence.history[row].number
        return (
            f"Better gains may lie toward trial {failed}, which failed, so the search keeps away. "
            "If its gains were not the cause, correct it to a discarded trial."
        )
    limits_hold = posterior.clearance(points, damped=False) >= CLEAR
    if barred or (limits_hold & (posterior.clearance(points) < CLEAR)).any():
        return (
            "Better gains may lie where the logs show too little damping, so the search keeps away. "
            "Declare the controller under [[loops]], and a model of the plant can go nearer."
        )
    if distance_to(found.points[found.shortfall == 0], safe).max(initial=0) < STRIDE / 3:
        return (
            "The margin to a limit is too small for a useful step. Give the limit more room, or add a run "
            "with other gains that you know to be safe."
        )
    return (
        "The last trials gained nothing, though the model cannot rule out better gains nearby. "
        "A longer or larger test would show small differences above the noise."
    )


def _back_to_start(posterior: MetricPosterior) -> Proposal:
    """Proposes the start, which the spec declares safe, under conditions unlike any safe trial's."""
    evidence, start = posterior.evidence, posterior.coords.space.start
    conditions = ", ".join(f"{name} = {value:g}" for name, value in evidence.context.items())
    ran_start = np.isclose(posterior.values, start, rtol=1e-9, atol=0).all(axis=1)
    doubted = ran_start & ~posterior.safe & (posterior.unfamiliarity <= FAR_OFF)
    if doubted.any() or not (ran_start & posterior.safe).any():
        raise StudyError(
            f"No gains are known to be safe at {conditions}, and the start has broken a limit. "
            "Move toward these conditions in smaller steps, or add a run that was safe under them."
        )
    note = (
        f"No trial shows what is safe at {conditions}, so this is the start, which the spec declares safe. "
        "If it may not be safe there, discard this trial and move toward these conditions in smaller steps."
    )
    return Proposal(evidence.space.params(start), "scores", notes=(note,))


def _proposal(posterior: MetricPosterior, values: Array, *notes: str) -> Proposal:
    names = [posterior.evidence.objective, *(limit.metric for limit in posterior.limits)]
    predicted = {name: forecast.at(0) for name, forecast in posterior.forecasts(values[None], names).items()}
    return Proposal(posterior.coords.space.params(values), "scores", predicted, notes=notes)
