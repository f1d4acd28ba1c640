"""Long logs to time things on. The loops are linear, so a filter runs them in a moment."""

from pathlib import Path

import numpy as np
from numpy.polynomial.polynomial import polyadd
from scipy.signal import lfilter

SUM = np.array([1.0, -1.0])  # an integrator's denominator; all polynomials are in the delay of one sample
DT = 0.001
FLIGHT_GAINS = {"angle_kp": 5.0, "rate_kp": 0.08, "rate_ki": 0.2}


def lag(time_constant: float, gain: float, delay: int) -> tuple[np.ndarray, np.ndarray]:
    """Times are in samples."""
    pole = np.exp(-1 / time_constant)
    return np.append(np.zeros(delay), gain * (1 - pole)), np.array([1, -pole])


def process(rows: int, *, closed: bool = True) -> dict[str, np.ndarray]:
    """A lag of 8 s behind a dead time of 1.5 s, at 50 Hz: under kp = 0.5 and ti = 24, or bumped by hand."""
    time, noise = 0.02 * np.arange(rows), np.random.default_rng(0).normal(0, 0.03, rows)
    (b, a), pi = lag(400, 2, 76), 0.5 * np.array([1 + 0.02 / 24, -1])
    input = pulse = 5.0 * ((time % 200 > 10) & (time % 200 < 100))
    if closed:
        input = lfilter(np.convolve(pi, a), polyadd(np.convolve(a, SUM), np.convolve(b, pi)), pulse - noise)
    log = {"time": time, "output": 20 + lfilter(b, a, input) + noise, "input": 40 + input}
    return log | ({"setpoint": 20 + pulse} if closed else {})


def flight(seconds: int, axes: int) -> tuple[dict, dict[str, np.ndarray]]:
    """The spec and the log of a drone at 1 kHz. Each axis is attitude over rate, with a noisy gyro."""
    loops, start, log = [], {}, {"time": DT * np.arange(1000 * seconds)}
    for seed, axis in enumerate(("roll", "pitch", "yaw")[:axes]):
        start |= {f"{axis}_{name}": x for name, x in FLIGHT_GAINS.items()}
        log |= {f"{axis}_{name}": x for name, x in _axis(seconds, seed).items()}
        for name, input, terms in (("angle", "rate_sp", ["kp"]), ("rate", "torque", ["kp", "ki"])):
            columns = {"name": name, "setpoint": f"{name}_sp", "output": name, "input": input}
            pid = {term: f"{axis}_{name}_{term}" for term in terms} | {"dt": DT}
            loops.append({key: f"{axis}_{x}" for key, x in columns.items()} | {"pid": pid})
    return {
        "minimize": "iae" if axes > 1 else "roll_angle.iae",
        "parameters": ranges(start),
        "loops": loops,
    }, log


def _axis(seconds: int, seed: int) -> dict[str, np.ndarray]:
    dt, rows, rng = DT, 1000 * seconds, np.random.default_rng(seed)
    sticks = np.repeat(rng.uniform(-0.3, 0.3, 3 * seconds), rng.integers(400, 1400, 3 * seconds))[:rows]
    target, noise = lfilter(*lag(60, 1, 500), sticks), rng.normal(0, [[0.001], [0.02]], (2, rows))
    outer, kp, ki = FLIGHT_GAINS.values()
    (b, a), pi = lag(35, 110 * dt, 6), np.array([kp + ki * dt, -kp])
    a = np.convolve(a, SUM)  # from torque to rate
    closed = polyadd(
        np.convolve(np.convolve(a, SUM), SUM), np.convolve(np.convolve(b, pi), SUM + [outer * dt, 0])
    )
    true = lfilter(np.convolve(np.convolve(b, pi), SUM), closed, outer * (target - noise[0]) - noise[1])
    angle, rate = dt * np.cumsum(true) + noise[0], true + noise[1]
    wanted = outer * (target - angle)
    torque = lfilter(pi, SUM, wanted - rate)
    return {"angle_sp": target, "angle": angle, "rate_sp": wanted, "rate": rate, "torque": torque}


def ranges(start: dict[str, float]) -> dict[str, dict[str, float]]:
    return {name: {"start": x, "low": x / 20, "high": x * 40} for name, x in start.items()}


def saved(log: dict[str, np.ndarray], path: Path) -> Path:
    np.savetxt(path, np.transpose([*log.values()]), "%.6f", ",", header=",".join(log), comments="")
    return path
