"""Turns a column of typed cells into numbers. Babel says what a number with marks in it can mean."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache

import numpy as np

from gainsafe.errors import LogError
from gainsafe.log import Array
from gainsafe.logs.options import Mark
from gainsafe.logs.table import Channel

_DIGITS = r"[-+]?(?:\d+(?:[.,' ]\d+)*[.,]?|[.,]\d+)(?:[eE][-+]?\d+)?"
# A number, perhaps with a label as on a serial plotter ("temp:25.1") or a unit ("25.1 °C").
NUMBER = re.compile(
    rf"(?:(?P<label>[^\W\d][\w .-]*?) *[:=] *)?(?P<digits>{_DIGITS}) *(?P<unit>[^\W\d_]+(?:/\w+)?|°\w?|%)?"
)
STAMP = re.compile(r"(?:^|[\sT_])\d{1,2}:\d\d|^\d{4}-\d\d-\d\d")
MISSING = {"", "nan", "-nan", "na", "n/a", "#n/a", "null", "none", "-"}
_LOCALES: dict[Mark, str] = {".": "en", ",": "de"}  # each groups thousands with the other mark
_PROBED = 500  # cells of a column, to tell what it holds


def tidy(cell: str) -> str:
    cell = cell if cell.isascii() else unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-")
    return cell.strip().strip('"')


def is_value(cell: str) -> bool:
    return bool(NUMBER.fullmatch(tidy(cell)) or STAMP.search(cell))


def rounding(cell: str) -> float:
    """Half a unit in the last printed place. "1" shows no precision, so it is taken to have two digits."""
    number = NUMBER.fullmatch(tidy(cell))
    digits = re.sub(r"[.,](?=.*[.,])|[ ']", "", number["digits"]).replace(",", ".") if number else "0"
    printed = Decimal(digits)
    place = int(printed.as_tuple().exponent)
    place = place if "." in digits else min(place, printed.adjusted() - 1)
    return 0.5 * 10.0 ** min(place, 0)


def rounding_if_printed(values: Array) -> float:
    """A column in memory or a sheet may come from text, which is taken to have had two digits at least."""
    last = float(values[-1]) if len(values) else np.nan
    return min(rounding(repr(last)), rounding(f"{last:.1e}") if float(f"{last:.1e}") == last else np.inf)


def proven_mark(cells: Iterable[str]) -> Mark | None:
    """The decimal mark under which more of these cells are numbers: "0,5" proves one, and "1,500" none."""
    marked = [digits for digits in _digits(cells) if "." in digits or "," in digits]
    point, comma = (sum(np.isfinite(_value(digits, mark)) for digits in marked) for mark in _LOCALES)
    return None if point == comma else "." if point > comma else ","


def parse_numbers(cells: list[str], *, name: str, decimal: Mark | None, usual: Mark | None = None) -> Channel:
    """`decimal` is the mark if it is known; `usual` is the file's, for a column that proves none."""
    probe = [tidy(cell) for cell in cells[:: len(cells) // _PROBED + 1]]
    if not any(probe):
        probe = [tidy(cell) for cell in cells if cell][:_PROBED]
    numbers = [number for cell in probe if (number := NUMBER.fullmatch(cell))]
    if len(numbers) < sum(cell.lower() not in MISSING for cell in probe) / 2:
        return Channel(np.full(len(cells), np.nan), text=[tidy(cell) for cell in cells])
    affixes = Counter((number["label"], number["unit"]) for number in numbers)
    label, unit = affixes.most_common(1)[0][0] if numbers else (None, None)
    mark = decimal or column_mark(probe, name, usual)
    group = "," if mark == "." else "."

    values, unreadable = np.full(len(cells), np.nan), {}
    for row, cell in enumerate(cells):
        if group not in cell and "_" not in cell:
            try:
                values[row] = float(cell.replace(mark, "."))
                continue
            except ValueError:
                pass
        cell = tidy(cell)
        number = NUMBER.fullmatch(cell)
        if number and number["label"] in (label, None) and number["unit"] in (unit, None):
            values[row] = _value(number["digits"], mark)
        if np.isnan(values[row]) and cell.lower() not in MISSING:
            unreadable[row] = cell
    return Channel(values, unit=unit or "", unreadable=unreadable)


def column_mark(cells: list[str], name: str, usual: Mark | None) -> Mark:
    """The mark that the cells prove, else the file's. A mark that stands in every cell groups nothing."""
    if proven := proven_mark(cells):
        return proven
    numbers = _digits(cells)
    points, commas = (sum(mark in digits for digits in numbers) for mark in ".,")
    groups = points if usual == "," else commas
    if (usual and groups < max(len(numbers), 1)) or (
        not usual and not commas and points in (0, len(numbers))
    ):
        return usual or "."
    raise LogError(
        f"Column {name!r} holds {next(x for x in numbers if '.' in x or ',' in x)!r}, where the mark could "
        'be decimal or could group thousands. Give the decimal mark: --decimal "." or --decimal ",", or '
        "`decimal` under [log]."
    )


def _digits(cells: Iterable[str]) -> list[str]:
    return [number["digits"] for cell in cells if (number := NUMBER.fullmatch(tidy(cell)))]


def _value(digits: str, mark: Mark) -> float:
    """NaN unless the digits are a number under this decimal mark, with any groups in their places."""
    digits = re.sub(r"^\+|[ '](?=\d{3}(?!\d))", "", digits)
    group = "," if mark == "." else "."
    if group in digits and not _well_grouped(re.sub(r"[1-9]|(?<=[\d.,])0", "1", digits), mark):
        return np.nan
    try:
        return float(digits.replace(group, "").replace(mark, "."))
    except ValueError:
        return np.nan


@lru_cache(maxsize=256)
def _well_grouped(shape: str, mark: Mark) -> bool:
    """Asked once for each shape, such as 1,111.11, because Babel takes ten times as long as the rest."""
    from babel.numbers import parse_decimal

    try:
        parse_decimal(shape, _LOCALES[mark], strict=True)
    except (ValueError, ArithmeticError):
        return False
    return True
