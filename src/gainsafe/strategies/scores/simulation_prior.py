"""A simulated study as a guide: it gives the search a direction, and has no say in what is safe."""

from dataclasses import dataclass

import numpy as np

from gainsafe.log import Array
from gainsafe.strategies.scores.acquisition import Acquisition
from gainsafe.strategies.scores.coordinates import distance_to

NEARLY_BEST = 0.03  # of the simulation's gain: the nearest trial that is this good is the target
HEADWAY = 0.05  # a step that gets no nearer than this is left to the ordinary search
ASIDE = 0.5  # the cost of leaving the straight line, which keeps the gains in proportion


@dataclass(frozen=True)
class SimulationPrior:
    """An acquisition function that leads from the rig's best trial toward the simulation's best."""

    acquisition: Acquisition
    anchor: Array  # (1, parameters): the values to go on from
    origin: Array  # their point
    target: Array

    @classmethod
    def of(cls, acquisition: Acquisition, anchors: Array) -> "SimulationPrior | None":
        """The prior to follow; None with no simulation, on arrival, or while the trials speak against it."""
        posterior = acquisition.posterior
        best = posterior.points_of(anchors[:1])
        if (target := _target(acquisition, best)) is None:
            return None
        tried = posterior.points_of(posterior.values)
        left, costs = distance_to(tried, target), acquisition.cost(tried)
        good = posterior.anchorable & (
            costs <= acquisition.convergence.best + 2 * acquisition.surrogate.noise
        )
        front = np.argmin(np.where(good, left, np.inf))
        if not good.any() or left[front] < 2 * HEADWAY or left.min() < left[front] - HEADWAY:
            return None
        return cls(acquisition, posterior.values[front][None], tried[front], target[0])

    def headway(self, points: Array) -> Array:
        """How much nearer to the target each point is than the origin."""
        return np.linalg.norm(self.target - self.origin) - np.linalg.norm(self.target - points, axis=1)

    def __call__(self, points: Array) -> Array:
        line = (self.target - self.origin) / np.linalg.norm(self.target - self.origin)
        steps = points - self.origin
        aside = np.linalg.norm(steps - np.outer(steps @ line, line), axis=1)
        return self.headway(points) - ASIDE * aside + self.acquisition.room(points)


def _target(acquisition: Acquisition, best: Array) -> Array | None:
    posterior, evidence = acquisition.posterior, acquisition.posterior.evidence
    runs = [seen for seen in evidence.prior if seen.safe and evidence.objective in seen.metrics]
    if not runs:
        return None
    apart = np.linalg.norm(
        posterior.coords.settings_of(runs) - posterior.coords.setting(evidence.context), axis=1
    )
    runs = [seen for seen, distance in zip(runs, apart, strict=True) if distance <= apart.min() + 0.25]
    costs = np.array([seen.metrics[evidence.objective] for seen in runs]) * (-1 if evidence.maximize else 1)
    values = posterior.coords.values_of(runs)[costs <= costs.min() + NEARLY_BEST * (costs[0] - costs.min())]
    points = posterior.points_of(np.clip(values, evidence.space.low, evidence.space.high))
    return points[distance_to(points, best).argmin()][None]
