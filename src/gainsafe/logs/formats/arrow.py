"""Turns Arrow's columns into channels."""

from typing import Any

import numpy as np
import pyarrow as pa

from gainsafe.log import Array
from gainsafe.logs.formats.memory import array_channel
from gainsafe.logs.names import SECONDS
from gainsafe.logs.options import LogOptions
from gainsafe.logs.table import Channel


def arrow_channel(column: Any, name: str, options: LogOptions) -> Channel:
    """Stamps and durations are in seconds, and any other type is read as its text would be."""
    kind = column.type
    if pa.types.is_floating(kind):
        return Channel(_floats(column, f"f{kind.byte_width}"))
    if pa.types.is_integer(kind):
        return Channel(_floats(column, str(kind)))
    if pa.types.is_timestamp(kind) or pa.types.is_duration(kind):
        return Channel(_floats(column, "int64") * SECONDS[kind.unit], unit="s")
    return array_channel(np.fromiter(column.to_pylist(), dtype=object, count=len(column)), name, options)


def _floats(column: Any, dtype: str) -> Array:
    """Straight from Arrow's buffers, because `to_numpy` imports pandas wherever that is installed."""
    if not (count := len(column)):
        return np.empty(0)
    valid, data = pa.concat_arrays(column.chunks).buffers()  # a copy, which starts at its first row
    values = np.frombuffer(data, dtype, count).astype(float, copy=False)
    if column.null_count:
        present = np.unpackbits(np.frombuffer(valid, np.uint8), count=count, bitorder="little")
        values = np.where(present, values, np.nan)
    return values
