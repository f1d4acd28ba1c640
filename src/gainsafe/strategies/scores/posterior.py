"""What the trials say about each metric, and about safety. Neither pending nor simulated trials enter."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr

from gainsafe.log import Array
from gainsafe.metrics.names import METRICS, split_key
from gainsafe.strategies.evidence import Evidence, Forecast, Limit
from gainsafe.strategies.rules import measurable_limits, safe_trials, same_conditions
from gainsafe.strategies.scores.coordinates import Coordinates, closest, nearest
from gainsafe.strategies.scores.damping import METRIC, DampingGuard
from gainsafe.strategies.scores.failure_model import FailureModel
from gainsafe.strategies.scores.margin import CLEAR, Margin
from gainsafe.strategies.scores.step_length import STRIDE, StepLength
from gainsafe.strategies.scores.surrogate import LIMIT, OBJECTIVE, Surrogate, Warp, fit_surrogate, near_count

DEGREES = 5  # of Student's t, whose tails allow for a wrong fit: CLEAR is then a chance of 0.5%
FAR_OFF = 0.5  # conditions further than this from a trial's are unknown to it: a quarter of their range
NEIGHBOURS = 60  # safe trials that show how steep a metric is near the search


@dataclass(frozen=True)
class Posterior:
    evidence: Evidence
    _surrogates: dict[str, Surrogate | None] = field(default_factory=dict, repr=False)

    @cached_property
    def coords(self) -> Coordinates:
        return Coordinates(self.evidence.space, self.evidence.conditions, self.evidence.wiring)

    @cached_property
    def values(self) -> Array:
        return self.coords.values_of(self.evidence.history)

    @cached_property
    def points(self) -> Array:
        return np.hstack([self.coords.encode(self.values), self.coords.settings_of(self.evidence.history)])

    def here(self, values: Array) -> Array:
        """The points of these parameter values under the conditions of this ask."""
        return self.coords.points(values, self.evidence.context)

    @cached_property
    def safe(self) -> NDArray[np.bool_]:
        return np.array([seen.safe for seen in self.evidence.history], dtype=bool)

    @cached_property
    def footholds(self) -> NDArray[np.bool_]:
        """The trials that a proposal may step from."""
        numbers = [seen.number for seen in safe_trials(self.evidence.space, self.evidence.history)]
        return np.isin([seen.number for seen in self.evidence.history], numbers)

    @cached_property
    def familiar(self) -> NDArray[np.bool_]:
        """The trials that ran under the conditions of this ask."""
        now, ranges = self.evidence.context, self.evidence.conditions
        return np.array([same_conditions(now, seen.context, ranges) for seen in self.evidence.history], bool)

    @cached_property
    def limits(self) -> tuple[Limit, ...]:
        return measurable_limits(self.evidence)

    @cached_property
    def goal(self) -> tuple[str, float]:
        """The metric to improve, and the sign that makes lower better.

        Until some run has a settling or rise time, a smaller integrated error is the way to get one.
        """
        evidence = self.evidence
        if any(evidence.objective in seen.metrics for seen in evidence.history):
            return evidence.objective, -1.0 if evidence.maximize else 1.0
        return "iae", 1.0

    @cached_property
    def unfamiliarity(self) -> Array:
        """Each trial's distance from the conditions of this ask."""
        setting = self.coords.setting(self.evidence.context)
        return np.linalg.norm(self.points[:, self.coords.size :] - setting, axis=1)

    @property
    def far_off(self) -> bool:
        """No trial was safe under conditions like these."""
        return not (self.safe & (self.unfamiliarity <= FAR_OFF)).any()

    def nearest_first(self, chosen: NDArray[np.bool_]) -> NDArray[np.intp]:
        """The chosen trials in order of distance from the best one, which is where the search is."""
        return self._order[chosen[self._order]]

    @cached_property
    def _order(self) -> NDArray[np.intp]:
        name, sign = self.goal
        best = np.lexsort([sign * self.told(name), self.unfamiliarity > FAR_OFF, ~self.safe])[:1]
        return np.argsort(nearest(self.points, self.here(self.values[best])), kind="stable")

    def told(self, metric: str) -> Array:
        """Each trial's value or lower bound, or NaN."""
        return np.array([seen.metrics.get(metric, np.nan) for seen in self.evidence.history])

    def surrogate(self, metric: str) -> Surrogate | None:
        """None if no trial has a value. Fitted on first use."""
        if metric not in self._surrogates:
            self._surrogates[metric] = self._fit(metric)
        return self._surrogates[metric]

    def bounded(self, metric: str) -> NDArray[np.bool_]:
        """The trials whose log gives only a lower bound."""
        return np.array([metric in seen.incomplete for seen in self.evidence.history], bool)

    def _errors(self, metric: str) -> Array:
        return np.array([seen.noise.get(metric, 0.0) for seen in self.evidence.history])

    def _fit(self, metric: str) -> Surrogate | None:
        values, bounded, objective = self.told(metric), self.bounded(metric), metric == self.goal[0]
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
            self._errors(metric)[rows],
            warp=Warp.choose(values[rows[:count]], bounds, objective=objective),
            prior=OBJECTIVE if objective else LIMIT,
            bounds=bounds,
        )
        for row in self.nearest_first(np.isfinite(values) & bounded)[:count]:
            surrogate = surrogate.at_least(self.points[row], values[row])
        return surrogate

    @cached_property
    def damping(self) -> DampingGuard | None:
        """None unless a safe trial's log shows it. A number that the user told under this name is theirs."""
        ratios = self.told(METRIC)
        logged = np.isfinite(ratios) & [METRIC not in seen.told for seen in self.evidence.history]
        rows, safe = self.nearest_first(logged), self.nearest_first(logged & self.safe)[:NEIGHBOURS]
        if not len(safe):
            return None
        errors = self._errors(METRIC)[rows]
        return DampingGuard.fit(self.coords, self.points[rows], ratios[rows], errors, self.points[safe])

    @cached_property
    def step_length(self) -> StepLength:
        names = dict.fromkeys([self.goal[0], *(margin.limit.metric for margin in self.margins)])
        return StepLength.learn(self.coords, [x for name in names if (x := self.surrogate(name))])

    @cached_property
    def margins(self) -> tuple[Margin, ...]:
        """One for each limit whose metric shows how near it is.

        A count or a time in saturation that has always sat on its limit shows nothing, until it breaks it.
        """
        margins = []
        for limit in self.limits:
            shown = np.asarray(limit.margin(self.told(limit.metric)))
            rows = self.nearest_first(self.safe & np.isfinite(shown))
            if not len(rows) or not (surrogate := self.surrogate(limit.metric)):
                continue
            widest = float(shown[rows].max())
            if widest > 0 or (limit.bound != 0 and not np.ptp(self.points[rows], axis=0).any()):
                near = self.points[rows[:NEIGHBOURS]]
                margins.append(Margin(limit, surrogate, near, widest, limit.metric == self.goal[0]))
        return tuple(margins)

    @cached_property
    def failed(self) -> NDArray[np.bool_]:
        """The trials that were unsafe with no margin to show by how much."""
        failed = ~self.safe
        for margin in self.margins:
            failed &= ~(np.asarray(margin.limit.margin(self.told(margin.limit.metric))) < 0)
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

    def limit_risk(self, points: Array, *, damped: bool = False) -> Array:
        """The chance of breaking a limit. It is never small under far-off conditions."""
        risk = stdtr(DEGREES, -self.clearance(points, damped=damped))
        return np.maximum(risk, 0.5) if self.far_off else risk

    def risk(self, points: Array) -> Array:
        """The chance of instability, of breaking a limit or of being aborted."""
        return 1 - (1 - self.limit_risk(points, damped=True)) * (1 - self.failure_model.risk(points))

    def forecasts(self, values: Array, names: Iterable[str]) -> dict[str, Forecast]:
        """A name that no trial has a value for is left out."""
        points, forecasts = self.here(values), {}
        for name in dict.fromkeys(names):
            whole = np.isfinite(self.told(name)) & ~self.bounded(name)
            if whole.any() and (surrogate := self.surrogate(name)):
                never_negative = (
                    split_key(name)[1] in METRICS.keys() - {METRIC} and np.nanmin(self.told(name)) >= 0
                )
                forecasts[name] = surrogate.forecast(points, 0.0 if never_negative else -np.inf)
        return forecasts
