"""State feedback from an LQR design on the model linearised at hover.

The input is each rotor's change of thrust as a share of hover's, with a weight of one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import jax
import numpy as np
from scipy.linalg import solve_discrete_are

from gainsafe.errors import GainsafeError
from gainsafe.log import Array
from gainsafe.plants.quadrotor.dynamics import HOVER_THRUST, advance, rotor_speeds
from gainsafe.plants.quadrotor.flight import Flight, close_loop, completed, record
from gainsafe.plants.quadrotor.mission import Mission

START_WEIGHTS = {"position": 0.01, "height": 0.03, "velocity": 0.03, "attitude": 1.0, "rate": 0.03}
_WEIGHT_OF_STATE = [*["velocity"] * 3, *["rate"] * 3, *["attitude"] * 3, "position", "position", "height"]


@dataclass(frozen=True, eq=False)
class Design:
    """next state = transition @ state + drive @ input, and the LQR's input is -gain @ state."""

    transition: Array
    drive: Array
    gain: Array
    curvature: Array  # of the remaining cost, in an input's departure from the LQR's


def design(weights: Mapping[str, float]) -> Design:
    """Weights that are left out keep their START_WEIGHTS."""
    weights = completed(weights, START_WEIGHTS)
    if min(weights.values()) <= 0:
        raise GainsafeError(f"The weights are {weights}. Give each a value above zero.")
    a, b = _hover_model()
    cost_to_go = solve_discrete_are(a, b, np.diag([weights[name] for name in _WEIGHT_OF_STATE]), np.eye(4))
    curvature = np.eye(4) + b.T @ cost_to_go @ b
    return Design(a, b, np.linalg.solve(curvature, b.T @ cost_to_go @ a), curvature)


def fly_lqr(weights: Mapping[str, float], mission: Mission, *, seed: int | Sequence[int] = 0) -> Flight:
    """Fly with the LQR for these state weights. Only the motors' limits restrain it."""
    errors, pushes = mission.draw(seed)
    with jax.enable_x64(True):
        states, rpm, _ = _fly(design(weights).gain, mission.targets, errors, pushes, mission.mass)
    return record(mission, np.asarray(states), np.asarray(rpm), errors)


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
