"""Compares signals by their swings: differences between the means of neighbouring stretches.

A swing ignores the integral's level, which each spell of saturation changes, and its width is a time scale.
"""

from collections.abc import Sequence

import numpy as np

from gainsafe.log import Array, Mask
from gainsafe.metrics.samples import quantile

_LEVELS = 8  # a rounded signal spans at least this many steps
_DEPENDENT = 1e-13  # of its power: a column that repeats others to within this adds only rounding
_AT_ONCE = 100_000  # samples that fit in the processor's cache
_MAX_SWINGS = 10_000  # of one width: a longer log gives them further apart


def swings(signals: Array, widths: Sequence[int], usable: Mask, most: int = _MAX_SWINGS) -> list[Array]:
    """For each width, the swings of each row of `signals` over the stretches that are wholly usable.

    Where a width would give over `most`, those that overlap are thinned out.
    """
    size, gaps = len(usable) + 1, np.append(0, np.cumsum(~usable))
    edges, found = [], []
    for width in widths:
        span = max(size - 2 * width, 0)
        stride = max(1 + span // _MAX_SWINGS, min(width, 1 + span // most))
        starts = np.arange(0, span, stride)
        starts = starts[gaps[starts] == gaps[starts + 2 * width]]
        edges.append(starts + width * np.arange(3)[:, None])
        found.append(np.empty((len(signals), len(starts))))
    for rows in _in_cache(len(signals), size):
        sums = np.zeros((len(some := signals[rows]), size))
        np.subtract(some, some[:, :1], out=sums[:, 1:], where=usable)
        np.cumsum(sums, axis=1, out=sums)
        rounding = 1e-14 * np.maximum(sums.max(axis=1), -sums.min(axis=1))[:, None]
        for width, at, own in zip(widths, edges, found, strict=True):
            first, middle, last = sums.take(at, axis=1).swapaxes(0, 1)
            moves = first - 2 * middle + last
            moves[abs(moves) <= rounding] = 0.0  # or a regression would take it for a signal
            own[rows] = moves / width**1.5
    return found


def _in_cache(count: int, size: int) -> list[slice]:
    """So many rows of this size, a few at a time."""
    step = max(_AT_ONCE // size, 1)
    return [slice(first, first + step) for first in range(0, count, step)]


def moved(signal: Array, rows: int) -> Array:
    """The signal moved `rows` earlier in time, with its ends held."""
    return signal.take(np.arange(len(signal)) + rows, mode="clip")


def moved_mask(usable: Mask, rows: int) -> Mask:
    """The same for a mask, which is false where the signal would be held."""
    source = np.arange(len(usable)) + rows
    return usable.take(source, mode="clip") & (source >= 0) & (source < len(usable))


def regress(target: Array, columns: Array) -> tuple[Array, Array]:
    """The least-squares weights of the rows of `columns`, and what they leave of `target`."""
    products = columns @ columns.T
    sizes = np.sqrt(products.diagonal())
    sizes[sizes == 0] = 1.0
    values, vectors = np.linalg.eigh(products / sizes / sizes[:, None])
    kept = values > _DEPENDENT * values.max(initial=0.0)
    root = vectors[:, kept] / np.sqrt(values[kept]) / sizes[:, None]
    # The normal equations are several times faster than a factorisation. A second pass mends their rounding.
    weights = root @ (columns @ target @ root)
    weights += root @ (columns @ (target - weights @ columns) @ root)
    return weights, target - weights @ columns


def resolution(signal: Array) -> float:
    """The signal's least move. One that only switches among a few levels is not taken as rounded."""
    moves = abs(np.diff(signal))
    least = float(moves[moves > 0].min(initial=np.inf))
    return least if _LEVELS * least <= np.ptp(signal) else 0.0


def unexplained(logged: Array, error: Array, widths: Sequence[int], usable: Mask) -> float:
    """The error's share of the input's movement, at the worst time scale, beyond noise and rounding."""
    steps = np.diff(error)[usable[1:] & usable[:-1]]
    # The noise's power in a difference of two samples. A median would miss a rounded output's flicker.
    white = (quantile(abs(steps), 0.85) / 1.44) ** 2 if len(steps) else 0.0
    floor = (1e-9 * abs(logged).max()) ** 2 + 1e-300  # the arithmetic's own rounding
    rounding = resolution(logged) ** 2 / 6  # of two levels; on a slow input it does not average out
    shares = [0.0]
    for width, (moves, errors) in zip(widths, swings(np.stack([logged, error]), widths, usable), strict=True):
        if len(moves):
            power = np.mean(errors**2)
            shares.append(
                (power - max(2 * white / width**2, 1.5 * rounding / width)) / (np.mean(moves**2) + floor)
            )
            white = min(white, power * width**2 / 2)  # noise that was differentiated falls off faster
    if widths[0] == 1 and usable[3:-3].all():  # with no sample unseen, the level must hold too
        shares.append((error[usable].var() - max(white, rounding)) / (logged.var() + floor))
    return float(np.sqrt(min(max(shares), 1.0)))
