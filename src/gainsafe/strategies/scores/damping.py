"""Keeps the search away from instability, wherever the trials' logs show their damping.

The objective often improves right up to the edge. The least damping ratio falls well before it, and
about in a straight line, so it is guarded like a limit that no spec needs to state.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gainsafe.log import Array, Mask
from gainsafe.strategies.scores.coordinates import Coordinates
from gainsafe.strategies.scores.margin import CLEAR
from gainsafe.strategies.scores.surrogate import MetricPrior, Surrogate, Warp, fit_surrogate

METRIC = "damping"
_AMPLE = 0.6  # a mode with more damping hardly shows in a log, so higher values say nothing more
_FLOOR = 0.35  # a second-order loop with a peak sensitivity of 2 has 0.3, which its log reads as 0.3 to 0.5
_KEPT = 0.6  # a machine that never had ample damping keeps this share of the most that it has shown
_FALL = 0.35  # ample damping may be gone in this distance, 40% in each gain: half a gain margin of 2
_SURE = 2.0  # standard deviations above zero; the rule on the step's length does the rest
# A robust loop loses its damping within a factor of 3.
_PRIOR = MetricPrior(slope=0.8, length=2.0, spread=0.8)
_SCATTER = 0.05  # between like runs, beyond each log's own error: which mode is found varies


def rings(ratios: Array, errors: Array) -> Mask:
    """Which runs were below the floor by more than their error. NaN is a run that shows no damping."""
    return ratios + errors < _floor(np.nanmax(ratios - errors, initial=0.0))


def _floor(widest: float) -> float:
    return min(_FLOOR, _KEPT * widest)


@dataclass(frozen=True)
class DampingGuard:
    """A model of the least damping ratio over the gains, and the steps that it allows."""

    surrogate: Surrogate
    safe_points: Array

    @classmethod
    def fit(
        cls, coords: Coordinates, points: Array, ratios: Array, errors: Array, safe: Array
    ) -> "DampingGuard":
        """Fits the trials' ratios, which come nearest first. `safe` holds the safe trials' points."""
        ratios = np.minimum(ratios, _AMPLE)
        # A value far above the ceiling is surely at it, however rough it is.
        noise = np.hypot(np.where(ratios < _AMPLE, errors, 0), _SCATTER * ratios)
        warp = Warp(max(ratios.max(), _FLOOR / 10))
        return cls(fit_surrogate(coords, points, ratios, noise, warp=warp, prior=_PRIOR), safe)

    def clearance(self, points: Array, neighbours: Array) -> Array:
        """As `Margin.clearance`, for damping. `neighbours` holds the safe trial nearest to each point.

        A mode that no log shows yet may follow any gain, so a gain that has had no effect gets no credit.
        """
        latent, warp = self.surrogate.latent(points), self.surrogate.warp
        expected, beside = warp.invert(latent.mean), self._ratio(neighbours)
        fall = self._widest / _FALL * abs(points - neighbours).max(axis=1)
        outlasts = np.minimum(expected, beside) / (fall + 1e-12)
        sure = latent.mean / (_SURE * latent.sd + 1e-12)
        # Below the floor, only a step toward more damping is clear.
        floor = np.minimum(_floor(self._widest), beside)
        keeps = np.where(expected >= floor - 1e-9, np.inf, expected / np.maximum(floor, 1e-12))
        return CLEAR * np.minimum(np.minimum(outlasts, sure), keeps)

    def room(self, points: Array) -> Array:
        """The logarithm of the damping that is expected."""
        return np.log(np.clip(self._ratio(points), 0, _AMPLE) + 0.1 * self._widest)

    def _ratio(self, points: Array) -> Array:
        return self.surrogate.warp.invert(self.surrogate.latent(points).mean)

    @cached_property
    def _widest(self) -> float:
        return float(np.clip(self._ratio(self.safe_points).max(), 1e-3, _AMPLE))
