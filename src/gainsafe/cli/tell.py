"""`gainsafe tell`: what a trial showed."""

from dataclasses import asdict
from typing import Annotated

import typer

from gainsafe.cli.arguments import Aborted, Note, RunNumber, SpecPath, WindowOption, Worker, log_and_values
from gainsafe.cli.log_options import one_run
from gainsafe.cli.output import JsonFlag, command_line, print_json
from gainsafe.cli.trials import print_result
from gainsafe.errors import StudyError
from gainsafe.trial import State


def command(
    spec: SpecPath,
    result: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="RESULT",
            help="Its log, its metrics as name=value, or both; and any gain that ran with another value.",
        ),
    ] = None,
    aborted: Aborted = False,
    fault: Annotated[
        bool, typer.Option("--fault", help="The rig failed, which says nothing about the gains.")
    ] = False,
    trial: Annotated[
        int | None,
        typer.Option(help="Its number.  [default: the latest asked for, or with --correct the latest told]"),
    ] = None,
    correct: Annotated[bool, typer.Option("--correct", help="Replace what was told before.")] = False,
    worker: Worker = None,
    window: WindowOption = None,
    run: RunNumber = None,
    note: Note = None,
    json: JsonFlag = False,
) -> None:
    """Record what a trial showed."""
    from gainsafe.study import load

    log, metrics = log_and_values(result)
    if fault and (aborted or log or metrics):
        raise StudyError(
            "--fault discards the trial, so it takes no log, metrics or --aborted. Give one or the other."
        )
    study = load(spec)
    trials = study.trials
    if trial is None:
        asked = [t.number for t in trials if t.origin != "added" and t.worker == worker]
        trial = study.latest_told(worker) if correct else max(asked, default=None)
    if trial is None:
        raise StudyError(
            f"No trial {'has been told' if correct else 'is waiting for a result'}. "
            "Use `gainsafe ask` first, or `gainsafe add` for a run of your own."
        )
    if trial == 0 and not fault:
        raise StudyError(
            "The latest result is a test in manual mode. Drop it with --fault --correct and add it again, or "
            "name a trial with --trial."
        )
    said = [note for t in trials if t.number == trial and t.state is State.PENDING for note in t.notes]
    if fault:
        told = study.discard(trial, note=note, correct=correct)
    else:
        source = one_run(log, run, study.spec.log)
        told = study.tell(
            trial, metrics, log=source, aborted=aborted, window=window, note=note, correct=correct
        )
    if json:
        return print_json(asdict(told))
    print_result(told, study.spec.shown, already_said=said)
    if told.state is State.DONE and study.spec.objective in study.spec.modelled:
        best = command_line("gainsafe", "best", spec)
        print(f"Trials are ranked by {study.spec.objective}, which no log shows. See: {best}")
    return None
