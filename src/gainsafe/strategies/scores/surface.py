"""One metric over the frame's coordinates: a GP on a warped scale, fitted with priors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gainsafe.gp import GP, Matern52, fit
from gainsafe.log import Array
from gainsafe.strategies.evidence import Forecast

# Priors, on the warped scale. A slope of 1 is a metric that doubles when a gain does.
OBJECTIVE_SLOPE = 0.4
LIMIT_SLOPE = 1.5
LENGTH = 1.5
NOISE = 0.01  # per unit of slope
AMPLITUDE_SPREAD, LENGTH_SPREAD, NOISE_SPREAD = 0.8, 1.0, 1.5
OBJECTIVE_KNEE = 0.1
LIMIT_KNEE = 0.25
ITERATIONS = 8
LOCAL = 6

MAX_TRIALS = 500  # the nearest ones, which keeps an ask's cost bounded
INTERVAL = 2.571  # 95% of Student's t with 5 degrees of freedom: the fitted spread is itself uncertain


@dataclass(frozen=True)
class Warp:
    """Logarithmic above the knee and linear below it, so that it suits either sign and any unit."""

    knee: float

    @classmethod
    def choose(cls, values: Array, bounds: Sequence[float], *, objective: bool) -> "Warp":
        size = float(np.median(abs(values)) or abs(values).max())
        reach = max((abs(bound) for bound in bounds), default=0.0)
        known = np.append(values, bounds)
        if known.min() < 0 <= known.max() or (bounds and not reach):  # zero is a value like any other
            return cls(max(size, reach) or 1.0)
        return cls(LIMIT_KNEE * reach if reach and not (objective and size) else OBJECTIVE_KNEE * size or 1.0)

    def __call__(self, value: float | Array) -> Array:
        return np.arcsinh(np.divide(value, self.knee))

    def invert(self, warped: Array) -> Array:
        return self.knee * np.sinh(np.clip(warped, -200, 200))


@dataclass(frozen=True)
class Surface:
    warp: Warp
    gp: GP
    noise: float  # of one more run, on the warped scale

    def warped(self, points: Array) -> tuple[Array, Array]:
        """Mean and standard deviation of a run's outcome, on the warped scale."""
        prediction = self.gp.predict(points)
        return prediction.mean, np.sqrt(prediction.variance + self.noise**2)


def fit_surface(
    points: Array, values: Array, noise: Array, bounds: Sequence[float], *, objective: bool
) -> Surface:
    """Trials come nearest first. `noise` is what their logs showed, or zero.

    A loop behaves differently far from where the search is, so only near trials set the hyper-parameters.
    """
    inputs = points.shape[1]
    near, rest = slice(30 + LOCAL * inputs), slice(30 + LOCAL * inputs, MAX_TRIALS)
    warp = Warp.choose(values[near], bounds, objective=objective)
    warped, known = warp(values), noise / np.hypot(values, warp.knee)
    slope = OBJECTIVE_SLOPE if objective else LIMIT_SLOPE
    kernel = Matern52(variance=0.6 * (slope * LENGTH) ** 2, length_scale=np.full(inputs, LENGTH))
    gp = fit(
        GP(kernel, noise=NOISE * slope, mean=float(warped[near].mean())),
        points[near],
        warped[near],
        spread=np.append(AMPLITUDE_SPREAD, np.full(inputs, LENGTH_SPREAD)),
        noise_spread=NOISE_SPREAD,
        known_noise=known[near],
        iterations=ITERATIONS,
    )
    if len(points[rest]):
        gp = gp.condition(points[rest], warped[rest], noise=np.hypot(gp.noise, known[rest]))
    return Surface(warp, gp, float(np.hypot(gp.noise, np.median(known[near]))))


def forecast(surface: Surface, points: Array, floor: float) -> Forecast:
    mean, sd = surface.warped(points)
    return Forecast(
        *(np.maximum(surface.warp.invert(mean + k * sd), floor) for k in (0, -INTERVAL, INTERVAL))
    )
