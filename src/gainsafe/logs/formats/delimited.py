"""Reads CSV, TSV and serial captures. PyArrow splits the rows and converts the plain numbers."""

import re
from collections import Counter
from dataclasses import replace
from functools import cache
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from gainsafe.errors import LogError
from gainsafe.logs.formats import lines, monitor
from gainsafe.logs.formats.arrow import arrow_channel
from gainsafe.logs.formats.header import HEAD_ROWS, Header, find_header
from gainsafe.logs.formats.text import as_utf8
from gainsafe.logs.numbers import is_value, parse_numbers, proven_mark, rounding
from gainsafe.logs.options import Layout, LogOptions, Mark
from gainsafe.logs.table import Channel, Table, check_rows
from gainsafe.metrics.cleaning import MAX_SAMPLES

_USUAL_HEAD = 40  # lines within which the data begins in most files
_THREADED = 1_000_000  # bytes from which threads pay for their start


def read(source: str, data: bytes, options: LogOptions) -> Table:
    data, stamps = monitor.take_stamps(data)
    delimiter, data, sample = lines.delimited(source, data)
    if len(data) > MAX_SAMPLES * min(len("".join(row)) for row in sample):  # else it is checked when parsed
        check_rows(source, data.count(b"\n") - HEAD_ROWS)
    widths = Counter(len(row) for row in sample if any(map(is_value, row)) or len(sample) < 2)
    width = widths.most_common(1)[0][0] if widths else 1
    header, start = _header(source, data, delimiter, sample, width)

    notes = list(header.notes)
    if any(data.find(mark[:1], start) >= 0 and data.find(mark, start) >= 0 for mark in (b"#", b"%", b"//")):
        (data, comments), start = lines.COMMENT_LINE.subn(b"", data[start:]), 0
        notes += [f"Skipped {comments} comment line(s)."] * bool(comments)
    body = memoryview(data)[start : lines.end_of_rows(data, delimiter, width, notes)]
    mark = options.decimal or _mark(sample, delimiter, options.layout)
    cells, odd = _parse(source, body, delimiter, width, mark)
    if odd:
        mended = lines.mend(bytes(body), odd, delimiter, width, len(header.names), header.first_row, notes)
        cells, _ = _parse(source, memoryview(mended), delimiter, width, mark)
    check_rows(source, cells.num_rows)

    @cache
    def load(position: int) -> Channel:
        if position == width:  # a line that holds no number is no sample, and has no time
            held = np.any([np.isfinite(load(n).values) for n in range(width)], axis=0)
            return monitor.time_channel(
                [x * bool(y) for x, y in zip(stamps[header.first_row :], held, strict=False)]
            )
        column, name = cells.column(position), header.names[position]
        if pa.types.is_string(column.type):
            channel = parse_numbers(column.to_pylist(), name=name, decimal=options.decimal, usual=mark)
        else:
            channel = arrow_channel(column, name, options)
        # Only a column that holds still can be a gain, whose digits count.
        printed = {row[position] for row in sample if len(row) == width and row[position]}
        return replace(channel, rounding=min(map(rounding, printed))) if 0 < len(printed) < 5 else channel

    names = header.names[:width] + (monitor.NAME,) * bool(stamps)
    return Table(
        source=source,
        names=names,
        load=load,
        notes=tuple(notes),
        first_line=header.first_row + 1,
        parameters=header.settings,
        layout=Layout(delimiter=delimiter, decimal=mark, columns=names if header.named else ()),
    )


def read_cells(path: Path) -> list[list[str]]:
    """A small table's rows as typed, without blank and comment lines."""
    delimiter, data, _ = lines.delimited(path.name, lines.COMMENT_LINE.sub(b"", as_utf8(path, None)))
    rows = [lines.split(lines.text(line), delimiter) for line in data.split(b"\n")]
    return [row for row in rows if any(cell.strip() for cell in row)]


def _header(
    source: str, data: bytes, delimiter: str, sample: list[list[str]], width: int
) -> tuple[Header, int]:
    """With the offset of the first row. Most files need only their first few lines looked at."""
    for count in (_USUAL_HEAD, HEAD_ROWS):
        top = list(islice(BytesIO(data), count))
        head = [lines.split(lines.COMMENT_MARK.sub("", lines.text(line), 1), delimiter) for line in top]
        if all(len(row) == width and any(map(is_value, row)) for row in head[-20:]) and _alike(
            head[-1], sample
        ):
            break
    header = find_header(source, head, sample, width)
    return header, sum(map(len, top[: header.first_row]))


def _alike(row: list[str], sample: list[list[str]]) -> bool:
    return list(map(is_value, row)) in [list(map(is_value, other)) for other in sample[:3]]


def _mark(sample: list[list[str]], delimiter: str, first: Layout | None) -> Mark | None:
    """The file's own decimal mark, else that of an earlier log of its kind."""
    cells = [cell for row in sample for cell in row]
    if delimiter == "," and not any(re.search(r"\d,\d", cell) for cell in cells):
        return "."
    earlier = first.decimal if first and first.delimiter == delimiter else None
    return proven_mark(cells) or earlier or ("." if delimiter == "," else None)


def _parse(
    source: str, body: memoryview, delimiter: str, width: int, mark: Mark | None
) -> tuple[Any, set[bytes]]:
    """One row for each line that has `width` cells, and the other lines. With no mark, cells stay text."""
    odd: set[bytes] = set()

    def skip(row: Any) -> str:
        odd.add(row.text.encode())
        return "skip"

    names = [str(position) for position in range(width)]
    try:
        cells = pyarrow.csv.read_csv(
            pa.py_buffer(body or b"\n"),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=len(body) > _THREADED),
            pyarrow.csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False, invalid_row_handler=skip),
            pyarrow.csv.ConvertOptions(
                column_types=None if mark else dict.fromkeys(names, pa.string()),
                decimal_point=mark or ".",
                null_values=[""],
            ),
        )
    except pa.ArrowInvalid as error:
        raise LogError(f"{source} is not a table of numbers ({error}). Save it as plain CSV.") from error
    return cells, odd
