"""Finds a table's time column and makes it a clock: in seconds, and strictly increasing."""

from contextlib import suppress

import numpy as np

from gainsafe.errors import ClockError, LogError
from gainsafe.log import Array, Indices
from gainsafe.logs.layout import stated_unit
from gainsafe.logs.names import SECONDS, contents, find, fold, key, matches, split_unit
from gainsafe.logs.numbers import STAMP
from gainsafe.logs.options import LogOptions
from gainsafe.logs.stamps import parse_stamps
from gainsafe.logs.table import Table

# In order of preference. Beside its TimeString, WinCC has a Time_ms that is in millionths of a day.
_NAMES = ("timestring", "time", "timestamp", "t", "datetime", "elapsed", "elapsed time", "last changed")
_SEARCHED = 4  # columns at the front in which date stamps are looked for; a serial monitor's come last
_EPOCH_UNITS = {12: "ms", 15: "us", 18: "ns"}  # by the power of ten of a Unix time in this century
_GIVE_UNIT = "Give it with --time-unit, or `time_unit` under [log]"


def default_time(table: Table) -> int | None:
    """The column called time, else the only one that is named for or stated in a unit of time."""
    for name in _NAMES:
        if (found := matches(table.names, name)) and (name != "t" or _rises(table, found[0])):
            return find(table, name, "time")
    timed = [
        n for n, name in enumerate(table.names) if split_unit(name)[1] in SECONDS or key(name) in SECONDS
    ]
    timed = [position for position in timed if _rises(table, position)]
    if len(timed) == 1:
        return timed[0]
    for position in [*range(len(table.names))[:_SEARCHED], *range(len(table.names))[-1:]]:
        with suppress(LogError):
            channel = table.load(position)
            stamped = any(map(STAMP.search, (channel.text or [])[:20]))
            if stamped or (channel.unit in SECONDS and (position == 0 or _rises(table, position))):
                return position
    return None


def _rises(table: Table, position: int) -> bool:
    """Whether the column could be a clock: it is text, or it often rises and hardly ever falls."""
    channel = table.load(position)
    moves = np.diff(channel.values[np.isfinite(channel.values)])
    return channel.text is not None or bool(np.sum(moves > 0) > len(moves) / 20 >= np.sum(moves < 0))


def time_column(table: Table, options: LogOptions, notes: list[str]) -> Array:
    """The time of each row in seconds, or NaN."""
    position = default_time(table) if options.time is None else find(table, options.time, "time")
    if position is None:
        raise LogError(
            f"{table.source} has no time column. {contents(table)} Name one with --time, or give the "
            "seconds between rows with --dt (`time` or `dt` under [log])."
        )
    name, channel = table.names[position], table.load(position)
    if channel.text is not None:
        seconds = parse_stamps(channel.text, name, options.time_format)
        return seconds - seconds[np.argmax(np.isfinite(seconds))]
    stated = fold(channel.unit) or split_unit(name)[1] or (key(name) if key(name) in SECONDS else "")
    if options.time_unit and stated in SECONDS and SECONDS[stated] != SECONDS[options.time_unit]:
        notes.append(
            f"Column {name!r} is in {stated} by its own account, but is read in {options.time_unit}."
        )
    earlier = stated_unit(options.layout, name)
    if not (options.time_unit or stated) and SECONDS.get(earlier, 1) != 1:
        raise LogError(
            f"The time column {name!r} states no unit, but in the study's first log it was in {earlier}. "
            f"State the unit in the header, as in '{name} ({earlier})'."
        )
    unit = options.time_unit or stated or _unstated_unit(channel.values, name, notes)
    if unit not in SECONDS:
        raise LogError(f"The time column {name!r} is in {unit!r}, which is no unit of time. {_GIVE_UNIT}.")
    return channel.values if SECONDS[unit] == 1 else channel.values * SECONDS[unit]


def _unstated_unit(values: Array, name: str, notes: list[str]) -> str:
    """Seconds, unless the size of the values shows a Unix time or may be a spreadsheet's date."""
    known = values if (finite := np.isfinite(values)).all() else values[finite]
    if len(known) < 2:
        return "s"
    if known[0] > 1e12 and (unit := _EPOCH_UNITS.get(int(np.log10(known[0])))):
        notes.append(f"Column {name!r} is read as Unix time in {unit}.")
        return unit
    if 36_000 < known[0] < 73_000 and known[-1] - known[0] < min(5, 1e-3 * len(known)):  # years 1998 to 2099
        raise LogError(
            f"The time column {name!r} starts at {known[0]:.12g}, which could be a spreadsheet's date, in "
            f"days, or a time in seconds. {_GIVE_UNIT}: day or s."
        )
    if known[1] - known[0] >= 5 and np.all(known == np.round(known)):
        notes.append(
            f"Column {name!r} states no unit and is read in seconds, {np.median(np.diff(known)):g} to a row. "
            "If it is in ms, give --time-unit ms."
        )
    return "s"


def in_order(table: Table, time: Array, rows: Indices, notes: list[str]) -> tuple[Array, Indices]:
    """The rows to keep and their times. Time that runs backward for more than one row is refused."""
    timed = np.isfinite(time[rows])
    if not timed.all():
        notes.append(
            f"Skipped {np.sum(~timed)} row(s) with no time; the first is {table.place(rows[~timed][0])}."
        )
        rows = rows[timed]
    moves = np.diff(time[rows])
    if np.all(moves > 0):
        return time[rows], rows
    if np.all(moves <= 0) and np.any(moves < 0):
        notes.append("The newest row comes first, so the rows are read from the end.")
        rows = rows[::-1]

    t = time[rows]
    stray = np.zeros(len(t), dtype=bool)  # one garbled stamp between two that agree
    stray[1:-1] = (t[:-2] <= t[2:]) & ((t[1:-1] < t[:-2]) | (t[1:-1] > t[2:]))
    if 0 < np.sum(stray) <= max(2, len(t) // 100):
        notes.append(
            f"Skipped {np.sum(stray)} row(s) out of time order; the first is {table.place(rows[stray][0])}."
        )
        rows, t = rows[~stray], t[~stray]
    back = np.flatnonzero(np.diff(t) < 0)
    if len(back):
        raise ClockError(
            f"Time runs backward in {table.source}, from {t[back[0]]:.12g} s to {t[back[0] + 1]:.12g} s at "
            f"{table.place(rows[back[0] + 1])}. The controller or the simulator restarted, or the file holds "
            "several runs. Give the log of one unbroken run."
        )
    return _resolve_ties(table, t, rows, notes)


def _resolve_ties(table: Table, time: Array, rows: Indices, notes: list[str]) -> tuple[Array, Indices]:
    """A few repeated stamps are doubled rows. Many mean that the clock is coarser than the rows."""
    last = np.flatnonzero(np.diff(time, append=np.inf) > 0)  # of each run of equal stamps
    if len(last) == len(time):
        return time, rows
    if len(last) < 4:
        raise LogError(
            f"Time in {table.source} has only {len(last)} value(s). Name another column, or give --dt."
        )
    if len(last) > 0.9 * len(time):
        notes.append(f"{len(time) - len(last)} row(s) repeat a time; the last row at each time is kept.")
        return time[last], rows[last]
    notes.append("The time stamps are coarser than the rows, so rows that share one are spread evenly.")
    ticks = last[:-1] + 1  # the rows at which the clock moved on
    interval = (time[ticks[-1]] - time[ticks[0]]) / (ticks[-1] - ticks[0])
    index = np.arange(len(time))
    beyond = index - np.clip(index, ticks[0], ticks[-1])
    return np.interp(index, ticks, time[ticks]) + interval * beyond, rows
