"""The room that is left to one limit, and how surely a trial keeps within it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gainsafe.log import Array, Mask
from gainsafe.strategies.evidence import Limit
from gainsafe.strategies.scores.surrogate import Surrogate

CLEAR = 4.0  # standard deviations inside a limit that count as safe
_CLIMB = 0.41  # a metric that has been flat may use up its whole margin in this distance: 50% in a gain
_STEEP = 1.3  # or it may climb this much faster than it has been seen to
_HIDDEN = 6.0  # or this much, where a second cause overtakes the one that was seen, as one peak does another
_HIDDEN_CLIMB = 0.48  # but it needs this distance to go from zero to the limit: 60% in a gain
_ONSET = 0.1  # a shorter step is less likely to meet a second cause, in proportion
_PROBE = 0.75  # where noise leaves no trial clear, a probe keeps this share of the best one's clearance,
_LEAST = 2.0  # and at least this: nearer, one run in twenty of the same gains breaks the limit
_UNPROVEN = 1.5  # widens the objective's first prediction by this many times; it fades with the trials


@dataclass(frozen=True)
class Margin:
    """One limit, with the model of its metric."""

    limit: Limit
    surrogate: Surrogate
    safe_points: Array  # those nearest to the search
    widest: float  # the largest margin that a safe trial has shown, in the metric's units
    on_objective: bool  # then the search leads away from the limit
    liveliness: float  # from 0 to 1; at 1, a long step may change the metric twice as much as expected

    def clearance(self, points: Array, neighbours: Array, distance: Array, *, lenient: bool = False) -> Array:
        """Standard deviations inside the limit. `neighbours` are the nearest safe trials, at `distance`.

        Overshoot and its like stay flat and then climb steeply, which no fit to the flat part foresees.
        So the margin must also outlast a climb that starts at that neighbour.

        `lenient` counts short probes as clear when noise hides the margin of every safe trial.
        """
        caution = 1 + self.liveliness * np.minimum(distance / _ONSET, 1)
        mean, sd = self._outcome(points, caution)
        left = self._left(mean)
        if not self.on_objective:
            left = np.minimum(left, self._left(self.surrogate.latent(neighbours).mean))
        outlasts = np.maximum(left, self._noise) / (caution * self._rise(distance) + 1e-12 * self._noise)
        clearance = np.minimum(self._inside(mean) / sd, CLEAR * outlasts)
        if lenient and self.cramped:
            best, spread = self._roomiest
            excused = self._inside(mean) / sd + CLEAR - max(_PROBE * best, _LEAST)
            clearance = np.where(sd <= 2 * spread, np.maximum(clearance, excused), clearance)
        return clearance

    def may_hold(self, points: Array, optimism: float) -> Mask:
        """Whether the limit is kept, if the metric is `optimism` standard deviations better than expected."""
        latent = self.surrogate.latent(points)
        return self._inside(latent.mean) + optimism * latent.sd >= 0

    def room(self, points: Array, optimism: float) -> Array:
        """The margin's logarithm, if the metric is `optimism` standard deviations better than expected."""
        latent = self.surrogate.latent(points)
        left = self._left(latent.mean - self._side * optimism * latent.sd)
        return np.log(np.maximum(left, 0) + 0.1 * self.widest + self._noise)

    @property
    def cramped(self) -> bool:
        """Whether even the safest trial is so near the limit, for its noise, that only probes can pass."""
        return _PROBE * self._roomiest[0] < CLEAR

    @property
    def _side(self) -> int:
        return 1 if self.limit.upper else -1

    def _outcome(self, points: Array, caution: float | Array = 1.0) -> tuple[Array, Array]:
        """A run's mean and standard deviation. The objective's prior is bold, so it is widened at first."""
        unproven = _UNPROVEN / len(self.safe_points) ** 2 if self.on_objective else 0.0
        return self.surrogate.outcome(points, caution + unproven)

    def _inside(self, warped: Array) -> Array:
        return self._side * (self.surrogate.warp(self.limit.bound) - warped)

    def _left(self, warped: Array) -> Array:
        return np.asarray(self.limit.margin(self.surrogate.warp.invert(warped)))

    @cached_property
    def _noise(self) -> float:
        """The standard deviation of one run near the limit, in the metric's units."""
        return float(self.surrogate.noise * np.hypot(self.limit.bound, self.surrogate.warp.knee))

    @cached_property
    def _at_safe_points(self) -> tuple[Array, Array]:
        return self._outcome(self.safe_points)

    @cached_property
    def _roomiest(self) -> tuple[float, float]:
        """The clearance of the safe trial that has most, and the standard deviation there."""
        mean, sd = self._at_safe_points
        clearance = self._inside(mean) / sd
        return float(clearance.max()), float(sd[clearance.argmax()])

    def _rise(self, distance: Array) -> Array:
        """The change to allow for over this distance, in the metric's units."""
        climb = max(0.0 if self.on_objective else self.widest / _CLIMB, _STEEP * self._slope)
        hidden = min(_HIDDEN * self._slope, self.limit.margin(0.0) / _HIDDEN_CLIMB)
        return distance * np.maximum(climb, hidden * np.minimum(distance / _ONSET, 1))

    @cached_property
    def _slope(self) -> float:
        """The steepest slope between two safe trials. Their distance is padded, or noise would decide."""
        left, points = self._left(self._at_safe_points[0]), self.safe_points
        return float((abs(left[:, None] - left) / (abs(points[:, None] - points).max(axis=2) + 0.02)).max())
