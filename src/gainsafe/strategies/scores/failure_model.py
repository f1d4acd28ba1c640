"""What a trial with no numbers says: somewhere between it and the safe trials lies a boundary.

No score is invented for it. Each guess at the boundary is a plane that has the safe trials on one side
and the failure on the other, weighted by the gap that it leaves between them.
"""

from dataclasses import dataclass

import numpy as np

from gainsafe.log import Array
from gainsafe.strategies.scores.coordinates import distance_to

GUESSES = 48  # planes for each failure: enough to resolve a risk of a few percent
LOCAL = 2.0  # a boundary is taken as flat over this distance
STAND_OFF = 0.25  # the search does not creep closer to a failure than this, about 30% in a gain
BALL = 0.12  # a failure among safe trials has no plane, and still rules out its neighbours
MAX_BOUNDARIES = 24  # the nearest failures, which bounds the cost of an ask


@dataclass(frozen=True)
class Boundary:
    """Planes that could part one failure from the safe trials."""

    failure: Array
    normals: Array  # (inputs, guesses)
    edge: Array  # how far the safe trials reach along each normal
    gap: Array  # from there to the failure

    @classmethod
    def between(cls, safe: Array, failure: Array) -> "Boundary":
        distance = np.linalg.norm(safe - failure, axis=1)
        near = safe[distance <= distance.min() + LOCAL / 2]
        away = failure - np.array([safe[distance.argmin()], near.mean(axis=0)])
        # Usually a few gains are to blame: each alone is a guess, and so are uneven mixtures.
        shares = np.random.default_rng(0).gamma(0.5, size=(GUESSES // 2, 2, len(failure)))
        normals = np.vstack([(shares * away).reshape(GUESSES, -1), np.diag(away[0])])
        normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12
        edge = (near @ normals.T).max(axis=0)
        gap = normals @ failure - edge
        fits = gap > 1e-9
        return cls(failure, normals[fits].T, edge[fits], gap[fits])

    def risk(self, points: Array) -> Array:
        beyond = (points @ self.normals - self.edge) / np.maximum(self.gap - STAND_OFF, 1e-4)
        fade = np.exp(-((np.linalg.norm(points - self.failure, axis=1) / LOCAL) ** 4))
        return fade * (np.clip(beyond, 0, 1) @ (self.gap / self.gap.sum()))


@dataclass(frozen=True)
class FailureModel:
    """The chance of meeting what stopped an earlier trial."""

    failures: Array
    boundaries: tuple[Boundary, ...]

    @classmethod
    def between(cls, safe: Array, failures: Array) -> "FailureModel":
        """Places boundaries between the `safe` points and the `failures`, which come nearest first."""
        planes = (
            [Boundary.between(safe, failure) for failure in failures[:MAX_BOUNDARIES]] if len(safe) else []
        )
        return cls(failures, tuple(planes))

    def risk(self, points: Array) -> Array:
        """The highest risk from any one failure. They do not add up, since several may be one boundary."""
        risk = np.exp(-((distance_to(points, self.failures) / BALL) ** 2))
        for boundary in self.boundaries:
            risk = np.maximum(risk, boundary.risk(points))
        return risk
