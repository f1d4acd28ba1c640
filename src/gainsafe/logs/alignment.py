"""Puts channels that have clocks of their own, as in flight logs and bags, on one clock."""

from collections.abc import Mapping

import numpy as np

from gainsafe.errors import LogError
from gainsafe.log import Array
from gainsafe.logs.clock import in_order
from gainsafe.logs.table import Channel, Table


def align(
    table: Table, channels: Mapping[str, Channel], roles: Mapping[str, str], notes: list[str]
) -> tuple[Array, dict[str, Array]]:
    """The signals on the clock of the output with the most samples, once every set-point has begun."""
    ordered = {}
    for name, channel in channels.items():
        assert channel.clock is not None
        clock, rows = in_order(table, channel.clock, np.arange(len(channel.clock)), notes)
        ordered[name] = clock, channel.values[rows]
    fastest = max((name for name in roles if roles[name] == "output"), key=lambda name: len(ordered[name][0]))
    time, output = ordered.pop(fastest)
    begun = time >= max(
        (ordered[name][0][0] for name in ordered if roles[name] == "setpoint"), default=-np.inf
    )
    if np.count_nonzero(begun) < 2:
        raise LogError(
            f"The set-point in {table.source} begins after the output ends. Check the two channels."
        )
    signals = {fastest: output[begun]}
    for name, (clock, values) in ordered.items():
        slow_sensor = roles[name] == "output" and 2 * len(clock) <= len(time)
        signals[name] = (_scatter if slow_sensor else _resample)(time[begun], clock, values)
    return time[begun], signals


def _scatter(time: Array, clock: Array, values: Array) -> Array:
    """Each sample at the nearest time, and NaN between. Filling the gaps would hide the sensor's noise."""
    inside = (clock >= time[0]) & (clock <= time[-1])
    scattered = np.full(len(time), np.nan)
    scattered[np.rint(np.interp(clock[inside], time, np.arange(len(time)))).astype(int)] = values[inside]
    return scattered


def _resample(time: Array, clock: Array, values: Array) -> Array:
    """A command is held, so its steps stay sharp; a stream that is on the move is interpolated."""
    latest = np.maximum(np.searchsorted(clock, time, side="right") - 1, 0)
    interval = np.median(np.diff(clock)) if len(clock) > 10 else np.inf
    if interval > 10 * np.median(np.diff(time)):
        return values[latest]
    moves = np.abs(np.diff(values, prepend=values[0], append=[values[-1]] * 2))
    unbroken = np.diff(clock, append=np.inf) < 5 * interval
    smooth = unbroken & (moves[1:-1] < 3 * np.maximum(moves[:-2], moves[2:]))
    resampled = np.where(smooth[latest], np.interp(time, clock, values), values[latest])
    stopped = (time - clock[latest] > max(20 * interval, 1.0)) & (moves[latest] > 0)
    return np.where(stopped, np.nan, resampled)
