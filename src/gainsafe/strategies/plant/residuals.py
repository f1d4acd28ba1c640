"""What the plant model gets wrong about one metric, as a Gaussian process over the parameters.

It carries whatever a linear model cannot: friction, a bent actuator, noise that biases a metric.
"""

from dataclasses import dataclass

import numpy as np

from gainsafe.gp import GP, Matern52
from gainsafe.log import Array
from gainsafe.metrics import METRICS

_JUMP = 0.4
_LENGTH_SCALE = 2.0  # in search coordinates, where 1 is a factor of e


@dataclass(frozen=True)
class Scale:
    """Errors are taken as equally large everywhere on this scale."""

    root: bool  # square roots suit what is often zero; logarithms suit the rest
    shift: float
    jumps: bool  # it leaps when a swing crosses the settling band

    @classmethod
    def of(cls, metric: str, dt: float) -> "Scale":
        unit = METRICS[metric].unit
        jumps = metric in ("settling_time", "oscillations", "score", "gentle_score")
        if unit == "%" or metric == "oscillations":
            return cls(True, 0.25, jumps)
        return cls(False, dt if unit == "s" else 1e-300, jumps)

    @property
    def floor(self) -> float:
        """The least error that a prediction is allowed: 2%, or 1 point on an overshoot of 16."""
        return 0.125 if self.root else 0.02

    def warp(self, values: Array) -> Array:
        return np.sqrt(values + self.shift) if self.root else np.log(values + self.shift)

    def unwarp(self, warped: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.maximum((np.maximum(warped, 0) ** 2 if self.root else np.exp(warped)) - self.shift, 0)


@dataclass(frozen=True)
class Residual:
    scale: Scale
    process: GP
    noise: float  # of a new measurement

    @classmethod
    def fit(cls, scale: Scale, points: Array, measured: Array, noise: Array, predicted: Array) -> "Residual":
        """From trials at `points`, with each one's standard error and its (trials, draws) predictions."""
        low, middle, high = np.quantile(scale.warp(predicted), [0.16, 0.5, 0.84], axis=1, method="nearest")
        known = np.isfinite(measured) & np.isfinite(high)
        if not known.any():
            return cls(scale, GP(Matern52(variance=scale.floor**2)), 0.0)
        warped = scale.warp(measured[known])
        errors, noise = warped - middle[known], scale.warp((measured + noise)[known]) - warped
        if scale.jumps:  # a miss across a jump says nothing about the size of the metric on either side
            errors = np.clip(errors, -_JUMP, _JUMP)
        chance = np.hypot(noise, (high[known] - low[known]) / 2)
        variance = scale.floor**2 + np.mean(np.maximum(errors**2 - chance**2, 0))
        process = GP(Matern52(variance=float(variance), length_scale=_LENGTH_SCALE))
        process = process.condition(points[known], errors, noise=np.hypot(chance, variance**0.5 / 4))
        return cls(scale, process, float(np.hypot(np.median(noise), variance**0.5 / 4)))

    def correct(self, points: Array, draws: Array, scatter: Array) -> Array:
        """(points, draws) as a trial would measure them. `scatter` is a standard normal number a draw."""
        error = self.process.predict(points)
        sd = np.sqrt(error.variance + self.noise**2)
        return self.scale.unwarp(self.scale.warp(draws) + error.mean[:, None] + sd[:, None] * scatter)
