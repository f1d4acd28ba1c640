"""A tracking task, and the conditions under which its error bound must hold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from math import ceil
from numbers import Real
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gainsafe.certification.dynamics import Dynamics
from gainsafe.certification.law import ControlLaw
from gainsafe.errors import GainsafeError
from gainsafe.log import Array
from gainsafe.scenario.compiling import batched

MAX_STEPS = 50_000  # of the controller in one rollout


@dataclass(frozen=True, kw_only=True)
class Conditions:
    """The numbers that a certificate records. One number may stand for every state.

    Attributes:
        error_bound: On the Euclidean norm of error_weights · (state - reference).
        horizon: In seconds.
        rate: Of the controller, in Hz. It holds its output between samples.
        box: A (low, high) for each state. A rollout that leaves it fails.
        input_limits: A (low, high) for each input, with None for an end that has no limit. Left out, a claim
            that needs inputs beyond the data's holds only for an actuator that gives them.
        initial_error: The radius of a ball, in the same norm. By default a quarter of the bound.
        error_weights: For each state.
        sensor_noise: The standard deviation of white noise on each state that the controller sees. By default
            what the dynamics' log showed, or zero.
        delay: Seconds from measuring the state until the input acts.
    """

    error_bound: float
    horizon: float
    rate: float
    box: Sequence[tuple[float, float]]
    input_limits: Sequence[tuple[float | None, float | None]] | None = None
    initial_error: float | None = None
    error_weights: float | Sequence[float] = 1.0
    sensor_noise: float | Sequence[float] | None = None
    delay: float = 0.0

    @property
    def initial_radius(self) -> float:
        """`initial_error`, or its default."""
        return self.error_bound / 4 if self.initial_error is None else self.initial_error

    @property
    def steps(self) -> int:
        """Controller steps within the horizon."""
        return ceil(self.horizon * self.rate * (1 - 1e-12))

    @property
    def weights(self) -> Array:
        """`error_weights`, with one for each state."""
        return np.broadcast_to(np.asarray(self.error_weights, float), len(self.box))

    @property
    def corners(self) -> Array:
        """The box's low ends, then its high ends."""
        return np.array(self.box, float).T


@dataclass(frozen=True, eq=False, kw_only=True)
class Problem(Conditions):
    """A reference to track within a bound.

    Attributes:
        dynamics: From `learn` or `learn_from_log`.
        law: The controller whose parameters are sought.
        reference: From the time in seconds to the whole state, in jax.numpy. It is differentiated for you.
        error_bound: On the Euclidean norm of `error_weights` · (state - reference).
        horizon, rate, box: The seconds to cover, the controller's rate in Hz, and each state's (low, high).
        input_limits, initial_error, sensor_noise, delay: Optional; see the base class `Conditions`.
    """

    dynamics: Dynamics
    law: ControlLaw
    reference: Callable[[Any], Any]

    def __post_init__(self) -> None:
        for name, kind, source in (("dynamics", Dynamics, "learn(...)"), ("law", ControlLaw, "a ControlLaw")):
            if not isinstance(getattr(self, name), kind):
                raise GainsafeError(f"{name} is {getattr(self, name)!r}. Give {source}.")
        for name in ("error_bound", "horizon", "rate"):
            if not (isinstance(value := getattr(self, name), Real) and 0 < float(value) < np.inf):
                raise GainsafeError(f"{name} is {value!r}. Give a finite number above zero.")
        if not (isinstance(self.initial_radius, Real) and 0 <= self.initial_radius < self.error_bound):
            raise GainsafeError(
                f"initial_error is {self.initial_error!r}. Give zero or more, below the error bound."
            )
        if not (isinstance(self.delay, Real) and 0 <= self.delay < self.horizon):
            raise GainsafeError(f"delay is {self.delay!r}. Give seconds: zero or more, below the horizon.")
        if self.horizon * self.rate > MAX_STEPS:
            raise GainsafeError(
                f"{self.horizon:g} s at {self.rate:g} Hz is over the limit of {MAX_STEPS:,} controller "
                "steps. Shorten the horizon."
            )
        size = self.dynamics.state_count
        _check_ranges("box", self.box, size, finite=True)
        if self.input_limits is not None:
            _check_ranges("input_limits", self.input_limits, self.dynamics.input_count, finite=False)
        for name, given, least, words in (
            ("error_weights", self.error_weights, 1e-300, "above zero"),
            ("sensor_noise", self.noise, 0, "zero or more"),
        ):
            values = _numbers(given)
            if values.shape not in ((), (size,)) or not np.all((values >= least) & (values < np.inf)):
                raise GainsafeError(
                    f"{name} is {getattr(self, name)!r}. "
                    f"Give one number, or one for each of {size} states, {words}."
                )
        times, (low, high) = np.linspace(0, self.horizon, 1024), self.corners
        states, rates = self.references(times)
        for row in np.flatnonzero(~np.all((low <= states) & (states <= high) & np.isfinite(rates), axis=1)):
            raise GainsafeError(
                f"At {times[row]:.3g} s the reference is {states[row]}, with the rate {rates[row]}. "
                f"Keep it differentiable and within the box {self.box}, or widen the box."
            )

    @property
    def noise(self) -> Any:
        """`sensor_noise`, or its default."""
        return self.dynamics.sensor_noise if self.sensor_noise is None else self.sensor_noise

    @property
    def input_range(self) -> Array:
        """The lowest inputs that the controller gives, then the highest: within the limits and the data."""
        limits = np.array([(None, None)] if self.input_limits is None else self.input_limits, float).T
        limits = np.where(np.isnan(limits), [[-np.inf], [np.inf]], limits)
        return np.clip(self.dynamics.input_cover.allowed, *limits)

    @property
    def conditions(self) -> Conditions:
        """The conditions as plain values, with the defaults filled in. An open end of a range is None."""
        given = {field.name: getattr(self, field.name) for field in fields(Conditions)}
        given |= {"sensor_noise": self.noise, "initial_error": self.initial_radius}
        plain: dict[str, Any] = {
            name: None if x is None else np.asarray(x, float).tolist() for name, x in given.items()
        }
        for name in ("box", "input_limits"):
            plain[name] = plain[name] and [
                tuple(x if np.isfinite(x) else None for x in ends) for ends in plain[name]
            ]
        return Conditions(**plain)

    def needed_inputs(self, times: Array) -> Array:
        """The inputs that keep the mean model on the reference at these `times`, by least squares."""
        states, rates = self.references(times)
        drift, input_matrix = self.dynamics.mean_model(states)
        return np.einsum("nis,ns->ni", np.linalg.pinv(input_matrix), rates - drift)

    def tube(self, times: Array, rng: np.random.Generator) -> Array:
        """A state from `rng` within the error bound, at each of `times`. A third lie on the bound."""
        norms = self.error_bound * np.minimum(rng.uniform(0, 1.5, len(times)), 1)
        return np.clip(self.references(times)[0] + self.errors(rng, norms), *self.corners)

    def reference_at(self, time: Any) -> tuple[Any, Any]:
        """The reference and its rate at one `time`."""
        state, rate = jax.jvp(
            lambda t: jnp.atleast_1d(jnp.asarray(self.reference(t), float)), (time,), (1.0,)
        )
        if state.shape != (len(self.box),):
            raise GainsafeError(f"The reference has shape {state.shape}. Return all {len(self.box)} states.")
        return state, rate

    @cached_property
    def references(self) -> Callable[[Array], tuple[Array, Array]]:
        """`reference_at` for an array of times."""
        return batched(self.reference_at, 0.0, name="the reference")

    def norm(self, error: Any) -> Any:
        """The weighted norm of an `error`, which the bound applies to."""
        return jnp.sqrt(jnp.sum((self.weights * error) ** 2))

    def errors(self, rng: np.random.Generator, norms: Array, *, uneven: bool = False) -> Array:
        """Errors of these `norms`, in directions from `rng`. `uneven` ones often lie close to an axis."""
        directions = rng.standard_normal((len(norms), len(self.box)))
        if uneven:
            directions *= np.exp(2 * rng.standard_normal(directions.shape))
        return directions * (norms / np.linalg.norm(directions, axis=1))[:, None] / self.weights


def check_problem(problem: object) -> None:
    if not isinstance(problem, Problem):
        raise GainsafeError(f"The problem is {problem!r}. Give a gainsafe.certification.Problem.")


def _numbers(values: Any) -> Array:
    try:
        return np.array(values, float)
    except (TypeError, ValueError):
        return np.array(np.nan)


def _check_ranges(name: str, ranges: Any, count: int, *, finite: bool) -> None:
    table = _numbers(ranges)
    if (
        table.shape != (count, 2)
        or np.any(table[:, 0] >= table[:, 1])
        or (finite and not np.isfinite(table).all())
    ):
        raise GainsafeError(
            f"{name} is {ranges!r}. "
            f"Give a list of {count} {'finite ' * finite}(low, high), with low below high."
        )
