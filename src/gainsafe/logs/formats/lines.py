"""Splits delimited text into lines and cells, through Python's `csv`."""

import csv
import re
from collections.abc import Iterator
from functools import lru_cache
from statistics import mode

from gainsafe.errors import LogError
from gainsafe.logs.numbers import is_value

COMMENT = re.compile(r"^[ \t]*(?:#(?![A-Z/0]+[!?]|N/A)|//|%)+[ \t]*([^\r\n]*)", re.MULTILINE)  # not #DIV/0!
# One line, or the few that a short quoted cell spans. A stray quote swallows nothing.
_LINE = re.compile(r'(?:[^"\r\n]++|(?<![^\s;|,])"[^"]{0,200}"(?![^\s;|,])|")++(?:\r\n?|\n)?|\r\n?|\n')
_CELL = re.compile(r'"[^"]*"|[^\t;|, ]+')
_LONGEST = 100_000  # characters in a line; `csv` takes no longer cell
_PLACES = [part / 16 for part in range(8, 16)]  # to sample a file at: its later half, where titles are rare


def lines(text: str, start: int = 0) -> Iterator[str]:
    """Each with its line end."""
    return (line[0] for line in _LINE.finditer(text, start))


def whole_lines(text: str) -> list[str]:
    """Without their line ends, and without a last one that is cut off."""
    return text.replace("\r", "").split("\n")[:-1]


def uncommented(line: str) -> str:
    """A header may be written as a comment."""
    return comment[1] if (comment := COMMENT.match(line)) else line


def cells(line: str, delimiter: str) -> list[str]:
    line = " ".join(line[:_LONGEST].splitlines())
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def sniff(source: str, text: str) -> tuple[str, str, list[list[str]]]:
    """The text, its delimiter, and a few typical rows of one width. Aligned columns are given tabs."""
    starts = sorted({text.rfind("\n", 0, int(place * len(text))) + 1 for place in _PLACES})
    sample = [next(lines(text, start)).strip(" \r\n") for start in starts]
    if max(map(len, sample)) > _LONGEST:
        raise LogError(f"{source} has a line of over {_LONGEST:,} characters. Give one row for each sample.")
    sample = sorted(sample, key=lambda line: sum(map(str.isdigit, line)))[len(sample) // 2 :]  # no remarks
    delimiter = _delimiter(mode(_CELL.sub("0", line[:300]) for line in sample))
    if delimiter == " ":
        delimiter, text, sample = "\t", _with_tabs(text), [_with_tabs(line) for line in sample]
    rows = [cells(line, delimiter) for line in sample]
    width = mode(map(len, rows))
    return text, delimiter, [row for row in rows if len(row) == width]


@lru_cache
def _delimiter(punctuation: str) -> str:
    """The sniffer is shown one typical line, because a single stray one makes it give up."""
    sniffer = csv.Sniffer()
    sniffer.preferred = list("\t;|, ")  # a comma may be a decimal mark, and a space padding
    return sniffer.sniff(f"{punctuation} 0", "\t;|, ").delimiter  # a single column counts as aligned


def _with_tabs(aligned: str) -> str:
    """A unit in brackets stays with its name."""
    return re.sub(r" +(?![ (\[])", "\t", re.sub(r"(?m)^ +| +(?=\r|$)", "", aligned))


def without_partial_line(body: str, delimiter: str, width: int, notes: list[str]) -> str:
    """Drops a last line with no line end, if it lacks cells or its last cell is shorter than usual."""
    last = body[body.rfind("\n") + 1 :]
    if not last.strip():
        return body
    *earlier, row = (cells(line, delimiter) for line in body[-20 * (len(last) + 10) :].split("\n"))
    lengths = {len(other[-1]) for other in earlier[1:] if len(other) == width}
    if len(row) < width or (len(row[-1]) < min(lengths, default=0) and (len(lengths) == 1 or not row[-1])):
        notes.append(f"The partial last line, {last[:60]!r}, is cut off and was dropped.")
        return body.removesuffix(last)
    return body


def mended(body: str, delimiter: str, width: int, named: int, first_row: int, notes: list[str]) -> str:
    """Trims the rows that carry a remark or a rare column, and blanks the lines that are not rows."""
    rows, skipped = list(lines(body)), []
    for number, line in enumerate(rows):
        if '"' in line or line.count(delimiter) != width - 1 or line[-1] == "\r":
            row = cells(line, delimiter)
            remark = 2 * sum(map(is_value, row[:width])) > width and not any(map(is_value, row[named:]))
            if len(row) < width or (len(row) > width and not remark):
                if any(map(str.strip, row)):
                    skipped.append(f"line {first_row + number + 1}, {line.strip()[:60]!r}")
                row = []
            rows[number] = delimiter.join('"' + cell.replace('"', "") + '"' for cell in row[:width]) + "\n"
    if skipped:
        notes.append(
            f"Skipped {len(skipped):,} line(s) that are not {width} cells; the first is {skipped[0]}."
        )
    return "".join(rows)
