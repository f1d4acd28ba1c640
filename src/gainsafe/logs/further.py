"""The columns of a plain table that nobody named, but that may show what the machine did."""

from collections.abc import Collection
from contextlib import suppress

import numpy as np

from gainsafe.errors import LogError
from gainsafe.log import Array, Indices
from gainsafe.logs.table import Table

MAX_FURTHER = 16  # enough for the states of one axis; each is stored with every trial
_MAX_OPENED = 64  # columns, so that a wide export costs little more than a narrow one
_MAX_CELLS = 2_000_000  # about a second of decoding, should they all be text


def further_columns(table: Table, taken: Collection[int], length: int, rows: Indices) -> dict[str, Array]:
    """These rows of the numeric columns that move both ways, which clocks, counters and settings do not."""
    found: dict[str, Array] = {}
    others = [position for position in range(len(table.names)) if position not in taken]
    for position in others[: min(_MAX_OPENED, _MAX_CELLS // max(length, 1))]:
        with suppress(LogError):  # a column that nobody asked for never spoils the read
            channel = table.load(position)
            if channel.text is not None or channel.clock is not None or len(channel.values) != length:
                continue
            values = np.where(np.isfinite(channel.values[rows]), channel.values[rows], np.nan)
            moves = np.diff(values[np.isfinite(values)])
            if (moves > 0).any() and (moves < 0).any():
                found.setdefault(table.names[position], values)
        if len(found) == MAX_FURTHER:
            break
    return found
