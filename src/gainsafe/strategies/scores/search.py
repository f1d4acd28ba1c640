"""Finds the safe point of most worth near the anchors, by sampling and refining. There is no grid."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gainsafe.log import Array
from gainsafe.strategies.scores.frame import nearest
from gainsafe.strategies.scores.model import Model

STEP = 0.5  # the most that one coordinate moves in a trial: a factor of 1.65 in a gain
SHORTEST, LONGEST = 0.01, 0.8
FIRST, LATER, ROUNDS, PARENTS = 200, 100, 2, 6
CLIFF_RISK = 0.1
APART = 0.1  # from a pending trial


@dataclass(frozen=True)
class Candidates:
    """The best comes first: those that pass by worth, then the others by how nearly they pass."""

    values: Array
    points: Array
    anchor: NDArray[np.intp]
    worth: Array
    shortfall: Array  # zero for one that passes


@dataclass(frozen=True)
class Search:
    model: Model
    anchors: Array  # values of safe trials, the best first
    pending: Array  # points
    clearance: float  # that a candidate needs

    def run(self, worth: Callable[[Array], Array], rng: np.random.Generator) -> Candidates:
        frame = self.model.frame
        origins = frame.encode(self.anchors)
        anchor = rng.integers(len(origins), size=FIRST) * (rng.random(FIRST) > 1 / 3)
        lengths = np.exp(
            rng.uniform(np.log(SHORTEST), np.log(LONGEST), (FIRST, 1)) * rng.random((FIRST, 1)) ** 0.5
        )
        steps = self._first_directions(worth, rng) * lengths * max(frame.size / 3, 1) ** 0.25
        found = self._judge(origins[anchor] + steps, anchor, worth)
        for round_ in range(1, ROUNDS + 1):
            parent = np.append(0, rng.integers(PARENTS, size=LATER))
            anchor, centres = found.anchor[parent], found.points[parent, : frame.size]
            steps = centres - origins[anchor]
            lengths = np.linalg.norm(steps, axis=1, keepdims=True) + SHORTEST / 4
            sideways = _directions(rng, len(parent), frame.size) * lengths / max(frame.size / 3, 1) ** 0.5
            moves = sideways + steps * rng.normal(0, 0.4, lengths.shape)
            moves *= rng.uniform(0.05, 0.6, lengths.shape) / round_
            moves[0] = 0
            found = self._judge(centres + moves, anchor, worth)
        return found

    def _first_directions(self, worth: Callable[[Array], Array], rng: np.random.Generator) -> Array:
        """Among many parameters a random direction is never the best, so half lean up the slope."""
        model, size = self.model, self.model.frame.size
        centre = model.frame.points(self.anchors[:1], model.evidence.context)
        nudges = 0.1 * np.eye(size, centre.shape[1])
        slope = np.subtract(*np.split(worth(np.vstack([centre + nudges, centre - nudges])), 2))
        leaning = np.maximum(rng.uniform(-3, 3, (FIRST, 1)), 0)
        return _unit(_directions(rng, FIRST, size) + leaning * _unit(slope[None]))

    def _judge(
        self, coordinates: Array, anchor: NDArray[np.intp], worth: Callable[[Array], Array]
    ) -> Candidates:
        model, frame = self.model, self.model.frame
        origins = frame.encode(self.anchors)[anchor]
        moved = frame.decode(np.clip(coordinates, origins - STEP, origins + STEP))
        values = frame.space.snap(
            moved, self.anchors[anchor]
        )  # so integers are rounded before they are judged
        points = frame.points(values, model.evidence.context)
        shortfall = (
            np.maximum(self.clearance - model.clearance(points), 0)
            + 10 * np.maximum(model.cliffs.risk(points) - CLIFF_RISK, 0)
            + 10
            * (
                nearest(points, self.pending)
                < APART * np.linalg.norm(points[:, : frame.size] - origins, axis=1) * 3 + 1e-9
            )
        )
        worths = worth(points)
        order = np.lexsort([-worths, shortfall])
        return Candidates(values[order], points[order], anchor[order], worths[order], shortfall[order])


def _unit(rows: Array) -> Array:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-300)


def _directions(rng: np.random.Generator, count: int, size: int) -> Array:
    return _unit(rng.standard_normal((count, size)))
