"""The spec that a PX4 or ArduPilot multicopter's flight log stands for on one axis: attitude around rate."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any, Self

import numpy as np

from gainsafe.errors import LogError
from gainsafe.log import Log
from gainsafe.logs import Autopilot, FlightLoop, LogOptions, Table, extract
from gainsafe.logs.body_axes import PARTS, body_channel
from gainsafe.logs.options import Column
from gainsafe.metrics.samples import hold
from gainsafe.space import Params
from gainsafe.strategies.evidence import DEFAULT_PEAK_SENSITIVITY, PEAK_SENSITIVITY

# The highest P, I, D and attitude P that each firmware documents, for roll or pitch and then for yaw.
# Where PX4 documents none, it is ArduPilot's.
_HIGHEST = {
    "px4": ((0.5, 2.0, 0.01, 12.0), (0.6, 1.0, 0.02, 5.0)),
    "ardupilot": ((0.5, 2.0, 0.05, 12.0), (2.5, 1.0, 0.02, 6.0)),
}
_LOWEST = 0.1  # of a gain that flew: a vehicle that needs less than this would not have flown
# Of the bandwidth that flew, which the pilot is used to. Only a model can judge it, so a study that has lost
# its model stops, and never tries gains on the scores of unlike flights.
_SLOWEST = 0.7
_VIBRATION_FROM = 30.0  # Hz: above any rate loop's crossover, so that a command there only heats the motors
_MOST_VIBRATION = 0.02  # RMS, of full torque
_CREST = 6.0  # the vibration's peak over its RMS: 3 where rotors beat, and one flight may shake twice as much
_LITTLE_ROOM = 1.7  # a factor under this leaves less than one of a study's short steps
_BRISK = 0.2  # rad/s: holding a hover against gusts takes less than this
_LEAST_SECONDS = 5.0  # a few moves of each stick


@dataclass(frozen=True)
class LoggedAxis:
    """One axis of a flight: its rate loop and the attitude loop around it, which are safe only as a pair."""

    table: Table
    autopilot: Autopilot
    options: LogOptions
    rate: FlightLoop
    attitude: FlightLoop

    @classmethod
    def of(cls, table: Table, autopilot: Autopilot, options: LogOptions, axis: str) -> Self:
        target = body_channel(axis, "target_rate")
        if target not in table.names or np.isnan(table.load(table.names.index(target)).values).all():
            raise LogError(
                f"{table.source} does not show the attitude controller at work. Fly in a mode that holds the "
                "attitude, such as Stabilized or Altitude, and not in Acro."
            )
        return cls(table, autopilot, options, *(loop for loop in autopilot.loops if loop.axis == axis))

    @property
    def axis(self) -> str:
        return self.rate.axis

    @property
    def gains(self) -> Params:
        """The gains that flew, by the firmware's names. One at 0 is not tuned, and is left out."""
        loops = self.rate, self.attitude
        return {name: x for loop in loops for name in loop.gains.values() if (x := loop.values[name])}

    def was_moved(self) -> bool:
        """Whether it was asked to turn briskly for at least 1% of the flight."""
        return bool(np.nanquantile(abs(self._rate_log.setpoint), 0.99) > _BRISK)

    def vibration(self) -> tuple[float, float]:
        """The RMS vibration in the gyro and in the torque. Medians keep the steps from counting."""
        log, hertz = self._rate_log, self.rate.logged_rate
        assert log.input is not None
        flying = np.isfinite(log.setpoint)
        if (count := flying.sum()) < _LEAST_SECONDS * hertz:
            raise LogError(
                f"{self.table.source} has {count / hertz:.2g} s of flight to learn from. Fly for half a "
                "minute, and move the roll, pitch and yaw sticks briskly."
            )
        signals, size = [hold(x)[flying] for x in (log.output, log.input)], 1 << int(count).bit_length()
        fast = np.fft.rfftfreq(size, 1 / hertz) > _VIBRATION_FROM
        sizes = abs(np.fft.irfft(fast * np.fft.rfft(np.nan_to_num(signals), size))[:, :count])
        gyro, torque = 1.4826 * np.median(sizes, axis=1) + 1e-12  # a Gaussian's RMS over its median size
        return float(gyro), float(torque)

    @cached_property
    def _rate_log(self) -> Log:
        return extract(self.table, self.options, self.rate.columns)


def axis_spec(logged: LoggedAxis) -> tuple[dict[str, Any], list[str]]:
    """The keys of an axis's spec, and notes. Each gain starts as it flew, and one at 0 stays 0."""
    rate, attitude = logged.rate, logged.attitude
    in_gyro, in_torque = logged.vibration()
    room = max(_MOST_VIBRATION / in_torque, 1.0)
    overall = _settings(rate).get("K") or 1.0  # PX4's factor on P, I and D
    gains = [(rate, "kp", room), (rate, "ki", np.inf), (rate, "kd", room), (attitude, "kp", np.inf)]
    tops, parameters = _HIGHEST[logged.autopilot.firmware][logged.axis == "yaw"], {}
    for (loop, key, factor), documented in zip(gains, tops, strict=True):
        if flown := loop.values[name := loop.gains[key]]:
            highest = min(documented / (overall if loop is rate else 1.0), factor * flown)
            low, high = (float(f"{x:.3g}") for x in (_LOWEST * flown, highest))
            bounds = {"low": low, "high": max(high, flown)}
            parameters[name] = {"start": flown, **bounds, "resolution": _resolution(flown)}
    note = (
        f"Vibration lets the rate loop's P and D rise by only {room - 1:.0%}. Balance the propellers, or set "
        "up the gyro's notch filter, and tune again."
    )
    spec = {
        "parameters": parameters,
        "limits": {"bandwidth": {"min_ratio": _SLOWEST}, PEAK_SENSITIVITY: {"max": DEFAULT_PEAK_SENSITIVITY}},
        "loops": [_attitude_loop(attitude, rate.columns.output, in_gyro), _rate_loop(rate, logged.autopilot)],
    }
    return spec, [note] * (room < _LITTLE_ROOM)


def _resolution(flown: float) -> float:
    """The step to round a gain to: its third significant digit, or its last if it has more."""
    digits = Decimal(repr(flown)).normalize()
    return float(f"1e{digits.adjusted() + 1 - max(len(digits.as_tuple().digits), 3)}")


def _attitude_loop(loop: FlightLoop, gyro: Column | None, vibration: float) -> dict[str, Any]:
    """The outer loop's table. P on the attitude's error is an integral gain on the rate's error."""
    target, command, added = (body_channel(loop.axis, part) for part in PARTS)
    pid = {"kp": 0.0, "ki": _gains(loop)["kp"], "added": added}
    columns = {"setpoint": target, "output": gyro, "input": command}
    return {"name": loop.axis, **columns, "vibration": float(f"{_CREST * vibration:.2g}"), "pid": pid}


def _rate_loop(loop: FlightLoop, autopilot: Autopilot) -> dict[str, Any]:
    own = dict((_px4 if autopilot.firmware == "px4" else _ardupilot)(loop, _settings(loop)))
    # PX4 forms D from gyro samples that lie between the logged ones. At twice its rate the declared law lags
    # as much as the real one, with its hold, and the replay knows that the log lacks some samples.
    between = autopilot.firmware == "px4" and loop.values[loop.gains["kd"]]
    dt = (0.5 if between else 1.0) / autopilot.loop_rate
    pid = {"preset": f"{autopilot.firmware}_rate.{loop.axis}", "dt": float(f"{dt:.4g}")}
    columns = vars(loop.columns) | {"setpoint": body_channel(loop.axis, "command")}
    return {"name": loop.name, **columns, "pid": pid | _gains(loop) | own}


def _px4(loop: FlightLoop, settings: Mapping[str, float]) -> Iterator[tuple[str, Any]]:
    yield from _stated(settings, gain="K", feedforward="FF")
    yield from _integral_limits(settings.get(f"MC_{loop.axis[0].upper()}R_INT_LIM"))
    filters = [{"on": "derivative", "low_pass": settings.get("IMU_DGYRO_CUTOFF", 0.0)}]
    if cutoff := settings.get("MC_DTERM_CUTOFF"):  # older firmware filters D in the rate controller itself
        filters = [{"on": "derivative", "low_pass": cutoff, "order": 2}]
    if "MC_YAW_TQ_CUTOFF" in settings:
        filters.append({"on": "command", "low_pass": settings["MC_YAW_TQ_CUTOFF"]})
    yield "filters", filters


def _ardupilot(loop: FlightLoop, settings: Mapping[str, float]) -> Iterator[tuple[str, Any]]:
    """The PID keys of ArduPilot. Before version 4 its one filter, FILT, was on yaw's error, else on D."""
    yield "scale", dict.fromkeys(("kp", "ki", "kd", "feedforward"), math.degrees(1))  # undoes the preset's
    yield from _stated(settings, feedforward="FF", rate_feedforward="D_FF")
    yield from _integral_limits(settings.get("IMAX"))
    cutoffs = {"FLTE" if loop.axis == "yaw" else "FLTD": settings.get("FILT", 0.0), **settings}
    places = {"setpoint": "FLTT", "error": "FLTE", "derivative": "FLTD"}
    yield "filters", [{"on": on, "low_pass": cutoffs.get(name, 0.0)} for on, name in places.items()]


def _settings(rate: FlightLoop) -> dict[str, float]:
    """A rate loop's parameters, named without their common prefix: MC_ROLLRATE_K is K."""
    return {name.removeprefix(rate.gains["kp"].removesuffix("P")): x for name, x in rate.values.items()}


def _gains(loop: FlightLoop) -> dict[str, str | float]:
    return {key: name if loop.values[name] else 0.0 for key, name in loop.gains.items()}


def _stated(settings: Mapping[str, float], **names: str) -> Iterator[tuple[str, float]]:
    return ((key, settings[name]) for key, name in names.items() if settings.get(name))


def _integral_limits(most: float | None) -> Iterator[tuple[str, list[float]]]:
    if most:
        yield "integral_limits", [-most, most]
