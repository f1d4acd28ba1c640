"""`gainsafe identify`: a model of the plant from its logs."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gainsafe.cli.arguments import option
from gainsafe.cli.log_options import LogFlags, with_log_flags
from gainsafe.cli.output import JsonFlag, print_json, print_table
from gainsafe.errors import LogError

if TYPE_CHECKING:
    from gainsafe.identification.model import IdentifiedModel

_POOR = 0.1  # of the response: a lag and a dead time that miss more than this are no basis for a tuning rule


@with_log_flags(without="input_limits")
def command(
    logs: Annotated[
        list[Path], typer.Argument(metavar="LOG...", help="Logs of one plant, in open or closed loop.")
    ],
    input: Annotated[
        list[str] | None, option("COLUMN", "Name or number from 1; repeat it for several. Default: found.")
    ] = None,
    output: Annotated[
        list[str] | None, option("COLUMN", "A measured signal; repeat it for several. Default: found.")
    ] = None,
    setpoint: Annotated[
        str | None, option("COLUMN", "In closed loop, it helps to find the other two. Default: found.")
    ] = None,
    *,
    flags: LogFlags,
    plot: Annotated[Path | None, option("FILE.html", "Draw the responses, with their bands.")] = None,
    json: JsonFlag = False,
) -> None:
    """Learn a model of the plant: gain, time constant, dead time and resonances."""
    from gainsafe.detection import detect
    from gainsafe.identification.identifying import identify
    from gainsafe.logs import Columns, read_table

    options = flags.options()
    first = read_table(logs[0], options)
    found = detect(
        first,
        options=options,
        columns=Columns(setpoint, output[0] if output else None, input[0] if input else None),
    )
    loops = [found.columns, *filter(None, [found.other])]
    inputs = [*input] if input else [x.input for x in loops if x.input is not None]
    outputs = [*output] if output else [x.output for x in loops if x.output is not None]
    if not (inputs and outputs):
        raise LogError(
            f"No columns of {logs[0].name} act as an input and its output. Give --input and --output."
        )
    model = identify([first, *logs[1:]], inputs, outputs, options=found.options)
    if plot:
        from gainsafe.report.identified import write_model

        write_model(model, plot, title=logs[0].name)
    if json:
        return print_json(_payload(model) | ({"plot": plot} if plot else {}))
    _print(model)
    return print(f"Drawn in {plot}") if plot else None


def _payload(model: "IdentifiedModel") -> dict[str, Any]:
    paths = [
        {"output": y, "input": u, **asdict(model.process_model(y, u))}
        for y in model.outputs
        for u in model.inputs
    ]
    return {
        **paths[0],
        "paths": paths,
        "resonances": [asdict(one) for one in model.resonances],
        "check": {name: asdict(one) for name, one in model.check.items()},
        "dt": model.dt,
    }


def _print(model: "IdentifiedModel") -> None:
    paths = {(u, y): model.process_model(y, u) for y in model.outputs for u in model.inputs}
    print_table(
        ("input", "output", "gain", "time constant (s)", "dead time (s)", "misfit"),
        [
            (
                *path,
                f"{x.gain:.3g}{' /s' * x.integrating}",
                f"{x.time_constant:.3g}",
                f"{x.dead_time:.3g}",
                f"{x.misfit:.1%}",
            )
            for path, x in paths.items()
        ],
    )
    print()
    if any(x.integrating for x in paths.values()):
        print("A gain in /s is a slope: that output integrates, or levels off too late for this log to show.")
    if any(x.time_constant < 0 for x in paths.values()):
        print("A negative time constant is that of an unstable plant.")
    if any(x.misfit > _POOR for x in paths.values()):
        print("A lag and a dead time describe this plant poorly. See its responses with --plot.")
    for one in model.resonances:
        print(f"Resonance at {one.frequency:.3g} Hz, with a damping ratio of {one.damping:.2g}.")
    for name, check in model.check.items():
        print(
            f"Fitted without {check.held_out}, it simulates {name!r} there to {check.rms_error:.2g} rms "
            f"({check.relative_error:.1%} of its range), with {check.coverage:.0%} of it in the 95% band."
        )
    if not model.check:
        print("There is no check on held-out data: the plant is unstable, or an input moves too late.")
