"""Reads CSV, TSV and serial captures. Libraries find the encoding and the dialect, and split the rows."""

import csv
import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv
from charset_normalizer import from_bytes

from gainsafe.errors import LogError
from gainsafe.logs.formats.arrow import arrow_channel
from gainsafe.logs.layout import HEAD_ROWS, find_layout
from gainsafe.logs.numbers import decimal_mark, is_value, parse_numbers, rounding
from gainsafe.logs.options import LogOptions
from gainsafe.logs.table import Channel, Table, check_rows

# A log has too few letters to tell one code page from another, so others need the `encoding` option.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252", "latin_1"]
_DELIMITERS = "\t;|, "  # the first that a line has: a comma may be a decimal mark, and a space padding
_CELL_CONTENT = re.compile(r'"[^"]*"|[\w.\'+-]+')
_LONGEST_LINE = 100_000
_COMMENT_MARK = re.compile(r"^\s*(?:#(?![A-Z/0]+[!?]|N/A)|//|%)+\s*")  # but not a spreadsheet's #DIV/0!
_COMMENT_LINE = re.compile(r"^[ \t]*(?:#(?![A-Z/0]+[!?]|N/A)|//|%).*", re.MULTILINE)
_MONITOR_STAMP = re.compile(r"^\d\d:\d\d:\d\d\.\d{3} -> ", re.MULTILINE)  # the Arduino IDE's time of arrival


def read_text(path: Path, options: LogOptions) -> Table:
    text = _decode(path, options.encoding)
    check_rows(path.name, text.count("\n") - HEAD_ROWS)
    delimiter, text = _dialect(path.name, text)
    sample = [_split(line, delimiter) for line in _sample(text)]
    width = Counter(len(row) for row in sample if any(map(is_value, row)) or len(sample) < 2).most_common(1)
    columns = width[0][0] if width else 1
    lines = text.split("\n", HEAD_ROWS)
    head = [_split(_COMMENT_MARK.sub("", line, 1), delimiter) for line in lines[:200]]
    if sum(len(row) == columns for row in head) < 20:
        head += [_split(_COMMENT_MARK.sub("", line, 1), delimiter) for line in lines[200:HEAD_ROWS]]
    layout = find_layout(path.name, head, sample, columns)
    body = text[sum(len(line) + 1 for line in lines[: layout.first_row]) :]
    del text, lines

    notes = list(layout.notes)
    if "#" in body or "%" in body or "/" in body:
        body, comments = _COMMENT_LINE.subn("", body)
        notes += [f"Skipped {comments} comment line(s)."] * bool(comments)
    body = _drop_partial_line(body, delimiter, columns, notes)

    usual = decimal_mark(cell for row in sample for cell in row)
    mark = options.decimal or usual or ("." if delimiter == "," else None)
    cells, odd = _parse(path.name, body, delimiter, columns, mark=mark)
    if odd:
        body = _mend(body, odd, delimiter, columns, len(layout.names), layout.first_row, notes)
        cells, _ = _parse(path.name, body, delimiter, columns, mark=mark)

    @cache
    def load(position: int) -> Channel:
        column = cells.column(position)
        name = layout.names[position]
        if pa.types.is_string(column.type):
            channel = parse_numbers(column.to_pylist(), name=name, decimal=options.decimal, usual=usual)
        else:
            channel = arrow_channel(column, name, options)
        printed = [rounding(row[position]) for row in sample if len(row) == columns and row[position]]
        return replace(channel, rounding=min(printed, default=0.0))

    return Table(
        source=path.name,
        names=layout.names[:columns],
        load=load,
        notes=tuple(notes),
        first_line=layout.first_row + 1,
        parameters=layout.settings,
    )


def read_cells(path: Path) -> list[list[str]]:
    """A small table's rows as typed, without blank and comment lines."""
    delimiter, text = _dialect(path.name, _COMMENT_LINE.sub("", _decode(path, None)))
    rows = [_split(line, delimiter) for line in text.split("\n")]
    return [row for row in rows if any(cell.strip() for cell in row)]


def _decode(path: Path, encoding: str | None) -> str:
    data = path.read_bytes()
    try:
        if encoding:
            text = data.decode(encoding)
        else:
            text = str(
                from_bytes(data, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False).best()
            )
    except (LookupError, UnicodeDecodeError) as error:
        raise LogError(
            f"{path.name} cannot be read as {encoding!r} ({error}). Give its true encoding."
        ) from error
    text = text.lstrip("\ufeff").replace("\0", "").removesuffix("\x1a")
    if "\r" in text:
        text = re.sub(r"\r+\n|\r", "\n", text)
    if not text or text.isspace():
        raise LogError(f"{path.name} is empty. Check that the run was logged, and give that file.")
    if " -> " in text[:20_000]:
        text = _MONITOR_STAMP.sub("", text)
    return _one_row_a_line(text) if '"' in text else text


def _one_row_a_line(text: str) -> str:
    """Joins a quoted cell that spans a few lines. A stray quote goes, lest it swallow the rows after it."""
    lines = text.split("\n")
    unclosed = [number for number, line in enumerate(lines) if line.count('"') % 2]
    while unclosed:
        last = unclosed.pop()
        if unclosed and last - unclosed[-1] <= 3:
            first = unclosed.pop()
            lines[first : last + 1] = [" ".join(lines[first : last + 1])] + [""] * (last - first)
        elif last < len(lines) - 1:
            lines[last] = lines[last].replace('"', "")
    return "\n".join(lines)


def _sample(text: str) -> list[str]:
    """Some 30 whole lines with digits, spread over the later part of the file, where titles are rare."""
    starts = {text.rfind("\n", 0, len(text) * part // 80) + 1 for part in range(48, 79)}
    lines = [text[start : start + _LONGEST_LINE].partition("\n")[0] for start in sorted(starts)]
    lines = [line for line in lines if re.search(r"\d", line) and not _COMMENT_MARK.match(line)] or lines
    numeric = [line for line in lines if sum(map(str.isdigit, line)) > sum(map(str.isalpha, line))]
    return numeric if 5 * len(numeric) >= len(lines) else lines


def _dialect(source: str, text: str) -> tuple[str, str]:
    """The delimiter, and the text. Columns that are lined up with spaces come back split by tabs."""
    lines = _sample(text)
    if max(map(len, lines)) >= _LONGEST_LINE:
        raise LogError(
            f"{source} has a line of over {_LONGEST_LINE:,} characters. Give one row for each sample."
        )
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_DELIMITERS)
    votes: Counter[str] = Counter()  # line by line, because one stray line makes the sniffer give up
    for shape, count in Counter(_CELL_CONTENT.sub("0", line.strip(" ")[:300]) for line in lines).items():
        with suppress(csv.Error):
            votes[sniffer.sniff(shape, _DELIMITERS).delimiter] += count
    delimiter = max(_DELIMITERS, key=votes.__getitem__)
    if delimiter != " ":
        return delimiter, text
    return "\t", re.sub(r" +(?![ (\[])", "\t", re.sub(r"(?m)^ +| +$", "", text))


def _split(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line[:_LONGEST_LINE]], delimiter=delimiter, skipinitialspace=True), [])


def _drop_partial_line(body: str, delimiter: str, width: int, notes: list[str]) -> str:
    """A last line with no line end is cut off if it lacks cells, or its last is shorter than the others'."""
    last = body[body.rfind("\n") + 1 :]
    if not last.strip():
        return body[: len(body) - len(last)]
    cells = _split(last, delimiter)
    earlier = [_split(line, delimiter) for line in body[-20 * (len(last) + 10) :].split("\n")[1:-1]]
    lengths = {len(row[-1]) for row in earlier if len(row) == width}
    shorter = bool(lengths) and len(cells[-1]) < min(lengths) and (len(lengths) == 1 or not cells[-1])
    if len(cells) < width or last.count('"') % 2 or shorter:
        notes.append(f"The partial last line, {last[:60]!r}, is cut off and was dropped.")
        return body[: -len(last)]
    return body + "\n"


def _parse(source: str, body: str, delimiter: str, width: int, *, mark: str | None) -> tuple[Any, set[str]]:
    """One row for each line that has `width` cells, and the other lines. With no mark, cells stay text."""
    odd: set[str] = set()

    def skip(row: Any) -> str:
        odd.add(row.text)
        return "skip"

    names = [str(position) for position in range(width)]
    try:
        cells = pyarrow.csv.read_csv(
            pa.py_buffer(body.encode() or b"\n"),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=len(body) > 4e6),
            pyarrow.csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False, invalid_row_handler=skip),
            pyarrow.csv.ConvertOptions(
                column_types=None if mark else dict.fromkeys(names, pa.string()), decimal_point=mark or "."
            ),
        )
    except pa.ArrowInvalid as error:
        raise LogError(f"{source} is not a table of numbers ({error}). Save it as plain CSV.") from error
    return cells, odd


def _mend(
    body: str, odd: set[str], delimiter: str, width: int, named: int, first_row: int, notes: list[str]
) -> str:
    """Trims data rows that carry a remark or a rare column, and blanks the lines that are not data."""
    lines, skipped = body.split("\n"), []
    for position in [position for position, line in enumerate(lines) if line in odd]:
        cells = _split(lines[position], delimiter)
        data = len(cells) > width and 2 * sum(map(is_value, cells[:width])) > width
        if data and not any(map(is_value, cells[named:])):
            lines[position] = delimiter.join('"' + cell.replace('"', "") + '"' for cell in cells[:width])
            continue
        if any(cell.strip() for cell in cells):
            skipped.append(f"line {first_row + position + 1}, {lines[position][:60]!r}")
        lines[position] = ""
    if skipped:
        notes.append(
            f"Skipped {len(skipped):,} line(s) that are not rows of {width} cells; the first is {skipped[0]}."
        )
    return "\n".join(lines)
