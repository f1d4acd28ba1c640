"""Reads MATLAB files, through SciPy: vectors, the columns of matrices, and the fields of structs."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io.matlab import loadmat, matfile_version

from gainsafe.errors import LogError
from gainsafe.log import Array
from gainsafe.logs.options import LogOptions
from gainsafe.logs.table import Channel, Table, check_rows

_MAX_COLUMNS = 200  # a wider matrix is an image or a model, not signals


def read_matlab(path: Path, options: LogOptions) -> Table:
    """Structs that each hold a `time`, as Simulink's "structure with time" does, keep their own clocks."""
    if matfile_version(path, appendmat=False)[0] == 2:
        raise LogError(f"{path.name} is a MATLAB 7.3 file. Save it again with save('{path.name}', '-v7').")
    variables = loadmat(path, appendmat=False, simplify_cells=True)
    found = dict(
        pair for name, value in variables.items() if name[0] != "_" for pair in _walk(name, value, None)
    )
    channels = {name: channel for name, channel in found.items() if len(channel.values) > 1}
    if not channels:
        raise LogError(
            f"{path.name} holds no numeric vectors. Tables and timeseries are MATLAB objects, which only "
            "MATLAB can read: save their columns as plain arrays, or as a struct."
        )
    check_rows(path.name, max(len(channel.values) for channel in channels.values()))
    clocks = {id(channel.clock): channel.clock for channel in channels.values() if channel.clock is not None}
    if len(clocks) < 2:  # one clock is just a time column, which may state its unit
        channels, clocks = {name: replace(channel, clock=None) for name, channel in channels.items()}, {}
    return Table(
        source=path.name,
        names=tuple(channels),
        load=list(channels.values()).__getitem__,
        start=min((float(clock[0]) for clock in clocks.values()), default=None),
        parameters={
            name.rpartition(".")[2]: channel for name, channel in found.items() if len(channel.values) == 1
        },
    )


def _walk(name: str, value: Any, clock: Array | None) -> Iterator[tuple[str, Channel]]:
    if isinstance(value, dict):
        time = np.asarray(value.get("time", value.get("Time", [])))
        if time.ndim == 1 and time.size > 1 and time.dtype.kind in "fiu":
            clock = time.astype(float)
        for field, inner in value.items():
            yield from _walk(f"{name}.{field}", inner, clock)
    elif isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype == object):
        for number, inner in enumerate(np.ravel(value) if isinstance(value, np.ndarray) else value, 1):
            yield from _walk(f"{name}({number})", inner, clock)
    elif (array := np.atleast_1d(value)).dtype.kind in "fiub" and array.size:
        if array.ndim == 1:
            yield (
                name,
                Channel(
                    array.astype(float), clock if clock is not None and len(clock) == len(array) else None
                ),
            )
        elif array.ndim == 2 and min(array.shape) <= _MAX_COLUMNS:
            for number, column in enumerate(array.T if len(array) >= array.shape[1] else array, 1):
                yield from _walk(f"{name}({number})", column, clock)
