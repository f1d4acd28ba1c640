"""Reads columns that are already in memory: a dict of sequences, or a DataFrame."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from gainsafe.errors import LogError
from gainsafe.logs.numbers import parse_numbers
from gainsafe.logs.options import LogOptions
from gainsafe.logs.printed import rounding_if_printed
from gainsafe.logs.table import Channel, Table, check_rows


def read_columns(source: Any, options: LogOptions) -> Table:
    """Single numbers in a dict, such as "kp": 2.0, are taken as the run's settings."""
    if isinstance(source, Mapping):
        items = list(source.items())
    elif hasattr(source, "columns") and hasattr(source, "items"):  # pandas, whose index may be the time
        items = list(source.items())
        index, name = source.index, source.index.name or "time"
        if (index.name is not None or index.dtype.kind in "fmM") and name not in source:
            items.append((name, index))
    elif hasattr(source, "columns"):
        items = [(name, source[name]) for name in getattr(source, "column_names", source.columns)]
    else:
        raise LogError(
            f"The log is a {type(source).__name__}. Give a path, a DataFrame, or a dict of columns such as "
            '{"time": ..., "setpoint": ..., "output": ...}.'
        )
    settings = {str(name): Channel(np.array([float(value)])) for name, value in items if _is_number(value)}
    items = [(str(name), value) for name, value in items if value is not None and not _is_number(value)]

    @cache
    def load(position: int) -> Channel:
        name, values = items[position]
        try:
            array = np.atleast_1d(np.asarray(values).squeeze())
        except ValueError as error:
            raise LogError(f"Column {name!r} has rows of different shapes. Give one number a row.") from error
        if array.ndim != 1:
            raise LogError(f"Column {name!r} has the shape {array.shape}. Give one number a row.")
        check_rows("The log", len(array))
        channel = array_channel(array, name, options)
        return replace(channel, rounding=rounding_if_printed(channel.values))

    return Table(source="The log", names=tuple(name for name, _ in items), load=load, parameters=settings)


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | np.integer | np.floating)


def array_channel(array: Any, name: str, options: LogOptions) -> Channel:
    if array.dtype.kind in "mM":
        elapsed = array - np.datetime64(0, "s") if array.dtype.kind == "M" else array
        return Channel(elapsed / np.timedelta64(1, "s"), unit="s")
    if array.dtype.kind in "fiub":
        return Channel(array.astype(float))
    cells = ["" if cell is None else str(cell).replace("<NA>", "") for cell in array.tolist()]
    typed = any(isinstance(cell, float) and cell == cell for cell in array[:100].tolist())
    return parse_numbers(cells, name=name, decimal=options.decimal, usual="." if typed else None)
