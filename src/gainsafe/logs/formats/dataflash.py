"""Reads ArduPilot's DataFlash logs. A channel is "TYPE.Field" or "TYPE[0].Field"."""

import re
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gainsafe.logs.angles import on_the_turn_of, unwrapped
from gainsafe.logs.formats.dataflash_records import Records
from gainsafe.logs.modes import only_while_on
from gainsafe.logs.options import LogOptions
from gainsafe.logs.table import Channel, Loaders, Table, by_position, settings_in_time

_NOT_LANDED, _LAND_COMPLETE = 28, 18  # LogEvent in ArduPilot's AP_Logger.h
_NOT_NUMBERS = "nNZa"  # format characters of strings and arrays
_NOT_SIGNALS = ("FMT", "FMTU", "UNIT", "MULT", "PARM", "MSG", "FILE")
_IN_DEGREES = re.compile(r"RATE\.[RPY](Des)?|(ATT|ANG)\.(Des)?(Roll|Pitch|Yaw)")

_RATES = r"(RATE\.[RPY]Des|PID[RPY]\.(Tar|Des))(_rad)?"
_ANGLES = r"(ATT|ANG)\.Des(Roll|Pitch|Yaw)(_rad)?"
_HEIGHTS = r"CTUN\.(DAlt|DSAlt|DCRt)|PSCD\.[TD][PVA]D|RATE\.ADes|PIDA\.(Tar|Des)"
_POSITIONS = r"NTUN\.D(Pos|Vel|Acc)[XY]|PSC\.T[PVA][XY]|PSC[NE]\.[TD][PVA][NE]|PID[NE]\.Tar"
# Copter's modes, from its mode.h. AutoTune tries gains of its own, which it does not log as parameters.
_STABILIZE, _ACRO, _ALT_HOLD, _DRIFT, _SPORT, _FLIP, _AUTOTUNE = 0, 1, 2, 11, 13, 14, 15
_GUIDED_NO_GPS, _FLOW_HOLD, _SYSTEM_ID, _AUTOROTATE, _TURTLE = 20, 22, 25, 26, 28
_NO_HEIGHT = (_STABILIZE, _ACRO, _DRIFT, _FLIP, _SYSTEM_ID, _AUTOROTATE, _TURTLE)
# A vehicle -> each controller's set-points, and the modes that leave it off.
_CONTROLLERS = {
    "Copter": {
        "rate": (_RATES, (_AUTOTUNE, _TURTLE)),
        "attitude": (_ANGLES, (_ACRO, _FLIP, _AUTOTUNE, _TURTLE)),
        "height": (_HEIGHTS, _NO_HEIGHT),
        "position": (_POSITIONS, (*_NO_HEIGHT, _ALT_HOLD, _SPORT, _AUTOTUNE, _GUIDED_NO_GPS, _FLOW_HOLD)),
    },
    "Plane": {  # its Manual is 0, Training 3 and Acro 4
        "rate": (_RATES, (0,)),
        "attitude": (_ANGLES + r"|CTUN\.Nav(Roll|Pitch)", (0, 3, 4)),
    },
}
_BANNER = re.compile(r"(?:Ardu|APM:)?(Copter|Plane|Rover|Sub|Blimp|AntennaTracker) V\d")


def read_dataflash(path: Path, options: LogOptions) -> Table:
    records = Records(path)
    loaders = _signals(records)
    loaders |= _in_radians(loaders) if "TimeUS" in records.fields("PARM") else {}  # earlier: centidegrees
    if mode := loaders.get("MODE.Mode") or loaders.get("MODE.ModeNum"):
        for controller, (pattern, off) in _CONTROLLERS.get(_vehicle(records), {}).items():
            for name in filter(re.compile(pattern).fullmatch, list(loaders)):
                loaders[name] = partial(_setpoint, loaders[name], mode, off, controller)
    changes: Any = ()
    if "PARM" in records.formats:
        columns = records.clock("PARM"), *(records.values("PARM", field) for field in ("Name", "Value"))
        changes = zip(*(column.tolist() for column in columns), strict=True)
    return Table(
        source=path.name,
        names=tuple(loaders),
        load=by_position(loaders),
        start=records.start,
        parameters=settings_in_time(changes),
        airborne=_airborne(loaders, records.start),
    )


def _signals(records: Records) -> dict[str, Callable[[], Channel]]:
    def channel(kind: str, field: str, rows: Any) -> Channel:
        return Channel(records.values(kind, field)[rows], records.clock(kind)[rows])

    loaders: dict[str, Callable[[], Channel]] = {}
    for kind, form in records.formats.items():
        instances: dict[str, Any] = {kind: slice(None)}
        if form.instance_field is not None:
            marks = records.values(kind, form.instance_field)
            instances = {
                f"{kind}[{str(mark).removesuffix('.0')}]": marks == mark for mark in np.unique(marks)
            }
        for label, rows in instances.items() if kind not in _NOT_SIGNALS else ():
            for field, code in records.fields(kind).items():
                if code not in _NOT_NUMBERS and field not in ("TimeUS", "TimeMS", form.instance_field):
                    loaders[f"{label}.{field}"] = partial(channel, kind, field, rows)
    return loaders


def _in_radians(loaders: Loaders) -> Loaders:
    """The gains act on radians, but angles and rates are logged in degrees. Yaw goes on past a full turn."""

    def radians(name: str) -> Channel:
        logged = loaders[name]()
        angle = replace(logged, values=np.radians(logged.values))
        if name.endswith(".DesYaw") and (output := name.replace("Des", "")) in loaders:
            return on_the_turn_of(angle, radians(output))
        return unwrapped(angle) if name.endswith(".Yaw") else angle

    return {f"{name}_rad": partial(radians, name) for name in filter(_IN_DEGREES.fullmatch, loaders)}


def _setpoint(
    load: Callable[[], Channel], mode: Callable[[], Channel], off: Collection[int], controller: str
) -> Channel:
    return only_while_on(load(), mode(), off, controller)


def _vehicle(records: Records) -> str:
    """Each vehicle numbers its modes in its own way. A log cut short of its banner is taken as a copter's."""
    messages = records.values("MSG", "Message") if "Message" in records.fields("MSG") else ()
    return next((banner[1] for message in messages if (banner := _BANNER.match(message))), "Copter")


def _airborne(loaders: Loaders, start: float) -> Channel | None:
    if "STAT.isFlying" in loaders:
        return loaders["STAT.isFlying"]()
    if "EV.Id" not in loaders:
        return None
    events = loaders["EV.Id"]()
    assert events.clock is not None
    verdicts = np.isin(events.values, (_NOT_LANDED, _LAND_COMPLETE))
    aloft = (events.values[verdicts] == _NOT_LANDED).astype(float)
    if not len(aloft):
        return None
    # Before its first event, the vehicle was in the other state.
    return Channel(np.r_[1 - aloft[0], aloft], np.r_[start, events.clock[verdicts]])
