"""One GP for each metric, from the user's settings or from the first measurement and the limits."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gainsafe.errors import SpecError
from gainsafe.gp import GP, Constant, Kernel, Matern32, Matern52, SquaredExponential
from gainsafe.gp.kernels import Product, Sum
from gainsafe.log import Array
from gainsafe.strategies.evidence import Limit, Observation
from gainsafe.strategies.safeopt.inputs import Inputs
from gainsafe.strategies.safeopt_options import DEFAULT_KERNEL, pick

KERNELS: dict[str, Callable[..., Kernel]] = {
    "matern32": Matern32,
    "matern52": Matern52,
    "squared_exponential": SquaredExponential,
}
PRIOR_SD = 0.7  # as a share of the metric's size
NOISE = 0.01  # as a share of the prior's sd


@dataclass(frozen=True, eq=False)
class MetricModel:
    """One metric's GP. `scale` is the prior's sd; `unit` is that too, or 1 if the user chose it."""

    gp: GP
    y: Array
    scale: float
    unit: float
    threshold: float

    @cached_property
    def mean_norm(self) -> float:
        """Norm of the posterior mean in the kernel's Hilbert space, which bounds how fast it changes."""
        weights = self.gp.weights
        return math.sqrt(max(weights @ self.gp.kernel(self.gp.x, self.gp.x) @ weights, 0.0))

    def turn(self, extent: Array) -> float:
        """Largest angle, in that space, between a box's centre and its points; π where it is unknown."""
        if not _falls_with_distance(self.gp.kernel):
            return math.pi
        same, corner = self.gp.kernel(np.array([0 * extent, extent]), 0 * extent[None])[:, 0]
        return math.acos(min(corner / same, 1.0)) + 1e-6  # the margin covers rounding


def build_model(metric: str, limits: Sequence[Limit], inputs: Inputs) -> MetricModel | None:
    """The GP of a metric with these `limits` on it, or None where no trial has a value for it."""
    options = inputs.options
    seen = [trial for trial in inputs.evidence.history if _shows(trial, metric, limits)]
    if not seen:
        return None
    x, y = inputs.observed(seen), np.array([trial.metrics[metric] for trial in seen])
    first = next((trial for trial in seen if trial.safe), seen[0])
    level = first.metrics[metric]
    margins = [abs(limit.bound - level) for limit in limits]
    size = max([abs(level), *(abs(limit.bound) for limit in limits)]) or 1.0

    kernel, variance = pick(options.kernel, metric, DEFAULT_KERNEL), pick(options.variance, metric)
    chosen_here = isinstance(kernel, str) and variance is None
    if isinstance(kernel, str):
        variance = variance or max([PRIOR_SD * size, *margins]) ** 2
        kernel = KERNELS[kernel](variance=variance, length_scale=inputs.length_scales)
    elif not isinstance(kernel, Kernel):
        raise SpecError(
            f"safeopt.kernel is {kernel!r:.60}. Give one of {list(KERNELS)}, or a gainsafe.gp.Kernel."
        )
    scale = math.sqrt(kernel.diagonal(0 * x[:1])[0] or kernel.diagonal(x).max())

    # A guess at the noise must not by itself leave a start that is close to its limit with no safe step.
    guess = min([NOISE * scale, *(margin / 4 for margin in margins if margin > 0)])
    noise = pick(options.noise, metric, max(guess, first.noise.get(metric, 0.0), _repeat_sd(seen, metric)))
    # As published, the prior's mean is the limit itself, so that nothing far from the data is safe.
    mean = pick(options.prior_mean, metric, limits[int(np.argmin(margins))].bound if limits else level)
    gp = GP(kernel, noise=noise, mean=mean).condition(x, y)
    return MetricModel(gp, y, scale, scale if chosen_here else 1.0, pick(options.threshold, metric, 0.0))


def _shows(trial: Observation, metric: str, limits: Sequence[Limit]) -> bool:
    """Whether a trial gives a usable value. A lower bound is one only where it settles a limit."""
    if metric not in trial.metrics:
        return False
    return metric not in trial.incomplete or any(trial.metrics[metric] >= limit.bound for limit in limits)


def _repeat_sd(seen: Sequence[Observation], metric: str) -> float:
    """Pooled standard deviation over runs of the same gains under the same conditions."""
    groups = defaultdict(list)
    for trial in seen:
        groups[*trial.params.values(), *trial.context.values()].append(trial.metrics[metric])
    squares = sum(len(runs) * float(np.var(runs)) for runs in groups.values() if len(runs) > 1)
    return math.sqrt(squares / max(len(seen) - len(groups), 1))


def _falls_with_distance(kernel: Kernel) -> bool:
    if isinstance(kernel, Sum | Product):
        return _falls_with_distance(kernel.left) and _falls_with_distance(kernel.right)
    return type(kernel) in (Constant, *KERNELS.values())
