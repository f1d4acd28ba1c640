"""The time of arrival that the Arduino IDE's serial monitor puts before each line."""

import re

from gainsafe.logs.stamps import arrival_times
from gainsafe.logs.table import Channel

NAME = "monitor time"
_STAMP = re.compile(rb"^(?:(\d\d:\d\d:\d\d[.:]\d{3}) -> )?", re.MULTILINE)


def take_stamps(data: bytes) -> tuple[bytes, list[str]]:
    """The lines without their stamps, and each line's stamp; none if the file has none."""
    if not re.search(rb"\d:\d\d[.:]\d{3} -> ", data[:20_000]):
        return data, []
    stamps = [stamp.decode() for stamp in _STAMP.findall(data)]
    return _STAMP.sub(b"", data), [stamp and f"{stamp[:8]}.{stamp[9:]}" for stamp in stamps]


def time_channel(stamps: list[str]) -> Channel:
    return Channel(arrival_times(stamps, NAME), unit="s")
