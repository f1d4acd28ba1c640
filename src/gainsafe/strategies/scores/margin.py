"""The room that is left to one limit, and how surely a trial keeps within it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gainsafe.log import Array
from gainsafe.strategies.evidence import Limit
from gainsafe.strategies.scores.coordinates import Coordinates
from gainsafe.strategies.scores.surrogate import Surrogate

CLEAR = 4.0  # standard deviations inside a limit that count as safe
STRIDE = 0.3  # a metric that has been flat may use up its whole margin in this distance: 35% in a gain
STEEP = 1.2  # or it may climb this much faster than it has been seen to


@dataclass(frozen=True)
class Margin:
    limit: Limit
    coords: Coordinates
    surrogate: Surrogate
    safe_points: Array  # those nearest to the search
    widest: float  # the largest margin that a safe trial has shown, in the metric's units
    on_objective: bool  # then the search leads away from the limit

    def clearance(self, points: Array, neighbours: Array, *, lenient: bool = False) -> Array:
        """Standard deviations inside the limit. `neighbours` holds the safe trial nearest to each point.

        Overshoot and its like stay flat and then climb steeply, which no fit to the flat part foresees.
        So the margin must also outlast a climb that starts at that neighbour.

        `lenient` counts short probes as clear when noise hides the margin of every safe trial.
        """
        mean, sd = self._outcome(points)
        if self.on_objective:
            left, distance = self._left(mean), abs(points - neighbours).max(axis=1)
        else:
            left = np.minimum(self._left(mean), self._left(self.surrogate.latent(neighbours).mean))
            distance = self.coords.length(points - neighbours)
        outlasts = np.maximum(left, self._noise) / (self._climb * distance + 1e-12 * self._noise)
        clearance = np.minimum(self._inside(mean) / sd, CLEAR * outlasts)
        if lenient and self.cramped:
            best, spread = self._roomiest
            excused = self._inside(mean) / sd + CLEAR - min(0.75 * best, best - 0.5)
            clearance = np.where(sd <= 2 * spread, np.maximum(clearance, excused), clearance)
        return clearance

    def room(self, points: Array, optimism: float) -> Array:
        """The logarithm of the margin that is left, if it turns out `optimism` standard deviations well."""
        latent = self.surrogate.latent(points)
        left = self._left(latent.mean - self._side * optimism * latent.sd)
        return np.log(np.maximum(left, 0) + 0.1 * self.widest + self._noise)

    @property
    def cramped(self) -> bool:
        return 0.75 * self._roomiest[0] < CLEAR

    @property
    def _side(self) -> int:
        return 1 if self.limit.upper else -1

    def _outcome(self, points: Array) -> tuple[Array, Array]:
        """The objective's prior suits a search, not a promise: until trials bear it out, it is widened."""
        return self.surrogate.outcome(
            points, 1 + 2.5 / len(self.safe_points) ** 2 if self.on_objective else 1
        )

    def _inside(self, warped: Array) -> Array:
        return self._side * (self.surrogate.warp(self.limit.bound) - warped)

    def _left(self, warped: Array) -> Array:
        return np.asarray(self.limit.margin(self.surrogate.warp.invert(warped)))

    @cached_property
    def _noise(self) -> float:
        """Of one run near the limit, in the metric's units."""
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

    @cached_property
    def _climb(self) -> float:
        """The slope to allow for, in the metric's units."""
        left, points = self._left(self._at_safe_points[0]), self.safe_points
        seen = abs(left[:, None] - left) / (abs(points[:, None] - points).max(axis=2) + 0.02)
        return max(0.0 if self.on_objective else self.widest / STRIDE, STEEP * float(seen.max()))
