"""How to read a log: the spec's [log] table, and the columns of one loop."""

import math
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, get_args

from gainsafe.errors import LogError

Column = str | int  # a name, or a number from 1
TimeUnit = Literal["day", "h", "min", "s", "ms", "us", "ns"]
Mark = Literal[".", ","]


def signal_name(column: Column) -> str:
    return column if isinstance(column, str) else f"column {column}"


@dataclass(frozen=True, kw_only=True)
class Layout:
    """How a table of text or a sheet was found to be written."""

    __pydantic_config__: ClassVar[Any] = {"extra": "forbid"}

    delimiter: str | None = None
    decimal: Mark | None = None  # None if no number showed it
    columns: tuple[str, ...] = ()  # the header, if there was one


@dataclass(frozen=True, kw_only=True)
class LogOptions:
    __pydantic_config__: ClassVar[Any] = {"extra": "forbid"}

    dt: float | None = None  # seconds between rows, where there is no time column
    time: Column | None = None
    time_unit: TimeUnit | None = None  # default: the header's, else seconds
    time_format: str | None = None  # strptime codes, for date stamps that could be read two ways
    window: tuple[float, float] | None = None  # seconds from the log's first sample
    decimal: Mark | None = None  # for numbers that could be read two ways
    encoding: str | None = None
    sheet: str | None = None
    run: int | None = None  # from 1, in a file that holds several; default: the last
    node: str | None = None  # the ROS node or the heater whose parameters are this loop's
    recorded_gains: dict[str, str] = field(default_factory=dict)  # parameter -> its name in the log
    layout: Layout | None = None  # an earlier log's, which settles whatever this one leaves open

    def __post_init__(self) -> None:
        if self.dt is not None and not 0 < self.dt < math.inf:
            raise LogError(f"dt is {self.dt}. Give the time between rows, in seconds and above zero.")
        if self.dt is not None and self.time is not None:
            raise LogError(f"Both dt ({self.dt}) and time ({self.time!r}) are set. Keep one of them.")
        if self.time_unit not in (None, *get_args(TimeUnit)):
            raise LogError(
                f"The time unit is {self.time_unit!r}. Give one of {', '.join(get_args(TimeUnit))}."
            )
        if self.decimal not in (None, ".", ","):
            raise LogError(f"The decimal mark is {self.decimal!r}. Give '.' or ','.")
        if self.window is not None and not self.window[0] < self.window[1]:
            raise LogError(f"The window {list(self.window)} is empty. Give its start, then a later end.")


@dataclass(frozen=True)
class Columns:
    """None stands for the default name: setpoint, output or input. The input may be absent."""

    __pydantic_config__: ClassVar[Any] = {"extra": "forbid"}

    setpoint: Column | None = None
    output: Column | None = None
    input: Column | None = None
