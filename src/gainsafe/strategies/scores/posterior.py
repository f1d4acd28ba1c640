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
from gainsafe.strategies.rules import measurable_limits
from gainsafe.strategies.scores.coordinates import Coordinates, closest, nearest
from gainsafe.strategies.scores.failure_model import FailureModel
from gainsafe.strategies.scores.margin import CLEAR, STRIDE, Margin
from gainsafe.strategies.scores.surrogate import Surrogate, fit_surrogate

DEGREES = 5  # of Student's t, whose tails allow for a wrong fit: CLEAR is then a chance of 0.5%
FAR_OFF = 0.5  # conditions further than this from a trial's are unknown to it: a quarter of their range
NEIGHBOURS = 60  # safe trials that show how steep a metric is near the search


@dataclass(frozen=True)
class Posterior:
    evidence: Evidence
    _surrogates: dict[str, Surrogate | None] = field(default_factory=dict, repr=False)

    @cached_property
    def coords(self) -> Coordinates:
        return Coordinates(self.evidence.space, self.evidence.conditions)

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
    def in_reach(self) -> NDArray[np.bool_]:
        """The trials from which the cap on change reaches into the bounds."""
        low, high = self.coords.space.reach(self.values)
        return np.asarray((low <= high).all(axis=1))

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
        """Each trial's value, or NaN."""
        return np.array([seen.metrics.get(metric, np.nan) for seen in self.evidence.history])

    def surrogate(self, metric: str) -> Surrogate | None:
        """None if no trial has a value. Fitted on first use."""
        if metric not in self._surrogates:
            self._surrogates[metric] = self._fit(metric)
        return self._surrogates[metric]

    def _fit(self, metric: str) -> Surrogate | None:
        values = self.told(metric)
        rows = self.nearest_first(np.isfinite(values))
        if not len(rows):
            return None
        noise = np.array([self.evidence.history[row].noise.get(metric, 0.0) for row in rows])
        bounds = [limit.bound for limit in self.limits if limit.metric == metric]
        objective = metric == self.goal[0]
        return fit_surrogate(self.coords, self.points[rows], values[rows], noise, bounds, objective=objective)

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
                margins.append(
                    Margin(limit, self.coords, surrogate, near, widest, limit.metric == self.goal[0])
                )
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

    def clearance(self, points: Array, *, lenient: bool = False) -> Array:
        """Standard deviations inside the tightest limit. Distance from the safe trials always lowers it."""
        if not self.safe.any():
            return np.zeros(len(points))
        safe = self.points[self.safe]
        neighbours = safe[closest(points, safe, "chebyshev")]
        stride = STRIDE if len(self.margins) == len(self.limits) else STRIDE / 2
        clearance = CLEAR * stride / np.maximum(abs(points - neighbours).max(axis=1) - 1e-9, 1e-9)
        for margin in self.margins:
            clearance = np.minimum(clearance, margin.clearance(points, neighbours, lenient=lenient))
        return clearance

    def limit_risk(self, points: Array) -> Array:
        """The chance of breaking a limit. It is never small under far-off conditions."""
        risk = stdtr(DEGREES, -self.clearance(points))
        return np.maximum(risk, 0.5) if self.far_off else risk

    def risk(self, points: Array) -> Array:
        """The chance of breaking a limit or of being aborted."""
        return 1 - (1 - self.limit_risk(points)) * (1 - self.failure_model.risk(points))

    def forecasts(self, values: Array, names: Iterable[str]) -> dict[str, Forecast]:
        """A name that no trial has a value for is left out."""
        points, forecasts = self.here(values), {}
        for name in dict.fromkeys(names):
            if surrogate := self.surrogate(name):
                never_negative = split_key(name)[1] in METRICS and np.nanmin(self.told(name)) >= 0
                forecasts[name] = surrogate.forecast(points, 0.0 if never_negative else -np.inf)
        return forecasts
