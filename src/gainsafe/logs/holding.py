"""Fills in a channel that its format writes only on change."""

import numpy as np

from gainsafe.logs.table import Channel
from gainsafe.metrics.on_change import held_rows


def held(channel: Channel, end: float) -> Channel:
    """A channel that is known to be written on change, with its last value held until `end`."""
    assert channel.clock is not None
    order = np.argsort(channel.clock, kind="stable")
    clock, values = np.append(channel.clock[order], max(end, channel.clock.max())), channel.values[order]
    last = np.diff(clock, append=np.inf) > 0  # of the values at one time
    clock, values = clock[last], np.append(values, values[-1])[last]
    if len(clock) > 1:
        clock, rows = held_rows(clock, np.ones(len(clock) - 1, dtype=bool))
        values = values[rows]
    return Channel(values, clock, unit=channel.unit)
