"""`gainsafe ask`: the gains to try next."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from gainsafe.cli.arguments import ConditionWords, SpecPath, Worker, named_values
from gainsafe.cli.output import JsonFlag, command_line, print_json, print_notes, print_table
from gainsafe.cli.trials import exact, print_predictions


def command(
    spec: SpecPath,
    conditions: ConditionWords = None,
    worker: Worker = None,
    confirm: Annotated[bool, typer.Option("--confirm", help="Repeat the best trial.")] = False,
    keep_trials: Annotated[
        bool,
        typer.Option("--keep-trials", help="The edited controller or log layout only corrects the spec."),
    ] = False,
    write_test: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the set-points of a test that would help, as CSV."),
    ] = None,
    json: JsonFlag = False,
) -> None:
    """Give the gains to try next."""
    from gainsafe.study import load

    context = named_values(conditions) or None
    trial = load(spec, keep_trials=keep_trials).ask(worker=worker, context=context, confirm=confirm)
    if write_test and trial.test:
        trial.test.write(write_test)
    if json:
        return print_json(asdict(trial))
    source = {"start": "the start", "repeat": "a repeat"}.get(trial.origin, f"proposed by {trial.origin}")
    print(f"Trial {trial.number} ({source})")
    print_table(("parameter", "value"), [(name, exact(value)) for name, value in trial.params.items()])
    print_predictions(trial.predicted)
    print_notes(trial.notes)
    if trial.test:
        time, *columns = trial.test
        where = f"They are in {write_test}." if write_test else "Write them with --write-test FILE."
        print(
            f"Run it with other set-points: {', '.join(columns)}, over {trial.test[time][-1]:.4g} s. {where}"
        )
    elif write_test:
        print(f"The usual test will do, so {write_test} was not written.")
    return print(f"Run it, then: gainsafe tell {command_line(spec)} LOG")
