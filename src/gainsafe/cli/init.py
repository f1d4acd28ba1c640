"""`gainsafe init`: a commented spec, with the columns and the controller that a log shows."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from gainsafe.cli.arguments import PidKeys, log_and_values
from gainsafe.cli.log_options import FoundInput, FoundOutput, FoundSetpoint, LogFlags, with_log_flags
from gainsafe.cli.output import JsonFlag, command_line, print_json, print_keys, print_notes
from gainsafe.errors import SpecError
from gainsafe.files import write_errors_explained


@with_log_flags()
def command(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SPEC] [LOG] [GAIN=VALUE...]",
            help="The spec to write (study.toml), a sample log, and the gains that ran in it.",
        ),
    ] = None,
    log: Annotated[Path | None, typer.Option(help="A sample log, whose columns are suggested.")] = None,
    setpoint: FoundSetpoint = None,
    output: FoundOutput = None,
    input: FoundInput = None,
    *,
    flags: LogFlags,
    pid: PidKeys = None,
    json: JsonFlag = False,
) -> None:
    """Write a commented spec to start from."""
    from gainsafe.detection import Detection, detect
    from gainsafe.logs import Columns, read_table
    from gainsafe.study.template import commented_spec
    from gainsafe.tuning.spec_text import for_later_logs

    options = flags.options()
    specs = [word for word in words or () if word.lower().endswith(".toml")]
    sample, gains = log_and_values(word for word in words or () if word not in specs)
    if len(specs) > 1 or (sample and log):
        raise SpecError("Give at most one spec, whose name ends in .toml, and one log.")
    spec, sample = Path(specs[0] if specs else "study.toml"), sample or log
    known = flags.known_pid(pid)
    if (gains and not sample) or (known and not gains):
        raise SpecError(
            "To find the controller, give a log and the gains that ran in it: run.csv kp=2 ki=0.1"
        )
    found = Detection(options, Columns(setpoint, output, input))
    if sample:
        found = detect(read_table(sample, options), gains, options=options, columns=found.columns, pid=known)
    text = commented_spec(
        for_later_logs(found.options), found.columns, found.parameters, found.pid, found.notes
    )
    with (
        write_errors_explained(spec, "Name a new file in a writable folder."),
        spec.open("x", encoding="utf-8") as file,
    ):
        file.write(text)
    suggested = {"time": found.options.time, "time_unit": found.options.time_unit, **asdict(found.columns)}
    notes = (*found.left_out, *found.notes)
    if json:
        return print_json({"spec": spec, "columns": suggested, "pid": found.pid, "notes": notes})
    if sample and any(suggested.values()):
        print_keys("Check these guesses", suggested)
    if found.pid:
        print_keys("The controller", found.pid)
    print_notes(notes)
    todo = "Check that its start is safe, and put in your" if gains else "Put in your own safe start and"
    return print(f"Wrote {spec}. {todo} limits, then run: gainsafe ask {command_line(spec)}")
