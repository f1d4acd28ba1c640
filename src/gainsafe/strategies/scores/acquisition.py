"""The acquisition function: a trial's worth is the gain that it may bring, on the warped scale."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gainsafe.gp import GP, Matern52
from gainsafe.log import Array
from gainsafe.strategies.scores.convergence import Convergence
from gainsafe.strategies.scores.posterior import MetricPosterior
from gainsafe.strategies.scores.surrogate import Surrogate, Warp

OPTIMISM = 1.7  # standard deviations: about the best outcome in twenty
# Whoever leaves a range more room on one side of the start expects better gains there. Where the data cannot
# yet tell, that side is tried first. This only orders safe candidates, and it fades over the first trials.
LEAN, LEAN_TRIALS = 0.3, 14
# That side usually holds the stronger gains. So the first step from a lively start goes the other way,
# which shows how steep the metrics are just as well.
# Beside a limit only short steps are safe. So, as in an interior-point method, room is worth something
# until the search levels off.
ROOM, ROOM_OPTIMISM = 0.3, 0.6
_UNSETTLED = 0.1  # a run that never settled counts as 10% worse than any that did, so that it ties with none
MAX_UNSETTLED = 100  # the nearest, which bounds the cost of an ask


@dataclass(frozen=True)
class Acquisition:
    """The worth of candidate points, given the trials so far and those that are pending."""

    posterior: MetricPosterior
    pending: Array  # points

    @cached_property
    def surrogate(self) -> Surrogate:
        """The objective's surrogate, with stand-in values for pending runs and those that never settled."""
        posterior = self.posterior
        name, sign = posterior.goal
        values, surrogate = posterior.metric_values(name), posterior.surrogate(name)
        if surrogate is None:
            unfitted, worst = GP(Matern52(), noise=0.01), 0.0
            surrogate = Surrogate(Warp(1.0), np.eye(posterior.points.shape[1]), unfitted, 0.01)
        else:
            worst = sign * np.nanmax(sign * surrogate.warp(values)) + sign * _UNSETTLED
        # A safe run with no value never settled, so it is worse than the worst one that did.
        unsettled = posterior.points[
            posterior.nearest_first(posterior.safe & np.isnan(values))[:MAX_UNSETTLED]
        ]
        surrogate = surrogate.supposing(unsettled, np.full(len(unsettled), worst))
        # Pending trials will soon be known, so there is little more to learn near them.
        return surrogate.supposing(self.pending, surrogate.latent(self.pending).mean)

    @cached_property
    def convergence(self) -> Convergence:
        return Convergence.of(
            self.posterior, self.cost(self.posterior.points_of(self.posterior.values)), self.surrogate.noise
        )

    @cached_property
    def scale(self) -> float:
        """The prior standard deviation of the objective, on its warped scale."""
        return float(np.sqrt(self.surrogate.gp.kernel.diagonal(self.surrogate.features[:1])[0]))

    def cost(self, points: Array, optimism: float = 0.0) -> Array:
        """The objective, signed so that lower is better, less `optimism` standard deviations."""
        latent = self.surrogate.latent(points)
        return self.posterior.goal[1] * latent.mean - optimism * latent.sd

    def room(self, points: Array, optimism: float = 0.0) -> Array:
        """A barrier term: the worth of the margin that is left to the limits and to instability."""
        margins = (margin for margin in self.posterior.margins if margin.cramped or not margin.on_objective)
        rooms = sum((margin.room(points, optimism) for margin in margins), np.zeros(len(points)))
        if self.posterior.damping:
            rooms += self.posterior.damping.room(points)
        return ROOM * self.scale * self.convergence.pace * rooms

    @cached_property
    def _best_point(self) -> Array:
        return self.posterior.points[self.posterior.nearest_first(self.posterior.safe)[0]]

    @cached_property
    def _lean(self) -> float:
        """The worth of a unit step toward the roomier side of the ranges."""
        posterior = self.posterior
        if posterior.liveliness and not np.ptp(posterior.points, axis=0).any():
            return -LEAN
        return float(LEAN * np.exp(-len(posterior.points) / LEAN_TRIALS) * np.sqrt(self.convergence.pace))

    def __call__(self, points: Array) -> Array:
        """Each point's worth; higher is better."""
        coords, hope = self.posterior.coords, self.cost(points, OPTIMISM)
        inward = (points - self._best_point)[:, : coords.size] @ coords.inward / max(coords.size, 3)
        inward = np.where(hope < self.convergence.best, inward, np.minimum(inward, 0))
        return self._lean * inward + self.room(points, ROOM_OPTIMISM) - hope
