"""The rules that call a point safe for one limit, now and after one more optimistic trial.

Each gives a clearance: how far the worst case it allows lies inside the limit. Given an `extent`,
it gives a ceiling on the clearance anywhere in the box of that half-extent around each point.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from gainsafe.gp import Prediction
from gainsafe.log import Array
from gainsafe.strategies.evidence import Limit
from gainsafe.strategies.safeopt.models import MetricModel


@dataclass(frozen=True)
class Constraint:
    """The GP's rule: mean ± beta · sd must clear the limit."""

    limit: Limit
    model: MetricModel
    beta: float

    def clearance(self, points: Array, posterior: Prediction, extent: Array | None = None) -> Array:
        return self._worst(self._margin(posterior.mean), posterior.variance, self.model.mean_norm, extent)

    def clearance_after(self, trials: Array, points: Array, extent: Array | None = None) -> Array:
        """(trials, points): the clearance if that trial came out at its most hopeful bound.

        One more observation is a rank-one update of the posterior, so nothing is fitted again.
        """
        gp = self.model.gp
        at_trials, at_points = gp.whiten(trials), gp.whiten(points)
        spread = np.maximum(gp.kernel.diagonal(trials) - np.einsum("ij,ij->j", at_trials, at_trials), 0)
        variance = gp.kernel.diagonal(points) - np.einsum("ij,ij->j", at_points, at_points)
        total = spread + max(gp.noise, 1e-5 * self.model.scale) ** 2
        learnt = (gp.kernel(trials, points) - at_trials.T @ at_points) / np.sqrt(total)[:, None]
        margin = (self.beta * np.sqrt(spread / total))[:, None] * learnt
        margin += self._margin(gp.mean + gp.residual @ at_points)
        return self._worst(
            margin, np.maximum(variance - learnt**2, 0), self.model.mean_norm + self.beta, extent
        )

    def _margin(self, value: Array) -> Array:
        return np.asarray(self.limit.margin(value))

    def _worst(self, margin: Array, variance: Array, mean_norm: float, extent: Array | None) -> Array:
        sd = np.sqrt(variance)
        if extent is None:
            return margin - self.beta * sd
        turn, scale = self.model.turn(extent), self.model.scale
        if turn >= math.pi / 2:
            return np.full_like(margin, math.inf)
        # In the kernel's Hilbert space every point is a vector of length `scale`. The mean is its product
        # with one fixed vector, and the sd is the length of its part outside the data's span. Within
        # the box it turns by at most `turn`: at best toward the first, and toward the second.
        cos, sin = math.cos(turn), math.sin(turn)
        prior, most = self.limit.margin(self.model.gp.mean), scale * mean_norm
        gained = margin - prior
        turned = gained * cos + np.sqrt(np.maximum(most**2 - gained**2, 0)) * sin
        least_sd = np.maximum(sd * cos - np.sqrt(np.maximum(scale**2 - variance, 0)) * sin, 0)
        return prior + np.where(gained >= most * cos, most, turned) - self.beta * least_sd


@dataclass(frozen=True)
class LipschitzConstraint(Constraint):
    """The metric changes by at most `slope` per unit of distance. That alone picks the expanders.

    With a `noise_bound` it also decides what is safe, whatever the GP says (Fiedler et al., 2024).
    """

    slope: float
    noise_bound: float | None

    def clearance(self, points: Array, posterior: Prediction, extent: Array | None = None) -> Array:
        if self.noise_bound is None:
            return super().clearance(points, posterior, extent)
        best = np.full(len(points), -np.inf)
        for x, margin in zip(self.model.gp.x, self._margin(self.model.y), strict=True):
            best = np.maximum(best, margin - self.noise_bound - self._fall(x[None], points, extent)[0])
        return best

    def clearance_after(self, trials: Array, points: Array, extent: Array | None = None) -> Array:
        posterior = self.model.gp.predict(trials)
        hope = self._margin(posterior.mean) + self.beta * posterior.sd
        return hope[:, None] - self._fall(trials, points, extent)

    def _fall(self, origins: Array, points: Array, extent: Array | None) -> Array:
        radius = 0.0 if extent is None else float(np.linalg.norm(extent))
        return self.slope * (cdist(origins, points) - radius)
