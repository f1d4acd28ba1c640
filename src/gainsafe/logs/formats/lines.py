"""The lines of a delimited file: their delimiter, and those that are not plain rows."""

import csv
import re
from collections import Counter

from gainsafe.errors import LogError
from gainsafe.logs.numbers import is_value

_DELIMITERS = "\t;|, "  # the first that a line has: a comma may be a decimal mark, and a space padding
_CELL_CONTENT = re.compile(r'"[^"]*"|[\w.\'+-]+')
_LONGEST_LINE = 100_000
COMMENT_MARK = re.compile(r"^\s*(?:#(?![A-Z/0]+[!?]|N/A)|//|%)+\s*")  # but not a spreadsheet's #DIV/0!
COMMENT_LINE = re.compile(rb"^[ \t]*(?:#(?![A-Z/0]+[!?]|N/A)|//|%).*", re.MULTILINE)


def text(line: bytes) -> str:
    return line[:_LONGEST_LINE].decode(errors="replace")


def split(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def _sample(data: bytes) -> list[str]:
    """Some 30 whole lines with digits, spread over the later part of the file, where titles are rare."""
    starts = {data.rfind(b"\n", 0, len(data) * part // 80) + 1 for part in range(48, 79)}
    lines = [text(data[start : _line_end(data, start)]) for start in sorted(starts)]
    lines = [line for line in lines if re.search(r"\d", line) and not COMMENT_MARK.match(line)] or lines
    numeric = [line for line in lines if sum(map(str.isdigit, line)) > sum(map(str.isalpha, line))]
    return numeric if 5 * len(numeric) >= len(lines) else lines


def _line_end(data: bytes, start: int) -> int:
    end = data.find(b"\n", start, start + _LONGEST_LINE)
    return start + _LONGEST_LINE if end < 0 else end


def delimited(source: str, data: bytes) -> tuple[str, bytes, list[list[str]]]:
    """The delimiter, the data with a row on each line, and some rows. Aligned columns get tabs."""
    if b'"' in data:
        quoted = data.find(b"\n", data.rfind(b'"')) + 1 or len(data)
        data = _one_row_a_line(data[:quoted]) + data[quoted:]
    lines = _sample(data)
    if max(map(len, lines)) >= _LONGEST_LINE:
        raise LogError(
            f"{source} has a line of over {_LONGEST_LINE:,} characters. Give one row for each sample."
        )
    # The sniffer sees the commonest punctuation alone, because one stray line makes it give up.
    shapes = Counter(_CELL_CONTENT.sub("0", line.strip(" ")[:300]) for line in lines)
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_DELIMITERS)
    try:
        delimiter = sniffer.sniff(max(shapes, key=lambda x: shapes[x] * len(x)), _DELIMITERS).delimiter
    except csv.Error:  # a single column
        delimiter = "\t"
    if delimiter == " ":
        delimiter, data = "\t", re.sub(rb" +(?![ (\[])", b"\t", re.sub(rb"(?m)^ +| +$", b"", data))
        lines = _sample(data)
    return delimiter, data, [split(line, delimiter) for line in lines]


def _one_row_a_line(data: bytes) -> bytes:
    """Joins a quoted cell that spans a few lines. A stray quote goes, lest it swallow the rows after it."""
    lines = data.split(b"\n")
    unclosed = [number for number, line in enumerate(lines) if line.count(b'"') % 2]
    while unclosed:
        last = unclosed.pop()
        if unclosed and last - unclosed[-1] <= 3:
            first = unclosed.pop()
            lines[first : last + 1] = [b" ".join(lines[first : last + 1])] + [b""] * (last - first)
        elif last < len(lines) - 1:
            lines[last] = lines[last].replace(b'"', b"")
    return b"\n".join(lines)


def end_of_rows(body: bytes, delimiter: str, width: int, notes: list[str]) -> int:
    """A last line with no line end is cut off if it lacks cells, or its last is shorter than the others'."""
    whole = body.rfind(b"\n") + 1
    last = text(body[whole:])
    if not last.strip():
        return whole
    cells = split(last, delimiter)
    earlier = [split(text(line), delimiter) for line in body[-20 * (len(last) + 10) :].split(b"\n")[1:-1]]
    lengths = {len(row[-1]) for row in earlier if len(row) == width}
    shorter = bool(lengths) and len(cells[-1]) < min(lengths) and (len(lengths) == 1 or not cells[-1])
    if len(cells) < width or last.count('"') % 2 or shorter:
        notes.append(f"The partial last line, {last[:60]!r}, is cut off and was dropped.")
        return whole
    return len(body)


def mend(
    body: bytes, odd: set[bytes], delimiter: str, width: int, named: int, first_row: int, notes: list[str]
) -> bytes:
    """Trims data rows that carry a remark or a rare column, and blanks the lines that are not data."""
    lines, skipped = body.split(b"\n"), []
    for position in [position for position, line in enumerate(lines) if line in odd]:
        cells = split(text(lines[position]), delimiter)
        data = len(cells) > width and 2 * sum(map(is_value, cells[:width])) > width
        if data and not any(map(is_value, cells[named:])):
            lines[position] = delimiter.join('"' + x.replace('"', "") + '"' for x in cells[:width]).encode()
            continue
        if any(cell.strip() for cell in cells):
            skipped.append(f"line {first_row + position + 1}, {text(lines[position])[:60]!r}")
        lines[position] = b""
    if skipped:
        notes.append(
            f"Skipped {len(skipped):,} line(s) that are not rows of {width} cells; the first is {skipped[0]}."
        )
    return b"\n".join(lines)
