"""Attitudes as angles."""

from dataclasses import replace

import numpy as np

from gainsafe.log import Array
from gainsafe.logs.table import Channel

AXES = ("roll", "pitch", "yaw")


def euler_angle(axis: str, w: Array, x: Array, y: Array, z: Array) -> Array:
    """One angle, in radians, of a Hamilton quaternion in the aerospace order: yaw, then pitch, then roll."""
    norm = w * w + x * x + y * y + z * z
    norm = np.where(norm > 0, norm, np.nan)  # all zeros stand for no attitude
    if axis == "pitch":
        return np.arcsin(np.clip(2 * (w * y - x * z) / norm, -1, 1))
    if axis == "roll":
        return np.arctan2(2 * (w * x + y * z), norm - 2 * (x * x + y * y))
    return np.arctan2(2 * (w * z + x * y), norm - 2 * (y * y + z * z))


def unwrapped(angle: Channel) -> Channel:
    """An angle in radians that goes on past a full turn."""
    values, known = angle.values.copy(), np.isfinite(angle.values)
    values[known] = np.unwrap(values[known])
    return replace(angle, values=values)


def on_the_turn_of(setpoint: Channel, output: Channel) -> Channel:
    """The set-point, moved by whole turns to within half a turn of an unwrapped output."""
    assert setpoint.clock is not None
    turns = np.round((output.at(setpoint.clock) - setpoint.values) / (2 * np.pi))
    return replace(setpoint, values=setpoint.values + 2 * np.pi * turns)
