"""A simulated oven under a PID, for a newcomer with no hardware."""

import io
import math

import numpy as np

from gainsafe.log import Array
from gainsafe.space import Params

NAME = "simulated-oven.toml"
START = {"kp": 0.5, "ki": 0.003, "kd": 5.0}  # sluggish, as a cautious owner would leave it
_DT, _ROWS, _STEP_AT = 1.0, 900, 40  # seconds, and samples
_GAIN, _ELEMENT, _CHAMBER, _DELAY = 2.2, 25.0, 140.0, 9  # °C per %, two lags in seconds, and samples
_AMBIENT, _NOISE, _FILTER = 20.0, 0.15, 4.0  # °C, °C and seconds


def run(gains: Params, seed: int) -> dict[str, Array]:
    """A step from 80 °C to 100 °C. The heater stays between 0 and 100%, where the integral freezes."""
    setpoint = np.where(np.arange(_ROWS) < _STEP_AT, 80.0, 100.0)
    integral = element = chamber = (setpoint[0] - _AMBIENT) / _GAIN
    measured, heater = np.random.default_rng(seed).normal(0, _NOISE, _ROWS), np.full(_ROWS, integral)
    slope = 0.0
    for k in range(_ROWS):
        measured[k] += _AMBIENT + _GAIN * chamber
        error = setpoint[k] - measured[k]
        slope = (_FILTER * slope + measured[k] - measured[max(k - 1, 0)]) / (_FILTER + _DT)
        wanted = gains["kp"] * error + integral + gains["ki"] * _DT * error - gains["kd"] * slope
        heater[k] = min(max(wanted, 0.0), 100.0)
        integral += gains["ki"] * _DT * error * (heater[k] == wanted)
        chamber += -math.expm1(-_DT / _CHAMBER) * (element - chamber)
        element += -math.expm1(-_DT / _ELEMENT) * (heater[max(k - _DELAY, 0)] - element)
    time = _DT * np.arange(_ROWS, dtype=float)
    return {"Time (s)": time, "Target (°C)": setpoint, "Oven (°C)": measured, "Heater (%)": heater}


def first_log() -> bytes:
    """A run of the start, as CSV."""
    log, text = run(START, 0), io.StringIO()
    np.savetxt(text, np.transpose([*log.values()]), "%.4f", ",", header=",".join(log), comments="")
    return text.getvalue().encode()
