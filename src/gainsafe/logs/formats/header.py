"""Finds the header and the first data row among a sheet's titles, comments and units."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gainsafe.errors import LogError
from gainsafe.logs.names import UNITS, fold, key, split_unit
from gainsafe.logs.numbers import NUMBER, is_value, rounding, tidy
from gainsafe.logs.table import Channel

Row = Sequence[str]

HEAD_ROWS = 2000  # the data must begin within this many rows
_SETTING = re.compile(
    r"\b([A-Za-z]\w*)\s*[=:\t]\s*([-+]?\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?)(?![.,]?\d|[:/-])(?= ?([^\W\d_]*))"
)
_TELLING = {"time", "timestamp", "setpoint", "output", "input"}


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...]  # as many as the header has, which may be more than `width`
    named: bool  # False where the names are only the columns' numbers
    first_row: int
    settings: dict[str, Channel]  # such as "Kp = 16" above the header
    notes: tuple[str, ...]


def find_header(source: str, head: Sequence[Row], sample: Sequence[Row], width: int) -> Header:
    """`head` is the first rows of the sheet, and `sample` some rows from the midst of its data."""
    counts = [count for row in sample if len(row) == width and (count := _values(row))]
    typical = int(np.quantile(counts, 0.25, method="lower")) if counts else 1

    def solid(number: int) -> bool:
        return len(head[number]) >= width and _values(head[number]) >= typical

    def begins_data(number: int) -> bool:
        ahead = range(number, min(number + 5, len(head)))
        return solid(number) and sum(map(solid, ahead)) >= min(3, len(ahead) - 1)

    start = first = next(filter(begins_data, range(len(head))), -1)
    if start < 0:
        raise LogError(
            f"{source} has no rows of numbers in its first {len(head)} lines. Give the log of a run, "
            "with one row for each sample."
        )
    titles = [n for n in range(first) if _is_header(head[n], typical)]
    headers = [n for n in titles if not _is_units(head[n])] or titles
    if not headers:
        while first and len(head[first - 1]) == width and 2 * _values(head[first - 1]) > typical:
            first -= 1
        labels = [NUMBER.fullmatch(tidy(cell)) for cell in head[start][:width]]
        return _header([(label and label["label"]) or "" for label in labels], head[:first], first)

    telling = [n for n in headers if any(key(split_unit(cell)[0]) in _TELLING for cell in head[n])]
    header = (telling or headers)[-1]
    names = [cell.strip().strip('"') for cell in head[header]]
    names += [""] * (width - len(names))
    if header + 1 < first and _is_units(head[header + 1]):
        for position, cell in enumerate(head[header + 1][: len(names)]):
            unit = cell.strip(" ()[]-")
            if unit and not split_unit(names[position])[1]:
                names[position] += f" ({unit})"
        return _header(names, head[:header], header + 2)
    return _header(names, head[:header], header + 1)


def _header(names: list[str], above: Sequence[Row], first_row: int) -> Header:
    lines = [line for row in above if (line := "\t".join(row).strip())]
    settings = {
        name: Channel(
            np.array([float(value.replace(",", "."))]),
            unit=unit if fold(unit) in UNITS else "",
            rounding=rounding(value),
        )
        for line in lines
        for name, value, unit in _SETTING.findall(line)
    }
    notes = [f"Skipped {len(lines)} line(s) above the table, from {lines[0][:60]!r}."] if lines else []
    named = tuple(name or f"column {number}" for number, name in enumerate(names, 1))
    return Header(named, any(names), first_row, settings, tuple(notes))


def _values(row: Row) -> int:
    return sum(map(is_value, row))


def _is_header(row: Row, typical: int) -> bool:
    words = sum(bool(cell.strip()) and not is_value(cell) for cell in row)
    return words >= max(typical - 1, min(typical, 2)) and words > 2 * _values(row) and len(row) >= typical


def _is_units(row: Row) -> bool:
    cells = [fold(cell) for cell in row if cell.strip()]
    units = sum(cell in UNITS or cell[0] in "([-" or cell == "unit" for cell in cells)
    return bool(cells) and 2 * units > len(cells) and not _values(row)
