"""The strategy's entry points."""

from collections.abc import Iterable

import numpy as np

from gainsafe.log import Array
from gainsafe.space import Params
from gainsafe.strategies.evidence import Evidence, Forecast, Proposal
from gainsafe.strategies.scores.merit import Merit
from gainsafe.strategies.scores.model import CLEAR, Model
from gainsafe.strategies.scores.search import Search
from gainsafe.strategies.scores.surface import forecast

ANCHORS = 5


def propose(evidence: Evidence) -> Proposal:
    model = Model(evidence)
    frame, space = model.frame, evidence.space
    pending = np.array([space.vector(params) for params in evidence.pending]).reshape(-1, frame.size)
    pending = frame.points(pending, evidence.context)
    merit = Merit.of(model, pending)
    anchors = _ranked(model, merit)[:ANCHORS]
    needed = min(CLEAR, 0.75 * model.clearance(frame.points(anchors, evidence.context)).max())
    found = Search(model, anchors, pending, needed).run(merit, evidence.rng())
    names = dict.fromkeys([evidence.objective, *(limit.metric for limit in model.limits)])
    predicted = {name: value.at(0) for name, value in _forecasts(model, found.points[:1], names).items()}
    return Proposal(space.params(found.values[0]), "scores", predicted)


def predict(evidence: Evidence, values: Array, names: Iterable[str] | None = None) -> dict[str, Forecast]:
    """Each metric that some trial has, or only `names`."""
    model = Model(evidence)
    if names is None:
        names = dict.fromkeys(name for seen in evidence.history for name in seen.metrics)
    return _forecasts(model, model.frame.points(values, evidence.context), names)


def risk(evidence: Evidence, values: Array) -> Array:
    model = Model(evidence)
    return model.risk(model.frame.points(values, evidence.context))


def recommend(evidence: Evidence) -> Params | None:
    model = Model(evidence)
    if model.far_off:
        return None
    known = _ranked(model, Merit.of(model, np.empty(0)))
    known = known[model.risk(model.frame.points(known, evidence.context)) < 0.05]
    return evidence.space.params(known[0]) if len(known) else None


def _ranked(model: Model, merit: Merit) -> Array:
    frame = model.frame
    values = np.unique(frame.values_of(model.evidence.history)[model.safe], axis=0)
    values = values[np.less_equal(*frame.space.reach(values)).all(axis=1)]
    return values[np.argsort(merit.cost(frame.points(values, model.evidence.context)), kind="stable")]


def _forecasts(model: Model, points: Array, names: Iterable[str]) -> dict[str, Forecast]:
    return {name: forecast(surface, points, -np.inf) for name in names if (surface := model.surface(name))}
