"""Batches: arrays, or dicts or tuples of arrays, whose first axis counts the scenarios."""

from typing import Any

import jax
import numpy as np


def rows(batch: Any, index: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf[index], batch)


def length(batch: Any) -> int:
    return len(jax.tree.leaves(batch)[0])


def stacked(scenarios: list[Any]) -> Any:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *scenarios)


def joined(batches: list[Any]) -> Any:
    return jax.tree.map(lambda *leaves: np.concatenate(leaves), *batches)


def padded(batch: Any, size: int) -> Any:
    """The batch with its last scenario repeated up to `size`, so that compiled code sees one shape."""
    count = length(batch)
    return batch if count == size else rows(batch, np.minimum(np.arange(size), count - 1))
