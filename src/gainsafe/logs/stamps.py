"""Turns date stamps and times of day into seconds."""

import re
from datetime import UTC, datetime

import numpy as np

from gainsafe.errors import LogError
from gainsafe.log import Array

_DAY = 86_400
_STAMP = re.compile(
    r"(?:(?P<date>.*?\d)[\sT_,]+)??(?:(?P<hours>\d+):)?(?P<minutes>\d+):(?P<seconds>\d\d(?:[.,]\d+)?)"
    r"\s*(?P<half>[ap]m)?\s*(?:Z|UTC|GMT)?(?:(?P<sign>[-+])(?P<east>\d\d):?(?P<part>\d\d)?)?",
    re.IGNORECASE,
)
_HOW = "Give its strptime codes, such as '%d/%m/%Y %H:%M:%S' (--time-format, or `time_format` under [log])."


def parse_stamps(cells: list[str], name: str, time_format: str | None) -> Array:
    """NaN where a cell is no stamp."""
    if time_format:
        seconds = np.array([_by_format(cell, time_format) for cell in cells])
    else:
        found = [_STAMP.fullmatch(cell) for cell in cells]
        seconds = np.array([_time_of_day(stamp, name) if stamp else np.nan for stamp in found])
        dates = [stamp["date"] if stamp else None for stamp in found]
        days = _days(list(dict.fromkeys(filter(None, dates))), name)
        seconds += [_DAY * days.get(date or "", 0) for date in dates]
    known = np.isfinite(seconds)
    if np.count_nonzero(known) < sum(map(bool, cells)) / 2:
        raise LogError(
            f"The time column {name!r} holds {next(filter(None, cells))!r}, which is no time. {_HOW}"
        )
    drops = np.diff(seconds[known], prepend=seconds[known][:1])
    seconds[known] += _DAY * np.cumsum((drops < -0.9 * _DAY) & (drops > -_DAY))  # midnight, with no date
    return seconds


def _by_format(cell: str, time_format: str) -> float:
    try:
        stamp = datetime.strptime(cell, time_format)
    except (ValueError, re.error):
        return np.nan
    return stamp.replace(tzinfo=stamp.tzinfo or UTC).timestamp()


def _time_of_day(stamp: re.Match[str], name: str) -> float:
    hours, minutes, seconds = stamp["hours"], int(stamp["minutes"]), float(stamp["seconds"].replace(",", "."))
    if hours is None and len(stamp["seconds"]) == 2:
        if not (stamp["date"] or stamp["half"]):
            raise LogError(f"The time column {name!r} holds {stamp[0]!r}: hours or minutes first? {_HOW}")
        hours, minutes, seconds = minutes, int(seconds), 0.0
    hours = int(hours or 0)
    if stamp["half"]:
        hours = hours % 12 + 12 * (stamp["half"].lower() == "pm")
    east = int(stamp["east"] or 0) * 60 + int(stamp["part"] or 0)
    return 3600 * hours + 60 * (minutes + (east if stamp["sign"] == "-" else -east)) + seconds


def _days(dates: list[str], name: str) -> dict[str, int]:
    """Days from the first date. 01/02 and 02/02 are read the way that makes them follow one another."""
    if len(dates) < 2:
        return {}
    from dateutil.parser import parse

    readings = []
    for day_first in (False, True):
        try:
            days = [parse(date, dayfirst=day_first).toordinal() for date in dates]
        except (ValueError, OverflowError):
            continue
        readings.append({date: day - days[0] for date, day in zip(dates, days, strict=True)})
        if np.all(np.abs(np.diff(days)) <= 1):
            return readings[-1]
    if len(readings) == 2 and readings[0] == readings[1]:
        return readings[0]
    raise LogError(f"The dates {dates[0]!r} and {dates[1]!r} in column {name!r} have no one reading. {_HOW}")
