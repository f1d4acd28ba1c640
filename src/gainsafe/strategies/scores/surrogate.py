"""One metric over the coordinates: a GP on a warped scale, fitted with priors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy.special import erfcx

from gainsafe.gp import GP, Matern52, Prediction, fit
from gainsafe.log import Array
from gainsafe.strategies.evidence import Forecast
from gainsafe.strategies.scores.coordinates import Coordinates


@dataclass(frozen=True)
class MetricPrior:
    """What is expected of a metric on its warped scale, before any trial."""

    slope: float  # 1 is a metric that grows in proportion to a gain
    length: float  # over which the slope changes
    spread: float  # of each length's logarithm. A wide one soon tells the gains that matter from the rest


OBJECTIVE = MetricPrior(slope=0.4, length=2.0, spread=1.7)
# A limited metric is taken to be steeper, and a gain needs more evidence to count as harmless to it.
LIMIT = MetricPrior(slope=2.1, length=1.4, spread=0.8)
_NOISE = 0.008  # per unit of slope
_AMPLITUDE_SPREAD, _NOISE_SPREAD = 0.6, 1.5  # of their logarithms: a slope is guessed better than a noise
_JOINT = 0.3  # the share of a gain's effect that is expected to come through its products and ratios
_MAX_PAIRS = 15  # those of six gains; more outnumber what the trials can tell apart
MAX_TRIALS = 500  # the nearest ones, which bounds the cost of an ask
UNTRIED = 1.5  # a metric has kinks, so it strays this much further between trials than a smooth fit expects
INTERVAL = 2.571  # 95% of Student's t with 5 degrees of freedom: the fitted spread is itself uncertain


@dataclass(frozen=True)
class Warp:
    """An arcsinh scale: logarithmic above the knee and linear below it, for either sign and any unit."""

    knee: float

    @classmethod
    def choose(cls, values: Array, bounds: Sequence[float], *, objective: bool) -> "Warp":
        size = float(np.median(abs(values)) or abs(values).max())
        reach = max((abs(bound) for bound in bounds), default=0.0)
        known = np.append(values, bounds)
        if known.min() < 0 < known.max() or 0 in bounds or not size:  # zero is a value like any other
            return cls(max(size, reach) or 1.0)
        # The difference between two values far below a limit matters little, unless it is the objective.
        return cls(0.2 * reach if bounds and not objective else 0.1 * size)

    def __call__(self, value: float | Array) -> Array:
        return np.arcsinh(np.divide(value, self.knee))

    def invert(self, warped: Array) -> Array:
        return self.knee * np.sinh(np.clip(warped, -200, 200))


@dataclass(frozen=True)
class Surrogate:
    """A GP of one metric on its warped scale."""

    warp: Warp
    features: Array  # maps the coordinates to the GP's inputs
    gp: GP
    noise: float  # of one run, on the warped scale

    @cached_property
    def sensitivity(self) -> Array:
        """The quadratic form that gives a step's squared distance in length scales."""
        scaled = self.features / np.exp(self.gp.kernel.log_parameters[1:])
        return scaled @ scaled.T

    def latent(self, points: Array) -> Prediction:
        """The metric without noise, on the warped scale."""
        return self.gp.predict(points @ self.features)

    def outcome(self, points: Array, widened: float | Array = 1.0) -> tuple[Array, Array]:
        """Mean and standard deviation of what one run would show, on the warped scale."""
        latent = self.latent(points)
        return latent.mean, np.hypot(widened * latent.sd, self.noise)

    def forecast(self, points: Array, floor: float) -> Forecast:
        mean, sd = self.outcome(points, UNTRIED)
        return Forecast(
            *(np.maximum(self.warp.invert(mean + k * sd), floor) for k in (0, -INTERVAL, INTERVAL))
        )

    def supposing(self, points: Array, warped: Array) -> "Surrogate":
        """The surrogate conditioned on runs at these points with these warped values."""
        return replace(self, gp=self.gp.condition(points @ self.features, warped)) if len(points) else self

    def at_least(self, point: Array, value: float) -> "Surrogate":
        """The surrogate conditioned on a lower bound, by matching the truncated normal's two moments."""
        (mean,), (sd,) = self.outcome(point[None])
        excess = float(np.clip((self.warp(value) - mean) / sd, -4, 1e3))  # further below, it tells nothing
        shift = np.sqrt(2 / np.pi) / erfcx(excess / np.sqrt(2))
        shrink = shift * (shift - excess)  # the share of the variance that goes
        noise = np.sqrt(self.noise**2 + sd**2 * max(1 / shrink - 1, 0))
        gp = self.gp.condition(
            point[None] @ self.features, np.array([mean + sd * shift / shrink]), noise=noise
        )
        return replace(self, gp=gp)


def near_count(inputs: int) -> int:
    """How many of the nearest trials set the hyper-parameters. Far ones behave differently."""
    return min(30 + 6 * inputs, MAX_TRIALS)


def fit_surrogate(
    coords: Coordinates,
    points: Array,
    values: Array,
    noise: Array,
    *,
    warp: Warp,
    prior: MetricPrior,
    bounds: Sequence[float] = (),
) -> Surrogate:
    """Fits one metric. Trials come nearest first, and `noise` is what their logs showed, or zero."""
    count = near_count(points.shape[1])
    near, rest = slice(count), slice(count, MAX_TRIALS)
    warped, known = warp(values), noise / np.hypot(values, warp.knee)
    features, lengths = _features(coords)
    # Gains that are known to be safe have a margin above their noise, however narrow that margin is.
    margin = min((abs(warped - warp(bound)).max() for bound in bounds), default=np.inf)
    unfitted = GP(
        Matern52(variance=0.6 * (prior.slope * prior.length) ** 2, length_scale=prior.length * lengths),
        noise=float(np.clip(margin / 10, 1e-4, _NOISE * prior.slope)),
        mean=float(warped[near].mean()),
    )
    gp = fit(
        unfitted,
        points[near] @ features,
        warped[near],
        spread=np.append(_AMPLITUDE_SPREAD, np.full(len(lengths), prior.spread)),
        noise_spread=_NOISE_SPREAD,
        known_noise=known[near],
        iterations=8,
    )
    if len(points[rest]):
        gp = gp.condition(points[rest] @ features, warped[rest], noise=np.hypot(gp.noise, known[rest]))
    return Surrogate(warp, features, gp, float(np.hypot(gp.noise, np.median(known[near]))))


def _features(coords: Coordinates) -> tuple[Array, Array]:
    """The GP's inputs as columns, and their length scales as shares of the prior's.

    A loop responds to ki / kp, or to band · Ti, as much as to one gain. So the product and the ratio of
    each two gains of a group are inputs too, and the fit finds those that matter.
    """
    axes = np.eye(coords.size + len(coords.conditions))
    # Among many parameters a metric seldom responds strongly to each.
    breadth = max(coords.size / 3, 1) ** 0.3
    columns, lengths = [*axes], [breadth] * len(axes)
    groups = [(gains, list(combinations(gains, 2))) for gains in coords.groups]
    for gains, pairs in groups if sum(len(pairs) for _, pairs in groups) <= _MAX_PAIRS else []:
        columns += [axes[i] + sign * axes[j] for i, j in pairs for sign in (1, -1)]
        lengths += [breadth * np.sqrt(2 * (len(gains) - 1) / _JOINT)] * (2 * len(pairs))
        for gain in gains:
            lengths[gain] = breadth / np.sqrt(1 - _JOINT)
    return np.array(columns).T, np.array(lengths)
