"""What the model expects of any parameters. Where it has nothing to say, the scores answer."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from gainsafe.log import Array
from gainsafe.strategies import base
from gainsafe.strategies.evidence import PEAK_SENSITIVITY, Evidence, Forecast
from gainsafe.strategies.plant.forecaster import band
from gainsafe.strategies.plant.guard import Guard
from gainsafe.strategies.plant.judging import peak_ceiling
from gainsafe.strategies.plant.model import Model
from gainsafe.strategies.plant.signals import Flags
from gainsafe.threads import on_one_thread
from gainsafe.trial import Interval

_GLANCE = slice(32)
_ROUNDING = 1.0001  # the start must pass a ceiling that is its own peak, in single precision


@dataclass(frozen=True)
class Overview:
    risk: Array  # of instability, or of breaking a limit that the spec states
    objective: Array
    peak_sensitivity: Array


@on_one_thread
def predict(evidence: Evidence, values: Array, names: Iterable[str] | None = None) -> dict[str, Forecast]:
    """Each metric that the plant or the scores can predict, or only `names`. `mean` is the median."""
    model = Model(evidence)
    if not model.usable:
        return _scores(evidence).predict(values, names)
    if names is None:
        measured = [name for seen in evidence.history for name in seen.metrics]
        names = [*model.predictable, PEAK_SENSITIVITY, *measured]
    names = list(dict.fromkeys(names))
    return _forecasts(model, values, names, model.draws(values, names, cycles=True))


@on_one_thread
def risk(evidence: Evidence, values: Array) -> Array:
    """The chance of instability or of breaking a limit, the default on peak sensitivity included."""
    model = Model(evidence)
    if not model.usable:
        return _scores(evidence).risk(values)
    draws = model.draws(values, [limit.metric for limit in model.limits])
    fragile = [
        draws[loop.key(PEAK_SENSITIVITY)] > _ROUNDING * peak_ceiling(model, loop) for loop in model.loops
    ]
    return _risk(model, values, draws, np.any(fragile, axis=0))


@on_one_thread
def overview(evidence: Evidence, values: Array) -> Overview | None:
    """A quick look at many points, on a part of the scenarios. None where there is no model."""
    model = Model(evidence)
    if not model.usable:
        return None
    names = [evidence.objective, *(limit.metric for limit in model.limits)]
    draws = model.draws(values, names, _GLANCE)
    peaks = draws[PEAK_SENSITIVITY]
    objective = _forecasts(model, values, names[:1], draws).get(evidence.objective)
    return Overview(
        risk=_risk(model, values, draws, np.isinf(peaks) | (peaks > (model.peak_limit or np.inf))),
        objective=objective.mean if objective else np.full(len(values), np.nan),
        peak_sensitivity=band(peaks).mean,
    )


@on_one_thread
def peak_sensitivity(evidence: Evidence, values: Array) -> Array:
    """The worst loop's, as the median over the draws: infinite if unstable, and NaN with no model."""
    model = Model(evidence)
    if not model.usable:
        return np.full(len(values), np.nan)
    return band(model.draws(values, [])[PEAK_SENSITIVITY]).mean


def intervals(model: Model, values: Array, draws: Mapping[str, Array]) -> dict[str, Interval]:
    """What a proposal shows: the objective, each limited metric, and the peak sensitivity."""
    evidence = model.evidence
    names = dict.fromkeys(
        [evidence.objective, *(limit.metric for limit in evidence.limits), PEAK_SENSITIVITY]
    )
    return {
        name: forecast.at(0) for name, forecast in _forecasts(model, values[None], list(names), draws).items()
    }


def _forecasts(
    model: Model, values: Array, names: list[str], draws: Mapping[str, Array]
) -> dict[str, Forecast]:
    drawn = [name for name in names if name in model.predictable or name.endswith(PEAK_SENSITIVITY)]
    found = {name: band(draws[name]) for name in drawn if name in draws}
    if others := [name for name in names if name not in drawn]:
        found |= _scores(model.evidence).predict(values, others)
    return {name: found[name] for name in names if name in found}


def _risk(model: Model, values: Array, draws: Mapping[str, Array], fragile: Flags) -> Array:
    failed = fragile
    for limit in model.limits:
        failed = failed | (limit.margin(draws[limit.metric]) < 0)
    guard = Guard(model, model.space.start)
    return np.max([failed.mean(axis=1), guard.told_risk(values), guard.cliff_risk(values)], axis=0)


def _scores(evidence: Evidence) -> base.Model:
    """Loaded on first use: it would add a fifth to the start of every `ask`."""
    return base.strategy_named("scores").fit(evidence)
