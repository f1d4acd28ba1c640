"""How much a trial is worth: the gain that it may bring, on the objective's warped scale."""

from dataclasses import dataclass

import numpy as np

from gainsafe.gp import GP, Matern52
from gainsafe.log import Array
from gainsafe.strategies.scores.model import Model

OPTIMISM = 1.2  # standard deviations
# A start that is known to be safe is usually detuned. So where the data cannot yet tell, stronger gains
# are tried first. This orders safe candidates only, and fades over the first trials.
LEAN = 0.5
LEAN_TRIALS = 10


@dataclass(frozen=True)
class Merit:
    gp: GP
    sign: float
    noise: float
    lean: Array

    @classmethod
    def of(cls, model: Model, pending: Array) -> "Merit":
        name, sign = model.goal
        frame, surface = model.frame, model.surface(name)
        gp = surface.gp if surface else GP(Matern52(), noise=0.01)
        # A safe run with no value never settled, so it is no better than the worst one that did.
        blank = model.points[model.safe & np.isnan(model.told(name))][-100:]
        if len(blank):
            worst = sign * np.nanmax(sign * surface.warp(model.told(name))) if surface else 0.0
            gp = gp.condition(blank, np.full(len(blank), worst))
        if len(pending):  # their outcomes are on the way, so there is little more to learn near them
            gp = gp.condition(pending, gp.predict(pending).mean)
        lean = LEAN * np.exp(-len(model.points) / LEAN_TRIALS) * frame.growth / frame.size
        return cls(gp, sign, surface.noise if surface else gp.noise, np.pad(lean, (0, len(frame.conditions))))

    def cost(self, points: Array) -> Array:
        """The expected objective; lower is better."""
        return self.sign * self.gp.predict(points).mean

    def hope(self, points: Array) -> Array:
        """The objective if things go well; lower is better."""
        prediction = self.gp.predict(points)
        return self.sign * prediction.mean - OPTIMISM * prediction.sd

    def __call__(self, points: Array) -> Array:
        return points @ self.lean - self.hope(points)
