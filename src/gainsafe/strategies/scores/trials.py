"""The evidence as arrays, with a row for each trial."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gainsafe.log import Array, Indices, Mask
from gainsafe.metrics.names import split_key
from gainsafe.strategies.evidence import Evidence, Limit
from gainsafe.strategies.rules import measurable_limits, safe_trials, same_conditions
from gainsafe.strategies.scores.coordinates import Coordinates, distance_to
from gainsafe.strategies.scores.damping import METRIC, rings

FAR_OFF = 0.5  # conditions further than this from a trial's are unknown to it: a quarter of their range
_LIVELY = (0.4, 0.6)  # shares of the limit on overshoot: a start that has used about half is no longer slow


@dataclass(frozen=True)
class Trials:
    """The trials as arrays. `values` are gains in the user's units, and `points` their coordinates."""

    evidence: Evidence
    guards_damping: bool = True

    @cached_property
    def coords(self) -> Coordinates:
        return Coordinates(self.evidence.space, self.evidence.conditions, self.evidence.wiring)

    @cached_property
    def values(self) -> Array:
        return self.coords.values_of(self.evidence.history)

    @cached_property
    def points(self) -> Array:
        return np.hstack([self.coords.encode(self.values), self.coords.settings_of(self.evidence.history)])

    def points_of(self, values: Array) -> Array:
        """The points of these parameter values under the conditions of this ask."""
        return self.coords.points(values, self.evidence.context)

    @cached_property
    def ratios(self) -> Array:
        """Each trial's damping, or NaN. A number that the user told under that name is their own."""
        logged = [self.guards_damping and METRIC not in seen.told for seen in self.evidence.history]
        return np.where(logged, self.metric_values(METRIC), np.nan)

    @cached_property
    def ringing(self) -> Mask:
        """The trials that kept every limit, but came too near instability to step on from.

        A search that stepped from them would creep over the edge. The spec vouches for the start.
        """
        space = self.evidence.space
        ringing = rings(np.where(self._kept_limits, self.ratios, np.nan), self.errors(METRIC))
        ringing &= ~space.same(self.values, space.start)
        return ringing & (self._in_reach & ~ringing).any()

    @cached_property
    def safe(self) -> Mask:
        """The trials that kept every limit and did not ring."""
        return self._kept_limits & ~self.ringing

    @cached_property
    def anchorable(self) -> Mask:
        """The trials that a proposal may step from."""
        return self._in_reach & self.safe

    @cached_property
    def _kept_limits(self) -> Mask:
        return np.array([seen.safe for seen in self.evidence.history], dtype=bool)

    @cached_property
    def _in_reach(self) -> Mask:
        numbers = [seen.number for seen in safe_trials(self.evidence.space, self.evidence.history)]
        return np.isin([seen.number for seen in self.evidence.history], numbers)

    @cached_property
    def familiar(self) -> Mask:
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
    def liveliness(self) -> float:
        """From 0 for a slow start to 1 for one that has used most of a limit on overshoot.

        Such a loop may be near instability, where every metric is steeper than a few trials can show.
        So this fades once there have been enough to step each way in each gain.
        """
        first = next((seen.metrics for seen in self.evidence.history if seen.safe), {})
        limits = (x for x in self.limits if split_key(x.metric)[1] == "overshoot" and x.upper and x.bound > 0)
        used = max((first.get(x.metric, 0.0) / x.bound for x in limits), default=0.0)
        unexplored = np.clip(2 - len(self.points) / (2 * self.coords.size + 1), 0, 1)
        return float(unexplored * np.interp(used, _LIVELY, (0, 1)))

    @cached_property
    def unfamiliarity(self) -> Array:
        """Each trial's distance from the conditions of this ask."""
        setting = self.coords.setting(self.evidence.context)
        return np.linalg.norm(self.points[:, self.coords.size :] - setting, axis=1)

    @property
    def far_off(self) -> bool:
        """Whether no trial was safe under conditions like those of this ask."""
        return not (self.safe & (self.unfamiliarity <= FAR_OFF)).any()

    def nearest_first(self, chosen: Mask) -> Indices:
        """The chosen trials in order of distance from the best one, which is where the search is."""
        return self._order[chosen[self._order]]

    @cached_property
    def _order(self) -> Indices:
        name, sign = self.goal
        best = np.lexsort([sign * self.metric_values(name), self.unfamiliarity > FAR_OFF, ~self.safe])[:1]
        return np.argsort(distance_to(self.points, self.points_of(self.values[best])), kind="stable")

    def metric_values(self, metric: str) -> Array:
        """Each trial's value or lower bound, or NaN."""
        return np.array([seen.metrics.get(metric, np.nan) for seen in self.evidence.history])

    def bounded(self, metric: str) -> Mask:
        """The trials whose log gives only a lower bound."""
        return np.array([metric in seen.incomplete for seen in self.evidence.history], bool)

    def errors(self, metric: str) -> Array:
        """Each trial's standard error, where its log shows one, or zero."""
        return np.array([seen.noise.get(metric, 0.0) for seen in self.evidence.history])
