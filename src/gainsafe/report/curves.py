"""Prepares curves for drawing: fewer samples, fewer traces, and an axis range that holds them."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from gainsafe.log import Array


def joined(curves: Iterable[tuple[ArrayLike, ArrayLike]]) -> tuple[Array, Array]:
    """Many curves as one with gaps, which a browser draws much faster."""
    pieces = [np.append(np.array(curve, dtype=float), [[np.nan], [np.nan]], axis=1) for curve in curves]
    x, y = np.concatenate(pieces, axis=1)
    return x, y


def padded(values: ArrayLike, share: float = 0.06) -> tuple[float, float]:
    """An axis range that holds the finite values, with room at both ends."""
    finite = np.extract(np.isfinite(values), values)
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 1.0)
    room = share * (high - low or abs(high) or 1.0)
    return low - room, high + room


def thin(x: Array, y: Array, most: int = 2000) -> tuple[Array, Array]:
    """At most `most` samples that draw the same line: the ends, and each stretch's lowest and highest."""
    if len(y) <= most:
        return x, y
    width = -(-len(y) // (most // 2 - 1))
    stretches = np.pad(y, (0, -len(y) % width), mode="edge").reshape(-1, width)
    first, missing = np.arange(len(stretches)) * width, np.isnan(stretches)
    lowest = first + np.where(missing, np.inf, stretches).argmin(axis=1)
    highest = first + np.where(missing, -np.inf, stretches).argmax(axis=1)
    kept = np.unique(np.concatenate([[0, len(y) - 1], lowest, highest]))
    return x[kept], y[kept]
