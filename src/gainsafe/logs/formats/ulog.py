"""Reads PX4's ULog, through pyulog. A channel is "topic.field", or "topic[1].field" for a second instance."""

import io
import re
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gainsafe.errors import import_extra
from gainsafe.log import Array
from gainsafe.logs.angles import AXES, euler_angle, on_the_turn_of, unwrapped
from gainsafe.logs.modes import only_while_on
from gainsafe.logs.options import LogOptions
from gainsafe.logs.table import Channel, Loaders, Table, by_position, settings_in_time

_MANUAL, _ALTITUDE, _ACRO, _DESCEND, _TERMINATION, _STABILIZED = 0, 1, 10, 12, 13, 15  # VehicleStatus.msg
_NO_HEIGHT = (_MANUAL, _ACRO, _TERMINATION, _STABILIZED)
_NO_POSITION = (*_NO_HEIGHT, _ALTITUDE, _DESCEND)
_LOCAL = r"(vehicle_local_position_setpoint|trajectory_setpoint)\."
# A controller, as vehicle_control_mode's flags name it -> its set-points, and the modes that leave it off.
_CONTROLLERS = {
    "position": (_LOCAL + r"([xy]|position\[[01]\])", _NO_POSITION),
    "velocity": (_LOCAL + r"(v[xy]|velocity\[[01]\])", _NO_POSITION),
    "altitude": (_LOCAL + r"(z|position\[2\])", _NO_HEIGHT),
    "climb_rate": (_LOCAL + r"(vz|velocity\[2\])", _NO_HEIGHT),
    "attitude": (r"vehicle_attitude_setpoint\.(roll|pitch|yaw|q_d).*", (_ACRO, _TERMINATION)),
    "rates": (r"vehicle_rates_setpoint\.(roll|pitch|yaw)", (_TERMINATION,)),
}
# One signal's names in newer and in older firmware.
_RENAMED = [
    pair
    for n, axis in enumerate(AXES)
    for pair in (
        (f"vehicle_angular_velocity.xyz[{n}]", f"vehicle_attitude.{axis}speed"),
        (f"vehicle_torque_setpoint.xyz[{n}]", f"actuator_controls_0.control[{n}]"),
        (f"vehicle_angular_velocity.xyz_derivative[{n}]", f"vehicle_angular_acceleration.xyz[{n}]"),
        (f"vehicle_attitude_setpoint.{axis}", f"vehicle_attitude_setpoint.{axis}_body"),
    )
]
_LONGEST_LATENCY = 50_000  # µs from a sensor's sample to what is published of it


def read_ulog(path: Path, options: LogOptions) -> Table:
    pyulog = import_extra("pyulog", "px4")
    with path.open("rb") as file, redirect_stdout(io.StringIO()):  # pyulog prints its warnings
        ulog = pyulog.ULog(file)
    loaders: dict[str, Callable[[], Channel]] = {}
    for topic in ulog.data_list:
        name = topic.name + (f"[{topic.multi_id}]" if topic.multi_id else "")
        loaders |= {f"{name}.{field}": partial(_field, topic.data, field) for field in topic.data}
        del loaders[f"{name}.timestamp"]
        loaders |= {f"{name}.{axis}": load for axis, load in _euler_angles(topic.data).items()}
    aliases = {a: b for pair in _RENAMED for a, b in (pair, pair[::-1]) if a not in loaders and b in loaders}
    loaders |= _headings(loaders, aliases)
    for controller, (pattern, off) in _CONTROLLERS.items():
        for name in filter(re.compile(pattern).fullmatch, list(loaders)):
            loaders[name] = partial(_setpoint, loaders[name], loaders, controller, off)

    airborne = None
    if "vehicle_land_detected.landed" in loaders:
        landed = loaders["vehicle_land_detected.landed"]()
        airborne = Channel(1 - landed.values, landed.clock)
    notes = ["Part of the file is damaged and was skipped."] * bool(ulog.file_corruption)
    if ulog.dropouts:
        lost = sum(dropout.duration for dropout in ulog.dropouts) / 1000
        notes.append(f"The logger dropped {lost:.3g} s of data in {len(ulog.dropouts)} gap(s).")
    start = ulog.start_timestamp * 1e-6
    return Table(
        source=path.name,
        names=tuple(loaders),
        load=by_position(loaders),
        aliases=aliases,
        notes=tuple(notes),
        start=start,
        parameters=settings_in_time(
            [(start, name, value) for name, value in ulog.initial_parameters.items()]
            + [(time * 1e-6, name, value) for time, name, value in ulog.changed_parameters]
        ),
        airborne=airborne,
    )


def _field(data: dict[str, Any], field: str) -> Channel:
    return Channel(data[field].astype(float), _clock(data))


def _clock(data: dict[str, Any]) -> Array:
    """When the sensor was sampled, where that is logged: a rate and the torque made from it share it."""
    published = data["timestamp"].astype(float)
    sampled = data.get("timestamp_sample", published).astype(float)
    usable = np.all(np.diff(sampled) > 0) and np.median(np.abs(published - sampled)) < _LONGEST_LATENCY
    return (sampled if usable and sampled[0] > 0 else published) * 1e-6


def _euler_angles(data: dict[str, Any]) -> Loaders:
    def angle(axis: str, parts: list[str]) -> Channel:
        return Channel(euler_angle(axis, *(data[part].astype(float) for part in parts)), _clock(data))

    for quaternion in ("q", "q_d"):
        parts = [f"{quaternion}[{n}]" for n in range(4)]
        if all(part in data for part in parts) and any(data[part].any() for part in parts):
            return {axis: partial(angle, axis, parts) for axis in AXES if axis not in data}
    return {}


def _headings(loaders: Loaders, aliases: dict[str, str]) -> Loaders:
    """Yaw and its set-point with no jump at half a turn."""
    target = "vehicle_attitude_setpoint.yaw"
    yaw, wanted = loaders.get("vehicle_attitude.yaw"), loaders.get(aliases.get(target, target))
    if yaw is None or wanted is None:
        return {}
    return {
        "vehicle_attitude.yaw_unwrapped": lambda: unwrapped(yaw()),
        "vehicle_attitude_setpoint.yaw_unwrapped": lambda: on_the_turn_of(wanted(), unwrapped(yaw())),
    }


def _setpoint(
    load: Callable[[], Channel], loaders: Loaders, controller: str, off: tuple[int, ...]
) -> Channel:
    """Older firmware logs the mode, but not which controllers it runs."""
    name = controller.replace("_", " ").replace("rates", "rate")
    if flag := loaders.get(f"vehicle_control_mode.flag_control_{controller}_enabled"):
        return only_while_on(load(), flag(), [0], name)
    if mode := loaders.get("vehicle_status.nav_state"):
        return only_while_on(load(), mode(), off, name)
    return load()
