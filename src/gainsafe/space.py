"""The tuned parameters: their ranges, their search coordinates and the cap on change per trial."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from gainsafe.log import Array, Mask

Params = dict[str, float]

ZERO_STEP = 0.05  # where a range includes zero, this share of it is always within the cap
_ROUNDING = 0.005  # of a value: the most that printing it to three digits can change it


@dataclass(frozen=True)
class Parameter:
    """One tuned value, in the user's units: its `name`, its `start`, and its bounds `low` and `high`.

    An `integer` takes whole values. Any other takes multiples of its `resolution`, or any value if that is 0.
    """

    name: str
    start: float
    low: float
    high: float
    integer: bool = False
    resolution: float = 0.0


@dataclass(frozen=True)
class Space:
    """Arrays hold the parameters in order along their last axis."""

    parameters: tuple[Parameter, ...]
    max_factor: float = 3.0  # infinity lifts the cap

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(p.name for p in self.parameters)

    @cached_property
    def start(self) -> Array:
        return np.array([p.start for p in self.parameters], dtype=float)

    @cached_property
    def scaled(self) -> bool:
        """Whether every parameter has a start. One with none has a start of NaN, and no coordinates."""
        return bool(np.isfinite(self.start).all())

    @cached_property
    def low(self) -> Array:
        return np.array([p.low for p in self.parameters], dtype=float)

    @cached_property
    def high(self) -> Array:
        return np.array([p.high for p in self.parameters], dtype=float)

    @cached_property
    def integer(self) -> Array:
        return np.array([p.integer for p in self.parameters])

    @cached_property
    def resolution(self) -> Array:
        """The smallest change of each: 1 for a plain integer, and 0 where any value will do."""
        return np.array([max(p.resolution, p.integer) for p in self.parameters], dtype=float)

    @cached_property
    def zero_step(self) -> Array:
        """The change that the cap always allows: nothing, unless the range includes zero."""
        step = np.maximum(ZERO_STEP * (self.high - self.low), self.resolution)  # or 0 could not change
        return np.where((self.low <= 0) & (self.high >= 0), step, 0.0)

    @cached_property
    def knee(self) -> Array:
        """Below this size a coordinate is linear in the value; above it, logarithmic."""
        nearest = np.minimum(abs(self.low), abs(self.high))
        knee = np.where(self.start == 0, self.zero_step / 2, np.minimum(self.zero_step / 2, abs(self.start)))
        return np.where(self.zero_step > 0, knee, np.where(nearest > 0, 1e-4 * nearest, 1.0))

    def vector(self, params: Mapping[str, float]) -> Array:
        return np.array([params[name] for name in self.names], dtype=float)

    def params(self, values: Array) -> Params:
        pairs = zip(self.parameters, values, strict=True)
        return {p.name: round(value) if p.integer else float(value) for p, value in pairs}

    def same(self, values: Array, other: Array) -> Mask:
        """Whether they are the same gains, as people print and type them. A narrow range resolves more."""
        size = np.minimum(np.maximum(abs(values), abs(other)), 2 * (self.high - self.low))
        return np.logical_and.reduce(abs(values - other) <= _ROUNDING * size, axis=-1)

    def groups(self, values: Array) -> list[list[int]]:
        """The rows in sets of the same gains, each led by its first. Only near neighbours are compared."""
        key = max(values.T, key=lambda column: len(np.unique(column)))
        order, reach = np.argsort(key), 2 * _ROUNDING * abs(key)
        ends = np.searchsorted(key[order], key - reach), np.searchsorted(key[order], key + reach, "right")
        free, found = np.ones(len(values), bool), []
        for row, (first, last) in enumerate(zip(*ends, strict=True)):
            if free[row]:
                near = order[first:last][free[order[first:last]]]
                same = np.sort(near[self.same(values[near], values[row])]) if len(near) > 1 else near
                free[same] = False
                found.append(same.tolist())
        return found

    def within_cap(self, values: Array, anchors: Array) -> bool:
        """Whether a trial could step to these values from any row of `anchors`."""
        return bool(self.same(self.snap(values, anchors), values).any())

    def encode(self, values: Array) -> Array:
        """Search coordinates: zero at the start, and one unit for each factor of e away from zero."""
        return np.arcsinh(values / self.knee) - np.arcsinh(self.start / self.knee)

    def decode(self, coordinates: Array) -> Array:
        return self.knee * np.sinh(coordinates + np.arcsinh(self.start / self.knee))

    def reach(self, anchor: Array) -> tuple[Array, Array]:
        """The box of values within the bounds and within the cap of `anchor`.

        A parameter whose anchor lies too far outside its bounds has low > high.
        """
        low, high = self.low + 0 * anchor, self.high + 0 * anchor
        if np.isfinite(self.max_factor):
            shrunk, grown = anchor / self.max_factor, anchor * self.max_factor
            low = np.maximum(low, np.minimum(np.minimum(shrunk, grown), anchor - self.zero_step))
            high = np.minimum(high, np.maximum(np.maximum(shrunk, grown), anchor + self.zero_step))
        return self.rounded(low, np.ceil), self.rounded(high, np.floor)

    def snap(self, values: Array, anchor: Array) -> Array:
        """The nearest values that may be tried after `anchor`, each at its resolution."""
        return np.clip(self.rounded(values), *self.reach(anchor))

    def bounded(self, values: Array) -> Array:
        """The nearest values within the bounds, whatever the cap, each at its resolution."""
        return np.clip(
            self.rounded(values), self.rounded(self.low, np.ceil), self.rounded(self.high, np.floor)
        )

    def rounded(self, values: Array, whole: Callable[[Array], Array] = np.rint) -> Array:
        """Each value as a multiple of its resolution. `whole` may also be np.floor or np.ceil."""
        if not self.resolution.any():
            return values
        top, bottom = self._fractions
        counts = whole(np.round(values * bottom / top, 9))  # so that 0.29 is 29 hundredths, not just under
        return np.where(self.resolution > 0, counts * top / bottom + 0.0, values)

    @cached_property
    def _fractions(self) -> Array:
        """Each resolution as a ratio of whole numbers, so that three steps of 0.1 are exactly 0.3."""
        return np.array([Fraction(str(x or 1)).as_integer_ratio() for x in self.resolution], dtype=float).T
