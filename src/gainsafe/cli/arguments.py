"""Arguments that several commands share."""

import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from gainsafe.errors import GainsafeError

SpecPath = Annotated[Path, typer.Argument(metavar="SPEC", help="The study's TOML spec.", show_default=False)]
ConditionWords = Annotated[
    list[str] | None,
    typer.Argument(metavar="NAME=VALUE", help="Measured conditions, if the spec has a [context]."),
]
Worker = Annotated[
    str | None, typer.Option(help="Name of this rig or process, where several share the study.")
]
Aborted = Annotated[
    bool, typer.Option("--aborted", help="The run was stopped as unsafe; its log is optional.")
]
WindowOption = Annotated[
    tuple[float, float] | None,
    typer.Option(metavar="FROM TO", help="Use this part of the log, in seconds from its first sample."),
]
RunNumber = Annotated[
    int | None,
    typer.Option("--run", metavar="N", help="Of a blackbox or a printer's log. Default: the last."),
]
Note = Annotated[str | None, typer.Option(help="Your own remark, kept with the trial.")]
PidKeys = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY=VALUE", help="A key of the controller that you know, such as form=series."),
]
Names = Annotated[list[str] | None, typer.Option(metavar="GAIN=NAME", help="A gain's name in the file.")]
Condition = Annotated[
    list[str] | None, typer.Option(metavar="NAME=VALUE", help="A condition of the spec's [context].")
]


def option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=False)


def pid_keys(words: Iterable[str] | None) -> dict[str, Any]:
    """Parses the words of --pid. A value is written as in a spec, though a word needs no quotes."""
    keys = {}
    for word in words or ():
        key, equals, text = word.partition("=")
        if not equals:
            raise GainsafeError(f"--pid is {word!r}. Give a key and its value, as in --pid form=series.")
        try:
            keys[key.strip()] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            keys[key.strip()] = text.strip()
    return keys


def log_and_values(words: Iterable[str] | None) -> tuple[Path | None, dict[str, float]]:
    """Splits `run7.csv temperature=41` into at most one file and the named numbers."""
    files, values = [], {}
    for word in words or ():
        name, equals, text = word.rpartition("=")
        if not equals or Path(word).is_file():
            files.append(Path(word))
        elif name in values:
            raise GainsafeError(f"{name} is given twice. Keep one value.")
        else:
            try:
                values[name] = float(text)
            except ValueError:
                raise GainsafeError(
                    f"{name} is {text!r}, which is no number. Write it like {name}=1.5."
                ) from None
    if len(files) > 1:
        raise GainsafeError(f"Got {files[0]} and {files[1]}. Give one log, and each number as name=value.")
    return next(iter(files), None), values


def named_values(words: Iterable[str] | None) -> dict[str, float]:
    file, values = log_and_values(words)
    if file:
        raise GainsafeError(f"Expected name=value, but got {file}.")
    return values


def renamed(words: list[str] | None) -> dict[str, str]:
    """Parses the words of --name into each gain's name in a file."""
    names = {}
    for word in words or ():
        gain, _, name = word.rpartition("=")
        if not gain or not name:
            raise GainsafeError(
                f"--name is {word!r}. Give a gain and its name in the file, as in kp=MOTOR_KP."
            )
        names[gain] = name
    return names
