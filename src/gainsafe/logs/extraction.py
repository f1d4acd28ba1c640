"""Takes named signals out of a table and puts them on one clock."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gainsafe.errors import LogError
from gainsafe.log import Array, Log
from gainsafe.logs.alignment import align
from gainsafe.logs.clock import in_order, time_column
from gainsafe.logs.further import further_columns
from gainsafe.logs.gains import refuse_changing_gains
from gainsafe.logs.names import find, matches, split_unit
from gainsafe.logs.options import Columns, LogOptions
from gainsafe.logs.span import flying, origin, window_mask
from gainsafe.logs.table import Channel, Table
from gainsafe.metrics.cleaning import Indices, Mask, hold
from gainsafe.signals import Recording

Signals = dict[str, Array]


class Source(NamedTuple):
    """Where a signal comes from. The outputs set the clock, and any other signal is held between samples."""

    position: int  # in the table
    role: str  # "setpoint", "output", "input", or what messages should call it


def extract(table: Table, options: LogOptions, columns: Columns) -> Log:
    """One loop's signals."""
    positions = _positions(table, columns)
    recording = extract_recording(table, options, {role: Source(at, role) for role, at in positions.items()})
    log = recording.log("setpoint", "output", "input")
    return replace(log, notes=log.notes + unit_notes(table, positions["setpoint"], positions["output"]))


def extract_recording(
    table: Table,
    options: LogOptions,
    sources: Mapping[str, Source],
    *,
    setpoints: Mapping[str, float] | None = None,
    further: bool = False,
) -> Recording:
    """Date stamps and flight logs count from zero; a plain time column keeps its values.

    An output that is logged more slowly than another is NaN between its samples. `setpoints` are constant
    ones with no column. `further` adds the other moving columns of a plain table, under their headers.
    """
    notes = list(table.notes)
    channels = {name: _numeric(table, *source) for name, source in sources.items()}
    own_clocks = all(channel.clock is not None for channel in channels.values())
    if own_clocks:
        time, signals = align(table, channels, {name: role for name, (_, role) in sources.items()}, notes)
    else:
        time, signals, rows = _by_row(table, options, channels, sources, notes)
        if further:
            taken = {source.position for source in sources.values()}
            length = len(next(iter(channels.values())).values)
            others = further_columns(table, taken, length, rows)
            signals |= {name: values for name, values in others.items() if name not in signals}
    if not len(time):
        raise LogError(f"{table.source} has no rows of numbers in these columns. Check the columns.")
    signals |= {name: np.full(len(time), float(value)) for name, value in (setpoints or {}).items()}

    zero = origin(table, time)
    kept = window_mask(time - zero, options)
    scored = kept & flying(table, time, kept, options, notes)
    refuse_changing_gains(table, options)
    if not scored.all():
        for name in [*(setpoints or ()), *(name for name in sources if sources[name].role == "setpoint")]:
            signals[name] = np.where(scored, signals[name], np.nan)  # between two flights
    span = slice(np.argmax(scored), len(time) - np.argmax(scored[::-1]))
    if own_clocks or abs(zero) > 1e8:
        time = time - zero
    return Recording(time[span], {name: x[span] for name, x in signals.items()}, tuple(dict.fromkeys(notes)))


def unit_notes(table: Table, setpoint: int, output: int) -> tuple[str, ...]:
    """A note if the headers of these two columns state different units."""
    ours, theirs = (split_unit(table.names[position])[1] for position in (setpoint, output))
    note = f"The headers put the set-point in {ours} and the output in {theirs}; neither is converted."
    return (note,) if ours and theirs and ours != theirs else ()


def _positions(table: Table, columns: Columns) -> dict[str, int]:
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
    sources: Mapping[str, Source],
    notes: list[str],
) -> tuple[Array, Signals, Indices]:
    signals = {name: channel.values for name, channel in channels.items()}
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
    _note_unreadable(table, channels, sources, filled, notes)
    # Signals logged at different rates leave blanks in each other's rows.
    for name, (_, role) in sources.items():
        if role != "output" and _is_sparse(signals[name], filled) and not np.isnan(signals[name]).all():
            signals[name] = hold(signals[name])
            notes.append(f"The {role} is blank in many rows, so each value is held until the next.")
    outputs = [signals[name] for name in sources if sources[name].role == "output"]
    if time is not None and all(_is_sparse(values, filled) for values in outputs):
        filled &= ~np.isnan(outputs).all(axis=0)
        notes.append("The output is blank in many rows; only the rows that have one are used.")

    rows = np.flatnonzero(filled)
    if time is None:
        rows = rows if table.first_line else np.arange(len(filled))
        clock = np.arange(len(rows), dtype=np.float64) * (options.dt or 0.0)
    else:
        clock, rows = in_order(table, time, rows, notes)
    return clock, {name: values[rows] for name, values in signals.items()}, rows


def _is_sparse(values: Array, filled: Mask) -> bool:
    return bool(np.count_nonzero(np.isnan(values) & filled) > 0.4 * np.count_nonzero(filled))


def _note_unreadable(
    table: Table, channels: dict[str, Channel], sources: Mapping[str, Source], filled: Mask, notes: list[str]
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
    for name, channel in channels.items():
        bad = [row for row in channel.unreadable if filled[row]]
        if bad:
            message = (
                f"Column {table.names[sources[name].position]!r} has {len(bad):,} cell(s) that are not "
                f"numbers like the rest; the first is {channel.unreadable[bad[0]][:60]!r} at "
                f"{table.place(bad[0])}."
            )
            if len(bad) > max(3, 0.05 * np.count_nonzero(filled)):
                raise LogError(f"{message} Write them all alike, in one unit and with one decimal mark.")
            notes.append(f"{message} They count as missing.")
