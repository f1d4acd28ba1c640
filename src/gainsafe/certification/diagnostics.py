"""Whether the learned model's uncertainty is as large as its errors on held-out data."""

from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr, chdtrc

from gainsafe.certification.error_model import ErrorModel, Samples

SIGNIFICANCE = 1e-3


@dataclass(frozen=True)
class Calibration:
    """The model's errors on points held out of a second fit, for its worst output."""

    points: int
    within_95: float  # the share inside the 95% interval
    error_ratio: float  # root mean square of the errors, in predicted standard deviations; ideally 1

    @property
    def overconfident(self) -> bool:
        """Whether the errors exceed the predicted size by a margin that matters, and beyond chance."""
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
