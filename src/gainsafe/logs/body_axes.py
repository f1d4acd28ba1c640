"""A multicopter's attitude loops as its autopilot runs them: about the body's own axes.

Euler angles mix the axes: a vehicle that yaws while it leans changes its roll with no roll rate at all.
About a body axis, the attitude's error is the integral of the rate's error, so the rate's set-point is

    command = P ∫ (target_rate - gyro) dt + added

`added` is whatever else the attitude controller put in, which is mostly the sticks' feedforward. Written
so, the gyro is an axis's only output, and no model has to learn that an angle is its rate's integral.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gainsafe.log import Array, Mask
from gainsafe.logs.angles import AXES
from gainsafe.logs.table import Channel, Table

if TYPE_CHECKING:
    from scipy.spatial.transform import Rotation

PARTS = ("target_rate", "command", "added")


def body_channel(axis: str, part: str) -> str:
    return f"body.{axis}_{part}"


class _AxisNames(NamedTuple):
    """One axis in a firmware's words."""

    target: str
    angle: str
    command: str
    rate: str
    gain: str  # a parameter; the others are channels


def with_body_axes(table: Table) -> Table:
    """With a channel for each axis and part, if the table holds a multicopter's attitude loops."""
    axes = [_AxisNames(*(table.aliases.get(name, name) for name in names)) for names in _spellings(table)]
    if not all(names.gain in table.parameters and {*names[:-1]} <= {*table.names} for names in axes):
        return table
    added, own = [body_channel(axis, part) for axis in AXES for part in PARTS], len(table.names)
    computed = cache(lambda: list(_about_the_body(table, axes)))
    return replace(
        table,
        names=(*table.names, *added),
        load=lambda position: table.load(position) if position < own else computed()[position - own],
    )


def _spellings(table: Table) -> Iterator[tuple[str, ...]]:
    record = "ANG" if "ANG.Roll" in table.names else "ATT"
    prefix = "ATC_" if "ATC_ANG_RLL_P" in table.parameters else "Q_A_"
    for n, (axis, stem) in enumerate(zip(AXES, ("RLL", "PIT", "YAW"), strict=True)):
        if "MC_ROLL_P" in table.parameters:
            topics = ("vehicle_attitude_setpoint", "vehicle_attitude", "vehicle_rates_setpoint")
            angles = (f"{topic}.{axis}" for topic in topics)
            yield *angles, f"vehicle_angular_velocity.xyz[{n}]", f"MC_{axis.upper()}_P"
        else:
            angle, letter = axis.title(), axis[0].upper()
            channels = f"{record}.Des{angle}", f"{record}.{angle}", f"RATE.{letter}Des", f"RATE.{letter}"
            yield *(f"{name}_rad" for name in channels), f"{prefix}ANG_{stem}_P"


def _about_the_body(table: Table, axes: Sequence[_AxisNames]) -> Iterator[Channel]:
    """Each axis's PARTS, on the gyro's clock. The command is held, as the rate controller saw it."""
    targets, angles, commands, rates = (
        [table.load(table.names.index(names[role])) for names in axes] for role in range(4)
    )
    time = rates[0].clock
    clock = angles[0].clock
    assert clock is not None and time is not None
    attitude, known = _rotations(angles, clock)
    target, commanded = _rotations(targets, clock)
    attitude, target, clock = attitude[known], target[known], clock[known]
    errors = np.where(commanded[known, None], (attitude.inv() * target).as_rotvec(), np.nan)
    turns = np.cumsum((attitude[:-1].inv() * attitude[1:]).as_rotvec(), axis=0)

    # ArduPilot's rate controller runs first in each tick, so it reads the command of the tick before.
    loop_rate = table.parameters.get("SCHED_LOOP_RATE")
    tick = 1 / loop_rate.values[-1] if loop_rate and loop_rate.values[-1] else 0.0
    spacing = np.median(np.diff(time))  # stamps may come in bursts, so no interval is under half of it
    intervals = np.maximum(np.diff(time, prepend=time[0] - spacing), spacing / 2)
    for axis, names in enumerate(axes):
        error, command = np.interp(time, clock, errors[:, axis]), commands[axis].at(time)
        command = np.interp(time - tick, time, command) if tick else command
        # The body's turn is taken from its attitude, so that the gyro's noise stays out of the set-point.
        turned = np.interp(time, clock, np.append(0.0, turns[:, axis]))
        target_turn = turned + error
        summed = target_turn - np.nancumsum(rates[axis].values * intervals)
        yield Channel(
            np.diff(target_turn, prepend=target_turn[0]) / intervals, time, notes=targets[axis].notes
        )
        yield Channel(command, time)
        yield Channel(command - table.parameters[names.gain].at(time) * summed, time)


def _rotations(euler: Sequence[Channel], time: Array) -> "tuple[Rotation, Mask]":
    """From roll, pitch and yaw, and whether all three are known at each time."""
    from scipy.spatial.transform import Rotation

    angles = np.column_stack([channel.at(time) for channel in euler])
    known = np.logical_and.reduce(np.isfinite(angles), axis=1)
    return Rotation.from_euler("xyz", np.nan_to_num(angles)), known
