"""One metric over the coordinates: a GP on a warped scale, fitted with priors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from gainsafe.gp import GP, Matern52, Prediction, fit
from gainsafe.log import Array
from gainsafe.strategies.evidence import Forecast
from gainsafe.strategies.scores.coordinates import Coordinates

# Priors, on the warped scale. A slope of 1 is a metric that grows in proportion to a gain.
OBJECTIVE_SLOPE = 0.45
LIMIT_SLOPE = 2.0
LENGTH = 2.2
NOISE = 0.008  # per unit of slope
AMPLITUDE_SPREAD, LENGTH_SPREAD, NOISE_SPREAD = 0.6, 0.8, 1.5

MAX_RATIO_GAINS = 6  # above this, the ratios between gains outnumber what the trials can tell apart
MAX_TRIALS = 500  # the nearest ones, which bounds the cost of an ask
UNTRIED = 1.8  # a metric has kinks, so it strays this much further between trials than a smooth fit expects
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
        if known.min() < 0 < known.max() or 0 in bounds or not size:  # zero is a value like any other
            return cls(max(size, reach) or 1.0)
        # The difference between two values far below a limit matters little, unless it is the objective.
        return cls(0.25 * reach if bounds and not objective else 0.1 * size)

    def __call__(self, value: float | Array) -> Array:
        return np.arcsinh(np.divide(value, self.knee))

    def invert(self, warped: Array) -> Array:
        return self.knee * np.sinh(np.clip(warped, -200, 200))


@dataclass(frozen=True)
class Surrogate:
    warp: Warp
    features: Array  # maps the coordinates to the GP's inputs
    gp: GP
    noise: float  # of one run, on the warped scale

    def latent(self, points: Array) -> Prediction:
        """The metric without noise, on the warped scale."""
        return self.gp.predict(points @ self.features)

    def outcome(self, points: Array, widened: float = 1.0) -> tuple[Array, Array]:
        """Mean and standard deviation of what one run would show, on the warped scale."""
        latent = self.latent(points)
        return latent.mean, np.hypot(widened * latent.sd, self.noise)

    def forecast(self, points: Array, floor: float) -> Forecast:
        mean, sd = self.outcome(points, UNTRIED)
        return Forecast(
            *(np.maximum(self.warp.invert(mean + k * sd), floor) for k in (0, -INTERVAL, INTERVAL))
        )

    def supposing(self, points: Array, warped: Array) -> "Surrogate":
        """As if runs at these points had shown these values."""
        return replace(self, gp=self.gp.condition(points @ self.features, warped)) if len(points) else self


def fit_surrogate(
    coords: Coordinates,
    points: Array,
    values: Array,
    noise: Array,
    bounds: Sequence[float],
    *,
    objective: bool,
) -> Surrogate:
    """Trials come nearest first. `noise` is what their logs showed, or zero.

    A loop behaves differently far from where the search is, so only near trials set the hyper-parameters.
    """
    count = min(30 + 6 * points.shape[1], MAX_TRIALS)
    near, rest = slice(count), slice(count, MAX_TRIALS)
    warp = Warp.choose(values[near], bounds, objective=objective)
    warped, known = warp(values), noise / np.hypot(values, warp.knee)
    features, lengths = _features(coords)
    slope = OBJECTIVE_SLOPE if objective else LIMIT_SLOPE
    # Gains that are known to be safe have a margin above their noise, however narrow that margin is.
    margin = min((abs(warped - warp(bound)).max() for bound in bounds), default=np.inf)
    prior = GP(
        Matern52(variance=0.6 * (slope * LENGTH) ** 2, length_scale=lengths),
        noise=float(np.clip(margin / 10, 1e-4, NOISE * slope)),
        mean=float(warped[near].mean()),
    )
    gp = fit(
        prior,
        points[near] @ features,
        warped[near],
        spread=np.append(AMPLITUDE_SPREAD, np.full(len(lengths), LENGTH_SPREAD)),
        noise_spread=NOISE_SPREAD,
        known_noise=known[near],
        iterations=8,
    )
    if len(points[rest]):
        gp = gp.condition(points[rest] @ features, warped[rest], noise=np.hypot(gp.noise, known[rest]))
    return Surrogate(warp, features, gp, float(np.hypot(gp.noise, np.median(known[near]))))


def _features(coords: Coordinates) -> tuple[Array, Array]:
    """The GP's inputs as columns, and the length scale that each starts from.

    A loop often responds to a ratio of gains, such as ki / kp. With few gains each ratio is an input too.
    """
    axes = np.eye(coords.size + len(coords.conditions))
    # Among many parameters a metric seldom responds strongly to each.
    lengths, ratios = [LENGTH * max(coords.size / 3, 1) ** 0.3] * len(axes), []
    for gains in coords.loops if coords.size <= MAX_RATIO_GAINS else []:
        pairs = list(combinations(gains, 2))
        ratios += [coords.growth[i] * axes[i] - coords.growth[j] * axes[j] for i, j in pairs]
        # The two kinds of input share each gain's prior slope equally.
        lengths += [lengths[gains[0]] * np.sqrt(2 * (len(gains) - 1))] * len(pairs)
        for gain in gains:
            lengths[gain] *= np.sqrt(2)
    return np.vstack([axes, *ratios]).T, np.array(lengths)
