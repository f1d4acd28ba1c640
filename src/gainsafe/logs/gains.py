"""Checks the gains that a log records: they must be the trial's, and stay the same throughout."""

import re
from collections.abc import Mapping

import numpy as np

from gainsafe.errors import LogError, suggest
from gainsafe.log import Array
from gainsafe.logs.clock import time_column
from gainsafe.logs.names import key
from gainsafe.logs.options import LogOptions
from gainsafe.logs.span import flying, origin
from gainsafe.logs.table import Channel, Table

_GAIN_COLUMN = re.compile(r"k_?[pid]", re.IGNORECASE)
_GAIN_PARAMETER = re.compile(r"(.*[_.])?k_?[pid]|.+[_.](p|i|d|k|ff)|MPC_.*_[PID]_ACC", re.IGNORECASE)
_MAX_CHANGES = 20  # a column that changes more often than this is a signal, such as the P term
_TOLERANCE = 0.005  # people round the gains that they type


def check_gains(table: Table, options: LogOptions, params: Mapping[str, float]) -> list[str]:
    """A parameter is looked for under its own name, or under the one that `recorded_gains` gives."""
    checked = []
    for name, value in params.items():
        declared = name in options.recorded_gains
        recorded = options.recorded_gains.get(name, name)
        record = _record(table, recorded, columns=declared or len(name) > 1)
        if record is None and declared:
            raise LogError(
                f"{table.source} does not record {recorded!r}, the name that `recorded_gains` gives for "
                f"{name!r}.{suggest(recorded, [*table.parameters, *table.names])} "
                "Correct or remove that entry."
            )
        if record is None or not (declared or _is_setting(record)):
            continue
        found = _steady_value(table, options, recorded, record)
        if abs(found - value) > max(_TOLERANCE * abs(value), min(_rounding(found), 0.1 * abs(value))):
            raise LogError(
                f"{table.source} was recorded with {recorded} = {found:.6g}, but the trial has {name} = "
                f"{value:.6g}. Give this trial's log, or add this one as a run with its own gains."
            )
        checked.append(f"{recorded} = {found:.6g}")
    return [f"The log confirms the gains: {', '.join(checked)}."] if checked else []


def refuse_changing_gains(table: Table, options: LogOptions) -> None:
    """Whatever is named like a gain must hold still, or one score would blend two controllers."""
    names = [
        *filter(_GAIN_PARAMETER.fullmatch, table.parameters),
        *filter(_GAIN_COLUMN.fullmatch, table.names),
    ]
    for name in names:
        record = _record(table, name, columns=True)
        if record is not None and _is_setting(record):
            _steady_value(table, options, name, record)


def _record(table: Table, name: str, *, columns: bool) -> Channel | None:
    if name in table.parameters:
        return table.parameters[name]
    for known, record in table.parameters.items():
        if key(known) == key(name):
            return record
    for position, known in enumerate(table.names if columns else ()):
        if key(known) == key(name) and np.isfinite(table.load(position).values).any():
            return table.load(position)
    return None


def _is_setting(record: Channel) -> bool:
    values = record.values[np.isfinite(record.values)]
    return bool(len(values) and np.count_nonzero(np.diff(values)) <= _MAX_CHANGES)


def _rounding(value: float) -> float:
    """Half a unit in the last place that the log prints."""
    return 0.5 * 10.0 ** -len(np.format_float_positional(np.float32(value)).partition(".")[2])


def _steady_value(table: Table, options: LogOptions, name: str, record: Channel) -> float:
    known = np.isfinite(record.values)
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
        moment = np.round(elapsed[at], 3)
        raise LogError(
            f"The gain {name} changes part-way through {table.source}, from {values[at - 1]:.6g} to "
            f"{values[at]:.6g} at {moment:g} s. One score would blend two controllers. Split the log with a "
            f"window that ends by {np.floor(elapsed[at] * 100) / 100:g} s or starts from "
            f"{np.ceil(elapsed[at] * 100) / 100:g} s."
        )
    return float(values[max(int(np.searchsorted(elapsed, start + 1e-6, side="right")) - 1, 0)])


def _clock(table: Table, options: LogOptions, record: Channel) -> Array:
    if record.clock is not None:
        return record.clock
    return (
        np.arange(len(record.values), dtype=np.float64) * options.dt
        if options.dt
        else time_column(table, options, [])
    )
