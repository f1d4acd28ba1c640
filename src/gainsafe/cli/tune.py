"""`gainsafe tune`: from one log to gains, with no spec."""

import math
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gainsafe.cli.arguments import Aborted, PidKeys, log_and_values, option
from gainsafe.cli.log_options import FoundInput, FoundOutput, FoundSetpoint, LogFlags, with_log_flags
from gainsafe.cli.output import JsonFlag, command_line, print_json, print_keys, print_notes, print_table
from gainsafe.cli.trials import exact, metric_unit
from gainsafe.cli.tune_flight import print_flight, unused_folder
from gainsafe.errors import GainsafeError

if TYPE_CHECKING:
    from gainsafe.tuning import Saved, Tuned


@with_log_flags()
def command(
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="LOG [GAIN=VALUE...]",
            help="A log, and the gains that ran in it. With no gains it is a test in manual mode.",
        ),
    ],
    setpoint: FoundSetpoint = None,
    output: FoundOutput = None,
    input: FoundInput = None,
    *,
    flags: LogFlags,
    pid: PidKeys = None,
    out: Annotated[
        Path | None,
        option("NAME", "Of the spec and the report, or the folder of a drone's flights. Default: the log's."),
    ] = None,
    aborted: Aborted = False,
    json: JsonFlag = False,
) -> None:
    """Give gains from one log, and write a report and a spec to go on with."""
    from gainsafe.logs import Columns
    from gainsafe.tuning import save, tune

    options = flags.options()
    log, gains = log_and_values(words)
    if log is None:
        raise GainsafeError("There is no log. Give one, as in: gainsafe tune run.csv kp=2 ki=0.1")
    known = flags.known_pid(pid)
    named = out and (out.with_suffix("") if out.suffix in (".toml", ".html") else out)
    stem = named / log.stem if named and named.is_dir() else named or log.stem
    whole_flight = log.suffix.lower() in (".ulg", ".bin") and not (
        gains or known or setpoint or output or input
    )
    if whole_flight:
        from gainsafe.tuning import tune_flight

        if flight := tune_flight(log, named or unused_folder(log.stem), options, aborted=aborted):
            return print_flight(flight, json=json)
    if aborted:
        raise GainsafeError("--aborted is for a drone's later flights. Tune from a run that was safe.")
    tuned = tune(log, gains, options=options, columns=Columns(setpoint, output, input), pid=known)
    saved = save(tuned, stem)
    if not json:
        return _print(tuned, saved)
    return print_json(
        {
            **asdict(tuned.choices[tuned.chosen]),
            "chosen": tuned.chosen,
            "choices": {name: asdict(offer) for name, offer in tuned.choices.items()},
            "ran": tuned.ran and asdict(tuned.ran),
            "loops": tuned.spec["loops"],
            "notes": tuned.notes,
            "spec": saved.spec.resolve(),
            "report": saved.report.resolve(),
        }
    )


def _print(tuned: "Tuned", saved: "Saved") -> None:
    for loop in tuned.spec["loops"]:
        print_keys("Columns", {role: loop.get(role) for role in ("setpoint", "output", "input")})
        print_keys("Controller", loop.get("pid", {}))
    offers = tuned.offers
    rows: list[list[object]] = [
        [name, *(exact(x.params[name]) for x in offers.values()), ""] for name in tuned.params
    ]
    rows.append([""] * (len(offers) + 2))
    for name in tuned.choices[tuned.chosen].predicted:
        means = (offer.predicted[name].mean for offer in offers.values())
        rows.append([name, *(float(f"{x:.3g}") if math.isfinite(x) else x for x in means), metric_unit(name)])
    print()
    print_table(("", *offers, "unit"), rows)
    print("y stands for the output's unit, and u for the input's.\n")
    print_notes(tuned.notes)
    spec = command_line(saved.spec)
    print(f"These are predictions from one log, so watch the first run. The report is {saved.report}.")
    if any("setpoint" not in loop for loop in tuned.spec["loops"]):
        print(f"In {saved.spec}, name the column that the set-point will have in the logs to come.")
    print(
        f"To go on from the {tuned.chosen} gains: gainsafe ask {spec}, run them, and gainsafe tell {spec} LOG"
    )
