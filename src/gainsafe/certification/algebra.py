"""Small matrices in JAX. Written elementwise, since a batch of tiny library calls is many times slower."""

from typing import Any

import jax.numpy as jnp
import numpy as np


def times(matrix: Any, vector: Any) -> Any:
    return sum(matrix[..., column] * vector[column] for column in range(matrix.shape[-1]))


def inverse(matrix: Any) -> Any:
    if matrix.shape == (1, 1):
        return 1 / matrix
    if matrix.shape == (2, 2):
        a, b, c, d = matrix[0, 0], matrix[0, 1], matrix[1, 0], matrix[1, 1]
        return jnp.array([[d, -b], [-c, a]]) / (a * d - b * c)
    # Gauss-Jordan. The pivot's row gains each row below it, signed to add up, which is as stable as a swap.
    size = len(matrix)
    table, index = jnp.hstack([matrix, np.eye(size)]), np.arange(size)
    for column in range(size):
        signs = jnp.where(table[:, column] < 0, -1.0, 1.0) * (index >= column)
        pivot = times(table.T, signs)
        pivot /= pivot[column]
        table = jnp.where((index == column)[:, None], pivot, table - table[:, column, None] * pivot)
    return table[:, size:]
