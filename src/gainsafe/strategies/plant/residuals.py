"""What the plant model gets wrong about each metric, as a Gaussian process over the parameters.

It carries whatever a linear model cannot: friction, a bent actuator, noise that biases a metric.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from gainsafe.gp import GP, Matern52
from gainsafe.log import Array, Indices
from gainsafe.metrics.names import METRICS, MODELLED, metric_key
from gainsafe.metrics.response import STEP_METRICS
from gainsafe.space import Space
from gainsafe.strategies.evidence import Observation
from gainsafe.strategies.plant.reference import Reference
from gainsafe.strategies.plant.scenarios import DRAWS
from gainsafe.strategies.plant.trial_metrics import JUMPING, Draws

_PAST_TRIALS = 12  # the latest; each costs a simulation, and older ones lie far from the search
_PAST_DRAWS = np.arange(16)  # enough for the median and the spread of what was predicted for each
_QUANTILES = (np.random.default_rng(0).permutation(DRAWS - 1) + 0.5) / (DRAWS - 1)
_SCATTER = np.array([0.0, *map(NormalDist().inv_cdf, _QUANTILES)])  # for each draw; the likeliest has none
_LENGTH_SCALE = 2.0  # in search coordinates, where 1 is a factor of e

Uncorrected = Callable[[Array, dict[str, list[str]], Indices], Draws]  # (values, each loop's metrics, rows)


@dataclass(frozen=True)
class ErrorScale:
    """Errors are taken as equally large everywhere on this scale."""

    root: bool  # square roots suit what is often zero; logarithms suit the rest
    shift: float
    jumps: bool  # it leaps when a swing crosses the settling band

    @classmethod
    def of(cls, metric: str, dt: float) -> "ErrorScale":
        unit = (METRICS | MODELLED)[metric].unit
        jumps = metric in JUMPING
        if unit == "%" or metric == "oscillations":
            return cls(True, 0.25, jumps)
        return cls(False, dt if unit == "s" else 1e-300, jumps)

    @property
    def prior(self) -> float:
        """The error to expect far from any trial: 3.5%, or 2 points on an overshoot of 16."""
        return 0.25 if self.root else 0.035

    def warp(self, values: Array) -> Array:
        return np.sqrt(values + self.shift) if self.root else np.log(values + self.shift)

    def unwarp(self, warped: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.maximum((np.maximum(warped, 0) ** 2 if self.root else np.exp(warped)) - self.shift, 0)


@dataclass(frozen=True)
class Residual:
    scale: ErrorScale
    process: GP
    noise: float  # of a new measurement

    @classmethod
    def fit(
        cls, scale: ErrorScale, points: Array, measured: Array, noise: Array, predicted: Array
    ) -> "Residual":
        """From trials at `points`, with each one's standard error and its (trials, draws) predictions."""
        low, middle, high = np.quantile(scale.warp(predicted), [0.16, 0.5, 0.84], axis=1, method="nearest")
        known = np.isfinite(measured) & np.isfinite(high)
        if not known.any():
            return cls(scale, GP(Matern52(variance=scale.prior**2)), 0.0)
        warped = scale.warp(measured[known])
        errors, noise = warped - middle[known], scale.warp((measured + noise)[known]) - warped
        chance = np.hypot(noise, (high[known] - low[known]) / 2)
        # The model is made to give the reference exactly, so only the other trials can vouch for it.
        variance = (scale.prior**2 + np.maximum(errors**2 - chance**2, 0).sum()) / len(errors)
        process = GP(Matern52(variance=float(variance), length_scale=_LENGTH_SCALE))
        process = process.condition(points[known], errors, noise=np.hypot(chance, variance**0.5 / 4))
        return cls(scale, process, float(np.hypot(np.median(noise), variance**0.5 / 4)))

    def correct(self, points: Array, draws: Array, scatter: Array) -> Array:
        """(points, draws) as a trial would measure them. `scatter` is a standard normal number a draw."""
        if scatter.any() or not len(self.process.x):
            error = self.process.predict(points)
            shift = error.mean[:, None] + np.sqrt(error.variance + self.noise**2)[:, None] * scatter
        else:  # the likeliest plant alone, on which most of a search runs
            shift = self.process.kernel(points, self.process.x) @ self.process.weights[:, None]
        return self.scale.unwarp(self.scale.warp(draws) + shift)


class Residuals:
    """Of one subsystem, which reads the parameters `columns`. Each is fitted when it is first needed."""

    def __init__(
        self, space: Space, columns: Sequence[int], reference: Reference, past: Sequence[Observation]
    ) -> None:
        """The first of the `past` trials is the reference."""
        self._space, self._columns, self._reference = space, columns, reference
        self._past = [*past[:1], *past[1:][-_PAST_TRIALS:]]
        self._fitted: dict[tuple[str, str], tuple[float, Residual]] = {}

    def corrected(self, values: Array, raw: Draws, rows: Indices, model: Uncorrected) -> Draws:
        """The draws `raw`, which `model` gave for these values and rows, as trials would measure them."""
        missing = {
            loop: [name for name in own if (loop, name) not in self._fitted] for loop, own in raw.items()
        }
        if any(missing.values()):
            self._fit(missing, model)
        points, found = self._points(values), {loop: dict(own) for loop, own in raw.items()}
        for (loop, name), (stretch, residual) in self._fitted.items():
            if name in raw[loop]:
                found[loop][name] = residual.correct(
                    points, stretch * raw[loop][name], _SCATTER[rows % DRAWS]
                )
        return found

    def _fit(self, names: dict[str, list[str]], model: Uncorrected) -> None:
        past, space = self._past, self._space
        values = np.array([space.vector(seen.params) for seen in past]).reshape(-1, len(space.names))
        predicted = model(values, names, _PAST_DRAWS) if past else {}
        for loop, name in ((loop, name) for loop, own in names.items() for name in own):
            key, draws = metric_key(loop, name), predicted[loop][name] if past else np.ones((0, 1))
            measured = np.array(
                [np.nan if key in x.told | x.incomplete else x.metrics.get(key, np.nan) for x in past]
            )
            noise, stretch = np.array([seen.noise.get(key, 0.0) for seen in past]), 1.0
            # An integral over a window of the log, or a travel on a coarser clock, is scaled to the whole.
            if past and ((self._reference.windowed and name not in STEP_METRICS) or name == "input_travel"):
                ratio = measured[0] / (np.median(draws[0]) + 1e-300)
                stretch = ratio if 0 < ratio < 1e6 else 1.0
            scale = ErrorScale.of(name, self._reference.dt)
            residual = Residual.fit(scale, self._points(values), measured, noise, stretch * draws)
            self._fitted[loop, name] = stretch, residual

    def _points(self, values: Array) -> Array:
        coordinates = self._space.encode(values) if self._space.scaled else np.log(abs(values) + 1e-300)
        return coordinates[:, self._columns]
