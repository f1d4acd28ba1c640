"""The coordinates that the models work in: parameters first, then conditions.

One unit is a factor of e in a gain, or half of a condition's declared range.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.spatial.distance import cdist

from gainsafe.controllers.wiring import Wiring
from gainsafe.log import Array, Indices
from gainsafe.space import Space
from gainsafe.strategies.evidence import Observation

SPAN = 2.0  # units across a condition's range, and the least across a parameter's
INTEGER_KNEE = 10.0  # no step is smaller than one whole number, so that step must count as a short one


@dataclass(frozen=True)
class Coordinates:
    space: Space
    conditions: Mapping[str, tuple[float, float]]
    wiring: Wiring

    @property
    def size(self) -> int:
        """How many of the coordinates are parameters."""
        return len(self.space.names)

    @cached_property
    def knee(self) -> Array:
        """The size below which a coordinate is linear in the value, so that zero is a finite way off."""
        space = self.space
        either_sign = (space.low < 0) & (space.high > 0)
        knee = np.where(either_sign, np.maximum(2 * space.zero_step, abs(space.start)), space.knee)
        return np.maximum(knee, INTEGER_KNEE * space.resolution)

    @cached_property
    def _stretch(self) -> Array:
        """A factor that widens a narrow range to SPAN units, so that it is crossed in several steps."""
        width = np.arcsinh(self.space.high / self.knee) - np.arcsinh(self.space.low / self.knee)
        return np.where(self.space.resolution > 0, 1.0, np.maximum(SPAN / np.maximum(width, 1e-12), 1.0))

    def encode(self, values: Array) -> Array:
        return self._stretch * np.arcsinh(values / self.knee)

    def decode(self, coordinates: Array) -> Array:
        return self.knee * np.sinh(coordinates / self._stretch)

    @cached_property
    def inward(self) -> Array:
        """For each parameter, from -1 to 1: the side of the start on which its range has more room."""
        low, start, high = map(self.encode, (self.space.low, self.space.start, self.space.high))
        return np.tanh(2 * (high + low - 2 * start))

    @cached_property
    def groups(self) -> list[list[int]]:
        """The gains that act together: those of each declared controller, and then all the others."""
        names, groups = self.space.names, []
        for block in self.wiring.blocks:
            groups.append(sorted(map(names.index, block.controller.parameters(names))))
        groups.append(sorted(set(range(self.size)).difference(*groups)))
        return [gains for gains in groups if len(gains) > 1]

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


def closest(points: Array, others: Array, norm: Literal["euclidean", "chebyshev"] = "euclidean") -> Indices:
    """For each point, the row of `others` that is closest to it."""
    rows = max(2**19 // len(others), 1)
    blocks = np.split(points, range(rows, len(points), rows))
    return np.concatenate([cdist(block, others, norm).argmin(axis=1) for block in blocks])


def distance_to(points: Array, others: Array) -> Array:
    """Distance from each point to the closest of `others`; infinite if there are none."""
    if not len(others):
        return np.full(len(points), np.inf)
    return np.linalg.norm(points - others[closest(points, others)], axis=1)
