"""The strategy, and the model that it fits."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from gainsafe.log import Array
from gainsafe.space import Params
from gainsafe.strategies.evidence import Evidence, Forecast, Proposal
from gainsafe.strategies.rules import require_safe_trial
from gainsafe.strategies.scores.posterior import MetricPosterior
from gainsafe.strategies.scores.proposing import best_known, next_trial
from gainsafe.threads import on_one_thread


@dataclass(frozen=True)
class ScoresModel:
    """The fitted model. `values` are rows of parameters, and each metric is fitted on first use."""

    posterior: MetricPosterior

    @cached_property
    def _unguarded(self) -> MetricPosterior:
        """The posterior without the damping guard, for a caller that judges stability by a plant model."""
        return MetricPosterior(self.posterior.evidence, guards_damping=False)

    @on_one_thread
    def propose(self) -> Proposal:
        """The next trial. See docs/scores.md for the method."""
        require_safe_trial(self.posterior.evidence)
        return next_trial(self.posterior)

    @on_one_thread
    def predict(self, values: Array, names: Iterable[str] | None = None) -> dict[str, Forecast]:
        """What a run would show, for each metric that some trial has, or only for `names`."""
        if names is None:
            names = (name for seen in self.posterior.evidence.history for name in seen.metrics)
        return self.posterior.forecasts(values, names)

    @on_one_thread
    def risk(self, values: Array) -> Array:
        """The chance that a run is unstable, breaks a limit or is aborted."""
        return self.posterior.risk(self.posterior.points_of(values))

    @on_one_thread
    def limit_risk(self, values: Array) -> Array:
        """The chance of breaking one of the evidence's limits. Aborted trials have no part in it."""
        return self._unguarded.limit_risk(self._unguarded.points_of(values))

    @on_one_thread
    def failure_risk(self, values: Array) -> Array:
        """The chance of meeting what stopped an aborted trial."""
        return self._unguarded.failure_model.risk(self._unguarded.points_of(values))

    @on_one_thread
    def recommend(self) -> Params | None:
        """The best gains that have run safely and are safe under the evidence's context, if any are known."""
        return best_known(self.posterior)


class Scores:
    models_plant = False

    def fit(self, evidence: Evidence) -> ScoresModel:
        return ScoresModel(MetricPosterior(evidence))
