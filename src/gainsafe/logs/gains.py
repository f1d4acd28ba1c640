"""Checks the gains that a log records: they must be the trial's, and stay the same throughout."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from gainsafe.errors import LogError, suggest
from gainsafe.log import Array
from gainsafe.logs.names import SECONDS, fold, key
from gainsafe.logs.options import LogOptions
from gainsafe.logs.settings import find_records, is_setting, owner_hint, steady_value
from gainsafe.logs.table import Channel, Table

_GAIN_COLUMN = re.compile(r"k_?[pid]", re.IGNORECASE)
_GAIN_PARAMETER = re.compile(r"(.*[_.])?k_?[pid]|.+[_.](p|i|d|k|ff)|MPC_.*_[PID]_ACC", re.IGNORECASE)
_TOLERANCE = 0.005  # people round the gains that they type
_COARSEST = 0.1  # a print that hides more than this share of a gain is no evidence for it


def check_gains(
    table: Table, options: LogOptions, params: Mapping[str, float], channels: Sequence[str] = ()
) -> list[str]:
    """Refuses a `table` that records other gains than `params`, and returns notes on what it confirms.

    A parameter is looked for under its own name, or under the one that `options.recorded_gains` gives.
    The loops' `channels` tell whose parameter it is, where several nodes or heaters have one of that name.
    """
    confirmed, absent, notes = [], [], []
    for name, value in params.items():
        declared = name in options.recorded_gains
        recorded = options.recorded_gains.get(name, name)
        records = find_records(table, options, recorded, channels, in_columns=declared or len(name) > 1)
        if not records and declared:
            raise LogError(
                f"{table.source} does not record {recorded!r}, the name that `recorded_gains` gives for "
                f"{name!r}.{_suggestion(recorded, [*table.parameters, *table.names])} "
                "Correct or remove that entry."
            )
        absent += [] if records else [name]
        records = {known: record for known, record in records.items() if declared or is_setting(record)}
        agreeing, faults = [], []
        for known, record in records.items():
            try:
                agreeing.append(_confirm(table, options, known, record, name, value))
            except LogError as fault:
                faults.append(fault)
        if faults and not agreeing:
            raise faults[0]
        if faults:
            notes.append(
                f"Of {', '.join(records)}, only {', '.join(agreeing)} is the trial's {name}, and the log "
                "does not show which runs this loop. Name it as `node` under [log]."
            )
        else:
            confirmed += agreeing
    if absent and (confirmed or _records_parameters(table)):
        notes.append(
            f"{table.source} records parameters, but none of this loop's is named "
            f"{' or '.join(map(repr, absent))}, so that is not checked."
            f"{_suggestion(absent[0], table.parameters)} Give its name in `recorded_gains` under [log]."
        )
    return [f"The log confirms the gains: {', '.join(confirmed)}."] * bool(confirmed) + notes


def refuse_changing_gains(table: Table, options: LogOptions, channels: Sequence[str]) -> None:
    """Whatever is named like a gain must hold still, or one score would blend two controllers."""
    for name in [*_changing_gains(table, ()), *filter(_GAIN_COLUMN.fullmatch, table.names)]:
        records, faults = find_records(table, options, name, channels, in_columns=True), []
        for known, record in records.items():
            try:
                if is_setting(record):
                    steady_value(table, options, known, record)
            except LogError as fault:
                faults.append(fault)
        if faults and len(faults) == len(records):  # else the one that held still may be this loop's
            raise faults[0]


def after_setting_up(
    table: Table, options: LogOptions, time: Array, setpoints: Sequence[Array], gains: Iterable[str]
) -> LogOptions:
    """With a window from the last gain that was set before any set-point moved, if the user gave none.

    A bag or a serial capture holds a gain only if it is set while recording, and that is part of setting up.
    """
    if options.window is not None or table.start is None or table.airborne is not None or not setpoints:
        return options
    # Switching a controller on, after which its set-point is no longer NaN, is a move too.
    moved = [(np.diff(values) != 0) & np.isfinite(values[1:]) for values in setpoints]
    begun = time[np.argmax(np.any(moved, axis=0))] if len(time) > 1 else time[0]
    names = _changing_gains(table, [options.recorded_gains.get(name, name) for name in gains])
    moments = [
        moment
        for name, record in table.parameters.items()
        if record.clock is not None and name.rpartition(":")[2] in names
        for moment in record.clock[1:][np.diff(record.values) != 0]
        if moment <= begun
    ]
    return replace(options, window=(float(max(moments)) - table.start, np.inf)) if moments else options


def _changing_gains(table: Table, named: Iterable[str]) -> list[str]:
    """The parameters that are set more than once and are gains, without their owners' names."""
    keys = {key(name.rpartition(":")[2]) for name in named}
    names = [name.rpartition(":")[2] for name, record in table.parameters.items() if len(record.values) > 1]
    return [name for name in dict.fromkeys(names) if _GAIN_PARAMETER.fullmatch(name) or key(name) in keys]


def _confirm(table: Table, options: LogOptions, known: str, record: Channel, name: str, value: float) -> str:
    found = steady_value(table, options, known, record)
    label = name if key(known) == key(name) else known
    if math.isnan(found):
        raise LogError(
            f"{table.source} sets {known} only after the window, so the window ran with another value than "
            "the one recorded. Give a window after the change."
        )
    allowed = max(_TOLERANCE * abs(value), min(record.rounding, _COARSEST * abs(value)))
    in_seconds = found * SECONDS.get(fold(record.unit), 1.0)  # "Td: 250 ms" may stand for 250 or for 0.25
    if abs(found - value) <= allowed or abs(in_seconds - value) <= _TOLERANCE * abs(value):
        return f"{label} = {found:.6g}"
    raise LogError(
        f"{table.source} was recorded with {label} = {found:.6g}, but the trial has {name} = {value:.6g}. "
        f"Give this trial's log, or tell the gains that really ran.{owner_hint(known)}"
    )


def _records_parameters(table: Table) -> bool:
    """A title such as "Rate = 4" does not make a text log one that records its gains."""
    return any(
        record.clock is not None or _GAIN_PARAMETER.fullmatch(name)
        for name, record in table.parameters.items()
    )


def _suggestion(name: str, known: Iterable[str]) -> str:
    spelled = {other.lower(): other for other in known if key(other) != key(name)}
    return re.sub(r"'(.*)'", lambda match: repr(spelled.get(match[1], match[1])), suggest(name, spelled))
