"""Takes signals out of a table whose columns share its rows."""

from collections.abc import Mapping

import numpy as np

from gainsafe.errors import LogError
from gainsafe.log import Array, Indices, Mask
from gainsafe.logs.clock import in_order, time_column
from gainsafe.logs.options import LogOptions
from gainsafe.logs.table import Channel, Source, Table
from gainsafe.metrics.on_change import held_rows, quiet_stretches
from gainsafe.metrics.samples import hold

Signals = dict[str, Array]


def by_row(
    table: Table,
    options: LogOptions,
    channels: dict[str, Channel],
    sources: Mapping[str, Source],
    notes: list[str],
) -> tuple[Array, Signals, Indices]:
    """The time in seconds, the signals, and the table's row for each sample."""
    signals = {name: channel.values for name, channel in channels.items()}
    time = None if options.dt else time_column(table, options, notes)
    lengths = {role: len(values) for role, values in ({"time": time} | signals).items() if values is not None}
    if len(set(lengths.values())) > 1:
        counts = ", ".join(f"{role} {length}" for role, length in lengths.items())
        raise LogError(
            f"The columns of {table.source} differ in length: {counts}. Give one value a row in each."
        )

    if time is not None and _is_regular(time) and not any(np.isnan(x).any() for x in signals.values()):
        return time, signals, np.arange(len(time))

    filled = np.any([~np.isnan(values) for values in signals.values()], axis=0)
    if time is not None and table.first_line is None:
        filled |= np.isfinite(time)
    _note_unreadable(table, channels, sources, filled, notes)
    # Signals logged at different rates leave blanks in each other's rows.
    for name, (_, role) in sources.items():
        if role != "output" and _is_sparse(signals[name], filled) and not np.isnan(signals[name]).all():
            signals[name] = hold(signals[name])
            notes.append(f"The {role} is blank in many rows, so each value is held until the next.")
    if time is None:
        rows = np.flatnonzero(filled) if table.first_line else np.arange(len(filled))
        clock = np.arange(len(rows), dtype=np.float64) * (options.dt or 0.0)
        return clock, {name: values[rows] for name, values in signals.items()}, rows

    if on_change := _on_change(time, signals, sources, filled, notes):
        return on_change
    outputs = [name for name in sources if sources[name].role == "output"]
    if all(_is_sparse(signals[name], filled) for name in outputs):
        filled &= ~np.isnan([signals[name] for name in outputs]).all(axis=0)
        notes.append("The output is blank in many rows; only the rows that have one are used.")
    clock, rows = in_order(table, time, np.flatnonzero(filled), notes)
    return clock, {name: values[rows] for name, values in signals.items()}, rows


def _is_regular(time: Array) -> bool:
    """Whether time always moves on, and never waits twice as long as elsewhere."""
    waits = time[1:] - time[:-1]
    return bool(len(waits) and waits.max() < 2 * waits.min())


def _on_change(
    time: Array, signals: Signals, sources: Mapping[str, Source], filled: Mask, notes: list[str]
) -> tuple[Array, Signals, Indices] | None:
    """The signals on an even clock, if a row is written only when a value changes."""
    rows = np.flatnonzero(filled & np.isfinite(time))
    waits = np.diff(time[rows])
    if not len(waits) or waits.min() < 0 or _is_regular(time[rows]):
        return None
    rows = rows[np.append(waits > 0, True)]  # the last of the rows at one time holds them all
    steady = {name: hold(values) if np.isfinite(values).any() else values for name, values in signals.items()}
    quiet = quiet_stretches(time[rows], [(sources[name].role, steady[name][rows]) for name in sources])
    if not quiet.any():
        return None
    notes.append("A row is written only when a value changes, so each value is held until the next.")
    clock, kept = held_rows(time[rows], quiet)
    return clock, {name: values[rows[kept]] for name, values in steady.items()}, rows[kept]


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
