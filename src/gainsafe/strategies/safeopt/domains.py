"""Where SafeOpt looks: a grid, or a cloud of points in continuous space. Points are known by their index."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from gainsafe.log import Array, Indices, Mask
from gainsafe.strategies.safeopt.inputs import Inputs
from gainsafe.strategies.safeopt_options import pick

# (centres, half-extent) -> False for each box that surely holds no point of interest
BoxTest = Callable[[Array, Array], Mask]

BLOCK = 2**15  # covariances at once: more would leave the processor's cache
FIRST_TILES = 150  # the search starts from at least this many tiles


def block_size(columns: int) -> int:
    """Points to take at once, where each has this many covariances."""
    return max(BLOCK // max(columns, 8), 128)


def in_blocks(indices: Indices, size: int) -> list[Indices]:
    return [indices[first : first + size] for first in range(0, len(indices), size)]


@dataclass(frozen=True, eq=False)
class Cloud:
    """Any finite set of parameter values, one in each of `rows`."""

    inputs: Inputs
    rows: Array

    @property
    def size(self) -> int:
        return len(self.rows)

    def values(self, indices: Indices) -> Array:
        return self.rows[indices]

    def points(self, indices: Indices) -> Array:
        return self.inputs.points(self.rows[indices])

    def narrow(self, test: BoxTest, block: int, among: Mask | None = None) -> Indices:
        return np.arange(self.size) if among is None else np.flatnonzero(among)


@dataclass(frozen=True, eq=False)
class Grid:
    """A grid that is evenly spaced on the inputs' scale. It is never laid out in full."""

    inputs: Inputs

    @cached_property
    def _value_axes(self) -> list[Array]:
        space, axes = self.inputs.evidence.space, []
        ends = self.inputs.coordinates(space.low), self.inputs.coordinates(space.high)
        for i, parameter in enumerate(space.parameters):
            line = np.linspace(*ends, pick(self.inputs.options.grid, parameter.name))
            axes.append(np.unique(space.bounded(self.inputs.values(line))[:, i]))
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

    def narrow(self, test: BoxTest, block: int, among: Mask | None = None) -> Indices:
        """The points of `among` that `test` cannot rule out. A tile that passes is split and tested again."""
        counts = np.array([len(axis) for axis in self._axes])
        levels = _tile_sides(counts)
        wanted = [np.ones(counts, dtype=bool) if among is None else among.reshape(counts)]
        for fine, coarse in pairwise(levels if among is not None else ()):
            wanted.append(_merged(wanted[-1], np.flatnonzero(coarse > fine)))
        alive = np.ones(-(-counts // levels[-1]), dtype=bool)
        for level in range(len(levels) - 1, 0, -1):
            sides, finer = levels[level], levels[level - 1]
            if among is not None:
                alive &= wanted[level]
            ends = [
                (axis[::side], np.append(axis[side - 1 : -1 : side], axis[-1]))
                for axis, side in zip(self._axes, sides, strict=True)
            ]
            centres = [(first + last) / 2 for first, last in ends]
            extent = np.array([(last - first).max() / 2 for first, last in ends])
            for tiles in in_blocks(np.flatnonzero(alive), block):
                np.put(alive, tiles, test(_rows(centres, tiles), extent))
            for split in np.flatnonzero(sides > finer)[::-1]:
                alive = alive.take(np.arange(-(-counts[split] // finer[split])) // 2, axis=split)
        return np.flatnonzero(alive & wanted[0])


Domain = Grid | Cloud


def scatter(inputs: Inputs, centres: Array, radii: Array, rng: np.random.Generator) -> Array:
    """Values at these distances, in length scales, from the values in `centres`, and within the bounds."""
    directions = rng.standard_normal(centres.shape)
    directions *= (radii / np.linalg.norm(directions, axis=1))[:, None]
    return inputs.from_length_scales(inputs.in_length_scales(centres) + directions)


def _tile_sides(counts: Indices) -> list[Indices]:
    """The tiles' sides at each level, in grid steps. Beyond three dimensions, a level doubles only two."""
    levels = [np.ones_like(counts)]
    at_once = 3 if np.count_nonzero(counts > 1) <= 3 else 2
    while True:
        sides = levels[-1].copy()
        growing = np.flatnonzero(sides < counts)
        sides[growing[np.argsort(sides[growing], kind="stable")[:at_once]]] *= 2
        if np.prod(-(-counts // sides)) < FIRST_TILES:
            return levels
        levels.append(sides)


def _merged(mask: Mask, axes: Indices) -> Mask:
    for axis in axes:
        mask = np.logical_or.reduceat(mask, np.arange(0, mask.shape[axis], 2), axis=axis)
    return mask


def _rows(axes: Sequence[Array], indices: Indices) -> Array:
    places = np.unravel_index(indices, [len(axis) for axis in axes])
    return np.array([axis[place] for axis, place in zip(axes, places, strict=True)]).T
