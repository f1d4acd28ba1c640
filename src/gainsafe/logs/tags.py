"""Long tables of time, tag and value, as historians and Home Assistant export them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from gainsafe.errors import LogError
from gainsafe.log import Array, Indices, Mask
from gainsafe.logs.clock import default_time, time_column
from gainsafe.logs.holding import held
from gainsafe.logs.names import key, split_unit
from gainsafe.logs.numbers import STAMP, parse_numbers
from gainsafe.logs.options import LogOptions
from gainsafe.logs.table import Channel, Table, by_position
from gainsafe.metrics.on_change import held_rows, quiet_stretches

_ALWAYS_TAGS = {"entityid", "varname"}  # Home Assistant's and WinCC's, even where there is only one
_TAGS = {*_ALWAYS_TAGS, "tag", "tagname", "tagpath", "name", "variable", "signal", "field", "topic", "key"}
_VALUES = {"state", "value", "val", "varvalue"}
_MAX_COLUMNS = 20  # a wider table has a column for each signal
_SWITCHED = {"on": "1", "off": "0", "true": "1", "false": "0"}


def by_tag(table: Table, options: LogOptions) -> Table:
    """A channel for each tag, on a clock of its own; any other table as it is."""
    if table.start is not None or options.dt or not (found := _tag_and_value(table)):
        return table
    tag, value = found
    notes = list(table.notes)
    time = time_column(table, options, notes)
    tags = table.load(tag).text or []
    rows: dict[str, list[int]] = {}
    for row in np.flatnonzero(np.isfinite(time)).tolist():
        rows.setdefault(tags[row], []).append(row)
    rows.pop("", None)
    if not rows:
        return table
    keys = [key(name) for name in table.names]
    on_change = keys[tag] == "entityid"  # as Home Assistant always records
    end, bad = float(np.nanmax(time)), _bad_quality(table, keys, len(time))

    def channel(position: int, own: Indices) -> Channel:
        column = table.load(position)
        values = _numbers(column, own, table.names[position], options)
        found = Channel(np.where(bad[own], np.nan, values), time[own])
        return held(found, end) if on_change else _held_if_on_change(found, end)

    # Home Assistant gives a thermostat's temperatures in further columns.
    further = [n for n, name in enumerate(keys) if on_change and "temp" in name]
    loaders: dict[str, Callable[[], Channel]] = {}
    for name, own in rows.items():
        loaders[name] = partial(channel, value, np.array(own))
        for position in further:
            if np.isfinite(table.load(position).values[own]).any():
                loaders[f"{name}.{table.names[position]}"] = partial(channel, position, np.array(own))
    return replace(
        table,
        names=tuple(loaders),
        load=by_position(loaders),
        aliases={},
        notes=tuple(notes),
        first_line=None,
        start=float(np.nanmin(time)),
    )


def _tag_and_value(table: Table) -> tuple[int, int] | None:
    """By their headers, or in three columns by a text whose every label has the same times."""
    if not 3 <= len(table.names) <= _MAX_COLUMNS:
        return None
    keys = [key(split_unit(name)[0]) for name in table.names]
    tags = [
        n for n, name in enumerate(keys) if name in _TAGS and _labels(table, n) > (name not in _ALWAYS_TAGS)
    ]
    values = [n for n, name in enumerate(keys) if name in _VALUES]
    if tags and values and "setpoint" not in keys:
        return tags[0], min(values, key=lambda n: keys[n] == "state")
    if len(keys) == 3 and (tags := [n for n in range(3) if _labels(table, n) > 1]):
        time = default_time(table)
        time = 0 if time is None else time
        stamps = table.load(time).text or table.load(time).values.tolist()
        if len(tags) == 1 and time != tags[0] and len(set(stamps)) < 0.7 * len(stamps):
            return tags[0], 3 - time - tags[0]
    return None


def _labels(table: Table, position: int) -> int:
    """How many different texts a column holds, unless they are date stamps."""
    try:
        cells = table.load(position).text or []
    except LogError:  # which is raised again if the column is asked for
        return 0
    return 0 if any(map(STAMP.search, cells[:5])) else len(set(cells) - {""})


def _numbers(column: Channel, own: Indices, name: str, options: LogOptions) -> Array:
    """One column holds every tag's values, so some rows may be words such as "on" or "unavailable"."""
    if column.text is None and not column.unreadable:
        return column.values[own]
    words = [column.text[row] if column.text else column.unreadable.get(row, "") for row in own.tolist()]
    cells = [_SWITCHED.get(word.lower(), "" if word.isalpha() else word) for word in words]
    parsed = parse_numbers(cells, name=name, decimal=options.decimal, usual=".").values
    return np.where(np.isnan(column.values[own]), parsed, column.values[own])


def _bad_quality(table: Table, keys: list[str], rows: int) -> Mask:
    """By WinCC's validity, or by OPC's quality: a word, or a code that is under 64 if bad and 192 if good."""
    if "validity" in keys:
        return table.load(keys.index("validity")).values == 0
    if "quality" not in keys:
        return np.zeros(rows, dtype=bool)
    quality = table.load(keys.index("quality"))
    if quality.text is not None:
        return np.array([cell.lower().startswith("bad") for cell in quality.text])
    return (quality.values < 64) & np.any(quality.values == 192)


def _held_if_on_change(channel: Channel, end: float) -> Channel:
    assert channel.clock is not None
    order = np.argsort(channel.clock, kind="stable")
    time, values = channel.clock[order], channel.values[order]
    if np.all(np.diff(time) > 0) and (quiet := quiet_stretches(time, [("output", values)])).any():
        if end > time[-1]:
            time, values, quiet = np.append(time, end), np.append(values, values[-1]), np.append(quiet, True)
        time, rows = held_rows(time, quiet)
        values = values[rows]
    return Channel(values, time)
