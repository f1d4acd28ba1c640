"""The paper's scenario problem (9): the cheapest parameters for which V falls outside a radius."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from gainsafe.certification.algebra import times
from gainsafe.certification.law import Point
from gainsafe.certification.prior import Terms
from gainsafe.certification.problem import Problem
from gainsafe.errors import GainsafeError
from gainsafe.log import Array
from gainsafe.scenario import Solution
from gainsafe.scenario.compiling import batched
from gainsafe.scenario.solver import solve

STRICT = 1e-12  # V̇ must be below zero, not at it


class NoStatesError(GainsafeError):
    """The radius covers the box, so no state lies outside it."""


class Scenario(NamedTuple):
    """A state and a draw of the model's error there, with the reference at that time."""

    time: Any
    state: Any
    reference: Any
    reference_rate: Any
    terms: Terms
    mean: Any  # of the model's error, (outputs, terms)
    deviation: Any  # ξ: a draw of that error, less its mean


class Decrease:
    """The scenario problem. `near` is the share of states drawn close to the radius; the paper's is 0."""

    def __init__(self, problem: Problem, *, near: float) -> None:
        self.problem, self._near = problem, near
        self._size: Callable[[Any], Any] = problem.law.size or problem.norm
        self._sizes = batched(self._size, problem.corners[0], name="the law's size")
        table = np.array([(p.start, p.low, p.high) for p in problem.law.parameters], float)
        self._start, self._low, self._high = table.T
        self._in_logs = self._low > 0

    def solve(self, radius: float, **options: Any) -> Solution:
        found = solve(
            lambda searched: self.problem.law.cost(self._natural(searched, jnp)),
            lambda searched, scenario: self.constraint(self._natural(searched, jnp), scenario),
            partial(self.sample, radius=radius),
            self._searched(self._start),
            bounds=list(zip(self._searched(self._low), self._searched(self._high), strict=True)),
            **options,
        )
        return replace(found, theta=np.clip(self._natural(found.theta, np), self._low, self._high))

    def point(self, scenario: Scenario) -> Point:
        return Point(*scenario[:4], *scenario.terms.corrected(scenario.mean))

    def constraint(self, theta: Any, scenario: Scenario) -> Any:
        """V̇ over the squared size of the error, so that states near and far weigh alike."""
        law, point = self.problem.law, self.point(scenario)
        control = law.input(theta, point)
        disturbance = times(scenario.terms.error_matrix, times(scenario.deviation, jnp.append(1.0, control)))
        return law.lyapunov.rate(theta, point, control, disturbance) / self._size(point.error) ** 2 + STRICT

    def sample(self, rng: np.random.Generator, count: int, *, radius: float) -> Scenario:
        time = rng.uniform(0, self.problem.horizon, count)
        reference, reference_rate = self.problem.references(time)
        state = self._states(rng, reference, radius)
        terms = self.problem.dynamics.terms(state)
        mean, covariance = self.problem.dynamics.error.predict(terms.features)
        spread, axes = np.linalg.eigh(covariance)
        normal = np.sqrt(np.maximum(spread, 0)) * rng.standard_normal(mean.shape)
        return Scenario(
            time, state, reference, reference_rate, terms, mean, np.einsum("noab,nob->noa", axes, normal)
        )

    def _states(self, rng: np.random.Generator, reference: Array, radius: float) -> Array:
        low, high = self.problem.corners
        states, pending = np.empty_like(reference), np.arange(len(reference))
        for attempt in range(500):
            near = self._near if attempt < 100 else 0.0  # the law's size may count no close state as outside
            count, centre = len(pending), reference[pending]
            # An error in position alone is what sets a position gain, and even directions seldom give one.
            close = centre + self.problem.errors(
                rng, radius * np.exp(rng.exponential(0.3, count)), uneven=True
            )
            drawn = np.where(rng.random((count, 1)) < near, close, rng.uniform(low, high, centre.shape))
            states[pending] = drawn
            kept = np.all((low <= drawn) & (drawn <= high), axis=1) & (self._sizes(drawn - centre) > radius)
            pending = pending[~kept]
            if not len(pending):
                return states
        raise NoStatesError(
            f"Hardly any state in the box {self.problem.box} is farther than {radius:g} from the reference "
            f"{reference[pending[0]]}. Widen the box, or lower the error bound."
        )

    def _searched(self, theta: Array) -> Array:
        return np.where(self._in_logs, np.log(np.where(self._in_logs, theta, 1)), theta)

    def _natural(self, searched: Any, xp: Any) -> Any:
        return xp.where(self._in_logs, xp.exp(xp.where(self._in_logs, searched, 0)), searched)
