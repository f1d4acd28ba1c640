"""The sampled controller in closed loop with a plant: a draw from the learned model, or the user's own."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from gainsafe.certification.algebra import times
from gainsafe.certification.cases import Cases, Outcomes
from gainsafe.certification.coverage import EXCESS_EFFECT
from gainsafe.certification.law import Point
from gainsafe.certification.problem import Problem
from gainsafe.errors import GainsafeError
from gainsafe.log import Array
from gainsafe.scenario.batches import length, rows
from gainsafe.scenario.compiling import batched, compiled

BATCH = 128  # rollouts at a time
MAX_SUBSTEPS = 64
TUBE_POINTS = 2000
PROBES = 16
FINE_SUBSTEPS = 10  # on the user's own plant


class _Moment(NamedTuple):
    state: Any
    commands: Any  # the controller's latest outputs, in a ring
    error: Any
    so_far: Outcomes


@dataclass(frozen=True, eq=False)
class Trace:
    """One row for each controller step. `error` is the largest norm within the step."""

    time: Array
    state: Array
    input: Array
    error: Array


class ClosedLoop:
    """The sampled controller of a `problem`, in a loop with a plant. `theta` is the law's parameters.

    A rollout fails on leaving the tube round the reference, so the model's draws need be right only there.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        rng = np.random.default_rng(0)
        tube = problem.tube(rng.uniform(0, problem.horizon, TUBE_POINTS), rng)
        tube += np.asarray(problem.noise) * rng.standard_normal(tube.shape)
        self.functions = problem.dynamics.error.functions(problem.dynamics.terms(tube).features)
        self._limits = problem.input_range
        self._first_input = np.clip(problem.needed_inputs(np.zeros(1))[0], *self._limits)

    @cached_property
    def substeps(self) -> int:
        """Enough for the fastest mode of the mean model on the reference. The step check may ask for more."""
        dynamics, (low, high) = self.problem.dynamics, self.problem.corners
        states = self.problem.references(np.linspace(0, self.problem.horizon, 32))[0]
        nudges = 1e-5 * (high - low)
        near = (states[:, None] + np.vstack([0 * nudges, np.diag(nudges)])).reshape(-1, len(low))
        rates = dynamics.predict(near, np.zeros((len(near), dynamics.input_count)))[0].reshape(
            32, -1, len(low)
        )
        slopes = np.nan_to_num((rates[:, 1:] - rates[:, :1]) / nudges[:, None])
        return int(
            np.clip(np.ceil(2 * abs(np.linalg.eigvals(slopes)).max() / self.problem.rate), 1, MAX_SUBSTEPS)
        )

    def controller(self, theta: ArrayLike) -> Callable[[float, ArrayLike], Array]:
        """The controller under `theta`: a function from the time in seconds and the state to the input."""
        values = self._checked(theta)
        code = compiled(self.control, values, 0.0, self.problem.corners[0], name="the control law")
        return lambda time, state: code(values, float(time), np.asarray(state, float))

    def signature(self, theta: ArrayLike) -> Array:
        """The controller's outputs under `theta`, at a few fixed states near the reference."""
        times, control = np.linspace(0, self.problem.horizon, PROBES), self.controller(theta)
        states = self.problem.tube(times, np.random.default_rng(0))
        return np.concatenate([control(time, state) for time, state in zip(times, states, strict=True)])

    def simulate(self, theta: ArrayLike, plant: Callable[[Any, Any], Any], *, seed: int = 0) -> Trace:
        """One run under `theta` on a plant of your own: `plant(state, input)` gives ẋ, in jax.numpy.

        `seed` draws the initial error and the sensor noise. Each controller step is integrated in ten parts.
        """

        def run(theta: Any, case: Cases) -> Any:
            start, advance = self._stepper(theta, lambda x, u: jnp.asarray(plant(x, u)), case, FINE_SUBSTEPS)

            def recorded(before: _Moment, number: Any) -> tuple[_Moment, Any]:
                after = advance(number, before)
                return after, (
                    before.state,
                    after.commands[number // FINE_SUBSTEPS % len(after.commands)],
                    after.error,
                )

            return jax.lax.scan(recorded, start, jnp.arange(self.problem.steps * FINE_SUBSTEPS))[1]

        arguments = self._checked(theta), rows(self.cases(np.random.default_rng(seed), 1), 0)
        states, inputs, errors = compiled(run, *arguments, name="the plant")(*arguments)
        time, error = np.arange(self.problem.steps) / self.problem.rate, errors.reshape(-1, FINE_SUBSTEPS)
        return Trace(time, states[::FINE_SUBSTEPS], inputs[::FINE_SUBSTEPS], error.max(axis=1))

    def cases(self, rng: np.random.Generator, count: int) -> Cases:
        """`count` random plants and initial errors from `rng`. The errors are uniform in their ball."""
        norms = self.problem.initial_radius * rng.random(count) ** (1 / len(self.problem.box))
        weights = np.asarray(self.functions.draw(rng, count))
        errors, seeds = self.problem.errors(rng, norms), rng.integers(2**62, size=count)
        disturbance = self.problem.dynamics.disturbance * rng.standard_normal(errors.shape)
        excess_effect = rng.uniform(*EXCESS_EFFECT, (count, self.problem.dynamics.input_count))
        return Cases(weights, errors, seeds, disturbance, excess_effect)

    def rollouts(self, cases: Cases, theta: Array, substeps: int) -> Outcomes:
        """Run each of the `cases` under `theta`, or under its own row of it, with `substeps` a step."""
        return self.compiled_rollouts(
            (cases, np.broadcast_to(theta, (length(cases), theta.shape[-1]))), substeps
        )

    @cached_property
    def compiled_rollouts(self) -> Callable[[tuple[Cases, Array], int], Outcomes]:
        """The machine code behind `rollouts`, compiled on first use."""

        def run(row: tuple[Cases, Any], substeps: Any) -> Outcomes:
            case, theta = row

            def plant(state: Any, control: Any) -> Any:
                drift, input_matrix = self._model(case.weights, state)
                known = jnp.clip(control, *self.problem.dynamics.input_cover.modelled)
                effective = known + case.excess_effect * (control - known)
                return drift + times(input_matrix, effective) + case.disturbance

            start, advance = self._stepper(theta, plant, case, substeps)
            return jax.lax.fori_loop(0, self.problem.steps * substeps, advance, start).so_far

        row = rows(self.cases(np.random.default_rng(0), 1), 0), np.zeros(len(self.problem.law.names))
        return batched(run, row, shared=(1,), size=BATCH, name="the control law or the error model")

    def _model(self, weights: Any, state: Any) -> tuple[Any, Any]:
        terms = self.problem.dynamics.prior.at(state)
        return terms.corrected(self.functions.evaluate(weights, terms.features))

    def control(self, theta: Any, time: Any, state: Any) -> Any:
        """The input under `theta` at this `time` and `state`, within its limits, in jax.numpy."""
        point = Point(time, state, *self.problem.reference_at(time), *self._model(self.functions.mean, state))
        return jnp.clip(self.problem.law.input(theta, point), *self._limits)

    def _stepper(
        self, theta: Any, plant: Callable[..., Any], case: Cases, substeps: Any
    ) -> tuple[_Moment, Callable[[Any, _Moment], _Moment]]:
        """The first moment, and one substep of the midpoint rule. One loop serves any number of substeps."""
        problem, (low, high) = self.problem, self.problem.corners
        step = 1 / (problem.rate * substeps)
        samples, fraction = divmod(problem.delay * problem.rate, 1)
        waiting, ring = int(samples), int(samples) + 2

        def moment(time: Any, state: Any, commands: Any, so_far: Outcomes) -> _Moment:
            error = problem.norm(state - problem.reference_at(time)[0])
            error = jnp.where(jnp.isnan(error), jnp.inf, error)
            outside = jnp.any((state < low) | (state > high))
            so_far = so_far._replace(peak=jnp.maximum(so_far.peak, error), left_box=so_far.left_box | outside)
            return _Moment(state, commands, error, so_far)

        def advance(number: Any, now: _Moment) -> _Moment:
            seen, (sample, substep) = now.state, divmod(number, substeps)
            if np.any(problem.noise):
                key = jax.random.fold_in(jax.random.key(case.noise_seed), sample)
                seen += np.asarray(problem.noise) * jax.random.normal(key, seen.shape)
            command = jnp.where(
                substep == 0, self.control(theta, number * step, seen), now.commands[sample % ring]
            )
            commands = now.commands.at[sample % ring].set(command)
            # A substep in which a command arrives takes the mean of that and the one before.
            before = jnp.clip(fraction * substeps - substep, 0, 1)
            control = (
                before * commands[(sample - waiting - 1) % ring]
                + (1 - before) * commands[(sample - waiting) % ring]
            )
            state = now.state + step * plant(now.state + step / 2 * plant(now.state, control), control)
            at_limit = jnp.any((command <= self._limits[0]) | (command >= self._limits[1]))
            so_far = now.so_far._replace(
                saturated=now.so_far.saturated + at_limit / (problem.steps * substeps),
                lowest_input=jnp.minimum(now.so_far.lowest_input, command),
                highest_input=jnp.maximum(now.so_far.highest_input, command),
            )
            return moment((number + 1) * step, state, commands, so_far)

        state, first = problem.reference_at(0.0)[0] + case.initial_error, self._first_input
        return moment(
            0.0, state, jnp.tile(first, (ring, 1)), Outcomes(0.0, False, 0.0, first, first)
        ), advance

    def _checked(self, theta: ArrayLike) -> Array:
        values, count = np.ravel(theta).astype(float), len(self.problem.law.names)
        if len(values) != count or not np.isfinite(values).all():
            raise GainsafeError(f"theta is {values}. Give {count} finite number(s), in the law's order.")
        return values
