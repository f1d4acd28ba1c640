"""A trial, as its user sees it."""

import csv
from dataclasses import dataclass, field
from enum import StrEnum
from os import PathLike
from pathlib import Path
from typing import Literal

from gainsafe.errors import GainsafeError

Progress = Literal["searching", "converged", "stalled"]


class State(StrEnum):
    PENDING = "pending"
    DONE = "done"
    INCONCLUSIVE = "inconclusive"
    BROKE_LIMIT = "broke a limit"
    ABORTED = "aborted"
    DISCARDED = "discarded"


@dataclass(frozen=True)
class Interval:
    """A prediction with its central 95% interval."""

    mean: float
    low: float
    high: float


class SetpointTest(dict[str, list[float]]):
    """Set-points that would show what the logs have not: "time" in seconds, then a column for each."""

    def write(self, path: str | PathLike[str]) -> None:
        """As CSV with a header."""
        header = [
            f"'{name}" if name.startswith(("=", "+", "-", "@")) else name for name in self
        ]  # no formulas
        try:
            with Path(path).open("w", newline="", encoding="utf-8") as file:
                csv.writer(file).writerows([header, *zip(*self.values(), strict=True)])
        except OSError as error:
            raise GainsafeError(
                f"Cannot write {path}: {error.strerror}. Name a file in a writable folder."
            ) from None


@dataclass(frozen=True)
class Trial:
    """A snapshot: `study.trials` has the current state."""

    number: int  # from 1; a test in manual mode is no trial, and has 0
    params: dict[str, float]
    state: State = State.PENDING
    metrics: dict[str, float | None] = field(default_factory=dict)  # None: it never settled, or never rose
    predicted: dict[str, Interval] = field(default_factory=dict)  # as they stood when it was proposed
    context: dict[str, float] = field(default_factory=dict)
    origin: str = "start"  # "start", "added", "repeat", or the strategy that proposed it
    progress: Progress = "searching"  # of the search, when this trial was proposed
    worker: str | None = None
    source: str | None = None  # the file name of its log
    broken: tuple[str, ...] = ()  # each limit that it broke, in words
    notes: tuple[str, ...] = ()
    test: SetpointTest | None = None  # to run with these gains, where the usual test holds the search back
