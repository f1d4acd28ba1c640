"""The coordinates that the models work in: parameters first, then conditions.

One unit is a factor of e in a gain, or half of a condition's declared range.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from gainsafe.log import Array
from gainsafe.space import Space
from gainsafe.strategies.evidence import Observation

SPAN = 2.0  # units across a condition's range, and the least across a parameter's
INTEGER_KNEE = 10.0  # no step is smaller than one whole number, so that step must count as a short one


@dataclass(frozen=True)
class Frame:
    space: Space
    conditions: Mapping[str, tuple[float, float]]

    @property
    def size(self) -> int:
        """How many of the coordinates are parameters."""
        return len(self.space.names)

    @cached_property
    def growth(self) -> Array:
        """The direction in which each gain gets stronger; zero where it may take either sign."""
        return (self.space.low >= 0).astype(float) - (self.space.high <= 0)

    @cached_property
    def knee(self) -> Array:
        """Below this size a coordinate is linear in the value, so that zero is a finite way off."""
        space = self.space
        knee = np.where(self.growth == 0, np.maximum(2 * space.zero_step, abs(space.start)), space.knee)
        return np.where(space.integer, np.maximum(knee, INTEGER_KNEE), knee)

    @cached_property
    def _stretch(self) -> Array:
        """Whoever declares a narrow range expects it to matter, so it is crossed in several steps."""
        width = np.arcsinh(self.space.high / self.knee) - np.arcsinh(self.space.low / self.knee)
        return np.where(self.space.integer, 1.0, np.maximum(SPAN / np.maximum(width, 1e-12), 1.0))

    def encode(self, values: Array) -> Array:
        return self._stretch * np.arcsinh(values / self.knee)

    def decode(self, coordinates: Array) -> Array:
        return self.knee * np.sinh(coordinates / self._stretch)

    def setting(self, context: Mapping[str, float]) -> Array:
        """The conditions' coordinates. One that was not measured is taken as mid-range."""
        return np.array(
            [
                SPAN * (context.get(name, (low + high) / 2) - low) / (high - low)
                for name, (low, high) in self.conditions.items()
            ]
        )

    def points(self, values: Array, context: Mapping[str, float]) -> Array:
        """Rows of parameter values, all under one context."""
        return np.hstack([self.encode(values), np.tile(self.setting(context), (len(values), 1))])

    def values_of(self, trials: Sequence[Observation]) -> Array:
        names = self.space.names
        return np.array([[seen.params[name] for name in names] for seen in trials], float).reshape(
            -1, self.size
        )

    def settings_of(self, trials: Sequence[Observation]) -> Array:
        settings = [self.setting(seen.context) for seen in trials] if self.conditions else []
        return np.reshape(settings, (len(trials), len(self.conditions)))


def nearest(points: Array, others: Array, norm: str = "euclidean") -> Array:
    """Distance from each point to the closest of `others`; infinite if there are none."""
    distance = np.full(len(points), np.inf)
    if len(others):
        rows = max(2**19 // len(others), 1)
        for first in range(0, len(points), rows):
            distance[first : first + rows] = cdist(points[first : first + rows], others, norm).min(axis=1)
    return distance
