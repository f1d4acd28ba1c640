"""What a file holds, whatever its format."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from gainsafe.errors import LogError
from gainsafe.log import Array
from gainsafe.metrics.cleaning import MAX_SAMPLES


@dataclass(frozen=True, eq=False)
class Channel:
    values: Array  # NaN where a cell is empty or is no number
    clock: Array | None = None  # seconds, where the channel has a clock of its own
    unit: str = ""  # where the values themselves state it
    text: list[str] | None = None  # the cells, if they hold text or date stamps in place of numbers
    unreadable: Mapping[int, str] = field(default_factory=dict)  # row -> a cell that is no number


@dataclass(frozen=True, eq=False, kw_only=True)
class Table:
    source: str  # what messages call it
    names: tuple[str, ...]
    load: Callable[[int], Channel]  # by position in `names`; a channel is decoded when it is asked for
    notes: tuple[str, ...] = ()
    first_line: int | None = None  # the file's line that holds row 0
    start: float | None = None  # the first time on any clock, where channels have their own
    parameters: Mapping[str, Channel] = field(default_factory=dict)  # settings, and when each was set
    airborne: Channel | None = None  # 1 in the air and 0 on the ground

    def place(self, row: int) -> str:
        return f"row {row + 1}" if self.first_line is None else f"line {self.first_line + row}"


def check_rows(source: str, rows: int) -> None:
    if rows > MAX_SAMPLES:
        raise LogError(
            f"{source} has {rows:,} rows, and the limit is {MAX_SAMPLES:,}. Save one run to a file."
        )


def settings_in_time(changes: Iterable[tuple[float, str, float]]) -> dict[str, Channel]:
    """Groups (seconds, name, value) by name."""
    by_name: dict[str, list[tuple[float, float]]] = {}
    for time, name, value in changes:
        by_name.setdefault(name, []).append((value, time))
    return {name: Channel(*np.array(pairs, dtype=float).T) for name, pairs in by_name.items()}
