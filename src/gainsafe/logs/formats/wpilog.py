"""Reads WPILib's data logs, through wpiutil. A channel has its entry's name, and is written on change."""

import re
from array import array
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gainsafe.errors import LogError, import_extra
from gainsafe.logs.holding import held
from gainsafe.logs.modes import only_while_on
from gainsafe.logs.options import LogOptions
from gainsafe.logs.table import MAX_ELEMENTS, Channel, Table, by_position

_GETTERS = {"double": "getDouble", "float": "getFloat", "int64": "getInteger", "boolean": "getBoolean"}
_ENABLED = ("DS:enabled", "/DriverStation/Enabled")  # as WPILib and AdvantageKit name it
_GAIN = re.compile(r"(.*)/(k_?[pidfsvag])", re.IGNORECASE)


def read_wpilog(path: Path, options: LogOptions) -> Table:
    library = import_extra("wpiutil.log", "wpilib")
    data = memoryview(path.read_bytes())  # given a path, it would keep the file mapped
    reader = library.DataLogReader(data)
    if not reader.isValid():
        raise LogError(f"{path.name} is not a WPILib data log. Give the .wpilog that the robot wrote.")
    points: dict[str, array[float]] = {}  # time, value, time, ...
    for name, time, value in _numbers(reader):
        if name not in points:
            points[name] = array("d")
        points[name].extend((time, value))
    logged = {name: Channel(np.array(x[1::2]), np.array(x[::2])) for name, x in points.items()}
    end = max((max(x[::2]) for x in points.values()), default=0.0)
    enabled = next((logged[name] for name in _ENABLED if name in logged and logged[name].values.any()), None)

    def channel(name: str) -> Channel:
        """A disabled robot drives nothing, whichever entry is the set-point."""
        values = held(logged[name], end)
        return (
            values if enabled is None or name in _ENABLED else only_while_on(values, enabled, [0], "robot's")
        )

    loaders = {name: partial(channel, name) for name in logged}
    return Table(
        source=path.name,
        names=tuple(loaders),
        load=by_position(loaders),
        start=min((min(x[::2]) for x in points.values()), default=0.0),
        parameters={f"{m[1]}:{m[2]}": logged[name] for name in logged if (m := _GAIN.fullmatch(name))},
    )


def _numbers(reader: Any) -> Iterator[tuple[str, float, float]]:
    entries: dict[int, tuple[str, str]] = {}
    for record in reader:
        if record.isStart():
            start = record.getStartData()
            getter = _GETTERS.get(start.type.removesuffix("[]"), "")
            entries[start.entry] = start.name, getter and getter + "Array" * start.type.endswith("[]")
            continue
        name, getter = entries.get(record.getEntry(), ("", ""))
        time = record.getTimestamp() * 1e-6
        if not getter or time < 0:  # NetworkTables stamps a value from before the robot's start so
            continue
        try:
            value = getattr(record, getter)()
        except TypeError:  # a record of the wrong size
            continue
        if not isinstance(value, list):
            yield name, time, value
        elif len(value) <= MAX_ELEMENTS:
            yield from ((f"{name}[{index}]", time, element) for index, element in enumerate(value))
