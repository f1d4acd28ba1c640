"""PID on all six axes: position loops set the tilt and the lift, and attitude loops the torques.

Every loop's input is an acceleration, in m/s² or rad/s², so kp is in 1/s² and kd in 1/s on each axis.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gainsafe.controllers import PidLaw
from gainsafe.controllers.pid_law import PidState
from gainsafe.plants.quadrotor.dynamics import (
    ALLOCATION,
    ATTITUDE,
    DT,
    GRAVITY,
    INERTIA,
    MASS,
    POSITION,
    rotor_speeds,
)
from gainsafe.plants.quadrotor.flight import Flight, close_loop, completed, record
from gainsafe.plants.quadrotor.mission import Mission

AXES = ("x", "y", "z", "roll", "pitch", "yaw")
TERMS = ("kp", "ki", "kd")

# What a careful first flight would use: tight attitude loops, and position loops that take
# about five seconds to rise and do not overshoot.
_START = {
    "x": (0.5, 0.0, 1.6),
    "y": (0.5, 0.0, 1.6),
    "z": (1.2, 0.0, 1.2),
    "roll": (100.0, 0.0, 14.0),
    "pitch": (100.0, 0.0, 14.0),
    "yaw": (9.0, 0.0, 6.0),
}
START_GAINS = {
    f"{axis}_{term}": gain for axis in AXES for term, gain in zip(TERMS, _START[axis], strict=True)
}

POSITION_LIMIT = 4.0  # m/s², which is a tilt of 22°
POSITION_FILTER = 0.04  # s, on the derivative
ATTITUDE_LIMIT = 40.0  # rad/s²
_MIXER = np.linalg.inv(ALLOCATION) * np.array([MASS, *INERTIA])  # accelerations -> rotor thrusts


def fly(gains: Mapping[str, float], mission: Mission, *, seed: int | Sequence[int] = 0) -> Flight:
    """Fly with `gains` named like `x_kp` and `roll_kd`. Those left out keep their START_GAINS.

    `seed` draws the noise of the `mission`.
    """
    return fly_loops(_fly, completed(gains, START_GAINS), mission, seed)


def fly_loops(
    compiled: Callable[..., Any], gains: Mapping[str, float], mission: Mission, seed: int | Sequence[int]
) -> Flight:
    """Flies six loops with `compiled`, which takes their gains as (position or attitude, axis, term)."""
    table = np.array([*gains.values()], dtype=float).reshape(2, 3, -1)
    errors, pushes = mission.draw(seed)
    with jax.enable_x64(True):
        states, rpm, signals = map(np.asarray, compiled(table, mission.targets, errors, pushes, mission.mass))
    return record(mission, states, rpm, errors, dict(zip(AXES, signals.T, strict=True)))


def loop_table(axis: str, tuned: Sequence[str] = ("kp", "kd")) -> dict[str, Any]:
    """A spec's loop for one `axis` of `Flight.columns`. Each `tuned` term is a parameter, like `x_kp`."""
    pid: dict[str, Any] = _fixed(outer=axis in AXES[:3])
    for term in TERMS:
        pid[term] = f"{axis}_{term}" if term in tuned else START_GAINS[f"{axis}_{term}"]
    return {
        "name": axis,
        "setpoint": f"{axis}_setpoint",
        "output": axis,
        "input": f"{axis}_input",
        "pid": pid,
    }


def speeds_for_accelerations(up: jax.Array, turning: jax.Array, attitude: jax.Array) -> jax.Array:
    """Rotor speeds for this vertical acceleration, gravity included, and these three angular ones."""
    lift = up / jnp.maximum(jnp.cos(attitude[0]) * jnp.cos(attitude[1]), 0.5)
    return rotor_speeds((_MIXER * jnp.append(lift, turning)).sum(axis=1))


def _fixed(*, outer: bool) -> dict[str, Any]:
    limit = POSITION_LIMIT if outer else ATTITUDE_LIMIT
    return {"dt": DT, "filter_time": POSITION_FILTER if outer else 0.0, "input_limits": (-limit, limit)}


@jax.jit
def _fly(gains: jax.Array, *conditions: jax.Array) -> tuple[jax.Array, ...]:
    outer, inner = (
        PidLaw(kp=kp, ki=ki, kd=kd, **_fixed(outer=level == 0))
        for level, (kp, ki, kd) in enumerate(gains.transpose(0, 2, 1))
    )

    def policy(memory: tuple[PidState, PidState], target: jax.Array, seen: jax.Array) -> tuple[Any, ...]:
        outer_state, acceleration = outer.step(memory[0], target[POSITION], seen[POSITION], xp=jnp)
        north, east, up = acceleration + jnp.array([0.0, 0.0, GRAVITY])
        sin_yaw, (_, cos_pitch, cos_yaw) = jnp.sin(seen[8]), jnp.cos(seen[ATTITUDE])
        ahead, side = north * cos_yaw + east * sin_yaw, east * cos_yaw - north * sin_yaw
        attitude = jnp.stack([jnp.arctan(side * cos_pitch / up), -jnp.arctan(ahead / up), target[8]])
        inner_state, turning = inner.step(memory[1], attitude, seen[ATTITUDE], xp=jnp)
        rpm = speeds_for_accelerations(up, turning, seen[ATTITUDE])
        signals = target[POSITION], attitude, seen[POSITION], seen[ATTITUDE], acceleration, turning
        return (outer_state, inner_state), rpm, jnp.concatenate(signals).reshape(3, 6)

    zero = jnp.zeros(3)
    return close_loop(policy, (outer.rest(zero, zero, zero), inner.rest(zero, zero, zero)), *conditions)
