"""State feedback from an LQR design on the model linearised at hover.

The input is each rotor's change of thrust as a share of hover's, with a weight of one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import jax
import numpy as np
from scipy.linalg import solve_discrete_are

from gainsafe.controllers import Multivariable
from gainsafe.errors import GainsafeError
from gainsafe.log import Array
from gainsafe.plants.quadrotor.dynamics import ALLOCATION, DT, HOVER_THRUST, STATES, advance, rotor_speeds
from gainsafe.plants.quadrotor.flight import Flight, close_loop, completed, record
from gainsafe.plants.quadrotor.mission import COMMANDED, COMMANDED_STATES, Mission

START_WEIGHTS = {"position": 0.01, "height": 0.03, "velocity": 0.03, "attitude": 1.0, "rate": 0.03}
_WEIGHT_OF_STATE = [*["velocity"] * 3, *["rate"] * 3, *["attitude"] * 3, "position", "position", "height"]
_ON_THE_WAY = {"x": ["q", "pitch", "u"], "y": ["p", "roll", "v"], "z": ["w"], "yaw": ["r"]}
_MIXES = np.sign(ALLOCATION[[2, 1, 0, 3]]) / 4  # the rotors' changes -> one input for each commanded axis


@dataclass(frozen=True, eq=False)
class LqrDesign:
    """next state = transition @ state + drive @ input, and the LQR's input is -gain @ state."""

    transition: Array
    drive: Array
    gain: Array
    curvature: Array  # of the remaining cost, in an input's departure from the LQR's


def design(weights: Mapping[str, float]) -> LqrDesign:
    """The LQR for these state weights. Those that are left out keep their START_WEIGHTS."""
    weights = completed(weights, START_WEIGHTS)
    if min(weights.values()) <= 0:
        raise GainsafeError(f"The weights are {weights}. Give each a value above zero.")
    a, b = _hover_model()
    cost_to_go = solve_discrete_are(a, b, np.diag([weights[name] for name in _WEIGHT_OF_STATE]), np.eye(4))
    curvature = np.eye(4) + b.T @ cost_to_go @ b
    return LqrDesign(a, b, np.linalg.solve(curvature, b.T @ cost_to_go @ a), curvature)


def fly_lqr(weights: Mapping[str, float], mission: Mission, *, seed: int | Sequence[int] = 0) -> Flight:
    """Fly with the LQR for these state `weights`. Only the motors' limits restrain it.

    `seed` draws the noise of the `mission`.
    """
    errors, pushes = mission.draw(seed)
    gain = design(weights).gain
    with jax.enable_x64(True):
        states, rpm = map(np.asarray, _fly(gain, mission.targets, errors, pushes, mission.mass)[:2])
    seen = states + errors
    inputs = (mission.targets - seen) @ (_MIXES @ gain).T
    loops = zip(COMMANDED, mission.reference.T, seen[:, COMMANDED_STATES].T, inputs.T, strict=True)
    flight = record(mission, states, rpm, errors, {axis: signals for axis, *signals in loops})
    return replace(flight, sensed=dict(zip(STATES[:8], seen[: len(flight.time), :8].T, strict=True)))


def lqr_tables() -> dict[str, Any]:
    """A spec's `loops` and `controller`, for `Flight.columns` and the parameters of START_WEIGHTS."""
    loops = [
        {
            "name": x,
            "setpoint": f"{x}_setpoint",
            "output": x,
            "input": f"{x}_input",
            "signals": _ON_THE_WAY[x],
        }
        for x in COMMANDED
    ]

    def matrix(weights: Mapping[str, float]) -> Array:
        gain = _MIXES @ design(weights).gain
        return np.hstack([gain[:, COMMANDED_STATES], -gain])

    reads = (*(f"{axis}_setpoint" for axis in COMMANDED), *STATES)
    writes = tuple(f"{axis}_input" for axis in COMMANDED)
    return {"loops": loops, "controller": Multivariable(matrix, reads=reads, writes=writes, dt=DT)}


def speeds_for(change: jax.Array | Array) -> jax.Array:
    return rotor_speeds(HOVER_THRUST * (1 + change))


@jax.jit
def _fly(gain: jax.Array, *conditions: jax.Array) -> tuple[Any, ...]:
    return close_loop(
        lambda _, target, seen: (None, speeds_for(gain @ (target - seen)), None), None, *conditions
    )


@cache
def _hover_model() -> tuple[Array, Array]:
    with jax.enable_x64(True):
        slopes = jax.jacfwd(lambda state, change: advance(state, speeds_for(change)), argnums=(0, 1))
        a, b = jax.jit(slopes)(np.zeros(12), np.zeros(4))
    return np.asarray(a), np.asarray(b)
