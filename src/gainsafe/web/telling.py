"""The actions that ask for a trial and record it. Each names its trial, so a repeat doubles nothing."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gainsafe.errors import GainsafeError, StudyError
from gainsafe.log import Log
from gainsafe.logs import read_table
from gainsafe.study import Study
from gainsafe.study.recordings import read_recording
from gainsafe.study.runs import Window
from gainsafe.trial import State, Trial
from gainsafe.web import oven, uploads
from gainsafe.web.bench import Bench
from gainsafe.web.fields import Fields, Reply

_COMPARED = 50  # of the latest trials, whose logs a new one must differ from


def pending(study: Study) -> Trial | None:
    """The trial that waits for its result. Like the command by default, the page has no worker name."""
    return next((t for t in study.trials if t.state is State.PENDING and t.worker is None), None)


def ask(bench: Bench, fields: Fields) -> Reply:
    study = bench.study
    context = {name: fields.required(f"condition {name}") for name in study.spec.context}
    study.ask(context=context or None, confirm=bool(fields["confirm"]))
    return {"screen": "tune"}


def ask_next(bench: Bench) -> None:
    """Asks for a trial, unless that needs conditions or the search is over. A refusal is kept to show."""
    try:
        if not bench.study.spec.context and not bench.study.finished():
            bench.study.ask()
    except StudyError as error:
        bench.refusals = {bench.record_key: str(error)}


def tell(bench: Bench, fields: Fields) -> Reply:
    """Records a trial from an upload, numbers or both. An aborted one needs neither."""
    study, number, window = bench.study, fields.whole("trial"), fields.span("from", "to")
    log = uploads.path_of(bench, fields["upload"]) if fields["upload"] else None
    told = fields.numbers("values") or None
    waited = any(t.number == number and t.state is State.PENDING for t in study.trials)
    try:
        if log:
            refuse_repeat(study, number, log.name, logs_in(study, log, window))
        options: dict[str, Any] = {"window": window, "note": fields["note"].strip() or None}
        study.tell(
            number, told, log=log, aborted=bool(fields["aborted"]), correct=bool(fields["correct"]), **options
        )
    except StudyError as error:
        if waited or fields["correct"]:
            raise
        raise StudyError(
            f"Trial {number} is recorded already, or was withdrawn. To change that, correct it."
        ) from error
    finally:
        uploads.forget(bench, fields["upload"])
    ask_next(bench)
    return {"said": f"Trial {number} is recorded."}


def discard(bench: Bench, fields: Fields) -> Reply:
    number = fields.whole("trial")
    if number < 1:  # the study's 0 is whichever manual test is the latest, so a repeat would take another
        raise GainsafeError("Trials count from 1.")
    bench.study.discard(number, note=fields["note"].strip() or None, correct=bool(fields["correct"]))
    ask_next(bench)
    return {"said": f"Trial {number} is discarded."}


def add(bench: Bench, fields: Fields) -> Reply:
    """Records an earlier run with its gains or, with none, a test in manual mode."""
    study, values = bench.study, fields.numbers("ran")
    context = {name: values.pop(name) for name in study.spec.context if name in values}
    try:
        log = uploads.path_of(bench, fields["upload"])
        run = study.add(values or None, log=log, manual=not values, context=context or None)
    finally:
        uploads.forget(bench, fields["upload"])
    ask_next(bench)
    return {
        "said": f"It is recorded as trial {run.number}." if values else "The test in manual mode is recorded."
    }


def simulate(bench: Bench, fields: Fields) -> Reply:
    study, number = bench.study, fields.whole("trial")
    if not bench.recall("simulated") or not 1 <= number <= len(study.trials):
        raise GainsafeError("Only a trial of the simulated oven can be run from here.")
    study.tell(number, log=oven.run(oven.START | study.trials[number - 1].params, number))
    ask_next(bench)
    return {"said": f"Trial {number} ran on the simulated oven."}


def logs_in(study: Study, path: Path, window: Window | None = None) -> dict[str, Log]:
    """Each loop's log in a file, as the study would store it."""
    options = replace(study.spec.log, window=window or study.spec.log.window)
    return read_recording(study.spec, read_table(path, options), options)[0].logs()


def refuse_repeat(study: Study, number: int, source: str, new: Mapping[str, Log]) -> None:
    """Raises if another trial holds this log, which would pass for evidence on gains that never ran."""
    for trial in study.trials[-_COMPARED:]:
        old = study.logs(trial) if trial.number != number and trial.state is not State.DISCARDED else {}
        if old and all(np.array_equal(old[name].output, new[name].output, equal_nan=True) for name in old):
            raise GainsafeError(
                f"{source} is the log of trial {trial.number}. Give the one of trial {number}."
            )
