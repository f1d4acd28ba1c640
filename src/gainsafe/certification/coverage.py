"""Where the data are: the states that they surround, and the inputs that they speak for."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls
from scipy.spatial import KDTree

from gainsafe.log import Array, Mask

MARGIN = 0.05  # of the data's range: a smooth model still holds this far beyond its last point
CELL = 0.02  # of that range: closer points count as one, so that a long rest does not outweigh a sweep
CROWD = 12  # a ball that should hold this many points is empty by chance once in e¹², or 160,000, times
NEIGHBOURS = 24  # for each dimension: enough to surround a point if the data do
PROBES = 100  # of the data's own points, to measure their spacing
# The model is affine in the input, but no actuator is linear without end. Beyond the inputs that were tried,
# each rollout draws the share of the model's effect that the excess has: what a soft saturation or a square
# law would leave. The controller goes no further beyond them than INPUT_MARGIN times their range.
EXCESS_EFFECT = (0.5, 1.5)
INPUT_MARGIN = 1.5


@dataclass(frozen=True, eq=False)
class InputCover:
    """The inputs that the data support. Each range is the low ends, then the high ends."""

    tried: Array  # in the data
    modelled: Array  # where the model's effect is taken at face value
    margin: Array  # how far beyond that each input may go

    @classmethod
    def of(cls, inputs: Array, *, exact: bool, misfit: Mask) -> "InputCover":
        """From the data's inputs. An `exact` input matrix holds for any, one with a `misfit` for these."""
        tried = np.array([inputs.min(axis=0), inputs.max(axis=0)])
        modelled = np.where(exact & ~misfit, [[-np.inf], [np.inf]], tried)
        return cls(tried, modelled, INPUT_MARGIN * np.ptp(inputs, axis=0) * ~misfit)

    @property
    def allowed(self) -> Array:
        """The inputs that the controller may give."""
        return self.modelled + np.outer([-1, 1], self.margin)

    @property
    def assured(self) -> Array:
        """The inputs whose effect the controller can have in every rollout."""
        return self.modelled + np.outer([-1, 1], EXCESS_EFFECT[0] * self.margin)


def outside_data(data: Array, points: Array, margin: float = MARGIN) -> Mask:
    """Which points lie beyond the data's range, outside the hull of the nearby data, or in a hole.

    The last two allow for sparse data: a point may lie as far out as the data's own do from the rest.
    """
    low, width = data.min(axis=0), np.maximum(np.ptp(data, axis=0), 1e-12)
    data, points = (data - low) / width, (points - low) / width
    data = data[np.unique(np.round(data / CELL), axis=0, return_index=True)[1]]
    outside = np.any(abs(points - 0.5) > 0.5 + margin * (1 + 1e-9), axis=1)
    if len(data) == 1:
        return outside | (np.linalg.norm(points - data, axis=1) > margin)

    tree, ranks = KDTree(data), np.arange(1, min(NEIGHBOURS * data.shape[1], len(data) - 1) + 1)
    probes = data[np.random.default_rng(0).permutation(len(data))[:PROBES]]
    spacing, others = tree.query(probes, ranks + 1)
    hole = max(np.median(spacing[:, :CROWD][:, -1]), MARGIN + margin)
    slack = max(np.quantile(_hull_distances(data[others], probes), 0.9), MARGIN) + margin - MARGIN

    distance, nearby = tree.query(points, ranks)
    outside |= distance[:, 0] > hole
    open_ = ~outside & (distance[:, 0] > slack)
    outside[open_] = _hull_distances(data[nearby[open_]], points[open_]) > slack
    return outside


def _hull_distances(corners: Array, points: Array) -> Array:
    """The distance from each point to the convex hull of its own corners."""
    distances = []
    for offsets in corners - points[:, None]:
        # With a last row that asks the weights to sum to one, the best weights keep their proportions.
        matrix = np.vstack([offsets.T, np.ones(len(offsets))])
        weights = nnls(matrix, np.eye(len(matrix))[-1], maxiter=100 * len(offsets))[0]
        distances.append(np.linalg.norm(weights @ offsets) / weights.sum())
    return np.array(distances)
