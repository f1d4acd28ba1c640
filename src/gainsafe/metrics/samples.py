"""Small operations on the samples of one signal.

NumPy's `median`, `quantile` and `pad` take longer to sort out their options than to work through a log of a
thousand rows, and measuring one log needs hundreds of them.
"""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gainsafe.log import Array, Indices, Mask

_LARGEST = 1e100


def quantile(values: Array, share: float) -> float:
    """Interpolated between the two nearest values. NaN if there are none, or if one is NaN."""
    ordered = np.sort(values, axis=None)
    if not len(ordered) or math.isnan(ordered[-1]):
        return math.nan
    weight, rank = math.modf(share * (len(ordered) - 1))
    lower = float(ordered[int(rank)])
    return (1 - weight) * lower + weight * float(ordered[int(rank) + 1]) if weight else lower


def median(values: Array) -> float:
    return quantile(values, 0.5)


def order_statistics(
    values: NDArray[Any], shares: Iterable[float], rounding: Callable[[float], int] = math.floor
) -> list[float]:
    """Quantiles that are among the values: `rounding` turns each one's position into a rank."""
    ordered = np.sort(values)
    return [float(ordered[rounding(share * (len(ordered) - 1))]) for share in shares]


def mirrored(signal: Array, margin: int) -> Array:
    """With `margin` more samples at each end, reflected about the first and the last."""
    steps = np.arange(1, margin + 1)
    before, after = signal.take(steps[::-1], mode="clip"), signal.take(len(signal) - 1 - steps, mode="clip")
    return np.concatenate([before, signal, after])


def runs(mask: Mask) -> tuple[Indices, Indices]:
    """Start and stop of each stretch of True."""
    padded = np.zeros(len(mask) + 2, dtype=bool)
    padded[1:-1] = mask
    (edges,) = (padded[1:] != padded[:-1]).nonzero()
    return edges[::2], edges[1::2]


def bounded(signal: Array) -> Array:
    """Clipped so that its squares stay finite, even if it comes from a simulation that diverged."""
    return signal.clip(-_LARGEST, _LARGEST)


def hold(values: Array) -> Array:
    """Each missing value becomes the last one known, or at the start the first."""
    known = np.isfinite(values)
    if known.all():
        return values
    return values[np.maximum.accumulate(np.where(known, np.arange(len(values)), np.argmax(known)))]
