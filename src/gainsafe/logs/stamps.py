"""Turns date stamps and times of day into seconds, through dateutil."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache

import numpy as np

from gainsafe.errors import LogError
from gainsafe.log import Array
from gainsafe.logs.numbers import STAMP

_DAY = 86_400
_ELAPSED = re.compile(r"(?:(\d+):)?(\d+):(\d\d(?:[.,]\d+)?)")  # a stopwatch, whose hours go past 24
_SECONDS = re.compile(r"(.*?\d:\d\d):(\d\d(?:[.,]\d+)?)(.*)")
_NO_DATE = datetime(1972, 1, 1)  # for what a stamp leaves out; a leap year
_JITTER = 0.05  # seconds by which a serial port's buffering moves a line
_HOW = "Give its strptime codes, such as '%d/%m/%Y %H:%M:%S' (--time-format, or `time_format` under [log])."


def parse_stamps(cells: list[str], name: str, time_format: str | None = None) -> Array:
    """NaN where a cell is no stamp."""
    if time_format:
        seconds = np.array([_by_format(cell, time_format) for cell in cells])
    else:
        seconds = _by_dateutil(cells, name)
    known = np.isfinite(seconds)
    if np.count_nonzero(known) < sum(map(bool, cells)) / 2:
        raise LogError(
            f"The time column {name!r} holds {next(filter(None, cells))!r}, which is no time. {_HOW}"
        )
    if np.all(seconds[known] < _NO_DATE.replace(tzinfo=UTC).timestamp() + 2 * _DAY):
        drops = np.diff(seconds[known], prepend=seconds[known][:1])
        seconds[known] += _DAY * np.cumsum((drops < -0.9 * _DAY) & (drops > -_DAY))  # midnight, with no date
    return seconds


def arrival_times(cells: list[str], name: str) -> Array:
    """Seconds from the first of a computer's stamps on serial lines, evened out if only jitter moves them."""
    seconds = parse_stamps(cells, name)
    known = np.isfinite(seconds)
    if np.count_nonzero(known) > 2:
        count, arrived = np.arange(np.count_nonzero(known)), seconds[known] - seconds[known][0]
        even = np.polyval(np.polyfit(count, arrived, 1), count)
        seconds[known] = even - even[0] if np.abs(arrived - even).max() < _JITTER else arrived
    return seconds


def _by_format(cell: str, time_format: str) -> float:
    try:
        stamp = datetime.strptime(cell, time_format)
    except (ValueError, re.error):
        return np.nan
    return stamp.replace(tzinfo=stamp.tzinfo or UTC).timestamp()


def _by_dateutil(cells: list[str], name: str) -> Array:
    """01/02 and 02/02 are read the way that makes the dates follow one another."""
    minutes, seconds = zip(*(_split(cell, name) for cell in cells), strict=True) if cells else ((), ())
    minute = cache(_minute)
    readings: list[Array] = []
    for day_first in (False, True):
        reading = np.array([minute(text, day_first) for text in minutes]) + seconds
        days = np.unique(reading[np.isfinite(reading)] // _DAY)
        if np.all(np.diff(days) == 1) or (readings and np.array_equal(reading, readings[0], equal_nan=True)):
            return reading
        readings.append(reading)
    ends = [cell for cell, time in zip(cells, reading, strict=True) if np.isfinite(time)]
    raise LogError(
        f"The dates from {ends[0]!r} to {ends[-1]!r} in column {name!r} have no one reading. {_HOW}"
    )


def _split(cell: str, name: str) -> tuple[str, float]:
    """A stamp's minute, of which there are few to parse, and the seconds after it."""
    if elapsed := _ELAPSED.fullmatch(cell):
        hours, minutes, seconds = elapsed.groups()
        if hours is None and len(seconds) == 2:
            raise LogError(f"The time column {name!r} holds {cell!r}: hours or minutes first? {_HOW}")
        return "", 3600 * int(hours or 0) + 60 * int(minutes) + float(seconds.replace(",", "."))
    if parts := _SECONDS.fullmatch(cell):
        return parts[1] + parts[3], float(parts[2].replace(",", "."))
    return (cell, 0.0) if STAMP.search(cell) else ("", np.nan)


def _minute(text: str, day_first: bool) -> float:
    if not text:
        return 0.0
    from dateutil.parser import parse

    with suppress(ValueError, ArithmeticError):
        stamp = parse(
            text.replace("_", " "),
            default=_NO_DATE,
            dayfirst=day_first and not text[:4].isdigit(),  # after a year, the month always comes first
            fuzzy=True,
            tzinfos=lambda _, offset: offset or 0,
        )
        return stamp.replace(tzinfo=stamp.tzinfo or UTC).timestamp()
    return np.nan
