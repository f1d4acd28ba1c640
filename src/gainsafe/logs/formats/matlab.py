"""Reads MATLAB files: vectors, the columns of matrices, the fields of structs, timeseries and tables.

SciPy reads plain arrays up to version 7. Objects and version 7.3 need mat-io.
"""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io.matlab import MatlabOpaque, loadmat, matfile_version, varmats_from_mat

from gainsafe.errors import LogError, import_extra
from gainsafe.log import Array
from gainsafe.logs.formats.memory import array_channel
from gainsafe.logs.names import SECONDS
from gainsafe.logs.options import LogOptions
from gainsafe.logs.table import Channel, Table, check_rows

_MAX_COLUMNS = 200  # a wider matrix is an image or a model, not signals
_MAX_DEPTH = 12  # objects may refer to one another in a circle
_WITH_OBJECTS = "__function_workspace__"  # where a file keeps the contents of its objects


def read_matlab(path: Path, options: LogOptions) -> Table:
    """Structs that each hold a `time`, as Simulink's "structure with time" does, keep their own clocks."""
    with warnings.catch_warnings(action="ignore"):  # on classes and names that the libraries do not know
        variables, notes = _load(path)
    found: dict[str, Channel] = {}
    empty = []
    for name, value in variables.items():
        if name[0] != "_":
            found |= (own := dict(_walk(name, value, None, 0)))
            empty += [f"{name} ({value.classname})"] if not own and hasattr(value, "classname") else []
    notes += [f"Skipped the objects that hold no signals: {', '.join(empty)}."] * bool(empty)
    channels = {name: channel for name, channel in found.items() if len(channel.values) > 1}
    if not channels:
        raise LogError(
            " ".join([f"{path.name} holds no numeric vectors.", *notes, "Save the run's signals."])
        )
    check_rows(path.name, max(len(channel.values) for channel in channels.values()))
    clocks = {id(channel.clock): channel.clock for channel in channels.values() if channel.clock is not None}
    if len(clocks) == 1 and any(name.lower().endswith(".time") for name in channels):
        # One clock is just a time column, which may state its unit.
        channels, clocks = {name: replace(channel, clock=None) for name, channel in channels.items()}, {}
    return Table(
        source=path.name,
        names=tuple(channels),
        load=list(channels.values()).__getitem__,
        notes=tuple(notes),
        start=min((float(clock[0]) for clock in clocks.values()), default=None),
        parameters={
            name.rpartition(".")[2]: channel for name, channel in found.items() if len(channel.values) == 1
        },
    )


def _load(path: Path) -> tuple[dict[str, Any], list[str]]:
    if matfile_version(str(path), appendmat=False)[0] < 2:
        variables = loadmat(path, appendmat=False, simplify_cells=True)
        if _WITH_OBJECTS not in variables:
            return variables, []
        if find_spec("matio") is None:
            return {name: x for name, x in variables.items() if not isinstance(x, MatlabOpaque)}, [
                f"Skipped MATLAB's objects: {', '.join(_objects(path)) or 'those inside structs'}. To read "
                "them, run in gainsafe's source folder: pip install '.[matlab]'"
            ]
    return import_extra("matio", "matlab").load_from_mat(str(path)), []


def _objects(path: Path) -> Iterator[str]:
    """SciPy files every object under one name, so each variable is read alone."""
    with path.open("rb") as file:
        for _, part in varmats_from_mat(file):
            for value in loadmat(part).values():
                if isinstance(value, MatlabOpaque):
                    name, _, kind = value.tolist()[0][:3]
                    yield f"{name.decode()} ({kind.decode()})"


def _walk(name: str, value: Any, clock: Array | None, depth: int) -> Iterator[tuple[str, Channel]]:
    if depth > _MAX_DEPTH:
        return
    if getattr(value, "classname", "") == "timeseries" and isinstance(value.properties, dict):
        yield from _walk(name, value.properties.get("Data_"), _series_time(value.properties), depth + 1)
    elif (fields := _fields(value)) is not None:
        time = np.squeeze(fields.get("time", fields.get("Time", [])))
        if time.ndim == 1 and time.size > 1 and time.dtype.kind in "fiu":
            clock = time.astype(float)
        for field, inner in fields.items():
            yield from _walk(f"{name}.{field}", inner, clock, depth + 1)
    elif isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype.kind in "OV"):
        items = list(value.flat) if isinstance(value, np.ndarray) else value
        for number, inner in enumerate(items, 1):
            yield from _walk(name + f"({number})" * (len(items) > 1), inner, clock, depth + 1)
    elif (array := np.atleast_1d(np.squeeze(value))).dtype.kind in "fiubmM" and array.size:
        if array.ndim == 1:
            own = clock if clock is not None and len(clock) == len(array) else None
            yield name, replace(array_channel(array, name, LogOptions()), clock=own)
        elif array.ndim == 2 and min(array.shape) <= _MAX_COLUMNS:
            for number, column in enumerate(array.T if len(array) >= array.shape[1] else array, 1):
                yield from _walk(f"{name}({number})", column, clock, depth + 1)


def _fields(value: Any) -> dict[str, Any] | None:
    """Of a struct, a table or a timetable."""
    if isinstance(value, dict):
        return value
    if isinstance(value, np.void) and value.dtype.names:
        return {field: value[field] for field in value.dtype.names}
    if hasattr(value, "columns"):
        time = {"Time": value.index.to_numpy()} if value.index.dtype.kind in "mM" else {}
        return time | {str(field): column.to_numpy() for field, column in value.items()}
    return None


def _series_time(series: dict[str, Any]) -> Array:
    """An even clock is stored as its start, increment and length."""
    info = series["TimeInfo"].properties
    time = np.ravel(info.get("Time_", [])).astype(float)
    if not len(time) and np.size(info.get("Increment_", [])):
        start, increment, length = (
            float(np.ravel(info[key])[0]) for key in ("Start_", "Increment_", "Length")
        )
        time = start + increment * np.arange(min(length, np.size(series.get("Data_", []))))
    return time * SECONDS.get("".join(np.ravel(info.get("Units", []))), 1.0)
