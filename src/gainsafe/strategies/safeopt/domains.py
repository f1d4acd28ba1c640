"""Where SafeOpt looks: a grid, or a cloud of points in continuous space. Points are known by their index."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gainsafe.log import Array
from gainsafe.strategies.safeopt.inputs import Inputs
from gainsafe.strategies.safeopt.options import pick

Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
# (centres, half-extent) -> False for each box that surely holds no point of interest
BoxTest = Callable[[Array, Array], Mask]

BLOCK = 4096  # points evaluated at once, so that their covariances stay in the processor's cache
FIRST_TILES = 500  # the search starts from at least this many tiles


def in_blocks(indices: Indices, size: int = BLOCK) -> list[Indices]:
    return [indices[first : first + size] for first in range(0, len(indices), size)]


@dataclass(frozen=True, eq=False)
class Cloud:
    inputs: Inputs
    rows: Array

    @property
    def size(self) -> int:
        return len(self.rows)

    def values(self, indices: Indices) -> Array:
        return self.rows[indices]

    def points(self, indices: Indices) -> Array:
        return self.inputs.points(self.rows[indices])

    def narrow(self, test: BoxTest, among: Mask | None = None) -> Indices:
        return np.arange(self.size) if among is None else np.flatnonzero(among)


@dataclass(frozen=True, eq=False)
class Grid:
    """Evenly spaced on the inputs' scale. It is never laid out in full."""

    inputs: Inputs

    @cached_property
    def _value_axes(self) -> list[Array]:
        space, axes = self.inputs.evidence.space, []
        ends = self.inputs.coordinates(space.low), self.inputs.coordinates(space.high)
        for i, parameter in enumerate(space.parameters):
            line = np.linspace(*ends, pick(self.inputs.options.grid, parameter.name))
            axis = np.clip(self.inputs.values(line)[:, i], parameter.low, parameter.high)
            axes.append(np.unique(axis.round()) if parameter.integer else axis)
        return axes

    @cached_property
    def _axes(self) -> list[Array]:
        """One for each input; a condition's axis has a single point."""
        count = len(self._value_axes)
        axes = [
            self.inputs.coordinates(np.tile(axis[:, None], count))[:, i]
            for i, axis in enumerate(self._value_axes)
        ]
        return axes + [np.array([value]) for value in self.inputs.conditions]

    @property
    def size(self) -> int:
        return math.prod(map(len, self._axes))

    def values(self, indices: Indices) -> Array:
        return _rows(self._value_axes, indices)

    def points(self, indices: Indices) -> Array:
        return _rows(self._axes, indices)

    def narrow(self, test: BoxTest, among: Mask | None = None) -> Indices:
        """The points that `test` cannot rule out. Tiles that pass are halved on each axis and tested again."""
        counts = np.array([len(axis) for axis in self._axes])
        side = 1
        while side < counts.max() and np.prod(-(-counts // (2 * side))) >= FIRST_TILES:
            side *= 2
        alive = np.ones(-(-counts // side), dtype=bool)
        while side > 1:
            firsts = [axis[::side] for axis in self._axes]
            lasts = [np.append(axis[side - 1 : -1 : side], axis[-1]) for axis in self._axes]
            centres = [(first + last) / 2 for first, last in zip(firsts, lasts, strict=True)]
            extent = np.array([(last - first).max() / 2 for first, last in zip(firsts, lasts, strict=True)])
            for tiles in in_blocks(np.flatnonzero(alive)):
                np.put(alive, tiles, test(_rows(centres, tiles), extent))
            side //= 2
            for dimension in reversed(range(alive.ndim)):
                alive = alive.take(np.arange(-(-counts[dimension] // side)) // 2, axis=dimension)
        return np.flatnonzero(alive if among is None else alive.ravel() & among)


Domain = Grid | Cloud


def scatter(inputs: Inputs, centres: Array, radii: Array, rng: np.random.Generator) -> Array:
    """Values at these distances, in length scales, from the values in `centres`, and within the bounds."""
    space = inputs.evidence.space
    directions = rng.standard_normal(centres.shape)
    directions *= (radii / np.linalg.norm(directions, axis=1))[:, None]
    moved = inputs.coordinates(centres) + directions * inputs.length_scales[: len(space.names)]
    values = inputs.values(np.clip(moved, inputs.coordinates(space.low), inputs.coordinates(space.high)))
    return np.clip(np.where(space.integer, values.round(), values), space.low, space.high)


def _rows(axes: Sequence[Array], indices: Indices) -> Array:
    places = np.unravel_index(indices, [len(axis) for axis in axes])
    return np.array([axis[place] for axis, place in zip(axes, places, strict=True)]).T
