"""Small matrices in JAX. Written elementwise, since a batch of tiny library calls is many times slower."""

from typing import Any

import jax.numpy as jnp


def times(matrix: Any, vector: Any) -> Any:
    return sum(matrix[..., column] * vector[column] for column in range(matrix.shape[-1]))


def inverse(matrix: Any) -> Any:
    if matrix.shape == (1, 1):
        return 1 / matrix
    if matrix.shape == (2, 2):
        a, b, c, d = matrix[0, 0], matrix[0, 1], matrix[1, 0], matrix[1, 1]
        return jnp.array([[d, -b], [-c, a]]) / (a * d - b * c)
    return jnp.linalg.inv(matrix)
