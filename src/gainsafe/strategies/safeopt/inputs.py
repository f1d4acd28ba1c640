"""The GPs' inputs: the parameters on a linear or logarithmic scale, then the measured conditions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gainsafe.log import Array
from gainsafe.strategies.evidence import Evidence, Observation
from gainsafe.strategies.safeopt_options import SafeOptOptions, pick

LOG_LENGTH_SCALE = 1.5  # in factors of e
LINEAR_LENGTH_SCALE = 0.2  # as a share of the range


@dataclass(frozen=True)
class Inputs:
    """Converts `values`, which are parameters in the user's units, to `points`, the GPs' inputs."""

    evidence: Evidence
    options: SafeOptOptions

    def coordinates(self, values: Array) -> Array:
        return values if self.options.linear else self.evidence.space.encode(values)

    def values(self, coordinates: Array) -> Array:
        return coordinates if self.options.linear else self.evidence.space.decode(coordinates)

    def in_length_scales(self, values: Array) -> Array:
        return self.coordinates(values) / self.length_scales[: values.shape[-1]]

    def from_length_scales(self, scaled: Array) -> Array:
        """The nearest values within the bounds, with integers rounded."""
        space = self.evidence.space
        moved = scaled * self.length_scales[: len(space.names)]
        return space.bounded(
            self.values(np.clip(moved, self.coordinates(space.low), self.coordinates(space.high)))
        )

    def points(self, values: Array) -> Array:
        """These parameters under the conditions of this ask."""
        if not self.evidence.conditions:
            return self.coordinates(values)
        return np.hstack([self.coordinates(values), np.tile(self.conditions, (len(values), 1))])

    def observed(self, observations: Sequence[Observation]) -> Array:
        """Each observation under its own conditions."""
        conditions = np.array([self._conditions(seen.context) for seen in observations])
        return np.column_stack([self.coordinates(self.tried(observations)), conditions])

    def tried(self, observations: Sequence[Observation]) -> Array:
        names = self.evidence.space.names
        rows = [[seen.params[name] for name in names] for seen in observations]
        return np.array(rows, dtype=float).reshape(-1, len(names))

    @cached_property
    def conditions(self) -> list[float]:
        return self._conditions(self.evidence.context)

    @cached_property
    def length_scales(self) -> Array:
        space = self.evidence.space
        ranges = dict(zip(space.names, zip(space.low, space.high, strict=True), strict=True))
        defaults = {
            name: LINEAR_LENGTH_SCALE * (high - low)
            if self.options.linear or name not in ranges
            else LOG_LENGTH_SCALE
            for name, (low, high) in (ranges | dict(self.evidence.conditions)).items()
        }
        return np.array([pick(self.options.length_scale, *named) for named in defaults.items()])

    def _conditions(self, context: Mapping[str, float]) -> list[float]:
        return [context[name] for name in self.evidence.conditions]
