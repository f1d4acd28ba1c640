"""Rate and attitude gains from the flights of a PX4 or ArduPilot multicopter, one flight at a time.

Each axis is a study of its own. What the others do to it is small and not linear, so it counts as a
disturbance, and an axis that a flight did not show holds back no other. The gains are each study's next
trial: a step from those that flew, since a vehicle in the air cannot be stopped.
"""

import json
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from gainsafe.errors import LogError, StudyError
from gainsafe.export.autopilot import write_ardupilot, write_px4
from gainsafe.files import write_errors_explained
from gainsafe.logs import Autopilot, LogOptions, Table, flight_loops, read_table
from gainsafe.logs.angles import AXES
from gainsafe.space import Params
from gainsafe.threads import on_one_thread
from gainsafe.tuning.flight_axis import TunedAxis, tune_axis
from gainsafe.tuning.flight_spec import LoggedAxis

_SETTINGS = "settings.json"  # the first flight's filters and limits, which the studies take as fixed


@dataclass(frozen=True)
class TunedFlight:
    """The gains for the next flight.

    `params` has those of all three axes, by the firmware's names, and `file` holds them for a ground station.
    `report` is an HTML page on them. `axes` has "roll", "pitch" and "yaw", and `notes` what a pilot should
    know of each.
    """

    params: Params
    file: Path
    report: Path
    axes: dict[str, TunedAxis]
    notes: tuple[str, ...]

    @property
    def finished(self) -> bool:
        """Whether no axis has more to win, so that `params` are the best gains that have flown."""
        return all(one.study and one.study.finished() for one in self.axes.values())


@on_one_thread
def tune_flight(
    log: str | PathLike[str],
    folder: str | PathLike[str],
    options: LogOptions | None = None,
    *,
    aborted: bool = False,
) -> TunedFlight | None:
    """Learns from one more flight, and writes the next one's gains and a report. None for any other log.

    `log` is a ULog or DataFlash file. `folder` keeps one vehicle's flights: the first makes it, and each
    later one goes on from it. `options` may give a window in seconds. `aborted` says that the pilot landed
    because the gains felt unsafe.

    Raises LogError, naming the parameter to change, if the log is too slow or a filter has changed, and
    StudyError if the flights so far support gains on no axis.
    """
    from gainsafe.tuning.flight_report import write_flight_report

    options, folder = options or LogOptions(), Path(folder)
    table = read_table(log, options)
    if not (autopilot := flight_loops(table, options)):
        return None
    if autopilot.too_slow:
        raise LogError(autopilot.too_slow)
    settings = _checked_settings(table, autopilot, folder)
    logged = [LoggedAxis.of(table, autopilot, options, axis) for axis in AXES]
    with write_errors_explained(folder, "Give --out a name in a writable folder."):
        axes = {one.axis: tune_axis(one, folder / f"{one.axis}.toml", aborted=aborted) for one in logged}
        notes = tuple(f"{axis.title()}: {note}" for axis, one in axes.items() for note in one.notes)
        if not any(one.study for one in axes.values()):
            raise StudyError("\n".join([f"{table.source} supports no new gains.", *notes]))
        if not (folder / _SETTINGS).exists():
            (folder / _SETTINGS).write_text(json.dumps(settings, indent=1), encoding="utf-8")
            _write_gains(
                folder, {name: x for one in logged for name, x in one.gains.items()}, table, autopilot
            )
        params = {name: x for one in axes.values() for name, x in one.params.items()}
        file = _write_gains(folder, params, table, autopilot)
    return TunedFlight(params, file, write_flight_report(file, table.source, axes, notes), axes, notes)


def _checked_settings(table: Table, autopilot: Autopilot, folder: Path) -> Params:
    """The loops' parameters that are not tuned. Raises LogError if one differs from the first flight's."""
    values = {name: x for loop in autopilot.loops for name, x in loop.values.items()}
    tuned = {name for loop in autopilot.loops for name in loop.gains.values() if values[name]}
    if (folder / _SETTINGS).exists():
        for name, first in json.loads((folder / _SETTINGS).read_text(encoding="utf-8")).items():
            if values.get(name) != first:
                raise LogError(
                    f"{name} is {values.get(name, 'absent')} in {table.source}, and was {first} in the first "
                    f"flight in {folder}, so the earlier flights no longer count. Give --out a new folder."
                )
    return {name: x for name, x in values.items() if name not in tuned}


def _write_gains(folder: Path, params: Params, table: Table, autopilot: Autopilot) -> Path:
    """Writes the next of gains-1, gains-2 and so on, in the format of the firmware's ground station."""
    if autopilot.firmware == "px4":
        system = table.parameters.get("MAV_SYS_ID")
        suffix, text = "params", write_px4(params, int(system.values[-1]) if system else 1)
    else:
        suffix, text = "param", write_ardupilot(params)
    numbers = (path.stem.removeprefix("gains-") for path in folder.glob("gains-*"))
    file = folder / f"gains-{max(map(int, filter(str.isdecimal, numbers)), default=0) + 1}.{suffix}"
    file.write_text(text, encoding="utf-8")
    return file
