"""Turns a column of typed cells into numbers."""

import re
import unicodedata
from collections.abc import Iterable
from statistics import mode

import numpy as np

from gainsafe.errors import LogError
from gainsafe.logs.options import Mark
from gainsafe.logs.table import Channel

_DIGITS = r"[-+]?(?:\d+(?:[.,' ]\d+)*[.,]?|[.,]\d+)(?:[eE][-+]?\d+)?"
# A number, perhaps with a label as on a serial plotter ("temp:25.1") or a unit ("25.1 °C").
NUMBER = re.compile(
    rf"(?:(?P<label>[^\W\d][\w .-]*?) *[:=] *)?(?P<digits>{_DIGITS}) *(?P<unit>[^\W\d_]+(?:/\w+)?|°\w?|%)?"
)
# Digits that are a number under each decimal mark: any other mark groups them in threes.
_WELL_FORMED = {
    mark: re.compile(
        rf"[-+]?(?:\d*|[1-9]\d{{0,2}}([ '{group}])\d{{3}}(?:\1\d{{3}})*)(?:[{mark}]\d*)?(?:[eE].*)?"
    ).fullmatch
    for mark, group in (".,", ",.")
}
STAMP = re.compile(r"(?:^|[\sT_])\d{1,2}:\d\d|^\d{4}-\d\d-\d\d")
_MISSING = {"", "nan", "-nan", "na", "n/a", "#n/a", "null", "none", "-"}
_PROBED = 500  # cells of a column, to tell what it holds


def tidy(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-").strip().strip('"')


def is_value(cell: str) -> bool:
    plain = cell.removeprefix("-").replace(".", "", 1).isdecimal()
    return plain or (not cell.isalpha() and bool(NUMBER.fullmatch(tidy(cell)) or STAMP.search(cell)))


def proven_mark(cells: Iterable[str]) -> Mark | None:
    """The decimal mark under which more of these cells are numbers: "0,5" proves one, and "1,500" none."""
    numbers = [number["digits"] for cell in cells if (number := NUMBER.fullmatch(tidy(cell)))]
    lead = sum(bool(_WELL_FORMED["."](digits)) - bool(_WELL_FORMED[","](digits)) for digits in numbers)
    return "." if lead > 0 else "," if lead else None


def parse_numbers(cells: list[str], *, name: str, decimal: Mark | None, usual: Mark | None = None) -> Channel:
    """`decimal` is the mark if it is known; `usual` is the file's, for a column that proves none."""
    filled = list(filter(None, cells))
    probe = [tidy(cell) for cell in filled[:: len(filled) // _PROBED + 1]]
    numbers = [number for cell in probe if (number := NUMBER.fullmatch(cell))]
    if 2 * len(numbers) < sum(cell.lower() not in _MISSING for cell in probe):
        return Channel(np.full(len(cells), np.nan), text=[tidy(cell) for cell in cells])
    label, unit = mode([(number["label"], number["unit"]) for number in numbers] or [(None, None)])
    mark = (
        decimal or proven_mark(probe) or _assumed_mark([number["digits"] for number in numbers], name, usual)
    )
    group = "," if mark == "." else "."
    values, unreadable = np.full(len(cells), np.nan), {}
    for row, cell in enumerate(cells):
        try:
            values[row] = float(cell.replace(group, "?").replace("_", "?").replace(mark, "."))
        except ValueError:
            number = NUMBER.fullmatch(tidy(cell))
            alike = number and number["label"] in (label, None) and number["unit"] in (unit, None)
            if number and alike and _WELL_FORMED[mark](number["digits"]):
                values[row] = float(re.sub(f"[ '{group}]", "", number["digits"]).replace(mark, "."))
            elif tidy(cell).lower() not in _MISSING:
                unreadable[row] = tidy(cell)
    return Channel(values, unit=unit or "", unreadable=unreadable)


def _assumed_mark(numbers: list[str], name: str, usual: Mark | None) -> Mark:
    """The file's mark, else a point. A mark that stands in every cell is not taken to group thousands."""
    points, commas = ([digits for digits in numbers if mark in digits] for mark in ".,")
    grouped = points if usual == "," else commas
    if (grouped and (grouped == numbers or not usual)) or (points and not usual and points != numbers):
        raise LogError(
            f"Column {name!r} holds {(grouped or points)[0]!r}, where the mark could be decimal or group "
            'thousands. Give the decimal mark: --decimal "." or --decimal ",", or `decimal` under [log].'
        )
    return usual or "."
