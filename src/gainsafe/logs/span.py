"""Which part of a log is scored: the user's window, and a flight log's time in the air."""

import numpy as np

from gainsafe.errors import LogError
from gainsafe.log import Array, Mask
from gainsafe.logs.options import LogOptions
from gainsafe.logs.table import Table


def origin(table: Table, time: Array) -> float:
    """The time from which a window counts."""
    return float(time[0]) if table.start is None else table.start


def window_mask(time: Array, zero: float, options: LogOptions) -> Mask:
    """The samples within the user's window, which counts from `zero`."""
    if options.window is None:
        return np.ones(len(time), dtype=bool)
    (start, end), elapsed = options.window, time - zero
    inside = (elapsed >= start - 1e-9) & (elapsed <= end + 1e-9)
    if not inside.any():
        raise LogError(
            f"The window from {start:g} s to {end:g} s holds no samples. It counts from the log's first "
            f"sample, and the log covers {elapsed[0]:.6g} s to {elapsed[-1]:.6g} s."
        )
    return inside


def flying(table: Table, time: Array, inside: Mask, options: LogOptions, notes: list[str]) -> Mask:
    """The samples in the air. A log from a test stand has none, and is scored only within a window."""
    state = table.airborne
    if state is None or state.clock is None:
        return inside
    airborne = state.at(time) > 0
    if options.window and not state.values.any():
        notes.append("The vehicle never left the ground; the window is scored all the same.")
        return inside
    if not (airborne & inside).any():
        raise LogError(
            f"The vehicle in {table.source} stays on the ground, and only time in the air is scored. "
            "Give a window in the air; for a log from a test stand, give any window."
        )
    if grounded := np.count_nonzero(inside & ~airborne):
        seconds = grounded * np.median(np.diff(time))
        notes.append(f"Only time in the air is scored: {seconds:.3g} s on the ground are left out.")
    return airborne
