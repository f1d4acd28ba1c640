"""The coordinates that the models work in: parameters first, then conditions.

One unit is a factor of e in a gain, or half of a condition's declared range.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from gainsafe.log import Array
from gainsafe.space import Space
from gainsafe.strategies.evidence import Observation

SPAN = 2.0  # units across a condition's range, and the least across a parameter's
INTEGER_KNEE = 10.0  # no step is smaller than one whole number, so that step must count as a short one
_TERM = re.compile(r"(?<![a-z])(k[pid](?![a-z])|[pid](?![a-z0-9]))", re.IGNORECASE)


@dataclass(frozen=True)
class Coordinates:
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
        return np.maximum(knee, INTEGER_KNEE * space.resolution)

    @cached_property
    def _stretch(self) -> Array:
        """Whoever declares a narrow range expects it to matter, so it is crossed in several steps."""
        width = np.arcsinh(self.space.high / self.knee) - np.arcsinh(self.space.low / self.knee)
        return np.where(self.space.resolution > 0, 1.0, np.maximum(SPAN / np.maximum(width, 1e-12), 1.0))

    def encode(self, values: Array) -> Array:
        return self._stretch * np.arcsinh(values / self.knee)

    def decode(self, coordinates: Array) -> Array:
        return self.knee * np.sinh(coordinates / self._stretch)

    @cached_property
    def loops(self) -> list[list[int]]:
        """The gains that act together, as their names show: x_kp and x_kd, but not y_kp.

        Gains whose names show nothing are all taken to act together.
        """
        loops: dict[str, list[int]] = {}
        for index in np.flatnonzero(self.growth):
            rest, terms = _TERM.subn("", self.space.names[index])
            loops.setdefault(rest if terms else "", []).append(int(index))
        return [gains for gains in loops.values() if len(gains) > 1]

    def length(self, steps: Array) -> Array:
        """The largest change in one coordinate, or in the ratio of two gains of one loop."""
        length = abs(steps).max(axis=-1)
        for gains in self.loops:
            length = np.maximum(length, np.ptp(steps[..., gains] * self.growth[gains], axis=-1))
        return length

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


def closest(
    points: Array, others: Array, norm: Literal["euclidean", "chebyshev"] = "euclidean"
) -> NDArray[np.intp]:
    """For each point, the row of `others` that is closest to it."""
    rows = max(2**19 // len(others), 1)
    blocks = np.split(points, range(rows, len(points), rows))
    return np.concatenate([cdist(block, others, norm).argmin(axis=1) for block in blocks])


def nearest(points: Array, others: Array) -> Array:
    """Distance from each point to the closest of `others`; infinite if there are none."""
    if not len(others):
        return np.full(len(points), np.inf)
    return np.linalg.norm(points - others[closest(points, others)], axis=1)
