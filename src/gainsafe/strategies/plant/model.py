"""The public face of strategy `plant`. Where the model of the plant has nothing to say, the scores answer."""

from collections.abc import Callable, Iterable, Mapping
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gainsafe.log import Array, Mask
from gainsafe.metrics.names import split_key
from gainsafe.space import Params
from gainsafe.strategies.diagnosis import Coupling, Diagnosis
from gainsafe.strategies.evidence import (
    FRAGILE,
    PEAK_SENSITIVITY,
    Evidence,
    Forecast,
    Overview,
    Proposal,
    Verification,
)
from gainsafe.strategies.plant.diagnosis import Diagnoser, coupling
from gainsafe.strategies.plant.hidden_risk import hidden_risks
from gainsafe.strategies.plant.machine import Machine, band
from gainsafe.strategies.plant.objective import peak_ceiling
from gainsafe.strategies.plant.proposing import forecasts, propose
from gainsafe.strategies.plant.subsystem import ALL
from gainsafe.strategies.plant.trade_offs import trade_offs
from gainsafe.strategies.plant.trial_metrics import Draws
from gainsafe.strategies.plant.veto import Veto, scores_model
from gainsafe.strategies.trade_offs import TradeOffs
from gainsafe.threads import on_one_thread

_GLANCE = ALL[:32]  # draws in a map, which shades risk in steps of several percent
_ROUNDING = 1.0001  # the start must pass a ceiling that is its own peak, in single precision
_FRESH = 1000  # draws in a verification: with no failure, they bound the risk at under 1%
_CONFIDENCE = 0.99
_UNBOUNDED = ("overshoot", "iae", "ise", "itae", "rms_error", "max_error", "settling_time")


@dataclass(frozen=True)
class PlantModel:
    """`values` are rows of the study's parameters, in the user's units."""

    evidence: Evidence

    @cached_property
    @on_one_thread
    def machine(self) -> Machine:
        return Machine(self.evidence)

    @on_one_thread
    def propose(self) -> Proposal:
        return propose(self.machine)

    @on_one_thread
    def predict(self, values: Array, names: Iterable[str] | None = None) -> dict[str, Forecast]:
        """Each metric that the plant or the scores can predict, or only `names`. `mean` is the median."""
        machine = self.machine
        if machine.trust.refusal:
            return scores_model(self.evidence).predict(values, names) if machine.space.scaled else {}
        if names is None:
            names = [*machine.predictable, *(name for seen in machine.history for name in seen.metrics)]
        names = list(names)
        draws = machine.combined(machine.draws(values, names, cycles=True))
        found = forecasts(machine, values, names, draws)
        doubtful = np.isinf(band(draws[PEAK_SENSITIVITY]).high)  # a longer trial could then show any size
        return {
            name: replace(x, high=np.where(doubtful, np.inf, x.high))
            if split_key(name)[1] in _UNBOUNDED
            else x
            for name, x in found.items()
        }

    @on_one_thread
    def risk(self, values: Array) -> Array:
        """The chance of instability or of breaking a limit, the default on peak sensitivity included."""
        machine = self.machine
        if machine.trust.refusal:
            return scores_model(self.evidence).risk(values) if machine.space.scaled else np.ones(len(values))
        hidden = sum(
            hidden_risks(one, one.closed(one.control(values), ALL[:1]), peak_ceiling(machine, one)[0])[0]
            for one in machine.subsystems
        )
        failed = _failed(machine, machine.draws(values, _limited(machine)))
        return np.maximum(np.minimum(failed.mean(axis=1) + hidden, 1), Veto(machine, values[0]).risk(values))

    @on_one_thread
    def overview(self, values: Array) -> Overview | None:
        """A quick look at many points, on a part of the scenarios. None where there is no model."""
        machine, objective = self.machine, self.evidence.objective
        if machine.trust.refusal:
            return None
        draws = machine.combined(machine.draws(values, [objective, *_limited(machine)], _GLANCE))
        peaks, expected = (
            draws[PEAK_SENSITIVITY],
            forecasts(machine, values, [objective], draws).get(objective),
        )
        failed = np.isinf(peaks) | (peaks > (machine.peak_limit or np.inf)) | _breaks_a_limit(machine, draws)
        return Overview(
            risk=np.maximum(failed.mean(axis=1), Veto(machine, values[0]).risk(values)),
            objective=expected.mean if expected else np.full(len(values), np.nan),
            peak_sensitivity=band(peaks).mean,
        )

    @on_one_thread
    def verify(self, values: Array) -> Verification | None:
        """One row of values, on plants that are drawn afresh. None where there is no model.

        A draw fails if it is unstable, breaks a stated limit or, with none on peak sensitivity, is fragile.
        """
        from gainsafe.scenario import risk_bound

        if self.machine.trust.refusal:
            return None
        machine = copy(self.machine)
        machine.subsystems = [one.afresh(_FRESH + 1) for one in machine.subsystems]
        draws = machine.draws(values, _limited(machine), np.arange(_FRESH + 1))
        failed = _failed(machine, draws, _ROUNDING if machine.peak_limit else FRAGILE)
        failures = int(failed[0, 1:].sum())  # the first is the likeliest plant, and no draw
        return Verification(_FRESH, failures, risk_bound(_FRESH, failures, 1 - _CONFIDENCE), _CONFIDENCE)

    @on_one_thread
    def diagnose(self, params: Params | None, *, quick: bool = False) -> list[Diagnosis]:
        """Each loop under these gains or, with none, its plant alone. `quick` draws fewer plants."""
        return self._diagnoser(params, quick=quick)

    @on_one_thread
    def couplings(self) -> list[Coupling] | None:
        """The loops in sets that are independent of each other. None where there is no model."""
        return None if self.machine.trust.refusal else [*map(coupling, self.machine.subsystems)]

    @on_one_thread
    def trade_offs(self, origin: Params, progress: Callable[[float], None]) -> TradeOffs | None:
        """Optimal gains, sought from `origin`. It takes seconds, and reports the share that is done."""
        return None if self.machine.trust.refusal else trade_offs(self.machine, origin, progress)

    @cached_property
    def _diagnoser(self) -> Diagnoser:
        return Diagnoser(self.machine)


class Plant:
    models_plant = True

    def fit(self, evidence: Evidence) -> PlantModel:
        return PlantModel(evidence)


def _limited(machine: Machine) -> list[str]:
    return [limit.metric for limit in machine.limits]


def _failed(machine: Machine, draws: Draws, leeway: float = _ROUNDING) -> Mask:
    fragile = [
        draws[loop.name][PEAK_SENSITIVITY] > leeway * ceiling
        for one in machine.subsystems
        for ceiling in [peak_ceiling(machine, one)]
        for loop in one.wiring.loops
    ]
    return np.any(fragile, axis=0) | _breaks_a_limit(machine, machine.combined(draws))


def _breaks_a_limit(machine: Machine, metrics: Mapping[str, Array]) -> Mask:
    return np.any([np.less(limit.margin(metrics[limit.metric]), 0) for limit in machine.limits], axis=0)
