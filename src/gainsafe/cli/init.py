"""`gainsafe init`: a commented spec, with the columns and the controller that a log shows."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, cast

import typer

from gainsafe.cli.arguments import PidKeys, log_and_values, option, pid_keys
from gainsafe.cli.output import JsonFlag, print_json
from gainsafe.errors import SpecError


def command(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SPEC] [LOG] [GAIN=VALUE...]",
            help="The spec to write (study.toml), a sample log, and the gains that ran in it.",
        ),
    ] = None,
    log: Annotated[Path | None, typer.Option(help="A sample log, whose columns are suggested.")] = None,
    setpoint: Annotated[str | None, option("COLUMN", "Name or number from 1. Default: found.")] = None,
    output: Annotated[str | None, option("COLUMN", "The measured signal. Default: found.")] = None,
    input: Annotated[str | None, option("COLUMN", "The actuator's command. Default: found.")] = None,
    time: Annotated[str | None, option("COLUMN", "Numbers or date stamps. Default: found.")] = None,
    time_unit: Annotated[str | None, option("UNIT", "s, ms, us, ns, min, h or day.")] = None,
    dt: Annotated[float | None, option("SECONDS", "Time between rows, if there is no time column.")] = None,
    pid: PidKeys = None,
    json: JsonFlag = False,
) -> None:
    """Write a commented spec to start from."""
    from gainsafe.detection import Detection, detect
    from gainsafe.logs import Columns, LogOptions, read_table
    from gainsafe.study.template import commented_spec

    specs = [word for word in words or () if word.lower().endswith(".toml")]
    sample, gains = log_and_values(word for word in words or () if word not in specs)
    if len(specs) > 1 or (sample and log):
        raise SpecError("Give at most one spec, whose name ends in .toml, and one log.")
    spec, sample = Path(specs[0] if specs else "study.toml"), sample or log
    if (gains and not sample) or (pid and not gains):
        raise SpecError(
            "To find the controller, give a log and the gains that ran in it: run.csv kp=2 ki=0.1"
        )
    options = LogOptions(dt=dt, time=time, time_unit=cast(Any, time_unit))
    found = Detection(options, Columns(setpoint, output, input))
    if sample:
        found = detect(
            read_table(sample, options), gains, options=options, columns=found.columns, pid=pid_keys(pid)
        )
    text = commented_spec(found.options, found.columns, found.parameters, found.pid, found.notes)
    try:
        with spec.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise SpecError(
            f"Cannot write {spec}: {error.strerror}. Name a new file in a writable folder."
        ) from None
    suggested = {"time": found.options.time, "time_unit": found.options.time_unit, **asdict(found.columns)}
    if json:
        return print_json({"spec": spec, "columns": suggested, "pid": found.pid, "notes": found.notes})
    for title, keys in (
        ("Check these guesses:", suggested if sample else {}),
        ("The controller:", found.pid or {}),
    ):
        if any(keys.values()):
            print(title, ", ".join(f"{key} = {value!r}" for key, value in keys.items() if value is not None))
    for note in found.notes:
        print(f"Note: {note}")
    todo = "Check that its start is safe, and put in your" if gains else "Put in your own safe start and"
    return print(f"Wrote {spec}. {todo} limits, then run: gainsafe ask {spec}")
