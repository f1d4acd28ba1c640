"""Guesses a log's columns from how the signals behave, because headers are often wrong."""

import numpy as np

from gainsafe.errors import LogError
from gainsafe.log import Array
from gainsafe.logs.clock import default_time
from gainsafe.logs.names import key, matches, split_unit
from gainsafe.logs.options import Column, Columns, LogOptions
from gainsafe.logs.table import Table

_FLIGHT_LOOPS = (  # set-point, output, input
    ("vehicle_local_position_setpoint.x", "vehicle_local_position.x", None),
    ("RATE.RDes", "RATE.R", "RATE.ROut"),
    ("ATT.DesRoll", "ATT.Roll", None),
)
_INPUT_NAMES = ("input", "u", "output", "out", "pwm", "duty", "control", "effort", "command", "op", "mv")
_MAX_CHANNELS = 60


def suggest_columns(table: Table) -> tuple[LogOptions, Columns]:
    """Best guesses, for the user to check. None where there is no guess."""
    for setpoint, output, applied in _FLIGHT_LOOPS:
        if {setpoint, output} <= set(table.names):
            return LogOptions(), Columns(setpoint, output, applied if applied in table.names else None)

    signals = _signals(table)
    own_clocks = table.start is not None
    time = None if own_clocks else default_time(table)
    if time is None and not own_clocks:
        time = next((n for n, values in signals.items() if np.all(np.diff(values) > 0)), None)
    signals.pop(-1 if time is None else time, None)

    named = [(matches(table.names, role) or [-1])[0] for role in ("setpoint", "output")]
    pairs = [
        (_misfit(signals[r], signals[y]) / (3 if [r, y] == named else 1), r, y)
        for r in signals
        for y in signals
        if r != y and _changes(signals[r]) < _changes(signals[y])
    ]
    pairs = [pair for pair in pairs if pair[0] < 1.5]
    chosen: list[int | None] = [None, None, None]
    if pairs:
        _, r, y = min(pairs)
        others = [n for n in signals if n not in (r, y) and _changes(signals[n]) > 0]
        called = [n for name in _INPUT_NAMES for n in others if key(split_unit(table.names[n])[0]) == name]
        chosen = [r, y, called[0] if called else others[0] if len(others) == 1 else None]
    return LogOptions(time=_column(table, time)), Columns(*(_column(table, n) for n in chosen))


def _signals(table: Table) -> dict[int, Array]:
    """The numeric channels, each cut down to 500 points spread over its length."""
    signals = {}
    for position in range(min(len(table.names), _MAX_CHANNELS)):
        try:
            values = table.load(position).values
        except LogError:
            continue
        values = values[np.isfinite(values)]
        if len(values) > 1:
            signals[position] = values[np.linspace(0, len(values) - 1, 500).astype(int)]
            if np.all(np.diff(values) > 0):
                signals[position] = np.linspace(values[0], values[-1], 500)
    return signals


def _changes(values: Array) -> int:
    return int(np.count_nonzero(np.diff(values)))


def _misfit(setpoint: Array, output: Array) -> float:
    """Small where the output stays near the set-point, and the set-point holds its levels."""
    reach = max(np.ptp(setpoint), abs(setpoint[0] - output[0]) if np.ptp(setpoint) == 0 else 0)
    distance = np.mean(np.abs(setpoint - output)) / reach if reach else np.inf
    unrelated = 1 - np.corrcoef(setpoint, output)[0, 1] if np.ptp(setpoint) else 0.5
    return float(distance + 0.3 * unrelated + _changes(setpoint) / len(setpoint))


def _column(table: Table, position: int | None) -> Column | None:
    if position is None:
        return None
    name = table.names[position]
    return position + 1 if name == f"column {position + 1}" or table.names.count(name) > 1 else name
