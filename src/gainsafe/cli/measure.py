"""`gainsafe measure`: the metrics of one log."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gainsafe.cli.arguments import option
from gainsafe.cli.log_options import LogFlags, with_log_flags
from gainsafe.cli.output import JsonFlag, cell, command_line, print_json, print_notes, print_table
from gainsafe.errors import LogError

if TYPE_CHECKING:
    from gainsafe.logs import Table
    from gainsafe.metrics import Measurement

_MAX_STEP_ROWS = 20


@with_log_flags()
def command(
    log: Annotated[
        Path, typer.Argument(help="A table, a serial capture, a flight log, a bag or a measurement file.")
    ],
    setpoint: Annotated[str | None, option("COLUMN", "Name or number from 1. Default: setpoint.")] = None,
    output: Annotated[str | None, option("COLUMN", "The measured signal. Default: output.")] = None,
    input: Annotated[
        str | None, option("COLUMN", "The actuator's command. Default: input, if there.")
    ] = None,
    *,
    flags: LogFlags,
    list_contents: Annotated[
        bool, typer.Option("--list", help="List what the file holds, and stop.")
    ] = False,
    plot: Annotated[Path | None, option("FILE.html", "Draw what was measured.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Measure the steps and the tracking error in a log."""
    from gainsafe.logs import Columns, extract, read_table
    from gainsafe.metrics import measure

    options, input_limits = flags.options(), flags.input_limits
    if input_limits and not input_limits[0] < input_limits[1]:
        raise LogError(f"--input-limits is {list(input_limits)}. Give the low limit, then a higher one.")
    table = read_table(log, options)
    if list_contents:
        _list(table, as_json=as_json)
        return
    try:
        signals = extract(table, options, Columns(setpoint, output, input))
    except LogError as error:
        raise LogError(f"{error}{'' if setpoint and output else _column_hint(table)}") from None
    measurement = measure(signals, input_limits=input_limits)
    if plot:
        from gainsafe.report.measurement import write_measurement

        write_measurement(signals, measurement, plot, title=log.name)
    if as_json:
        print_json(_payload(measurement) | ({"plot": plot} if plot else {}))
    else:
        _print(measurement)
        if plot:
            print(f"Drawn in {plot}")


def _column_hint(table: "Table") -> str:
    """A line with the options that name the detected columns, or nothing if no loop is found."""
    from gainsafe.detection import detect

    found = detect(table)
    options, columns = found.options, found.columns
    if columns.setpoint is None or columns.output is None:
        return ""
    guessed = {"time": options.time, "time-unit": options.time_unit, **asdict(columns)}
    words = [word for name, value in guessed.items() if value for word in (f"--{name}", str(value))]
    return f"\nA guess at the columns, to check: {command_line(*words)}"


def _payload(measurement: "Measurement") -> dict[str, Any]:
    always = dict.fromkeys(("iae", "overshoot", "rise_time", "settling_time"))
    return {
        "metrics": always | measurement.metrics | {"oscillating": measurement.oscillating},
        "noise": measurement.noise,
        "unsafe": measurement.unsafe,
        "incomplete": sorted(measurement.incomplete),
        "steps": [
            {"time": step.time, "from": step.before, "to": step.after, **metrics}
            for step, metrics in zip(measurement.steps, measurement.step_metrics, strict=True)
        ],
        "notes": measurement.notes,
    }


def _print(measurement: "Measurement") -> None:
    from gainsafe.metrics import METRICS

    never = {"rise_time": "did not rise", "settling_time": "did not settle"}
    rows: list[tuple[object, ...]] = []
    for name, value in measurement.metrics.items():
        if value is None:
            rows.append((name, never.get(name), "", ""))
        else:
            rows.append((name, value, float(f"{measurement.noise[name]:.2g}") or "", METRICS[name].unit))
    print_table(
        ("metric", "value", "± noise", "unit (y: output, u: input)"),
        [*rows, ("oscillating", measurement.oscillating, "", "")],
    )
    if measurement.steps:
        shown = ("rise_time", "settling_time", "overshoot", "steady_state_error", "iae")
        print()
        print_table(
            ("step at s", "from", "to", "rise s", "settling s", "overshoot %", "offset %", "iae"),
            [
                (f"{step.time:.6g}", step.before, step.after, *(metrics[name] for name in shown))
                for step, metrics in zip(
                    measurement.steps[:_MAX_STEP_ROWS], measurement.step_metrics, strict=False
                )
            ],
        )
        if len(measurement.steps) > _MAX_STEP_ROWS:
            print(f"... and {len(measurement.steps) - _MAX_STEP_ROWS} more steps; --json has them all.")
    print()
    print_notes(measurement.notes)
    if measurement.incomplete:
        print(f"These may be worse than this log can show: {', '.join(sorted(measurement.incomplete))}.")
    if measurement.unsafe:
        print(f"Unsafe: {measurement.unsafe}.")


def _list(table: "Table", *, as_json: bool) -> None:
    from gainsafe.logs.listing import describe_channels, describe_parameters

    channels, parameters = describe_channels(table), describe_parameters(table)
    if as_json:
        print_json({"channels": channels, "parameters": parameters, "notes": table.notes})
        return
    shown = [name for name in channels[0] if any(channel[name] is not None for channel in channels)]
    print_table(shown, [[channel[name] for name in shown] for channel in channels])
    if parameters:
        print()
        print_table(
            ("parameter", "value"),
            [(name, " then ".join(map(cell, values))) for name, values in parameters.items()],
        )
    print_notes(table.notes)
