"""Puts what an experiment gave into the study, as a result, as unsafe, or as a fault of the rig."""

import math
import shutil
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from gainsafe.errors import ClockError, GainsafeError, LogError, ResponseError
from gainsafe.runners.outcome import Breakdown, LogFile, Outcome, RigFault
from gainsafe.study.study import Study
from gainsafe.trial import Trial


def record(study: Study, trial: Trial, outcome: Outcome | RigFault) -> Trial:
    """Stores an outcome. If the experiment does not fit the spec it raises, and the trial stays pending."""
    if isinstance(outcome, Outcome):
        try:
            return (
                _tell_file(study, trial, outcome)
                if isinstance(outcome.log, LogFile)
                else _tell(study, trial, outcome)
            )
        except Breakdown as breakdown:
            outcome = breakdown
        except ClockError as error:
            outcome = Breakdown(str(error))
        except LogError as error:
            if not any(study.logs(earlier) for earlier in study.trials):
                raise  # no log has ever been read, so the spec is the likelier culprit
            # A response that cannot be judged may be the gains' doing, so only proven gains get another go.
            proven = any(seen.params == trial.params for seen in study.proven_runs())
            suspect = isinstance(error, ResponseError) and not proven
            outcome = (Breakdown if suspect else RigFault)(f"Its log could not be used. {error}")
    reason = str(outcome) or "The rig failed."
    if isinstance(outcome, Breakdown) and trial.origin != "start":
        return study.tell(trial, aborted=True, note=f"{reason} This is counted as unsafe.")
    return study.discard(trial, note=reason)


def _tell(study: Study, trial: Trial, outcome: Outcome) -> Trial:
    given = outcome.metrics or {}
    metrics = {name: float(value) for name, value in given.items() if value is not None and _is_finite(value)}
    if outcome.aborted:
        try:
            return study.tell(trial, metrics, log=outcome.log, aborted=True, note=outcome.note)
        except GainsafeError as error:  # that the gains are unsafe must not be lost with the log
            note = f"{outcome.note or ''} Its log was not kept. {error}".strip()
            return study.tell(trial, metrics, aborted=True, note=note)
    for name in study.spec.judged:
        if name in given and name not in metrics:
            raise Breakdown(f"The experiment gave {given[name]!s:.40} for {name}.")
    return study.tell(trial, metrics, log=outcome.log, note=outcome.note)


def _tell_file(study: Study, trial: Trial, outcome: Outcome) -> Trial:
    """Tells a log that came as bytes. One that the study refuses is kept on disk, since it cost a run."""
    path = Path(mkdtemp(prefix=f"gainsafe-trial{trial.number}-")) / outcome.log.name
    path.write_bytes(outcome.log.data)
    try:
        told = _tell(study, trial, replace(outcome, log=path))
    except GainsafeError as error:
        raise type(error)(f"{error} The log is kept at {path}.") from None
    shutil.rmtree(path.parent, ignore_errors=True)  # the trial is stored, whatever still holds the file open
    return told


def _is_finite(value: Any) -> bool:
    try:
        return math.isfinite(float(value))
    except (TypeError, ValueError):
        return False
