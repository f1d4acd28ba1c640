"""Reads Betaflight's blackbox, through orangebox. Rates are in °/s, and a PID term's range is 1000."""

import logging
from array import array
from pathlib import Path
from typing import Any

import numpy as np

from gainsafe.errors import LogError, import_extra
from gainsafe.logs.angles import AXES
from gainsafe.logs.options import LogOptions
from gainsafe.logs.table import Channel, Table, chosen_run

_FINE = ("gyroADC", "gyroUnfilt", "setpoint", "rcCommand")  # ten times finer with blackbox_high_resolution
# A header that lists a value for each axis -> the name that `set` takes.
_PER_AXIS = {"feedforward_weight": "f", "ff_weight": "f", "d_min": "d_min", "d_max": "d_max"}


def read_blackbox(path: Path, options: LogOptions) -> Table:
    """A file from the flight controller's flash holds one log for each time that it was armed."""
    orangebox = import_extra("orangebox", "betaflight")
    logging.getLogger("orangebox").setLevel(logging.CRITICAL)  # it prints a line for each unknown event
    parser = orangebox.Parser.load(str(path))
    count = parser.reader.log_count
    run, source = chosen_run(path.name, count, options)
    parser.set_log_index(run)
    names = [field.name for field in parser.reader.field_defs[orangebox.types.FrameType.INTRA]]
    numbers = array("d")
    notes = [f"Read {source}. For another, give --run, or `run` under [log]."] * (count > 1)
    try:
        for frame in parser.frames():
            numbers.extend(frame.data[: len(names)])
    except (RuntimeError, IndexError, TypeError, ValueError):  # how it meets a frame that is cut off
        notes.append("The log ends in a damaged frame, as after a power loss; what comes before it is read.")
    rows = np.frombuffer(numbers)[: len(numbers) // len(names) * len(names)].reshape(-1, len(names))
    if len(rows) < 2:
        raise LogError(f"{source} holds no frames." + " Choose another with --run." * (count > 1))
    columns = dict(zip(names, rows.T, strict=True))
    if parser.headers.get("blackbox_high_resolution"):
        columns |= {name: values / 10 for name, values in columns.items() if name.startswith(_FINE)}
    for n in range(3):
        if terms := [columns[name] for term in "PIDF" if (name := f"axis{term}[{n}]") in columns]:
            columns[f"axisSum[{n}]"] = np.sum(terms, axis=0)
    channels = {name: Channel(values, unit="us" * (name == "time")) for name, values in columns.items()}
    return Table(
        source=source,
        names=tuple(channels),
        load=list(channels.values()).__getitem__,
        notes=tuple(notes),
        parameters={name: Channel(np.array([float(x)])) for name, x in _settings(parser.headers).items()},
    )


def _settings(headers: dict[str, Any]) -> dict[str, float]:
    """The header's numbers, and its gains under the names that `set` takes."""
    settings = {name: value for name, value in headers.items() if isinstance(value, int | float)}
    for n, axis in enumerate(AXES):
        settings |= {
            f"{term}_{axis}": x for term, x in zip("pid", headers.get(f"{axis}PID", ()), strict=False)
        }
        for header, name in _PER_AXIS.items():
            if isinstance(values := headers.get(header), list) and len(values) == len(AXES):
                settings[f"{name}_{axis}"] = values[n]
    return settings
