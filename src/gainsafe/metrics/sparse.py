"""Logs that get a row only when a value changes."""

import numpy as np

from gainsafe.log import Array, Indices
from gainsafe.metrics.samples import order_statistics

_MAX_TICKS = 1_000_000  # of the even clock, unless the log has more rows than that


def held_rows(time: Array, setpoint: Array, output: Array) -> tuple[Array, Indices] | None:
    """An even clock and the row in force at each tick; None for a log that was not written on change.

    In one that was, no row repeats the last, and a long wait usually ends with a move of one count.
    """
    intervals = np.diff(time)
    if intervals.max() < 4 * intervals.min():
        return None
    (tick,) = order_statistics(intervals, [0.05])
    moves, waits = np.abs(np.diff(output)), intervals > 3 * tick
    repeats = np.count_nonzero((moves == 0) & (np.diff(setpoint) == 0))
    if not waits.any() or not moves.any() or repeats > 1 + 0.02 * len(moves):
        return None
    one_count = moves < 1.5 * moves[moves > 0].min()
    if one_count[waits].mean() < 0.6 or one_count.mean() < 0.2:
        return None
    ticks = min(round((time[-1] - time[0]) / tick), max(_MAX_TICKS, len(time)))
    clock = np.linspace(time[0], time[-1], ticks + 1)
    return clock, np.searchsorted(time, clock + (clock[1] - clock[0]) / 2) - 1
