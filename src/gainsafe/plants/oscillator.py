"""The second-order system of the scenario paper's section 4.1, equation (13). Written with jax.numpy."""

from typing import Any

import jax.numpy as jnp


def linear_drift(state: Any) -> Any:
    """The part that the prior model knows."""
    return jnp.array([state[1], -1 - state[1]])


def input_matrix(state: Any) -> Any:
    return jnp.array([[0.0], [1.0]])


def rate(state: Any, control: Any, offset: Any) -> Any:
    """The true ẋ. `offset` is the paper's c."""
    angle = state[0] - offset
    hidden = -(state[1] ** 2 * jnp.sin(angle) - jnp.sin(offset)) / (jnp.cos(angle) - 1.1 / jnp.cos(angle))
    return linear_drift(state) + jnp.array([0.0, control[0] + hidden])
