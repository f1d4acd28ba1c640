"""One axis of a multicopter: its study learns from a flight, and gives the gains for the next."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gainsafe.errors import StudyError
from gainsafe.space import Params
from gainsafe.strategies.evidence import PEAK_SENSITIVITY
from gainsafe.strategies.plant import PlantModel
from gainsafe.study import Study, load
from gainsafe.trial import Interval, State, Trial
from gainsafe.tuning.flight_spec import LoggedAxis, axis_spec
from gainsafe.tuning.spec_text import toml_table

_FLY_AGAIN = "Fly again in calm air, and move that stick briskly both ways."
_PREDICTED = (PEAK_SENSITIVITY, "bandwidth")


@dataclass(frozen=True)
class TunedAxis:
    """One axis's gains: `flown` in the log, and `params` for the next flight, with `notes` on them.

    `study` holds the axis's flights. It is None until one of them has shown the axis flying safely. `model`
    is what those flights teach of the axis, or None if they teach too little.
    """

    flown: Params
    params: Params
    notes: tuple[str, ...]
    study: Study | None = None
    model: PlantModel | None = None

    def predicted(self) -> dict[str, Interval]:
        """The peak sensitivity and the bandwidth in Hz under `params`; empty with no model."""
        if not self.model:
            return {}
        found = self.model.predict(self.model.evidence.space.vector(self.params)[None], _PREDICTED)
        return {name: x.at(0) for name, x in found.items()}


def tune_axis(logged: LoggedAxis, spec: Path, *, aborted: bool) -> TunedAxis:
    """Records a flight in the study beside `spec`, which the first safe flight makes, and asks it."""
    if spec.exists():
        study, notes = load(spec), list[str]()
        flight = _told(study, logged, aborted)
        if flight.state in (State.BROKE_LIMIT, State.ABORTED):
            notes.append(_unsafe(flight))
    else:
        try:
            study, notes = _started(logged, spec, aborted)
        except StudyError as error:
            return TunedAxis(logged.gains, logged.gains, (f"Its gains stay as they are. {error}",))
    model = study.model()
    assert isinstance(model, PlantModel)
    refusal = model.machine.trust.refusal
    try:
        trial = study.best() if study.finished() else study.ask()
        notes += trial.notes if trial and trial.state is State.PENDING else ()
    except StudyError as error:
        trial = study.best()
        notes.append(f"It gets the best gains that have flown safely. {refusal or error} {_FLY_AGAIN}")
    params = trial.params if trial else study.space.params(study.space.start)
    return TunedAxis(logged.gains, params, tuple(notes), study, None if refusal else model)


def _started(logged: LoggedAxis, spec: Path, aborted: bool) -> tuple[Study, list[str]]:
    """Makes an axis's study. Raises StudyError, and leaves no file, unless the axis flew safely."""
    keys, notes = axis_spec(logged)
    if not logged.was_moved():
        raise StudyError(f"The vehicle hardly turned about this axis. {_FLY_AGAIN}")
    spec.parent.mkdir(parents=True, exist_ok=True)
    _write_spec(spec, keys)
    try:
        study = load(spec)
        if (flight := _told(study, logged, aborted)).state is not State.DONE:
            raise StudyError(f"{_unsafe(flight)} Go back to gains that flew calmly, or halve this axis's.")
    except BaseException:
        for path in (spec, spec.with_suffix(".db")):
            path.unlink(missing_ok=True)
        raise
    return study, notes


def _told(study: Study, logged: LoggedAxis, aborted: bool) -> Trial:
    """Records the flight: as the pending trial or, if other gains flew, as a new trial in its place."""
    pending, known = study.status().pending, len(study.trials)
    run: dict[str, Any] = {"log": logged.table, "aborted": aborted, "window": logged.options.window}
    flown = {name: logged.gains.get(name, 0.0) for name in study.spec.parameters}
    for trial in pending:
        if all(math.isclose(x, trial.params[name], rel_tol=1e-6) for name, x in flown.items()):  # float32
            return study.tell(trial, **run)
    flight = study.add(flown, **run)
    for trial in pending if flight.number > known else ():  # a log that is given twice changes nothing
        study.discard(trial, note="Other gains flew.")
    return flight


def _unsafe(flight: Trial) -> str:
    return f"The flight was not safe ({'; '.join(flight.broken) or flight.state})."


def _write_spec(path: Path, spec: Mapping[str, Any]) -> None:
    lines = ["# The start is what flew first. The bounds and limits may be changed between flights."]
    for key in ("parameters", "limits"):
        lines += toml_table(f"[{key}]", spec[key])
    for loop in spec["loops"]:
        lines += toml_table("[[loops]]", loop)
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
