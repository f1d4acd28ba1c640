"""What the trials say about each metric, and about safety. Neither pending nor simulated trials enter."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr

from gainsafe.log import Array
from gainsafe.strategies.evidence import PEAK_SENSITIVITY, Evidence, Limit, Observation
from gainsafe.strategies.scores.cliffs import Cliffs
from gainsafe.strategies.scores.frame import Frame, nearest
from gainsafe.strategies.scores.surface import Surface, fit_surface

DEGREES = 5  # of Student's t, whose tails allow for a wrong fit
CLEAR = 4.0  # standard deviations from a limit that count as safe: a chance of 0.5%
STRIDE = 0.6  # the distance in which a metric that has been flat may use up its whole margin
FAR_OFF = 0.5  # conditions further than this from every safe trial's are unknown: a quarter of their range
DIMS = 0.25


@dataclass(frozen=True)
class Model:
    evidence: Evidence
    _surfaces: dict[str, Surface | None] = field(default_factory=dict, repr=False)

    @cached_property
    def frame(self) -> Frame:
        return Frame(self.evidence.space, self.evidence.conditions)

    @cached_property
    def points(self) -> Array:
        return self.frame.points_of(self.evidence.history)

    @cached_property
    def safe(self) -> NDArray[np.bool_]:
        return np.array([seen.safe for seen in self.evidence.history], dtype=bool)

    @cached_property
    def limits(self) -> tuple[Limit, ...]:
        return tuple(limit for limit in self.evidence.limits if limit.metric != PEAK_SENSITIVITY)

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
        setting = self.frame.setting(self.evidence.context)
        return np.linalg.norm(self.points[:, self.frame.size :] - setting, axis=1)

    @property
    def far_off(self) -> bool:
        return not (self.safe & (self.unfamiliarity <= FAR_OFF)).any()

    @cached_property
    def by_distance(self) -> NDArray[np.intp]:
        """The trials in order of distance from the best one, which is where the search is."""
        if not len(self.points):
            return np.empty(0, dtype=np.intp)
        name, sign = self.goal
        costs = np.nan_to_num(sign * self.told(name), nan=np.inf)
        centre = self.points[np.lexsort([costs, self.unfamiliarity > FAR_OFF, ~self.safe])[0]].copy()
        centre[self.frame.size :] = self.frame.setting(self.evidence.context)
        return np.argsort(np.linalg.norm(self.points - centre, axis=1), kind="stable")

    def told(self, metric: str) -> Array:
        """Each trial's value, or NaN."""
        return np.array([seen.metrics.get(metric, np.nan) for seen in self.evidence.history])

    def surface(self, metric: str) -> Surface | None:
        """None if no trial has a value. Fitted on first use."""
        if metric not in self._surfaces:
            values = self.told(metric)
            rows = self.by_distance[np.isfinite(values[self.by_distance])]
            noise = np.array([self.evidence.history[row].noise.get(metric, 0.0) for row in rows])
            bounds = [limit.bound for limit in self.limits if limit.metric == metric]
            self._surfaces[metric] = (
                fit_surface(self.points[rows], values[rows], noise, bounds, objective=metric == self.goal[0])
                if len(rows)
                else None
            )
        return self._surfaces[metric]

    @cached_property
    def cliffs(self) -> Cliffs:
        failed = np.array([self._unexplained(seen) for seen in self.evidence.history], dtype=bool)
        return Cliffs.between(self.points[self.safe], self.points[self.by_distance[failed[self.by_distance]]])

    def _unexplained(self, seen: Observation) -> bool:
        """It failed, and no limit's metric shows by how much."""
        return not seen.safe and not any(
            limit.margin(seen.metrics[limit.metric]) < 0
            for limit in self.limits
            if limit.metric in seen.metrics
        )

    @cached_property
    def _widest_margins(self) -> list[float]:
        margins = (np.asarray(limit.margin(self.told(limit.metric))) for limit in self.limits)
        return [float(np.nanmax(margin[self.safe], initial=0.0)) for margin in margins]

    def clearance(self, points: Array) -> Array:
        """How many standard deviations each point is inside its tightest limit.

        Overshoot and its like stay flat and then climb steeply, which no fit to the flat part foresees.
        So each margin must also outlast a climb that starts at the nearest safe trial.
        """
        distance = nearest(points, self.points[self.safe]) / max(self.frame.size / 3, 1) ** DIMS
        whole_margin = CLEAR * STRIDE / np.maximum(distance, 1e-9)
        clearance = whole_margin
        for limit, widest in zip(self.limits, self._widest_margins, strict=True):
            if (surface := self.surface(limit.metric)) is None:
                continue
            mean, sd = surface.warped(points)
            inside = (surface.warp(limit.bound) - mean) * (1 if limit.upper else -1)
            clearance = np.minimum(clearance, inside / sd)
            if widest and limit.metric != self.goal[0]:
                left = np.maximum(limit.margin(surface.warp.invert(mean)), 0) / widest
                clearance = np.minimum(clearance, left * whole_margin)
        return clearance

    def risk(self, points: Array) -> Array:
        """The chance of breaking a limit or of being aborted. It is never small under far-off conditions."""
        risk = 1 - stdtr(DEGREES, self.clearance(points)) * (1 - self.cliffs.risk(points))
        return np.maximum(risk, 0.5) if self.far_off else risk
