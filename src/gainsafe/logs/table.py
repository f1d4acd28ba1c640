"""What a file holds, whatever its format."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gainsafe.errors import LogError
from gainsafe.log import MAX_SAMPLES, Array
from gainsafe.logs.options import Layout, LogOptions

MAX_ELEMENTS = 64  # of an array that is split into channels; a longer one is a path or a scan


@dataclass(frozen=True, eq=False)
class Channel:
    """One column of a table, or one signal of a log whose signals each have a clock."""

    values: Array  # NaN where a cell is empty or is no number, or a set-point's controller is off
    clock: Array | None = None  # seconds, where the channel has a clock of its own
    unit: str = ""  # where the values themselves state it
    text: list[str] | None = None  # the cells, if they hold text or date stamps in place of numbers
    unreadable: Mapping[int, str] = field(default_factory=dict)  # row -> a cell that is no number
    rounding: float = 0.0  # the most that printing can have changed a constant column; 0 in a binary file
    notes: tuple[str, ...] = ()

    def at(self, time: Array) -> Array:
        """The latest value at each time, or the first one before there is any."""
        assert self.clock is not None
        return self.values[np.maximum(np.searchsorted(self.clock, time, side="right") - 1, 0)]


@dataclass(frozen=True, eq=False, kw_only=True)
class Table:
    """What a log holds, as `read_table` returns it. `extract` takes one loop's signals from it.

    Attributes:
        source: What messages call the log.
        names: Its channels.
        load: Converts the channel at a position in `names`, from 0.
        aliases: Other names that find a channel.
        notes: What the reader skipped or assumed.
        first_line: The line of the file that holds the first row, if it is text or a sheet.
        start: The first time in seconds, where channels have clocks of their own.
        parameters: Recorded settings, and when each was set. A node's or a heater's is "owner:name".
        controllers: The owners that are known to run the loops in their own channels.
        airborne: 1 in the air and 0 on the ground, in a flight log.
        layout: How text or a sheet is written. Give it to `LogOptions` to read another log alike.
    """

    source: str
    names: tuple[str, ...]
    load: Callable[[int], Channel]
    aliases: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    first_line: int | None = None
    start: float | None = None
    parameters: Mapping[str, Channel] = field(default_factory=dict)
    controllers: frozenset[str] = frozenset()
    airborne: Channel | None = None
    layout: Layout | None = None

    def place(self, row: int) -> str:
        """Where `row`, counted from 0, stands in the file, such as "line 12"."""
        return f"row {row + 1}" if self.first_line is None else f"line {self.first_line + row}"


class Source(NamedTuple):
    """Where a signal comes from. The outputs set the clock, and any other signal is held between samples."""

    position: int  # in the table
    role: str  # "setpoint", "output", "input", or what messages should call it


Loaders = Mapping[str, Callable[[], Channel]]  # by the channel's name


def by_position(loaders: Loaders) -> Callable[[int], Channel]:
    """A table's `load`, for channels that are converted only when they are asked for."""
    ordered = list(loaders.values())
    return lambda position: ordered[position]()


def check_rows(source: str, rows: int) -> None:
    if rows > MAX_SAMPLES:
        raise LogError(
            f"{source} has {rows:,} rows, and the limit is {MAX_SAMPLES:,}. Save one run to a file."
        )


def chosen_run(source: str, count: int, options: LogOptions) -> tuple[int, str]:
    """Its number from 1, and what messages should call it."""
    run = count if options.run is None else options.run
    if not 1 <= run <= count:
        raise LogError(f"{source} holds {count} run(s), and has no run {run}. Give one from 1 to {count}.")
    return run, f"run {run} of {count} in {source}" if count > 1 else source


def settings_in_time(changes: Iterable[tuple[float, str, float]]) -> dict[str, Channel]:
    """Groups (seconds, name, value) by name."""
    by_name: dict[str, list[tuple[float, float]]] = {}
    for time, name, value in changes:
        by_name.setdefault(name, []).append((value, time))
    return {name: Channel(*np.array(pairs, dtype=float).T) for name, pairs in by_name.items()}
