"""A trial, as its user sees it."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

Progress = Literal["searching", "converged", "stalled"]


class State(StrEnum):
    PENDING = "pending"
    DONE = "done"
    BROKE_LIMIT = "broke a limit"
    ABORTED = "aborted"
    DISCARDED = "discarded"


@dataclass(frozen=True)
class Interval:
    """A prediction with its central 95% interval."""

    mean: float
    low: float
    high: float


@dataclass(frozen=True)
class Trial:
    """A snapshot: `study.trials` has the current state."""

    number: int  # from 1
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
