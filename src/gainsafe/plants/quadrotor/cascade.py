"""Six PD loops wired by their columns: x writes the set-point of pitch, and y that of roll.

Pitch is the lean toward north and roll the lean toward east, in rad, whatever the heading. So x and y command
angles, and their gains are in rad/m and rad s/m. The other four command accelerations, as in `pid`.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gainsafe.controllers import PidLaw
from gainsafe.controllers.pid_law import PidState
from gainsafe.log import Array
from gainsafe.plants.quadrotor.dynamics import ATTITUDE, DT, GRAVITY, POSITION, advance
from gainsafe.plants.quadrotor.flight import Flight, close_loop, completed
from gainsafe.plants.quadrotor.mission import Mission
from gainsafe.plants.quadrotor.pid import (
    ATTITUDE_LIMIT,
    AXES,
    POSITION_FILTER,
    POSITION_LIMIT,
    START_GAINS,
    fly_loops,
    speeds_for_accelerations,
)

INNER = {"x": "pitch", "y": "roll"}
CASCADE_GAINS = {
    f"{axis}_{term}": float(f"{START_GAINS[f'{axis}_{term}'] / (GRAVITY if axis in INNER else 1):.2g}")
    for axis in AXES
    for term in ("kp", "kd")
}
_LEAN_LIMIT = 0.35  # rad, which is 20°
_YAW_LIMIT = 3.0  # rad/s²: rotor drag gives no more than 5.6
_LIMITS = dict(
    zip(AXES, [_LEAN_LIMIT] * 2 + [POSITION_LIMIT] + [ATTITUDE_LIMIT] * 2 + [_YAW_LIMIT], strict=True)
)


def fly_cascade(gains: Mapping[str, float], mission: Mission, *, seed: int | Sequence[int] = 0) -> Flight:
    """Fly with `gains` named like `x_kp` and `roll_kd`. Those left out keep their CASCADE_GAINS.

    `seed` draws the noise of the `mission`.
    """
    return fly_loops(_fly, completed(gains, CASCADE_GAINS), mission, seed)


def cascade_loops() -> list[dict[str, Any]]:
    """A spec's `loops`, for `Flight.columns` and the parameters of CASCADE_GAINS."""
    setpoints = {inner: f"{outer}_input" for outer, inner in INNER.items()}
    return [
        {
            "name": axis,
            "setpoint": setpoints.get(axis, f"{axis}_setpoint"),
            "output": axis,
            "input": f"{axis}_input",
            "pid": {"kp": f"{axis}_kp", "ki": 0.0, "kd": f"{axis}_kd", "dt": DT}
            | {"filter_time": _filter_time(axis), "input_limits": (-_LIMITS[axis], _LIMITS[axis])},
        }
        for axis in AXES
    ]


@cache
def hover_model() -> tuple[Array, Array, Array]:
    """(a, b, c) at hover, sampled: from the inputs of z, roll, pitch and yaw to all six outputs."""
    with jax.enable_x64(True):
        slopes = jax.jacfwd(
            lambda state, inputs: (advance(state, _speeds(state, inputs)), _outputs(state)), argnums=(0, 1)
        )
        (a, b), (c, _) = jax.jit(slopes)(np.zeros(12), np.zeros(4))
    return np.asarray(a), np.asarray(b), np.asarray(c)


def _filter_time(axis: str) -> float:
    return POSITION_FILTER if axis in AXES[:3] else 0.0


def _turned(pair: jax.Array, yaw: jax.Array) -> jax.Array:
    """Converts roll and pitch to the leans toward east and north. It is its own inverse."""
    sin, cos = jnp.sin(yaw), jnp.cos(yaw)
    return jnp.stack([cos * pair[0] - sin * pair[1], -sin * pair[0] - cos * pair[1]])


def _outputs(state: jax.Array) -> jax.Array:
    return jnp.concatenate([state[POSITION], _turned(state[6:8], state[8]), state[8:9]])


def _speeds(seen: jax.Array, inputs: jax.Array) -> jax.Array:
    turning = jnp.append(_turned(inputs[1:3], seen[8]), inputs[3])
    return speeds_for_accelerations(GRAVITY + inputs[0], turning, seen[ATTITUDE])


@jax.jit
def _fly(gains: jax.Array, *conditions: jax.Array) -> tuple[jax.Array, ...]:
    limits: Any = np.reshape([*_LIMITS.values()], (2, 3))
    outer, inner = (
        PidLaw(kp=kp, ki=0.0, kd=kd, dt=DT, filter_time=_filter_time(first), input_limits=(-limit, limit))
        for (kp, kd), first, limit in zip(gains.transpose(0, 2, 1), AXES[::3], limits, strict=True)
    )

    def policy(memory: tuple[PidState, PidState], target: jax.Array, seen: jax.Array) -> tuple[Any, ...]:
        outputs = _outputs(seen)
        outer_state, commands = outer.step(memory[0], target[POSITION], outputs[:3], xp=jnp)
        attitude = jnp.stack([commands[1], commands[0], target[8]])
        inner_state, turning = inner.step(memory[1], attitude, outputs[3:], xp=jnp)
        signals = jnp.concatenate([target[POSITION], attitude, outputs, commands, turning]).reshape(3, 6)
        return (outer_state, inner_state), _speeds(seen, jnp.append(commands[2], turning)), signals

    zero = jnp.zeros(3)
    return close_loop(policy, (outer.rest(zero, zero, zero), inner.rest(zero, zero, zero)), *conditions)
