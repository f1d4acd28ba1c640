"""Rate and attitude gains from one flight of a PX4 or ArduPilot multicopter.

Each axis is a study of its own. What the others do to it is small and not linear, so it counts as a
disturbance, and an axis that the flight did not show holds back no other. The gains are each study's next
trial: a step from those that flew, since a vehicle in the air cannot be stopped.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any

from gainsafe.errors import GainsafeError, LogError, StudyError
from gainsafe.export.autopilot import write_ardupilot, write_px4
from gainsafe.logs import LogOptions, flight_loops, read_table
from gainsafe.logs.angles import AXES
from gainsafe.space import Params
from gainsafe.strategies.plant import PlantModel
from gainsafe.study import load
from gainsafe.study.template import toml_line
from gainsafe.trial import State, Trial
from gainsafe.tuning.flight_spec import axis_spec, was_moved

_FLY_AGAIN = "Fly again in calm air, and move that stick briskly both ways."


@dataclass(frozen=True)
class TunedAxis:
    spec: Path  # its study, beside it, holds the flight
    flown: Params
    trial: Trial | None  # the pending one, unless the flight supports no new gains


@dataclass(frozen=True)
class TunedFlight:
    """Gains that have not flown, in the firmware's names."""

    params: Params  # of all three axes; one with no trial keeps those that flew
    file: Path  # holds them, for a ground station
    axes: dict[str, TunedAxis]  # "roll", "pitch" and "yaw"
    notes: tuple[str, ...]


def tune_flight(
    log: str | PathLike[str], folder: str | PathLike[str], options: LogOptions | None = None
) -> TunedFlight | None:
    """None unless `log` is a multicopter's. Writes to a new `folder` or, if that exists, FOLDER-2 and so on.

    Raises LogError, naming the parameter to change, if the log is too slow, and StudyError if it supports
    new gains on no axis.
    """
    options = options or LogOptions()
    table = read_table(log, options)
    if not (flight := flight_loops(table, options)):
        return None
    if flight.too_slow:
        raise LogError(flight.too_slow)
    specs = {axis: axis_spec(table, flight, options, axis) for axis in AXES}
    system = table.parameters.get("MAV_SYS_ID")

    home, axes, notes = _new_folder(Path(folder)), {}, []
    params: Params = {}
    for axis, (spec, own) in specs.items():
        path, flown = home / f"{axis}.toml", {name: x["start"] for name, x in spec["parameters"].items()}
        _write_spec(path, spec)
        try:
            if not was_moved(table, flight, options, axis):
                raise StudyError(f"The vehicle hardly turned about this axis. {_FLY_AGAIN}")
            trial = _next_trial(path, flown, log, options)
            own += trial.notes
        except StudyError as error:
            trial, own = None, [*own, f"Its gains stay as they are. {error}"]
        axes[axis] = TunedAxis(path, flown, trial)
        params |= trial.params if trial else flown
        notes += [f"{axis.title()}: {note}" for note in own]
    if not any(one.trial for one in axes.values()):
        raise StudyError("\n".join([f"{table.source} supports no new gains.", *notes]))

    if flight.firmware == "px4":
        file, text = home / "gains.params", write_px4(params, int(system.values[-1]) if system else 1)
    else:
        file, text = home / "gains.param", write_ardupilot(params)
    file.write_text(text, encoding="utf-8")
    return TunedFlight(params, file, axes, tuple(notes))


def _new_folder(wanted: Path) -> Path:
    names = (Path(f"{wanted}{f'-{number}' * (number > 1)}") for number in count(1))
    try:
        (folder := next(name for name in names if not name.exists())).mkdir()
    except OSError as error:
        raise GainsafeError(
            f"Cannot write {wanted}: {error.strerror}. Give --out a name in a writable folder."
        ) from None
    return folder


def _write_spec(path: Path, spec: Mapping[str, Any]) -> None:
    lines = ["# The start is what flew first. To go on: gainsafe tell SPEC LOG, then gainsafe ask SPEC"]
    tables = [(f"[{key}]", spec[key]) for key in ("parameters", "limits")]
    for header, keys in (*tables, *(("[[loops]]", loop) for loop in spec["loops"])):
        lines += ["", header, *(toml_line(*pair) for pair in keys.items())]
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")


def _next_trial(path: Path, flown: Params, log: str | PathLike[str], options: LogOptions) -> Trial:
    """Adds the flight to the spec's study, and asks. A refusal gives the model's own reason."""
    study = load(path)
    flight = study.add(flown, log=log, window=options.window)
    if flight.state != State.DONE:
        raise StudyError(
            f"The flight was not safe ({'; '.join(flight.broken)}). Go back to gains that flew calmly, or "
            "halve this axis's, and fly again."
        )
    try:
        return study.ask()
    except StudyError as error:
        model = study.model()
        refusal = model.machine.trust.refusal if isinstance(model, PlantModel) else None
        raise StudyError(f"{refusal or error} {_FLY_AGAIN}") from None
