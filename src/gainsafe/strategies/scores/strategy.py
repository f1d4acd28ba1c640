"""The strategy's entry points."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from gainsafe.errors import StudyError
from gainsafe.log import Array
from gainsafe.metrics.names import METRICS
from gainsafe.space import Params
from gainsafe.strategies.evidence import Evidence, Forecast, Proposal
from gainsafe.strategies.scores.frame import nearest
from gainsafe.strategies.scores.guide import HEADWAY, Guide
from gainsafe.strategies.scores.margin import CLEAR, STRIDE
from gainsafe.strategies.scores.merit import OPTIMISM, Merit
from gainsafe.strategies.scores.model import FAR_OFF, Model
from gainsafe.strategies.scores.search import CLIFF_RISK, Candidates, Search
from gainsafe.threads import on_one_thread

ANCHORS = 4
MAX_KNOWN = 200  # safe trials that are ranked, nearest to the best first
KNOWN_RISK = 0.05  # the most that gains which ran safely may carry under other conditions
SAME = 0.05  # conditions this close to a trial's are the same as its own
GAMBLE = 2.0  # standard deviations short of clear that a new trial may be, if there is no other


@on_one_thread
def propose(evidence: Evidence) -> Proposal:
    """The next trial. See docs/scores.md for the method."""
    model = Model(evidence)
    if model.far_off:
        return _back_to_start(model)
    merit = _merit(model)
    anchors = _anchors(merit)
    if (guide := Guide.of(merit, anchors)) is not None:
        found = Search(model, guide.anchor, merit.pending, guide).run(evidence.rng())
        if not found.shortfall[0] and guide.headway(found.points[:1])[0] > HEADWAY:
            return _proposal(model, found.values[0], "This trial heads for the simulation's best gains.")
    search = Search(model, anchors, merit.pending, merit, merit.scale)
    return _choose(merit, search.run(evidence.rng()), anchors)


@on_one_thread
def predict(evidence: Evidence, values: Array, names: Iterable[str] | None = None) -> dict[str, Forecast]:
    """What a run would show, for each metric that some trial has, or only for `names`."""
    if names is None:
        names = (name for seen in evidence.history for name in seen.metrics)
    return _forecasts(Model(evidence), values, names)


@on_one_thread
def risk(evidence: Evidence, values: Array) -> Array:
    """The chance that a run breaks a limit or is aborted."""
    model = Model(evidence)
    return model.risk(model.here(values))


@on_one_thread
def recommend(evidence: Evidence) -> Params | None:
    """The best gains that have run safely and are safe under `evidence.context`, if any are known."""
    model = Model(evidence)
    if model.far_off:
        return None
    known = _known_safe(model)
    if not len(known):
        return None
    return evidence.space.params(known[_merit(model).cost(model.here(known)).argmin()])


def _merit(model: Model) -> Merit:
    pending = [model.frame.space.vector(params) for params in model.evidence.pending]
    return Merit(model, model.here(np.reshape(pending, (-1, model.frame.size))))


def _anchors(merit: Merit) -> Array:
    """The best gains that ran safely, and the next best of those with room around them."""
    model = merit.model
    values = model.values[model.nearest_first(model.safe & model.in_reach)[:MAX_KNOWN]]
    values = np.unique(values, axis=0)
    points = model.here(values)
    order = np.argsort(merit.cost(points) - merit.room(points), kind="stable")
    tight = (model.clearance(points, lenient=True) < CLEAR)[order]
    tight[0] = False
    return values[order[np.argsort(tight, kind="stable")][:ANCHORS]]


def _known_safe(model: Model) -> Array:
    """Gains within the bounds that ran safely under these conditions, or carry over to them."""
    space, rows = model.frame.space, model.nearest_first(model.safe)[:MAX_KNOWN]
    values = model.values[rows]
    points = model.here(values)
    ran_here = (model.unfamiliarity[rows] <= SAME) & (model.clearance(points) > 0)
    failed_here = nearest(points, model.points[~model.safe]) <= SAME / 1000
    inside = ((values >= space.low) & (values <= space.high)).all(axis=1)
    return values[inside & ~failed_here & (ran_here | (model.risk(points) <= KNOWN_RISK))]


def _choose(merit: Merit, found: Candidates, anchors: Array) -> Proposal:
    """The best safe candidate; failing that, the least that has to be risked or repeated."""
    model, standing = merit.model, merit.standing
    familiar = (model.safe & (model.unfamiliarity <= SAME)).any()
    new = nearest(found.points, model.points) > 1e-9
    hope = standing.best - merit.cost(found.points, OPTIMISM)
    passing = found.shortfall == 0
    choices = passing & new
    if model.frame.space.integer.all() and familiar:  # then the untried gains may all be known to be worse
        choices &= hope > 0
    if choices.any():
        return _with_progress(merit, found, _proposal(model, found.values[choices.argmax()]))
    bets = new & (hope > standing.tolerance) & (found.shortfall <= GAMBLE)
    if familiar and bets.any():
        chance = model.risk(found.points[bets][:1])[0]
        note = f"No untried gains are clearly safe. These have a {chance:.0%} chance of breaking a limit."
        return _proposal(model, found.values[bets.argmax()], note)
    known = _known_safe(model)
    if not familiar and not len(known):
        return _back_to_start(model)
    known = np.vstack([known[np.argsort(merit.cost(model.here(known)))], anchors[:1]])
    values = known[np.argmax(nearest(model.here(known), merit.pending) > 0)]
    note = "No untried gains are both safe and promising, so this repeats an earlier trial."
    proposal = _proposal(model, model.frame.space.snap(values, values), note)
    if len(merit.pending) or not familiar:
        return proposal
    settled = standing.gain > standing.tolerance or not (hope[new] > standing.tolerance).any()
    return replace(proposal, progress="converged" if settled else "stalled")


def _with_progress(merit: Merit, found: Candidates, proposal: Proposal) -> Proposal:
    model, standing = merit.model, merit.standing
    passing = found.shortfall == 0
    promise = standing.best - merit.cost(found.points, 0.5)
    barred = bool((promise[model.cliffs.risk(found.points) > CLIFF_RISK] > standing.tolerance).any())
    hemmed_in = nearest(found.points[passing], model.points[model.safe]).max() < STRIDE / 3
    progress = standing.progress(promise=promise[passing].max(), hemmed_in=hemmed_in, barred=barred)
    notes: tuple[str, ...] = ()
    if progress == "stalled" and barred:
        failed = model.evidence.history[model.nearest_first(model.failed)[0]].number
        notes = (
            f"Better gains may lie toward trial {failed}, which failed, so the search keeps away. "
            "If its gains were not the cause, correct it to a discarded trial.",
        )
    elif progress == "stalled" and hemmed_in:
        notes = ("The margin to a limit is too small to be told from noise. Give the limit more room.",)
    return replace(proposal, progress=progress, notes=notes)


def _back_to_start(model: Model) -> Proposal:
    """Under conditions that no trial speaks for, only the user's word is left: the start is safe."""
    evidence, start = model.evidence, model.frame.space.start
    conditions = ", ".join(f"{name} = {value:g}" for name, value in evidence.context.items())
    ran_start = np.isclose(model.values, start, rtol=1e-9, atol=0).all(axis=1)
    doubted = ran_start & ~model.safe & (model.unfamiliarity <= FAR_OFF)
    if doubted.any() or not (ran_start & model.safe).any():
        raise StudyError(
            f"No gains are known to be safe at {conditions}, and the start has broken a limit. "
            "Move toward these conditions in smaller steps, or add a run that was safe under them."
        )
    note = (
        f"No trial shows what is safe at {conditions}, so this is the start, which the spec declares safe. "
        "If it may not be safe there, discard this trial and move toward these conditions in smaller steps."
    )
    return Proposal(evidence.space.params(start), "scores", notes=(note,))


def _proposal(model: Model, values: Array, *notes: str) -> Proposal:
    names = [model.evidence.objective, *(limit.metric for limit in model.limits)]
    predicted = {name: forecast.at(0) for name, forecast in _forecasts(model, values[None], names).items()}
    return Proposal(model.frame.space.params(values), "scores", predicted, notes=notes)


def _forecasts(model: Model, values: Array, names: Iterable[str]) -> dict[str, Forecast]:
    points, forecasts = model.here(values), {}
    for name in dict.fromkeys(names):
        if surface := model.surface(name):
            never_negative = name.rpartition(".")[2] in METRICS and np.nanmin(model.told(name)) >= 0
            forecasts[name] = surface.forecast(points, 0.0 if never_negative else -np.inf)
    return forecasts
