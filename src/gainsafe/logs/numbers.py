"""Turns a column of typed cells into numbers."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from decimal import Decimal

import numpy as np

from gainsafe.errors import LogError
from gainsafe.logs.table import Channel

_DIGITS = r"[-+]?(?:\d+(?:[.,' ]\d+)*[.,]?|[.,]\d+)(?:[eE][-+]?\d+)?"
# A number, perhaps with a label as on a serial plotter ("temp:25.1") or a unit ("25.1 °C").
NUMBER = re.compile(
    rf"(?:(?P<label>[^\W\d][\w .-]*?) *[:=] *)?(?P<digits>{_DIGITS}) *(?P<unit>[^\W\d_]+(?:/\w+)?|°\w?|%)?"
)
STAMP = re.compile(r"(?:^|[\sT_])\d{1,2}:\d\d|^\d{4}-\d\d-\d\d")
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+(?:[{other}]\d*)?")
    for mark, other in (".,", ",.")
}
MISSING = {"", "nan", "-nan", "na", "n/a", "#n/a", "null", "none", "-"}


def tidy(cell: str) -> str:
    cell = cell if cell.isascii() else unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-")
    return cell.strip().strip('"')


def is_value(cell: str) -> bool:
    return bool(NUMBER.fullmatch(tidy(cell)) or STAMP.search(cell))


def rounding(cell: str) -> float:
    """Half a unit in the last printed place. "1" shows no precision, so it is taken to have two digits."""
    number = NUMBER.fullmatch(tidy(cell))
    digits = re.sub(r"[.,' ](?=.*[.,])|[ ']", "", number["digits"]).replace(",", ".") if number else "0"
    printed = Decimal(digits)
    place = int(printed.as_tuple().exponent)
    place = place if "." in digits else min(place, printed.adjusted() - 1)
    return 0.5 * 10.0 ** min(place, 0)


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that these cells prove to be decimal: "0,5" does, and "1,500" does not."""
    votes: Counter[str] = Counter()
    for cell in cells:
        if number := NUMBER.fullmatch(tidy(cell)):
            digits = number["digits"]
            mark = max(".,", key=digits.rfind)
            if digits.count(mark) == 1 and not _GROUPED[mark].fullmatch(digits):
                votes[mark] += 1
    return votes.most_common(1)[0][0] if votes else None


def parse_numbers(cells: list[str], *, name: str, decimal: str | None, usual: str | None = None) -> Channel:
    """`decimal` is the mark if it is known; `usual` is the file's, for a column that proves none."""
    probe = [tidy(cell) for cell in cells[:: len(cells) // 500 + 1]]
    if not any(probe):
        probe = [tidy(cell) for cell in cells if cell][:500]
    numbers = [number for cell in probe if (number := NUMBER.fullmatch(cell))]
    if len(numbers) < sum(cell.lower() not in MISSING for cell in probe) / 2:
        return Channel(np.full(len(cells), np.nan), text=[tidy(cell) for cell in cells])
    affixes = Counter((number["label"], number["unit"]) for number in numbers)
    label, unit = affixes.most_common(1)[0][0] if numbers else (None, None)
    proven = decimal or decimal_mark(probe)
    other = "," if usual == "." else "."
    if not proven and usual and numbers and all(other in number["digits"] for number in numbers):
        raise _ambiguous(name, numbers[0]["digits"])  # as if two programs wrote the file
    mark = proven or usual or unproven_mark(cells, name)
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
            values[row] = _to_float(number["digits"], mark, group)
        if np.isnan(values[row]) and cell.lower() not in MISSING:
            unreadable[row] = cell
    return Channel(values, unit=unit or "", unreadable=unreadable)


def _to_float(digits: str, mark: str, group: str) -> float:
    digits = re.sub(r"[ '](?=\d{3}(?!\d))", "", digits)
    if _GROUPED[group].fullmatch(digits):
        digits = digits.replace(group, "")
    try:
        return np.nan if group in digits else float(digits.replace(mark, "."))
    except ValueError:
        return np.nan


def unproven_mark(cells: list[str], name: str) -> str:
    """For a column whose marks all have three digits after them, as both 1.250 and 1,250 do."""
    numbers = [number["digits"] for cell in cells if (number := NUMBER.fullmatch(tidy(cell)))]
    marked = [digits for digits in numbers if "." in digits or "," in digits]
    if proven := decimal_mark(marked):
        return proven
    for digits in marked:
        for group, mark in (".,", ",."):
            if digits.count(group) > 1:
                return mark
    if not marked or (len(marked) == len(numbers) and "." in marked[0]):
        return "."
    raise _ambiguous(name, marked[0])


def _ambiguous(name: str, digits: str) -> LogError:
    return LogError(
        f"Column {name!r} holds {digits!r}, where the mark could be decimal or could group thousands. "
        'Give the decimal mark: --decimal "." or --decimal ",", or `decimal` under [log].'
    )
