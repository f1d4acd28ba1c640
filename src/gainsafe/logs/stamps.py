"""Turns date stamps and times of day into seconds, through dateutil."""

import re
from collections.abc import Callable
from datetime import UTC, datetime

import numpy as np

from gainsafe.errors import LogError
from gainsafe.log import Array
from gainsafe.logs.numbers import STAMP

_DAY = 86_400
_ELAPSED = re.compile(r"(?:(\d+):)?(\d+):(\d\d(?:[.,]\d+)?)")  # a stopwatch, whose hours go past 24
_WITHIN_HOUR = re.compile(r"([^:]*\d):([0-5]\d)(?::(\d\d(?:[.,]\d+)?))?(?![\d:])(.*)")
_NO_DATE = datetime(1970, 1, 1)  # so that a time of day counts from midnight
_HOW = "Give its strptime codes, such as '%d/%m/%Y %H:%M:%S' (--time-format, or `time_format` under [log])."


def parse_stamps(cells: list[str], name: str, time_format: str | None = None) -> Array:
    """NaN where a cell is no stamp."""
    if time_format:
        seconds = np.array([_unix(datetime.strptime, cell, time_format) for cell in cells])
    else:
        seconds = _by_dateutil(cells, name)
    known = np.isfinite(seconds)
    if np.count_nonzero(known) < sum(map(bool, cells)) / 2:
        raise LogError(
            f"The time column {name!r} holds {max(cells[:9], key=len)!r}, which is no time. {_HOW}"
        )
    if np.all(seconds[known] < _DAY):  # with no date, midnight shows as a drop of nearly a day
        seconds[known] = np.unwrap(seconds[known], discont=0.9 * _DAY, period=_DAY)
    return seconds


def _by_dateutil(cells: list[str], name: str) -> Array:
    """01/02 and 02/02 are read the way that makes the dates follow one another."""
    from dateutil.parser import parse

    def unix(text: str, day_first: bool) -> float:
        day_first &= not text[:4].isdigit()  # after a year, the month always comes first
        return _unix(
            parse, text, default=_NO_DATE, dayfirst=day_first, fuzzy=True, tzinfos=lambda _, x: x or 0
        )

    hours: dict[str, int] = {}  # each one's position
    positions, offsets = [], []
    for cell in cells:
        hour, seconds = _split(cell.replace("_", " "), name)
        positions.append(hours.setdefault(hour, len(hours)))
        offsets.append(seconds)
    starts = np.array([[unix(hour, day_first) for hour in hours] for day_first in (False, True)])
    readings = starts[:, positions] + offsets
    for reading in readings:
        days = np.unique(reading[np.isfinite(reading)] // _DAY)
        if np.all(np.diff(days) == 1) or np.array_equal(readings[0], readings[1], equal_nan=True):
            return reading
    raise LogError(f"The dates in column {name!r}, such as {max(cells)!r}, have no one reading. {_HOW}")


def _split(cell: str, name: str) -> tuple[str, float]:
    """A stamp's hour, of which there are few to parse, and the seconds after it."""
    if elapsed := _ELAPSED.fullmatch(cell):
        hours, minutes, seconds = elapsed.groups()
        if hours is None and len(seconds) == 2:
            raise LogError(f"The time column {name!r} holds {cell!r}: hours or minutes first? {_HOW}")
        return "0:00", 3600 * int(hours or 0) + 60 * int(minutes) + float(seconds.replace(",", "."))
    if (parts := _WITHIN_HOUR.fullmatch(cell)) and (parts[3] or STAMP.search(cell)):
        hour, minutes, seconds, rest = parts.groups("0")
        return f"{hour}:00{rest}", 60 * int(minutes) + float(seconds.replace(",", "."))
    return cell if STAMP.search(cell) else "", 0.0


def _unix(parse: Callable[..., datetime], *args: object, **options: object) -> float:
    try:
        stamp = parse(*args, **options)
        return stamp.replace(tzinfo=stamp.tzinfo or UTC).timestamp()
    except (ValueError, ArithmeticError, re.error):
        return np.nan
