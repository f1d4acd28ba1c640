"""Whether to trust the learned model: its calibration on held-out data, and where the data are."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.special import bdtr, chdtrc

from gainsafe.certification.error_model import ErrorModel, Samples
from gainsafe.log import Array

SIGNIFICANCE = 1e-3
MARGIN = 0.1  # of the data's range: this near to the data is always within it


@dataclass(frozen=True)
class Calibration:
    """Of the worst output, on points that a second fit of the model did not see."""

    points: int
    within_95: float  # the share inside the 95% interval
    error_ratio: float  # root mean square of the errors, in predicted standard deviations; ideally 1

    @property
    def overconfident(self) -> bool:
        """By a margin that matters, and beyond what chance explains."""
        too_few = bdtr(round(self.within_95 * self.points), self.points, 0.95) < SIGNIFICANCE
        too_wide = chdtrc(self.points, self.points * self.error_ratio**2) < SIGNIFICANCE
        return bool((too_few and self.within_95 < 0.88) or (too_wide and self.error_ratio > 1.5))

    def __str__(self) -> str:
        return (
            f"{self.within_95:.0%} of {self.points:,} held-out points lie within the model's 95% interval, "
            f"and their errors are {self.error_ratio:.2f} times the predicted size."
        )


def calibration(model: ErrorModel, held_out: Samples) -> Calibration:
    mean, covariance = model.predict(held_out.features)
    regressors = held_out.regressors
    variance = np.einsum("na,noab,nb->no", regressors, covariance, regressors) + np.square(model.noise)
    scores = (held_out.errors - np.einsum("noa,na->no", mean, regressors)) / np.sqrt(variance)
    scores = np.nan_to_num(scores, nan=1e9, posinf=1e9, neginf=1e9)
    within, ratio = np.mean(abs(scores) <= 1.96, axis=0), np.sqrt(np.mean(scores**2, axis=0))
    return Calibration(len(scores), float(within.min()), float(ratio.max()))


def outside_data(data: Array, points: Array) -> Array:
    """Which points lie beyond the data's range, or in a gap wider than the data's own spacing."""
    low, width = data.min(axis=0), np.maximum(np.ptp(data, axis=0), 1e-12)
    data, points = np.unique((data - low) / width, axis=0), (points - low) / width
    tree = KDTree(data)
    spacing = np.quantile(np.minimum(tree.query(data[:: len(data) // 2000 + 1], [2])[0], 1), 0.9)
    beyond = np.any(abs(points - 0.5) > 0.5 + MARGIN / 2, axis=1)
    return beyond | (tree.query(points)[0] > max(1.5 * spacing, MARGIN))
