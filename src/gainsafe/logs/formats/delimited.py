"""Reads CSV, TSV and serial captures. PyArrow splits the rows and converts the numbers and ISO dates."""

import re
from dataclasses import replace
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import csv

from gainsafe.logs.formats.arrow import arrow_channel
from gainsafe.logs.formats.header import find_header
from gainsafe.logs.formats.lines import (
    COMMENT,
    cells,
    lines,
    mended,
    sniff,
    uncommented,
    without_partial_line,
)
from gainsafe.logs.numbers import parse_numbers, proven_mark
from gainsafe.logs.options import Layout, LogOptions, Mark
from gainsafe.logs.printed import rounding
from gainsafe.logs.table import Channel, Table, check_rows

_BLOCK = 1 << 20  # bytes that one thread parses at a time; no line may be longer


def read(source: str, text: str, options: LogOptions, file: Path | None = None) -> Table:
    """The table in `text`.

    With `file`, the text is only its head, and the rows are streamed from the file. If they are not as plain
    as the head's, ArrowInvalid is raised, and the caller must give the whole text.
    """
    text, delimiter, sample = sniff(source, text)
    header = find_header(source, (cells(uncommented(line), delimiter) for line in lines(text)), sample)
    above = "".join(islice(lines(text), header.first_row))
    body, notes, width = text[len(above) :], list(header.notes), len(sample[0])
    if any(mark[0] in body and mark in body for mark in ("#", "%", "//")):
        body, comments = COMMENT.subn("", body)
        notes += [f"Skipped {comments} comment line(s)."] * bool(comments)
    body, quoted = without_partial_line(body, delimiter, width, notes), '"' in body
    mark = options.decimal or _mark(sample, delimiter, quoted, options.layout)
    number = pa.float64() if mark else pa.int64()
    plain = [number if cell.strip(" +-").replace(mark or ".", "").isdigit() else None for cell in sample[0]]
    if file:
        if quoted or len(above) + len(body) < len(text):
            raise pa.ArrowInvalid("Quotes or comments")
        with pa.OSFile(str(file)) as stream:
            columns = _parse(stream, delimiter, mark, plain, skip=len(re.findall(r"\r\n?|\n", above)))
    else:
        try:
            columns = _parse(body, delimiter, mark, plain)
        except pa.ArrowInvalid:  # some line or cell is not like the sample's
            body = mended(body, delimiter, width, len(header.names), header.first_row, notes)
            columns = _parse(body, delimiter, mark, [None] * width)
    check_rows(source, columns.num_rows)

    @cache
    def load(position: int) -> Channel:
        column, name = columns.column(position), header.names[position]
        if pa.types.is_string(column.type):
            channel = parse_numbers(column.to_pylist(), name=name, decimal=options.decimal, usual=mark)
        else:
            channel = arrow_channel(column, name, options)
        printed = {row[position] for row in sample}  # a gain holds still, and its digits count
        return replace(channel, rounding=min(map(rounding, printed))) if len(printed) < 3 else channel

    names = header.names[:width]
    return Table(
        source=source,
        names=names,
        load=load,
        notes=tuple(notes),
        first_line=header.first_row + 1,
        parameters=header.settings,
        layout=Layout(delimiter=delimiter, decimal=mark, columns=names if header.named else ()),
    )


def _mark(sample: list[list[str]], delimiter: str, quoted: bool, first: Layout | None) -> Mark | None:
    """The file's own decimal mark, else that of the study's first log. Between commas it is a point."""
    if delimiter == "," and not quoted:
        return "."
    earlier = first.decimal if first and first.delimiter == delimiter else None
    return proven_mark(chain(*sample)) or earlier or ("." if delimiter == "," else None)


def _parse(rows: Any, delimiter: str, mark: Mark | None, types: list[Any], skip: int = 0) -> Any:
    """A row for each line of a text or a file. Arrow infers a type that is None, if the mark is known."""
    stated = {str(position): kind or (None if mark else pa.string()) for position, kind in enumerate(types)}
    quoted = isinstance(rows, str) and '"' in rows
    columns = csv.read_csv(
        pa.py_buffer(rows.encode(errors="replace") or b"\n") if isinstance(rows, str) else rows,
        csv.ReadOptions(column_names=list(stated), skip_rows=skip, block_size=_BLOCK),
        csv.ParseOptions(delimiter=delimiter, quote_char=quoted and '"', ignore_empty_lines=False),
        csv.ConvertOptions(
            column_types={name: kind for name, kind in stated.items() if kind},
            decimal_point=mark or ".",
            null_values=[""],
        ),
    )
    if pa.binary() in columns.schema.types or (quoted and columns.num_rows < rows.count("\n")):
        raise pa.ArrowInvalid("Text that is not UTF-8, or a quote that joins lines")
    return columns
