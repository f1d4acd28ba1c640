"""A DataFlash file's records as arrays. pymavlink reads the formats and finds each record."""

import io
from contextlib import redirect_stderr, redirect_stdout
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from gainsafe.errors import import_extra
from gainsafe.log import Array

_HEADER = 3  # bytes before a record's fields


class Records:
    """Holds the file's bytes, and not the file, which Windows could not delete while it is mapped."""

    def __init__(self, path: Path) -> None:
        library = import_extra("pymavlink.DFReader", "ardupilot")
        # The search for a GPS time would decode the whole of a log that has none.
        indexer = type("Indexer", (library.DFReader_binary,), {"init_clock": lambda _: None})
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):  # a line for each bad byte
            reader = indexer(str(path))
        reader.data_map.close()
        reader.filehandle.close()
        self._codes = library.FORMAT_TO_STRUCT
        self._bytes = np.fromfile(path, np.uint8)
        self.formats: dict[str, Any] = {}
        self._offsets = {}
        for number, form in reader.formats.items():
            offsets = np.array(reader.offsets[number], dtype=np.intp)
            if len(offsets := offsets[offsets + form.len <= len(self._bytes)]):  # less one that is cut off
                self.formats[form.name], self._offsets[form.name] = form, offsets

    def fields(self, kind: str) -> dict[str, str]:
        """Each field's format character; none if the log has no such record."""
        form = self.formats.get(kind)
        return dict(zip(form.columns, form.format, strict=False)) if form else {}

    def values(self, kind: str, field: str) -> Any:
        """Numbers as floats in their logged unit, or text."""
        form = self.formats[kind]
        position = form.columns.index(field)
        types = [_dtype(self._codes[code][0]) for code in form.format[: position + 1]]
        start = _HEADER + sum(earlier.itemsize for earlier in types[:-1])
        windows = np.lib.stride_tricks.sliding_window_view(self._bytes, types[-1].itemsize)
        values = windows[self._offsets[kind] + start].view(types[-1])[:, 0]
        if values.dtype.kind == "S":
            return np.array([text.partition(b"\0")[0].decode(errors="replace") for text in values.tolist()])
        with np.errstate(invalid="ignore"):  # a signalling NaN
            return values.astype(float) * (form.msg_mults[position] or 1)

    def clock(self, kind: str) -> Array:
        """Seconds from boot. A record with no time, as before version 3.3, has that of the one before it."""
        if (own := self._own_clock(kind)) is not None:
            return own
        offsets, times = self._timeline
        return times[np.maximum(np.searchsorted(offsets, self._offsets[kind]) - 1, 0)]

    @cached_property
    def start(self) -> float:
        """The first time in the file."""
        for kind in sorted(self.formats, key=lambda kind: self._offsets[kind][0]):
            if (clock := self._own_clock(kind)) is not None and clock[0] > 0:
                return float(clock[0])
        return 0.0

    def _own_clock(self, kind: str) -> Array | None:
        if "TimeUS" in self.fields(kind):
            return self.values(kind, "TimeUS") * 1e-6
        if "TimeMS" in self.fields(kind) and not kind.startswith("GPS"):  # whose TimeMS is into the GPS week
            return self.values(kind, "TimeMS") * 1e-3
        return None

    @cached_property
    def _timeline(self) -> tuple[Any, Array]:
        clocks = {kind: clock for kind in self.formats if (clock := self._own_clock(kind)) is not None}
        offsets = np.concatenate([[0], *(self._offsets[kind] for kind in clocks)])
        order = np.argsort(offsets, kind="stable")
        return offsets[order], np.concatenate([[self.start], *clocks.values()])[order]


def _dtype(code: str) -> np.dtype[Any]:
    """NumPy's type for one field of a `struct` format."""
    return np.dtype("S" + code[:-1] if code.endswith("s") else "<" + code)
