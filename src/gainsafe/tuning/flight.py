"""Rate and attitude gains from one flight of a PX4 or ArduPilot multicopter.

Each axis is a study of its own. What the others do to it is small and not linear, so it counts as a
disturbance, and an axis that the flight did not show holds back no other.
"""

from dataclasses import dataclass, replace
from itertools import count
from os import PathLike
from pathlib import Path

from gainsafe.errors import LogError, StudyError
from gainsafe.export import files
from gainsafe.export.autopilot import write_ardupilot, write_px4
from gainsafe.logs import LogOptions, flight_loops, read_table
from gainsafe.logs.angles import AXES
from gainsafe.space import Params
from gainsafe.tuning.files import Saved, save
from gainsafe.tuning.flight_spec import axis_spec
from gainsafe.tuning.one_log import Tuned, tune_spec

SUFFIXES = (".ulg", ".bin")
_BENCH_TEST = " Run a test in manual mode"  # a study's advice from here on would crash a multicopter
_FLY_AGAIN = "Fly again in calm air, and move that stick briskly both ways."


@dataclass(frozen=True)
class TunedFlight:
    """Gains that have not flown, in the firmware's names."""

    firmware: str  # "px4" or "ardupilot"
    vehicle: int  # its MAVLink system ID
    axes: dict[str, Tuned]  # of "roll", "pitch" and "yaw", those that the flight supports new gains for
    notes: tuple[str, ...]

    @property
    def params(self) -> Params:
        return {name: x for tuned in self.axes.values() for name, x in tuned.params.items()}


@dataclass(frozen=True)
class SavedFlight:
    parameters: Path  # the new gains, for a ground station
    axes: dict[str, Saved]


def tune_flight(log: str | PathLike[str], options: LogOptions | None = None) -> TunedFlight | None:
    """None unless `log` is a multicopter's. It writes no file.

    Raises LogError, naming the parameter to change, if the log is too slow, and StudyError if it supports
    gains on no axis.
    """
    options = options or LogOptions()
    table = read_table(log, options)
    if not (flight := flight_loops(table, options)):
        return None
    if flight.too_slow:
        raise LogError(flight.too_slow)
    specs = {axis: axis_spec(table, flight, options, axis) for axis in AXES}
    axes, notes = {}, []
    for axis, (spec, own) in specs.items():
        try:
            tuned = tune_spec(log, spec, {name: x["start"] for name, x in spec["parameters"].items()})
        except StudyError as error:
            notes.append(f"The {axis} gains stay as they are. {str(error).partition(_BENCH_TEST)[0]} {_FLY_AGAIN}")
            continue
        axes[axis] = replace(tuned, notes=(*own, *tuned.notes))
        notes += [f"{axis.title()}: {note}" for note in axes[axis].notes]
    if not axes:
        raise StudyError("\n".join(notes))
    system = table.parameters.get("MAV_SYS_ID")
    return TunedFlight(flight.firmware, int(system.values[-1]) if system else 1, axes, tuple(notes))


def save_flight(tuned: TunedFlight, stem: str | PathLike[str]) -> SavedFlight:
    """Writes each axis's files as STEM-roll and so on, and the gains. It overwrites nothing."""
    axes = {axis: save(one, f"{stem}-{axis}") for axis, one in tuned.axes.items()}
    px4 = tuned.firmware == "px4"
    names = (Path(f"{stem}{f'-{n}' * (n > 1)}.param{'s' * px4}") for n in count(1))
    path = next(name for name in names if not name.exists())
    files.replace(path, write_px4(tuned.params, tuned.vehicle) if px4 else write_ardupilot(tuned.params))
    return SavedFlight(path, axes)
