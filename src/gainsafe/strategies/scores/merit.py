"""What a trial is worth: the gain that it may bring, on the objective's warped scale."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gainsafe.gp import GP, Matern52
from gainsafe.log import Array
from gainsafe.strategies.scores.model import Model
from gainsafe.strategies.scores.standing import Standing
from gainsafe.strategies.scores.surface import Surface, Warp

OPTIMISM = 1.7  # standard deviations
# A start that is known to be safe is usually detuned. So where the data cannot yet tell, stronger gains
# are tried first. This only orders safe candidates, and it fades over the first trials.
LEAN, LEAN_TRIALS = 0.6, 14
# Beside a limit only short steps are safe. So, as in an interior-point method, room is worth something
# until the search levels off.
ROOM, ROOM_OPTIMISM = 0.3, 0.6
MAX_UNSETTLED = 100


@dataclass(frozen=True)
class Merit:
    model: Model
    pending: Array  # points

    @cached_property
    def surface(self) -> Surface:
        model = self.model
        name, sign = model.goal
        told, surface = model.told(name), model.surface(name)
        if surface is None:
            surface, worst = (
                Surface(Warp(1.0), np.eye(model.points.shape[1]), GP(Matern52(), noise=0.01), 0.01),
                0.0,
            )
        else:
            worst = sign * np.nanmax(sign * surface.warp(told))
        # A safe run with no value never settled, so it is no better than the worst one that did.
        unsettled = model.points[model.nearest_first(model.safe & np.isnan(told))[:MAX_UNSETTLED]]
        surface = surface.supposing(unsettled, np.full(len(unsettled), worst))
        # Pending trials will soon be known, so there is little more to learn near them.
        return surface.supposing(self.pending, surface.latent(self.pending).mean)

    @cached_property
    def standing(self) -> Standing:
        return Standing.of(self.model, self.cost(self.model.here(self.model.values)), self.surface.noise)

    @cached_property
    def scale(self) -> float:
        """How much the objective varies."""
        return float(np.sqrt(self.surface.gp.kernel.diagonal(self.surface.features[:1])[0]))

    def cost(self, points: Array, optimism: float = 0.0) -> Array:
        """The objective, signed so that lower is better, if it turns out `optimism` deviations well."""
        latent = self.surface.latent(points)
        return self.model.goal[1] * latent.mean - optimism * latent.sd

    def room(self, points: Array, optimism: float = 0.0) -> Array:
        margins = (margin for margin in self.model.margins if margin.cramped or not margin.on_objective)
        rooms = sum((margin.room(points, optimism) for margin in margins), np.zeros(len(points)))
        return ROOM * self.scale * self.standing.pace * rooms

    @cached_property
    def _best_point(self) -> Array:
        return self.model.points[self.model.nearest_first(self.model.safe)[0]]

    def __call__(self, points: Array) -> Array:
        frame, hope = self.model.frame, self.cost(points, OPTIMISM)
        strength = (points - self._best_point)[:, : frame.size] @ frame.growth / max(frame.size, 3)
        strength = np.where(hope < self.standing.best, strength, np.minimum(strength, 0))
        lean = LEAN * np.exp(-len(self.model.points) / LEAN_TRIALS) * np.sqrt(self.standing.pace)
        return lean * strength + self.room(points, ROOM_OPTIMISM) - hope
