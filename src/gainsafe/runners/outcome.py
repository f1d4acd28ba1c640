"""What an experiment hands back: a result, "these gains are unsafe", or "the rig failed"."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from os import PathLike
from typing import Any

import numpy as np

from gainsafe.errors import GainsafeError
from gainsafe.space import Params

Experiment = Callable[[Params], Any]


class RunError(GainsafeError):
    """A run cannot start or go on. Every trial that it finished is in the study."""


class Unsafe(Exception):
    """Raise it in an experiment that was stopped because of its gains, and the study avoids them.

    `reason` becomes the trial's note, and `log` is whatever was logged until then.
    """

    def __init__(self, reason: str = "The experiment was stopped as unsafe.", *, log: Any = None) -> None:
        super().__init__(reason)
        self.log = log


class RigFault(Exception):
    """Raise it in an experiment that failed for another cause than its gains. They are tried again."""


class Breakdown(RigFault):
    """A failure of the kind that bad gains cause, such as NaN, a solver that gives up or a clock that resets.

    It counts as unsafe, except on the start's gains: those are known to be safe, so the rig is at fault.
    """


@dataclass(frozen=True)
class LogFile:
    """A file's contents, which can travel from the machine that ran the trial."""

    name: str
    data: bytes


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What an experiment may return: `metrics`, `log`, `aborted` and `note`, as in `Study.tell`."""

    metrics: Mapping[str, float | None] | None = None
    log: Any = None
    aborted: bool = False
    note: str | None = None


def as_outcome(result: Any, objective: str) -> Outcome:
    """Reads what an experiment returned. In a dict, numbers are metrics and sequences are columns."""
    if isinstance(result, Outcome):
        return result
    if isinstance(result, np.ndarray) and result.dtype.names:  # as FMPy and np.genfromtxt give
        result = {name: result[name] for name in result.dtype.names}
    if isinstance(result, Mapping) and result:
        told = {field.name: result[field.name] for field in fields(Outcome) if field.name in result}
        rest = {name: value for name, value in result.items() if name not in told}
        metrics = {name: value for name, value in rest.items() if np.ndim(value) == 0}
        columns = {name: value for name, value in rest.items() if name not in metrics}
        return Outcome(**{"metrics": metrics or None, "log": columns or None} | told)  # type: ignore[arg-type]
    if isinstance(result, str | PathLike | LogFile) or hasattr(result, "columns"):
        return Outcome(log=result)
    if hasattr(result, "__float__") and np.ndim(result) == 0 and not isinstance(result, bool | np.bool_):
        return Outcome(metrics={objective: float(result)})
    raise RunError(
        f"The experiment gave {result!r:.60} as its result. It must give a dict of metrics, or a log: a dict "
        "of columns, a DataFrame or a path. A command prints name=value, or writes its log to {log}."
    )
