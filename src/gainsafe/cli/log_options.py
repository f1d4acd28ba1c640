"""The options that say how to read a log, declared once for all the commands."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from gainsafe.cli.arguments import RunNumber, WindowOption, option, pid_keys
from gainsafe.errors import LogError

if TYPE_CHECKING:
    from gainsafe.logs import LogOptions, Table

Handler = Callable[..., None]

FoundSetpoint = Annotated[str | None, option("COLUMN", "Name or number from 1. Default: found.")]
FoundOutput = Annotated[str | None, option("COLUMN", "The measured signal. Default: found.")]
FoundInput = Annotated[str | None, option("COLUMN", "The actuator's command. Default: found.")]


@dataclass(frozen=True)
class LogFlags:
    """The log options of a command with no spec. All but `input_limits` are fields of `LogOptions`."""

    time: Annotated[str | None, option("COLUMN", "Numbers or date stamps. Default: time.")] = None
    time_unit: Annotated[
        str | None, option("UNIT", "s, ms, us, ns, min, h or day. Default: the header's, or s.")
    ] = None
    dt: Annotated[float | None, option("SECONDS", "Time between rows, if there is no time column.")] = None
    window: WindowOption = None
    input_limits: Annotated[tuple[float, float] | None, option("LOW HIGH", "The actuator's range.")] = None
    time_format: Annotated[str | None, option("CODES", "strptime codes of the date stamps.")] = None
    decimal: Annotated[str | None, option("MARK", 'The decimal mark, "." or ",".')] = None
    encoding: Annotated[str | None, option("NAME", "Such as cp1251 or shift_jis.")] = None
    sheet: Annotated[str | None, option("NAME", "A workbook's sheet.")] = None
    run: RunNumber = None
    node: Annotated[str | None, option("NAME", "The ROS node or heater whose gains are this loop's.")] = None

    def options(self) -> "LogOptions":
        from gainsafe.logs.options import LogOptions

        return LogOptions(**{name: x for name, x in vars(self).items() if name != "input_limits"})

    def known_pid(self, words: Iterable[str] | None) -> dict[str, Any]:
        """The controller's keys that the user states: the `words` of --pid, and --input-limits."""
        return pid_keys(words) | ({"input_limits": list(self.input_limits)} if self.input_limits else {})


def with_log_flags(*, without: str = "") -> Callable[[Handler], Handler]:
    """Lets a command take its log options as one keyword, `flags: LogFlags`.

    Typer reads a command's options from its signature, so it is shown the fields of LogFlags in that place.
    """
    options = [x for x in inspect.signature(LogFlags).parameters.values() if x.name != without]

    def decorate(command: Handler) -> Handler:
        @wraps(command)
        def gathering(**given: Any) -> None:
            flags = LogFlags(**{x.name: given.pop(x.name) for x in options})
            command(flags=flags, **given)

        parameters = [
            x.replace(kind=x.KEYWORD_ONLY)
            for own in inspect.signature(command).parameters.values()
            for x in (options if own.name == "flags" else [own])
        ]
        gathering.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        gathering.__annotations__ = {x.name: x.annotation for x in parameters}
        return gathering

    return decorate


def one_run(log: Path | None, number: int | None, options: "LogOptions") -> "Path | Table | None":
    """What a study is given for a `log` and --run: the path itself, or the run of this `number` in it."""
    from gainsafe.logs import read_table

    if number is None:
        return log
    table = None if log is None else read_table(log, replace(options, run=number))
    if table is None or table.layout:  # the study must read text itself, to compare it with its first log
        raise LogError("--run chooses a run in a blackbox or a printer's log. Give one, or leave it out.")
    return table
