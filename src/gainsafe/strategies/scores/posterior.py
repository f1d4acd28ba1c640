"""What the trials say about each metric, and about safety. Neither pending nor simulated trials enter."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.special import stdtr

from gainsafe.log import Array, Mask
from gainsafe.metrics.names import METRICS, split_key
from gainsafe.strategies.evidence import Forecast
from gainsafe.strategies.scores.coordinates import closest
from gainsafe.strategies.scores.damping import METRIC, DampingGuard
from gainsafe.strategies.scores.failure_model import FailureModel
from gainsafe.strategies.scores.margin import CLEAR, Margin
from gainsafe.strategies.scores.step_length import STRIDE, StepLength
from gainsafe.strategies.scores.surrogate import LIMIT, OBJECTIVE, Surrogate, Warp, fit_surrogate, near_count
from gainsafe.strategies.scores.trials import Trials

DEGREES = 5  # of Student's t, whose tails allow for a wrong fit: CLEAR is then a chance of 0.5%
NEIGHBOURS = 60  # safe trials that show how steep a metric is near the search


@dataclass(frozen=True)
class MetricPosterior(Trials):
    """The trials, with a model of each metric and of safety."""

    _surrogates: dict[str, Surrogate | None] = field(default_factory=dict, repr=False)

    def surrogate(self, metric: str) -> Surrogate | None:
        """A metric's surrogate, fitted on first use; or None if no trial has a value for it."""
        if metric not in self._surrogates:
            self._surrogates[metric] = self._fit(metric)
        return self._surrogates[metric]

    def _fit(self, metric: str) -> Surrogate | None:
        values, bounded, objective = self.metric_values(metric), self.bounded(metric), metric == self.goal[0]
        # Until some run is whole, the bounds on the objective are all there is to steer by.
        bounded &= not objective or bool((np.isfinite(values) & ~bounded).any())
        rows, count = self.nearest_first(np.isfinite(values) & ~bounded), near_count(self.points.shape[1])
        if not len(rows):
            return None
        bounds = [limit.bound for limit in self.limits if limit.metric == metric]
        surrogate = fit_surrogate(
            self.coords,
            self.points[rows],
            values[rows],
            self.errors(metric)[rows],
            warp=Warp.choose(values[rows[:count]], bounds, objective=objective),
            prior=OBJECTIVE if objective else LIMIT,
            bounds=bounds,
        )
        for row in self.nearest_first(np.isfinite(values) & bounded)[:count]:
            surrogate = surrogate.at_least(self.points[row], values[row])
        return surrogate

    @cached_property
    def damping(self) -> DampingGuard | None:
        """The damping guard, or None unless a safe trial's log shows its damping."""
        ratios, logged = self.ratios, np.isfinite(self.ratios)
        rows, safe = self.nearest_first(logged), self.nearest_first(logged & self.safe)[:NEIGHBOURS]
        if not len(safe):
            return None
        errors = self.errors(METRIC)[rows]
        return DampingGuard.fit(self.coords, self.points[rows], ratios[rows], errors, self.points[safe])

    @cached_property
    def step_length(self) -> StepLength:
        names = dict.fromkeys([self.goal[0], *(margin.limit.metric for margin in self.margins)])
        return StepLength.learn(self.coords, [x for name in names if (x := self.surrogate(name))])

    @cached_property
    def margins(self) -> tuple[Margin, ...]:
        """A Margin for each limit whose metric shows how near it is.

        A count or a time in saturation that has always sat on its limit shows nothing, until it breaks it.
        """
        margins = []
        for limit in self.limits:
            shown = np.asarray(limit.margin(self.metric_values(limit.metric)))
            rows = self.nearest_first(self.safe & np.isfinite(shown))
            if not len(rows) or not (surrogate := self.surrogate(limit.metric)):
                continue
            widest = float(shown[rows].max())
            if widest > 0 or (limit.bound != 0 and not np.ptp(self.points[rows], axis=0).any()):
                near = self.points[rows[:NEIGHBOURS]]
                on_objective = limit.metric == self.goal[0]
                margins.append(Margin(limit, surrogate, near, widest, on_objective, self.liveliness))
        return tuple(margins)

    @cached_property
    def failed(self) -> Mask:
        """The trials that rang, or were unsafe with no margin to show by how much."""
        failed = ~self.safe
        for margin in self.margins:
            failed &= ~(np.asarray(margin.limit.margin(self.metric_values(margin.limit.metric))) < 0)
        return failed

    @cached_property
    def failure_model(self) -> FailureModel:
        return FailureModel.between(self.points[self.safe], self.points[self.nearest_first(self.failed)])

    def clearance(self, points: Array, *, lenient: bool = False, damped: bool = True) -> Array:
        """Standard deviations inside the tightest limit. Distance from the safe trials always lowers it."""
        if not self.safe.any():
            return np.zeros(len(points))
        safe, length = self.points[self.safe], self.step_length
        neighbours = safe[closest(points / length.stretch, safe / length.stretch, "chebyshev")]
        strides, distance = length.strides(points - neighbours), length(points - neighbours)
        if len(self.margins) < len(self.limits):  # a limit gives no warning, so steps are half as long
            strides = 2 * abs(points - neighbours).max(axis=1) / STRIDE
        clearance = CLEAR / np.maximum(strides - 1e-9, 1e-9)
        for margin in self.margins:
            clearance = np.minimum(clearance, margin.clearance(points, neighbours, distance, lenient=lenient))
        if damped and self.damping:
            clearance = np.minimum(clearance, self.damping.clearance(points, neighbours))
        return clearance

    def limit_risk(self, points: Array) -> Array:
        """The chance of breaking a limit. It is never small under far-off conditions."""
        risk = stdtr(DEGREES, -self.clearance(points))
        return np.maximum(risk, 0.5) if self.far_off else risk

    def risk(self, points: Array) -> Array:
        """The chance of instability, of breaking a limit or of being aborted."""
        return 1 - (1 - self.limit_risk(points)) * (1 - self.failure_model.risk(points))

    def forecasts(self, values: Array, names: Iterable[str]) -> dict[str, Forecast]:
        """Predictions of these metrics. One that no trial has a value for is left out."""
        points, forecasts = self.points_of(values), {}
        for name in dict.fromkeys(names):
            whole = np.isfinite(self.metric_values(name)) & ~self.bounded(name)
            if whole.any() and (surrogate := self.surrogate(name)):
                never_negative = (
                    split_key(name)[1] in METRICS.keys() - {METRIC}
                    and np.nanmin(self.metric_values(name)) >= 0
                )
                forecasts[name] = surrogate.forecast(points, 0.0 if never_negative else -np.inf)
        return forecasts
