"""One ask's models and rules, gathered from the evidence."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from gainsafe.errors import SpecError
from gainsafe.gp import GP
from gainsafe.log import Array, Mask
from gainsafe.strategies.evidence import Evidence, Limit
from gainsafe.strategies.rules import measurable_limits, safe_trials
from gainsafe.strategies.safeopt.constraints import Constraint, LipschitzConstraint
from gainsafe.strategies.safeopt.inputs import Inputs
from gainsafe.strategies.safeopt.models import MetricModel, build_model
from gainsafe.strategies.safeopt_options import SafeOptOptions, pick

# A trial keeps off a failure that has no numbers, by this many times its distance from a safe trial,
KEEP_OFF = 2.0
NEIGHBOURHOOD = 0.1  # and by this many length scales, or half the way to the first safe trial if that is less


@dataclass(frozen=True, eq=False)
class SafeOptProblem:
    """The GPs, the safety rules and the safe trials of one ask."""

    evidence: Evidence

    @cached_property
    def inputs(self) -> Inputs:
        return Inputs(self.evidence, self.evidence.safeopt or SafeOptOptions())

    @cached_property
    def limits(self) -> list[Limit]:
        return list(measurable_limits(self.evidence))

    @cached_property
    def models(self) -> dict[str, MetricModel]:
        """The GP of each metric that has a value, with the objective's first."""
        names = list(dict.fromkeys([self.evidence.objective, *(limit.metric for limit in self.limits)]))
        built = {
            name: build_model(name, [limit for limit in self.limits if limit.metric == name], self.inputs)
            for name in names
        }
        return {name: model for name, model in built.items() if model}

    @cached_property
    def beta(self) -> float:
        given, count = self.inputs.options.beta, len(self.evidence.history)
        beta = float(given(count) if callable(given) else given)
        if not 0 < beta < math.inf:
            raise SpecError(f"The beta schedule gave {beta} at {count} observations. It must be above zero.")
        return beta

    @cached_property
    def constraints(self) -> list[Constraint]:
        options, constraints = self.inputs.options, []
        for limit in self.limits:
            common = limit, self.models[limit.metric], self.beta
            slope = pick(options.lipschitz, limit.metric)
            noise_bound = pick(options.noise_bound, limit.metric)
            constraints.append(
                Constraint(*common) if slope is None else LipschitzConstraint(*common, slope, noise_bound)
            )
        return constraints

    @cached_property
    def anchors(self) -> Array:
        """Values of the trials that a proposal may step from."""
        return self.inputs.tried(safe_trials(self.evidence.space, self.evidence.history))

    def distance_from_safe(self, values: Array) -> float:
        """The distance from one set of values to the nearest safe trial, in length scales."""
        offsets = self.inputs.points(self.anchors) - self.inputs.points(values[None])
        return float(np.linalg.norm(offsets / self.inputs.length_scales, axis=1).min())

    def expecting(self, model: MetricModel) -> GP:
        """The GP as sure as it will be once the pending trials are told."""
        pending = np.array([self.evidence.space.vector(params) for params in self.evidence.pending])
        points = self.inputs.points(pending)
        return model.gp.condition(points, model.gp.predict(points).mean)

    def permitted(self, values: Array) -> Mask:
        """Which values are within the step cap of a safe trial, and clear of the trials that failed."""
        return self._within_cap(values) & self.clear_of_failures(values)

    def clear_of_failures(self, values: Array) -> Mask:
        """Which values keep away from failed trials. One with no numbers teaches the GPs nothing."""
        clear = np.ones(len(values), dtype=bool)
        failed = [seen for seen in self.evidence.history if not seen.safe]
        if not failed or not len(values):
            return clear
        scales = self.inputs.length_scales
        points = self.inputs.points(values) / scales
        distances = cdist(points, self.inputs.observed(failed) / scales)
        unexplained = [
            not any(limit.margin(seen.metrics.get(limit.metric, limit.bound)) < 0 for limit in self.limits)
            for seen in failed
        ]
        safe = [seen for seen in self.evidence.history if seen.safe]
        if any(unexplained) and safe:
            known = self.inputs.observed(safe) / scales
            failures = self.inputs.observed(failed)[unexplained] / scales
            radii = np.minimum(NEIGHBOURHOOD, cdist(known[:1], failures) / 2)
            wanted = np.maximum(radii, KEEP_OFF * cdist(points, known).min(axis=1, keepdims=True))
            clear = (distances[:, unexplained] >= wanted).all(axis=1)
        return clear & (distances.min(axis=1) > 1e-12)

    def _within_cap(self, values: Array) -> Mask:
        space = self.evidence.space
        if space.max_factor == math.inf:
            return np.ones(len(values), dtype=bool)
        outside, columns = np.arange(len(values)), values.T
        for low, high in zip(*space.reach(self.anchors), strict=True):
            beyond = ((columns < low[:, None]) | (columns > high[:, None])).any(axis=0)
            outside, columns = outside[beyond], columns[:, beyond]
            if not len(outside):
                break
        within = np.ones(len(values), dtype=bool)
        within[outside] = False
        return within
