"""Values that are written only when they change. Between two of them, the signal stood still."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gainsafe.log import Array, Indices, Mask
from gainsafe.metrics.samples import order_statistics, quantile

_QUIET = 3.0  # intervals; a shorter wait is jitter
_ONE_COUNT = 1.5  # of the output's least move, with room for rounding and for a dead band's overshoot
_NEXT = 3  # rows that show how fast the output moves after a wait
_MOST_ADDED = 200_000  # rows, or as many as there are, so that a long silence costs little memory


def quiet_stretches(time: Array, signals: Sequence[tuple[str, Array]]) -> Mask:
    """The intervals over which the (role, values) stood still; none unless rows are written only on change.

    Such a log hardly ever repeats a row, and leaves a long wait by one count or by a step of the set-point.
    A logger that drops rows does repeat them once the output is steady, and a real gap ends wherever the
    output has got to. A dead time ends with a move no larger than those that then come a row apart.
    """
    waits = np.diff(time)
    if len(waits) < 4 or waits.max() <= _QUIET * waits.min():
        return np.zeros(len(waits), dtype=bool)
    long = waits > _QUIET * quantile(waits, 0.1)
    small, stepped, repeats = np.ones_like(long), np.zeros_like(long), ~long  # a late repeat is a heartbeat
    brisk = np.ones_like(long)
    for role, values in signals:
        moves = np.abs(np.diff(values))
        repeats &= ~(moves > 0)
        if role == "output":
            small &= ~(moves > _ONE_COUNT * moves[moves > 0].min(initial=np.inf))
            brisk &= moves <= sliding_window_view(np.append((moves * ~long)[1:], [0] * _NEXT), _NEXT).max(
                axis=1
            )
        elif role == "setpoint":
            stepped |= moves > 0
    telling = small[long & ~stepped]
    return (small | brisk | stepped) & bool(len(telling) and telling.mean() >= 0.7 and repeats.mean() < 0.02)


def held_rows(time: Array, quiet: Mask) -> tuple[Array, Indices]:
    """A clock with a sample every interval through the quiet stretches, and the row that holds at each."""
    waits = np.diff(time)
    interval = max(_interval(waits), waits[quiet].sum() / max(_MOST_ADDED, len(time)))
    counts = np.append(np.where(quiet, np.maximum(np.rint(waits / interval), 1), 1), 1).astype(int)
    rows = np.repeat(np.arange(len(time)), counts)
    since = np.arange(len(rows)) - np.repeat(np.cumsum(counts) - counts, counts)
    return time[rows] + np.append(waits, 0)[rows] * since / counts[rows], rows


def _interval(waits: Array) -> float:
    """The logger's own period: the longest that the short waits are all whole multiples of."""
    (short,) = order_statistics(waits, [0.1])
    for divisor in range(1, 11):
        periods = waits[waits < 10 * short] * divisor / short
        if np.all(np.abs(periods - np.rint(periods)) < 0.02):
            return short / divisor
    return short
