"""Finds a setting among a log's parameters and columns, and its one value over the scored time."""

from collections.abc import Sequence

import numpy as np

from gainsafe.errors import LogError
from gainsafe.log import Array
from gainsafe.logs.clock import time_column
from gainsafe.logs.names import key
from gainsafe.logs.options import LogOptions
from gainsafe.logs.span import flying, origin
from gainsafe.logs.table import Channel, Table

_MAX_CHANGES = 20  # a column that changes more often than this is a signal, such as the P term


def find_records(
    table: Table, options: LogOptions, name: str, channels: Sequence[str], *, in_columns: bool
) -> dict[str, Channel]:
    """The records of this name that can be the loop's: one, unless the log leaves its owner open."""
    if name in table.parameters:
        return {name: table.parameters[name]}
    wanted = key(name)
    found = [known for known in table.parameters if wanted in (key(known), key(known.rpartition(":")[2]))]
    if found := _of_the_loop(table, options, found, channels):
        return {known: table.parameters[known] for known in found}
    for position, known in enumerate(table.names if in_columns else ()):
        if key(known) == wanted and np.isfinite(table.load(position).values).any():
            return {known: table.load(position)}
    return {}


def _of_the_loop(table: Table, options: LogOptions, names: list[str], channels: Sequence[str]) -> list[str]:
    """A loop belongs to the stated node, else to the owners under whose names its channels stand."""
    owners = {name: name.rpartition(":")[0] for name in names}
    if not any(owners.values()):
        return names[:1]
    if options.node is not None:
        return [name for name in names if owners[name].strip("/") == options.node.strip("/")]

    def holds(owner: str, inner: str) -> bool:
        return (inner + "/").startswith((owner + "/", owner + "."))

    near = {o for o in {*owners.values(), *table.controllers} if any(holds(o, name) for name in channels)}
    return [name for name in names if not near or any(holds(owners[name], owner) for owner in near)]


def is_setting(record: Channel) -> bool:
    values = record.values[np.isfinite(record.values)]
    return bool(len(values) and np.count_nonzero(np.diff(values)) <= _MAX_CHANGES)


def steady_value(table: Table, options: LogOptions, name: str, record: Channel) -> float:
    """The setting's one value over the scored time. Raises LogError if it changes there.

    A parameter whose record starts with NaN was changed from a value that the log does not hold.
    """
    known = np.isfinite(record.values)
    known[0] |= name in table.parameters
    if np.ptp(record.values[known]) == 0:
        return float(record.values[known][0])
    clock = _clock(table, options, record)
    known &= np.isfinite(clock)
    zero = origin(table, clock[np.isfinite(clock)])
    elapsed, values = clock[known] - zero, record.values[known]
    start, end = options.window or (0.0, np.inf)
    if table.airborne is not None and table.airborne.clock is not None:
        marks = np.union1d(table.airborne.clock, clock[known])
        aloft = np.flatnonzero(flying(table, marks, np.ones(len(marks), dtype=bool), options, []))
        landing = np.append(marks, np.inf)[aloft[-1] + 1]
        start, end = max(start, marks[aloft[0]] - zero), min(end, landing - zero)
    changes = np.flatnonzero(np.diff(values)) + 1
    during = changes[(elapsed[changes] > start + 1e-6) & (elapsed[changes] < end - 1e-6)]
    if len(during):
        at = during[0]
        raise LogError(
            f"The gain {name} changes part-way through {table.source}, from {_shown(values[at - 1])} to "
            f"{values[at]:.6g} at {np.round(elapsed[at], 3):g} s. One score would blend two controllers. "
            f"Split the log with a window that ends by {np.floor(elapsed[at] * 100) / 100:g} s or starts "
            f"from {np.ceil(elapsed[at] * 100) / 100:g} s.{owner_hint(name)}"
        )
    return float(values[max(int(np.searchsorted(elapsed, start + 1e-6, side="right")) - 1, 0)])


def owner_hint(name: str) -> str:
    """The end of an error on a parameter that has an owner, and so may be another loop's."""
    return " If that is another loop's gain, name this loop's `node` under [log]." if ":" in name else ""


def _shown(value: float) -> str:
    return "an unrecorded value" if np.isnan(value) else f"{value:.6g}"


def _clock(table: Table, options: LogOptions, record: Channel) -> Array:
    if record.clock is not None:
        return record.clock
    if options.dt:
        return np.arange(len(record.values), dtype=np.float64) * options.dt
    return time_column(table, options, [])
