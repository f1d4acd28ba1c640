"""The closed loop that every controller flies in, and the record of one flight."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from gainsafe.errors import GainsafeError, suggest
from gainsafe.log import Array, Log
from gainsafe.plants.quadrotor.dynamics import DT, HOVER_RPM, POSITION, advance
from gainsafe.plants.quadrotor.mission import COMMANDED, COMMANDED_STATES, Mission

CRASH_TILT = 80.0  # degrees; Euler angles lose their meaning at 90
CRASH_DISTANCE = 10.0  # metres from the reference

# (memory, target state, measured state) -> (memory, rotor speeds, anything to record)
Policy = Callable[[Any, jax.Array, jax.Array], tuple[Any, jax.Array, Any]]


@dataclass(frozen=True, eq=False)
class Flight:
    """One row for each sample. A flight that `crashed` ends there.

    `time` is in seconds. `states` and their `targets` are in m, rad and s, and `rpm` has the four rotors'.
    """

    time: Array
    targets: Array
    states: Array
    rpm: Array
    loops: Mapping[str, Log]  # by axis, as the controller measured them
    crashed: bool
    sensed: Mapping[str, Array] = field(default_factory=dict)  # what else the controller measured

    @property
    def tilt(self) -> Array:
        """Angle from level, in degrees."""
        return _tilt(self.states)

    @property
    def max_tilt(self) -> float:
        """The largest angle from level, in degrees."""
        return float(self.tilt.max())

    def quadratic_cost(self, *, tilt: float = 1.0, effort: float = 1.0) -> float:
        """The integral of squared position error, plus these weights on two more squares.

        They are roll and pitch in rad, and each rotor's change of speed as a share of hover's.
        """
        weights = np.array([0, 0, 0, 0, 0, 0, tilt, tilt, 0, 1, 1, 1])
        state_cost = (self.states - self.targets) ** 2 @ weights
        return DT * float(state_cost.sum() + effort * ((self.rpm / HOVER_RPM - 1) ** 2).sum())

    def columns(self) -> dict[str, Array]:
        """A table for `Study.tell`: time, then x_setpoint, x and x_input, and so on."""
        table = {"time": self.time}
        for axis, log in self.loops.items():
            table |= {f"{axis}_setpoint": log.setpoint, axis: log.output}
            if log.input is not None:
                table[f"{axis}_input"] = log.input
        return table | dict(self.sensed)


def close_loop(
    policy: Policy, memory: Any, targets: jax.Array, errors: jax.Array, pushes: jax.Array, mass: jax.Array
) -> tuple[jax.Array, jax.Array, Any]:
    """Simulates a policy. Returns each sample's state, rotor speeds and whatever the policy records."""

    rest = 0 * targets[0]
    start, split_carry = ravel_pytree((rest, memory))
    blank, split_row = ravel_pytree((rest, *policy(memory, rest, rest)[1:]))

    def sample(carry: jax.Array, given: jax.Array) -> tuple[jax.Array, jax.Array]:
        (state, memory), (target, error, push) = split_carry(carry), given
        memory, rpm, recorded = policy(memory, target, state + error)
        after = advance(state, rpm, mass) + push
        return ravel_pytree((after, memory))[0], ravel_pytree((state, rpm, recorded))[0]

    # XLA spreads a loop's body over threads if it touches long arrays, which costs more than the
    # arithmetic here. The branch and the packing leave that body with almost nothing in it.
    def unless_lost(carry: jax.Array, given: jax.Array) -> tuple[jax.Array, jax.Array]:
        return jax.lax.cond(jnp.isfinite(carry[0]), sample, lambda *_: (carry, jnp.nan * blank), carry, given)

    rows = jax.lax.scan(unless_lost, start, jnp.stack([targets, errors, pushes], axis=1))[1]
    return jax.vmap(split_row)(rows)


def record(
    mission: Mission, states: Array, rpm: Array, errors: Array, signals: Mapping[str, Any] | None = None
) -> Flight:
    """The Flight, cut off at any crash. `signals` has each loop's set-point, output and input, if any."""
    targets = mission.targets
    distance = np.abs(states - targets)[:, POSITION].max(axis=1)
    with np.errstate(invalid="ignore"):
        flying = (_tilt(states) < CRASH_TILT) & (distance < CRASH_DISTANCE)
    end = len(states) if flying.all() else max(int(flying.argmin()), 1)
    if signals is None:
        pairs = zip(COMMANDED, COMMANDED_STATES, strict=True)
        signals = {axis: (targets[:, i], states[:, i] + errors[:, i]) for axis, i in pairs}
    time = DT * np.arange(end, dtype=np.float64)
    loops = {axis: Log(time, *(signal[:end] for signal in loop)) for axis, loop in signals.items()}
    return Flight(time, targets[:end], states[:end], rpm[:end], loops, crashed=not flying.all())


def completed(given: Mapping[str, float], defaults: Mapping[str, float]) -> dict[str, float]:
    """The defaults with `given` in their place."""
    for name, value in given.items():
        if name not in defaults:
            raise GainsafeError(
                f"The controller has no {name!r}, only {list(defaults)}.{suggest(name, defaults)}"
            )
        if not np.isfinite(value):
            raise GainsafeError(f"{name} is {value}. Give a finite number.")
    return {**defaults, **given}


def _tilt(states: Array) -> Array:
    return np.degrees(np.arccos(np.cos(states[:, 6]) * np.cos(states[:, 7])))
