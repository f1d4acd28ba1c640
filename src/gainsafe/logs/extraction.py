"""Takes named signals out of a table and puts them on one clock."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from gainsafe.errors import LogError
from gainsafe.log import Log
from gainsafe.logs.alignment import align
from gainsafe.logs.further import further_columns
from gainsafe.logs.gains import after_setting_up, check_gains, refuse_changing_gains
from gainsafe.logs.names import find, matches, split_unit
from gainsafe.logs.options import Columns, LogOptions
from gainsafe.logs.rows import by_row
from gainsafe.logs.span import flying, origin, window_mask
from gainsafe.logs.table import Channel, Source, Table
from gainsafe.signals import Recording


def extract(table: Table, options: LogOptions, columns: Columns) -> Log:
    """One loop's signals on one clock, in seconds.

    `table` comes from `read_table`, which was given the same `options`. `columns` names the signals.

    >>> from gainsafe.logs import read_table
    >>> table = read_table({"t (ms)": [0, 500, 1000], "target": [1, 1, 1], "speed": [0, 0.6, 0.9]})
    >>> log = extract(table, LogOptions(), Columns(setpoint="target", output="speed"))
    >>> log.time.tolist(), log.output.tolist()
    ([0.0, 0.5, 1.0], [0.0, 0.6, 0.9])
    """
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
    gains: Mapping[str, float] | None = None,
) -> Recording:
    """The signals from these `sources`, on one clock.

    Date stamps and flight logs count from zero; a plain time column keeps its values.
    An output that is logged more slowly than another is NaN between its samples. `setpoints` are constant
    ones with no column. `further` adds the other moving columns of a plain table, under their headers.
    `gains` are those that should have run, and are checked against any that the log records.
    """
    notes = list(table.notes)
    channels = {name: _numeric(table, *source) for name, source in sources.items()}
    notes += [note for channel in channels.values() for note in channel.notes]
    own_clocks = all(channel.clock is not None for channel in channels.values())
    if own_clocks:
        time, signals = align(table, channels, {name: role for name, (_, role) in sources.items()}, notes)
    else:
        time, signals, rows = by_row(table, options, channels, sources, notes)
        if further:
            taken = {source.position for source in sources.values()}
            length = len(next(iter(channels.values())).values)
            others = further_columns(table, taken, length, rows)
            signals |= {name: values for name, values in others.items() if name not in signals}
    if not len(time):
        raise LogError(f"{table.source} has no rows of numbers in these columns. Check the columns.")
    signals |= {name: np.full(len(time), float(value)) for name, value in (setpoints or {}).items()}

    commands = [*(setpoints or ()), *(name for name in sources if sources[name].role == "setpoint")]
    named = [table.names[source.position] for source in sources.values()]
    options = after_setting_up(table, options, time, [signals[name] for name in commands], gains or {})
    zero = origin(table, time)
    kept = window_mask(time, zero, options)
    scored = kept & flying(table, time, kept, options, notes)
    notes += check_gains(table, options, gains or {}, named)
    refuse_changing_gains(table, options, named)
    span = slice(None)
    if not scored.all():
        span = slice(np.argmax(scored), len(time) - np.argmax(scored[::-1]))
        for name in commands:
            signals[name] = np.where(scored, signals[name], np.nan)  # between two flights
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
    blank = all(map(math.isnan, channel.values))  # which stops at the first number
    if channel.text is not None or (blank and role != "input"):
        holds = (
            f"holds text, such as {next(filter(None, channel.text))!r}" if channel.text else "has no values"
        )
        raise LogError(
            f"Column {table.names[position]!r} of {table.source} {holds}. Choose another as the {role}."
            + "".join(f" {note}" for note in channel.notes)
        )
    return channel
