"""Three textbook PID rules, each handed a rig's exact linear model, and the true Ms of any gains."""

from __future__ import annotations

import numpy as np
from scipy.signal import step

from tuning_trials import Rig
from loops import Array, Gains


def standard(gain: float, integral_time: float, derivative_time: float) -> Gains:
    return {"kp": gain, "ki": gain / integral_time, "kd": gain * derivative_time}


def integrates(rig: Rig) -> bool:
    return rig.den[-1] == 0


def static_gain(rig: Rig) -> float:
    """For an integrator, the output's final slope."""
    return rig.num[-1] / rig.den[-2 if integrates(rig) else -1]


def lags(coefficients: list[float]) -> Array:
    """Time constants, largest first, without an integrator. A complex pair keeps its sum, 2 zeta / omega."""
    return np.sort((-1 / np.roots(np.trim_zeros(coefficients, "b"))).real)[::-1]


def amigo(rig: Rig) -> Gains:
    """Åström and Hägglund's rule. L is where the steepest tangent leaves zero, and L + T the time to 63%."""
    gain, dead = static_gain(rig), rig.delay + rig.dt / 2
    if integrates(rig):
        dead += lags(rig.den).sum() - lags(rig.num).sum()
        return standard(0.45 / (gain * dead), 8 * dead, dead / 2)
    time, response = step((rig.num, rig.den), T=np.linspace(0, 4 * lags(rig.den).sum(), 4000))
    slope = np.gradient(response, time)
    steepest = slope.argmax()
    foot = time[steepest] - response[steepest] / slope[steepest]
    lag, dead = time[np.argmax(response >= 0.632 * gain)] - foot, dead + foot
    return standard(
        (0.2 + 0.45 * lag / dead) / gain,
        dead * (0.4 * dead + 0.8 * lag) / (dead + 0.1 * lag),
        0.5 * dead * lag / (0.3 * dead + lag),
    )


def simc(rig: Rig) -> Gains:
    """Skogestad's series PID, on the half rule's two lags and delay, with tau_c equal to the delay."""
    first, second, third, *rest = [np.inf] * integrates(rig) + [*lags(rig.den), 0.0, 0.0]
    second += third / 2
    dead = rig.delay + rig.dt / 2 + third / 2 + sum(rest) - lags(rig.num).sum()  # zeros here are all inverse
    gain = (1 if integrates(rig) else first) / (static_gain(rig) * 2 * dead)
    reset = min(first, 8 * dead)
    return {"kp": gain * (1 + second / reset), "ki": gain / reset, "kd": gain * second}


def ziegler_nichols(rig: Rig) -> Gains:
    """From the gain and period at which a proportional controller would oscillate."""
    frequency, plant = frequency_response(rig)
    critical = np.argmax(np.unwrap(np.angle(plant)) <= -np.pi)
    period = 2 * np.pi / frequency[critical]
    return standard(0.6 / abs(plant[critical]), period / 2, period / 8)


RULES = {"AMIGO": amigo, "SIMC": simc, "Ziegler-Nichols": ziegler_nichols}


def frequency_response(rig: Rig) -> tuple[Array, np.ndarray]:
    """Of the plant as the controller sees it: held, sampled, and so summed over its aliases."""
    frequency = np.geomspace(1e-5, np.pi, 3000) / rig.dt
    s = 1j * (frequency + 2 * np.pi / rig.dt * np.arange(-20, 21)[:, None])
    hold = (1 - np.exp(-s * rig.dt)) / (s * rig.dt)
    return frequency, (hold * np.polyval(rig.num, s) / np.polyval(rig.den, s) * np.exp(-s * rig.delay)).sum(0)


def peak_sensitivity(rig: Rig, gains: Gains) -> float:
    """Infinite for an unstable loop: one whose 1 + L has wound round zero by the Nyquist frequency."""
    frequency, plant = frequency_response(rig)
    difference = 1 - np.exp(-1j * frequency * rig.dt)
    derivative = difference / (rig.dt + rig.filter_time * difference)
    loop = plant * (gains["kp"] + gains["ki"] * rig.dt / difference + gains["kd"] * derivative)
    phase = np.unwrap(np.angle(1j * (1 + loop))) - np.pi / 2  # starts near -90°, or -180° with an integrator
    return float(1 / abs(1 + loop).min()) if abs(phase[-1]) < np.pi else np.inf
