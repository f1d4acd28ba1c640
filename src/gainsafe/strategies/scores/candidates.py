"""Finds the safe point of most worth near the anchors, by sampling and refining. There is no grid."""

from collections.abc import Callable
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from gainsafe.log import Array
from gainsafe.strategies.scores.coordinates import nearest
from gainsafe.strategies.scores.margin import CLEAR, STRIDE
from gainsafe.strategies.scores.posterior import Posterior

Worth = Callable[[Array], Array]

FIRST, LATER, ROUNDS, PARENTS = 200, 100, 2, 6  # candidates, and how they are refined
SHORTEST, LONGEST = 1e-4, 0.7  # of the first steps, for three parameters
FAILURE_RISK = 0.2  # the most that is accepted beside an aborted trial
CAUTION = 0.02  # the worth that a trial at the edge of the safe region must add over one well inside it
FALL = 0.5  # the worth that another aborted trial would cost
APART = 0.3  # of its own step: how far a candidate keeps from pending trials


@dataclass(frozen=True)
class Candidates:
    """The best comes first: those that pass by worth, then the others by how nearly they pass."""

    values: Array
    points: Array
    anchor: NDArray[np.intp]
    worth: Array
    shortfall: Array  # in standard deviations; zero for one that passes

    @classmethod
    def ranked(cls, *groups: "Candidates") -> "Candidates":
        every = cls(*(np.concatenate([getattr(group, f.name) for group in groups]) for f in fields(cls)))
        order = np.lexsort([-every.worth, every.shortfall])
        return cls(*(getattr(every, f.name)[order] for f in fields(cls)))


@dataclass(frozen=True)
class Search:
    posterior: Posterior
    anchors: Array  # the values of safe trials, the best first
    pending: Array  # points
    worth: Worth
    scale: float = 1.0  # of the worth: CAUTION and FALL are shares of it

    def run(self, rng: np.random.Generator) -> Candidates:
        size = self.posterior.coords.size
        origins, breadth = self.posterior.coords.encode(self.anchors), np.sqrt(max(size / 3, 1))
        anchor = rng.integers(len(origins), size=FIRST) * (rng.random(FIRST) > 1 / 3)
        lengths = breadth * LONGEST * (SHORTEST / LONGEST) ** (rng.random((FIRST, 1)) ** 2.5)
        found = Candidates.ranked(self._judge(origins[anchor] + lengths * self._directions(rng), anchor))
        for round_ in range(1, ROUNDS + 1):
            parent = rng.integers(PARENTS, size=LATER)
            anchor, centres = found.anchor[parent], found.points[parent, :size]
            steps = centres - origins[anchor]
            lengths = np.linalg.norm(steps, axis=1, keepdims=True) + SHORTEST
            moves = _unit(rng.standard_normal(steps.shape)) * lengths + steps * rng.normal(
                0, 0.4, lengths.shape
            )
            moves *= rng.uniform(0.05, 0.6, lengths.shape) / round_
            found = Candidates.ranked(found, self._judge(centres + moves, anchor))
        return found

    def _directions(self, rng: np.random.Generator) -> Array:
        """Among many parameters a random direction is never the best, so half lean up the slope."""
        size, centre = self.posterior.coords.size, self.posterior.here(self.anchors[:1])
        nudges = 0.1 * np.eye(size, centre.shape[1])
        slope = np.subtract(*np.split(self.worth(np.vstack([centre + nudges, centre - nudges])), 2))
        leaning = np.maximum(rng.uniform(-3, 3, (FIRST, 1)), 0)
        return _unit(_unit(rng.standard_normal((FIRST, size))) + leaning * _unit(slope[None]))

    def _judge(self, coordinates: Array, anchor: NDArray[np.intp]) -> Candidates:
        posterior, coords, space = self.posterior, self.posterior.coords, self.posterior.coords.space
        start, origins = self.anchors[anchor], coords.encode(self.anchors)[anchor]
        values = coords.decode(np.clip(coordinates, origins - STRIDE, origins + STRIDE))
        whole_step = np.where(space.integer, np.maximum(abs(start) * STRIDE, space.resolution), np.inf)
        values = space.snap(np.clip(values, start - whole_step, start + whole_step), start)
        points = posterior.here(values)  # after rounding, so that what is judged is what would run
        clearance, failure_risk = (
            posterior.clearance(points, lenient=True),
            posterior.failure_model.risk(points),
        )
        step = np.linalg.norm(points[:, : coords.size] - origins, axis=1)
        shortfall = (
            np.maximum(CLEAR - clearance, 0)
            + 40 * np.maximum(failure_risk - FAILURE_RISK, 0)
            + 1000 * (nearest(points, self.pending) <= APART * step)
        )
        danger = CAUTION * (CLEAR / np.maximum(clearance, CLEAR)) ** 3 + FALL * failure_risk
        worth = self.worth(points) - self.scale * danger
        return Candidates(values, points, anchor, worth, shortfall)


def _unit(rows: Array) -> Array:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-300)
