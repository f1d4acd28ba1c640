"""Takes one loop's signals out of a table and puts them on one clock."""

import numpy as np

from gainsafe.errors import LogError
from gainsafe.log import Array, Log
from gainsafe.logs.clock import in_order, time_column
from gainsafe.logs.gains import refuse_changing_gains
from gainsafe.logs.names import find, matches, split_unit
from gainsafe.logs.options import Columns, LogOptions
from gainsafe.logs.span import flying, origin, window_mask
from gainsafe.logs.table import Channel, Table
from gainsafe.metrics.cleaning import Mask, hold

Signals = dict[str, Array]


def extract(table: Table, options: LogOptions, columns: Columns) -> Log:
    """Date stamps and flight logs count from zero; a plain time column keeps its values."""
    notes = list(table.notes)
    positions = _positions(table, columns, notes)
    channels = {role: _numeric(table, position, role) for role, position in positions.items()}
    own_clocks = [channel.clock is not None for channel in channels.values()]
    if all(own_clocks):
        time, signals = _align(table, channels, notes)
    else:
        time, signals = _by_row(table, options, channels, positions, notes)
    if not len(time):
        raise LogError(f"{table.source} has no rows of numbers in these columns. Check the columns.")

    zero = origin(table, time)
    kept = window_mask(time - zero, options)
    scored = kept & flying(table, time, kept, options, notes)
    refuse_changing_gains(table, options)
    if not scored.all():
        signals["setpoint"] = np.where(scored, signals["setpoint"], np.nan)  # between two flights
    span = slice(np.argmax(scored), len(time) - np.argmax(scored[::-1]))
    if all(own_clocks) or abs(zero) > 1e8:
        time = time - zero
    applied = signals["input"][span] if "input" in signals else None
    return Log(time[span], signals["setpoint"][span], signals["output"][span], applied, tuple(notes))


def _positions(table: Table, columns: Columns, notes: list[str]) -> dict[str, int]:
    wanted = {"setpoint": columns.setpoint, "output": columns.output}
    positions = {role: find(table, role if name is None else name, role) for role, name in wanted.items()}
    if columns.input is not None:
        positions["input"] = find(table, columns.input, "input")
    elif len(found := matches(table.names, "input")) == 1 and found[0] not in positions.values():
        positions["input"] = found[0]
    if len(set(positions.values())) < len(positions):
        chosen = ", ".join(f"{role} {table.names[position]!r}" for role, position in positions.items())
        raise LogError(
            f"One column has two roles: {chosen}. Give each its own. "
            "An open-loop run has no set-point to score."
        )
    units = [split_unit(table.names[positions[role]])[1] for role in wanted]
    if all(units) and units[0] != units[1]:
        notes.append(
            f"The headers put the set-point in {units[0]} and the output in {units[1]}; neither is converted."
        )
    return positions


def _numeric(table: Table, position: int, role: str) -> Channel:
    channel = table.load(position)
    if channel.text is not None or (role != "input" and np.isnan(channel.values).all()):
        holds = (
            f"holds text, such as {next(filter(None, channel.text))!r}" if channel.text else "has no values"
        )
        raise LogError(
            f"Column {table.names[position]!r} of {table.source} {holds}. Choose another as the {role}."
        )
    return channel


def _by_row(
    table: Table,
    options: LogOptions,
    channels: dict[str, Channel],
    positions: dict[str, int],
    notes: list[str],
) -> tuple[Array, Signals]:
    signals = {role: channel.values for role, channel in channels.items()}
    time = None if options.dt else time_column(table, options, notes)
    lengths = {role: len(values) for role, values in ({"time": time} | signals).items() if values is not None}
    if len(set(lengths.values())) > 1:
        counts = ", ".join(f"{role} {length}" for role, length in lengths.items())
        raise LogError(
            f"The columns of {table.source} differ in length: {counts}. Give one value a row in each."
        )

    filled = np.any([~np.isnan(values) for values in signals.values()], axis=0)
    if time is not None and table.first_line is None:
        filled |= np.isfinite(time)
    _note_unreadable(table, channels, positions, filled, notes)
    for (
        role,
        values,
    ) in signals.items():  # signals logged at different rates leave blanks in each other's rows
        if role != "output" and _is_sparse(values, filled) and not np.isnan(values).all():
            signals[role] = hold(values)
            notes.append(f"The {role} is blank in many rows, so each value is held until the next.")
    if time is not None and _is_sparse(signals["output"], filled):
        filled &= ~np.isnan(signals["output"])
        notes.append("The output is blank in many rows; only the rows that have one are used.")

    rows = np.flatnonzero(filled)
    if time is None:
        rows = rows if table.first_line else np.arange(len(filled))
        clock = np.arange(len(rows), dtype=np.float64) * (options.dt or 0.0)
    else:
        clock, rows = in_order(table, time, rows, notes)
    return clock, {role: values[rows] for role, values in signals.items()}


def _is_sparse(values: Array, filled: Mask) -> bool:
    return bool(np.count_nonzero(np.isnan(values) & filled) > 0.4 * np.count_nonzero(filled))


def _note_unreadable(
    table: Table, channels: dict[str, Channel], positions: dict[str, int], filled: Mask, notes: list[str]
) -> None:
    skipped = {
        row: cell
        for channel in channels.values()
        for row, cell in channel.unreadable.items()
        if not filled[row]
    }
    if skipped:
        first = min(skipped)
        notes.append(
            f"Skipped {len(skipped):,} line(s) of text, from {table.place(first)}: {skipped[first][:60]!r}."
        )
    for role, channel in channels.items():
        bad = [row for row in channel.unreadable if filled[row]]
        if bad:
            message = (
                f"Column {table.names[positions[role]]!r} has {len(bad):,} cell(s) that are not numbers like "
                f"the rest; the first is {channel.unreadable[bad[0]][:60]!r} at {table.place(bad[0])}."
            )
            if len(bad) > max(3, 0.05 * np.count_nonzero(filled)):
                raise LogError(f"{message} Write them all alike, in one unit and with one decimal mark.")
            notes.append(f"{message} They count as missing.")


def _align(table: Table, channels: dict[str, Channel], notes: list[str]) -> tuple[Array, Signals]:
    """Puts the other signals on the output's clock, from the first set-point on."""
    ordered = {}
    for role, channel in channels.items():
        assert channel.clock is not None
        clock, rows = in_order(table, channel.clock, np.arange(len(channel.clock)), notes)
        ordered[role] = clock, channel.values[rows]
    time, output = ordered.pop("output")
    begun = time >= ordered["setpoint"][0][0]
    if np.count_nonzero(begun) < 2:
        raise LogError(
            f"The set-point in {table.source} begins after the output ends. Check the two channels."
        )
    time = time[begun]
    return time, {"output": output[begun]} | {role: _resample(time, *pair) for role, pair in ordered.items()}


def _resample(time: Array, clock: Array, values: Array) -> Array:
    """A command is held, so its steps stay sharp; a stream that is on the move is interpolated."""
    latest = np.maximum(np.searchsorted(clock, time, side="right") - 1, 0)
    interval = np.median(np.diff(clock)) if len(clock) > 10 else np.inf
    if interval > 10 * np.median(np.diff(time)):
        return values[latest]
    moves = np.abs(np.diff(values, prepend=values[0], append=[values[-1]] * 2))
    smooth = (moves[1:-1] < 3 * np.maximum(moves[:-2], moves[2:])) & (
        np.diff(clock, append=np.inf) < 5 * interval
    )
    resampled = np.where(smooth[latest], np.interp(time, clock, values), values[latest])
    stopped = (time - clock[latest] > max(20 * interval, 1.0)) & (moves[latest] > 0)
    return np.where(stopped, np.nan, resampled)
