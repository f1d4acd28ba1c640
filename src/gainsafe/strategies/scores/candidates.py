"""Finds the safe point of most worth near the anchors. There is no grid.

A safe step may be 35% or a thousandth of that. So a ladder of lengths along a few directions finds the
scale, and the shared evolution strategy goes on from the best rung.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields

import numpy as np

from gainsafe.log import Array, Indices
from gainsafe.strategies.evolution import evolve
from gainsafe.strategies.scores.coordinates import distance_to
from gainsafe.strategies.scores.margin import CLEAR
from gainsafe.strategies.scores.posterior import MetricPosterior
from gainsafe.strategies.scores.step_length import STRIDE

Worth = Callable[[Array], Array]

FAILURE_RISK = 0.2  # the most that is accepted beside an aborted trial, where the failure model is broad
_LADDER = STRIDE * np.array([1, 0.7, 0.5, 0.35, 0.25, 0.12, 0.05, 0.02, 0.005, 0.001])
_AXES = 6  # single gains that the ladder moves, each one way: both ways for a PID
_ROUNDS, _POPULATION = 3, 70  # more rounds cost time, and save no trials
_CAUTION = 0.01  # the worth that a trial at the edge of the safe region must add over one well inside it
_FALL = 0.5  # the worth that another aborted trial would cost
_APART = 0.3  # of its own step: how far a candidate keeps from pending trials
_BARRED = 1e3  # more than any worth, or any shortfall of clearance


@dataclass(frozen=True)
class Candidates:
    """Judged candidates, with a row for each. `anchor` is the safe trial that one steps from."""

    values: Array
    points: Array
    anchor: Indices
    worth: Array
    shortfall: Array  # in standard deviations; zero for one that passes

    @property
    def merit(self) -> Array:
        """The ranking's key, lower first: those that pass by their worth, then the rest by shortfall."""
        return np.where(self.shortfall > 0, _BARRED + self.shortfall, -self.worth)

    @classmethod
    def ranked(cls, *groups: "Candidates") -> "Candidates":
        every = cls(*(np.concatenate([getattr(group, f.name) for group in groups]) for f in fields(cls)))
        order = np.argsort(every.merit, kind="stable")
        return cls(*(getattr(every, f.name)[order] for f in fields(cls)))


@dataclass(frozen=True)
class CandidateSearch:
    """Looks near the `anchors` for the safe point of most `worth`."""

    posterior: MetricPosterior
    anchors: Array  # the values of safe trials, the best first
    pending: Array  # points
    worth: Worth
    scale: float = 1.0  # of the worth: _CAUTION and _FALL are shares of it

    def run(self, rng: np.random.Generator) -> Candidates:
        """Every candidate that was judged, the best first."""
        coords = self.posterior.coords
        rungs = (self._directions(rng)[:, None] * _LADDER[:, None]).reshape(-1, coords.size)
        anchors = np.repeat(np.arange(len(self.anchors)), len(rungs))
        ladder = self._step(np.tile(rungs, (len(self.anchors), 1)), anchors)
        judged = [Candidates.ranked(self._judge(ladder, anchors))]
        seed, anchor = judged[0].values[:1], judged[0].anchor[:1]

        def merit(values: Array) -> Array:
            judged.append(self._judge(values, np.repeat(anchor, len(values))))
            return judged[-1].merit

        def encode(values: Array) -> Array:
            return (coords.encode(values) - coords.encode(self.anchors[anchor[0]])) / self._stretch

        evolve(
            merit,
            seed,
            spread=max(np.linalg.norm(encode(seed)) * min(0.8, 1.4 / coords.size**0.75), _LADDER[-1]),
            rounds=_ROUNDS,
            rng=rng,
            decode=lambda steps: self._step(steps, anchor),
            encode=encode,
            population=_POPULATION,
        )
        return Candidates.ranked(*judged)

    @property
    def _stretch(self) -> Array:
        return self.posterior.step_length.stretch[: self.posterior.coords.size]

    def _directions(self, rng: np.random.Generator) -> Array:
        """Directions to try: up the slope of the worth, along promising single gains, and at random."""
        size, centre = self.posterior.coords.size, self.posterior.points_of(self.anchors[:1])
        axes = np.vstack([np.eye(size, centre.shape[1]), -np.eye(size, centre.shape[1])])
        worth = self.worth(centre + STRIDE / 3 * axes)
        slope = worth[:size] - worth[size:]
        slope /= abs(slope).max() + 1e-300
        promising = axes[np.argsort(-worth.round(9), kind="stable")[:_AXES], :size]
        return np.vstack([slope, np.sign(slope.round(9)), promising, rng.uniform(-1, 1, (2, size))])

    def _step(self, steps: Array, anchor: Indices) -> Array:
        """The values that may be tried after these steps, which are in units of each gain's stretch."""
        coords, space, start = self.posterior.coords, self.posterior.coords.space, self.anchors[anchor]
        values = coords.decode(coords.encode(start) + np.clip(steps, -STRIDE, STRIDE) * self._stretch)
        whole_step = np.where(space.integer, np.maximum(abs(start) * STRIDE, space.resolution), np.inf)
        return space.snap(np.clip(values, start - whole_step, start + whole_step), start)

    def _judge(self, values: Array, anchor: Indices) -> Candidates:
        posterior, coords = self.posterior, self.posterior.coords
        points = posterior.points_of(values)
        clearance = posterior.clearance(points, lenient=True)
        failure_risk = posterior.failure_model.risk(points)
        step = np.linalg.norm(points[:, : coords.size] - coords.encode(self.anchors)[anchor], axis=1)
        shortfall = (
            np.maximum(CLEAR - clearance, 0)
            + 2 * CLEAR * np.maximum(failure_risk / FAILURE_RISK - 1, 0)
            + _BARRED * (distance_to(points, self.pending) <= _APART * step)
        )
        danger = _CAUTION * (CLEAR / np.maximum(clearance, CLEAR)) ** 3 + _FALL * failure_risk
        return Candidates(values, points, anchor, self.worth(points) - self.scale * danger, shortfall)
