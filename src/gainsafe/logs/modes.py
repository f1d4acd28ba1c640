"""Flight modes. An autopilot goes on logging a set-point, stale or zero, while its controller is off."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from gainsafe.logs.table import Channel


def only_while_on(setpoint: Channel, mode: Channel, off: Collection[int], controller: str) -> Channel:
    """The set-point, made NaN from each change to a mode in `off` until the next change."""
    assert setpoint.clock is not None and mode.clock is not None
    is_off = np.isin(mode.values, list(off))
    if not is_off.any() or not len(setpoint.clock):
        return setpoint
    values = np.where(np.isin(mode.at(setpoint.clock), list(off)), np.nan, setpoint.values)
    # A set-point that is no longer published has no sample of its own to mark where it ends.
    ends = mode.clock[is_off & np.diff(is_off, prepend=False)]
    ends = np.setdiff1d(ends[ends > setpoint.clock[0]], setpoint.clock)
    rows = np.searchsorted(setpoint.clock, ends)
    return replace(
        setpoint,
        values=np.insert(values, rows, np.nan),
        clock=np.insert(setpoint.clock, rows, ends),
        notes=(
            *setpoint.notes,
            f"The {controller} controller is off in some of the log's flight modes; that time is not scored.",
        ),
    )
