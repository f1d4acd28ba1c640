"""The control laws of known firmware, as values for a PID's keys."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from gainsafe.controllers.filters import Filter
from gainsafe.errors import SpecError, suggest


@dataclass(frozen=True)
class Preset:
    """One firmware's law. A name is the firmware's own, and matches a parameter in any case."""

    names: Mapping[str, str]  # the parameter that gives each gain
    keys: Mapping[str, Any]
    needs: tuple[str, ...] = ()  # gains that the firmware seldom has at zero, so that none is assumed
    scale: Mapping[str, float] = field(default_factory=dict)
    low_passes: tuple[tuple[Any, str, float], ...] = ()  # each one's place, name, and default in Hz

    def parameter(self, key: str, tuned: Collection[str]) -> str | None:
        """The tuned parameter that gives this gain."""
        return _among(self.names.get(key), tuned)

    def filters(self, stated: Collection[Filter], tuned: Collection[str]) -> tuple[Filter, ...]:
        """The firmware's low-pass filters, at the places where the spec states none."""
        replaced = {each.on for each in stated if each.notch is None}
        cutoffs = ((on, _among(name, tuned) or default) for on, name, default in self.low_passes)
        return tuple(Filter(on=on, low_pass=hz) for on, hz in cutoffs if hz and on not in replaced)


def _among(name: str | None, tuned: Collection[str]) -> str | None:
    return next((each for each in tuned if name and each.lower() == name.lower()), None)


def _gains(p: str, i: str, d: str, **others: str) -> dict[str, str]:
    return {"kp": p, "ki": i, "kd": d, **others}


def _px4(axis: str) -> Preset:
    """src/lib/rate_control/rate_control.cpp. The logged rate has been through the gyro's filters."""
    name = f"MC_{axis.upper()}RATE"
    yaw = axis == "yaw"
    return Preset(
        _gains(f"{name}_P", f"{name}_I", f"{name}_D", gain=f"{name}_K", feedforward=f"{name}_FF"),
        {
            "dt": 1 / 400,
            "input_limits": (-1.0, 1.0),
            "integration": "forward",
            "integral_limits": (-0.3, 0.3),
            "anti_windup": "conditional",
        },
        needs=("kp", "ki") if yaw else ("kp", "ki", "kd"),
        low_passes=(
            ("derivative", "IMU_DGYRO_CUTOFF", 30.0),
            *([("command", "MC_YAW_TQ_CUTOFF", 0.0)] if yaw else []),
        ),
    )


def _ardupilot(axis: str) -> Preset:
    """libraries/AC_PID/AC_PID.cpp, with Copter's defaults. Gains act on rad/s, and RATE is in deg/s."""
    name = f"ATC_RAT_{axis}"
    yaw = axis == "YAW"
    return Preset(
        _gains(f"{name}_P", f"{name}_I", f"{name}_D", feedforward=f"{name}_FF"),
        {
            "dt": 1 / 400,
            "input_limits": (-1.0, 1.0),
            "derivative_on": "error",
            "integral_limits": (-0.5, 0.5),
            "anti_windup": "shrink",
        },
        needs=("kp", "ki") if yaw else ("kp", "ki", "kd"),
        scale=dict.fromkeys(("kp", "ki", "kd", "feedforward"), math.radians(1)),
        low_passes=(
            ("setpoint", f"{name}_FLTT", 20.0),
            ("error", f"{name}_FLTE", 2.5 if yaw else 0.0),
            ("derivative", f"{name}_FLTD", 20.0),
        ),
    )


def _betaflight(axis: str) -> Preset:
    """src/main/flight/pid.c and pid.h. The input is the PID's sum over the mixer's scale of 1000."""
    yaw = axis == "yaw"
    most = 0.4 if yaw else 0.5  # pidsum_limit; iterm_windup gives the integral 80% of it
    scale = {"kp": 0.032029, "ki": 0.244381 * (2.5 if yaw else 1), "kd": 0.000529}
    return Preset(
        _gains(f"p_{axis}", f"i_{axis}", f"d_{axis}", rate_feedforward=f"f_{axis}"),
        {
            "dt": 1 / 8000,
            "input_limits": (-most, most),
            "integral_limits": (-0.8 * most, 0.8 * most),
            "anti_windup": "none",
        },
        needs=("kp", "ki", "rate_feedforward", *([] if yaw else ["kd"])),
        scale={key: x / 1000 for key, x in (scale | {"rate_feedforward": 0.00013754}).items()},
        low_passes=(
            ("derivative", "dterm_lpf1_static_hz", 75.0),
            ("derivative", "dterm_lpf2_static_hz", 150.0),
            *([("error", "yaw_lowpass_hz", 100.0)] if yaw else []),  # the firmware's acts on P alone
        ),
    )


_K = _gains("Kp", "Ki", "Kd")
_AXES = ("roll", "pitch", "yaw")

# A firmware with several loops has an entry for each, and its bare name stands for the first.
PRESETS: dict[str, Preset] = {
    # PID_v1.cpp
    "arduino": Preset(
        _K,
        {"dt": 0.1, "input_limits": (0.0, 255.0), "anti_windup": "clamp", "measurement_term": "integrated"},
    ),
    # simple_pid/pid.py
    "simple_pid": Preset(_K, {"anti_windup": "clamp", "measurement_term": "relative"}),
    # klippy/extras/heaters.py. The filter's time is smooth_time, 1 s, less one sample.
    "klipper": Preset(
        _gains("pid_Kp", "pid_Ki", "pid_Kd"),
        {
            "dt": 0.3,
            "input_limits": (0.0, 1.0),
            "filter_time": 0.7,
            "integral_limits": "input",
            "anti_windup": "freeze",
        },
        needs=tuple(_K),
        scale=dict.fromkeys(_K, 1 / 255),
    ),
    # src/module/temperature.h. A sample is 16 readings of 10 ticks, at an AVR's 16 MHz / 64 / 256.
    "marlin": Preset(
        _K,
        {
            "dt": 0.16384,
            "input_limits": (0.0, 255.0),
            "smoothing": 0.95,
            "anti_windup": "clamp",
            "functional_range": 10.0,
        },
        needs=tuple(_K),
    ),
    # src/common/pid.cpp. The logged shaft_velocity has been through LPF_velocity.
    "simplefoc": Preset(
        _gains("P", "I", "D"), {"integration": "trapezoid", "derivative_on": "error", "anti_windup": "clamp"}
    ),
    # Firmware/MotorControl/controller.cpp
    "odrive.velocity": Preset(
        {"kp": "vel_gain", "ki": "vel_integrator_gain"},
        {"dt": 1 / 8000, "integration": "forward", "anti_windup": "decay"},
        needs=("kp", "ki"),
    ),
    "odrive.position": Preset({"kp": "pos_gain"}, {"dt": 1 / 8000, "ki": 0.0, "kd": 0.0}, needs=("kp",)),
    # wpimath's PIDController
    "wpilib": Preset(
        _gains("kP", "kI", "kD"),
        {"dt": 0.02, "derivative_on": "error", "integral_limits": (-1.0, 1.0), "anti_windup": "none"},
    ),
    # control_toolbox/src/pid.cpp
    "ros2_control": Preset(
        _gains("p", "i", "d", feedforward="feedforward_gain"),
        {"integration": "forward", "derivative_on": "error", "anti_windup": "none"},
    ),
    **{f"px4_rate.{axis}": _px4(axis) for axis in _AXES},
    **{f"ardupilot_rate.{a}": _ardupilot(own) for a, own in zip(_AXES, ("RLL", "PIT", "YAW"), strict=True)},
    **{f"betaflight.{axis}": _betaflight(axis) for axis in _AXES},
}
NO_PRESET = Preset({}, {})


def variants(name: str) -> list[str]:
    """The entries that a preset's name can mean."""
    if found := [key for key in PRESETS if name in (key, key.partition(".")[0])]:
        return found
    known = list(dict.fromkeys(key.partition(".")[0] for key in PRESETS))
    if (firmware := name.partition(".")[0]) in known:
        known = variants(firmware)
    raise SpecError(f"There is no preset {name!r}.{suggest(name, known)} Use one of: {', '.join(known)}.")
