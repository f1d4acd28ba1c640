"""Each preset against its real library, or against its law stated sample by sample."""

import math
from dataclasses import asdict

import numpy as np
import pydantic
import pytest
import simple_pid
from numpy import clip
from wpimath.controller import PIDController

from gainsafe.controllers import Pid
from gainsafe.controllers.presets import PRESETS
from gainsafe.errors import SpecError


def swinging(size, level=0.0):
    """Set-point steps, and an output that trails and overshoots them, from rest at `level`."""
    rng = np.random.default_rng(1)
    setpoint = np.repeat([0, 1, 1, 0.9, -1, -1, -1, 0.05, 0.5, 0], 60)
    output, speed = np.zeros(len(setpoint)), 0.0
    for k in range(1, len(setpoint)):
        speed += 0.003 * (setpoint[k] - output[k - 1]) - 0.06 * speed
        output[k] = output[k - 1] + speed + 0.002 * rng.normal()
    return list(zip((level + size * setpoint).tolist(), (level + size * output).tolist(), strict=True))


def assert_same(pid, params, signals, expected):
    """The inputs agree, and the signals did reach the law's limits."""
    assert sorted(pid.parameters(params)) == sorted(params)
    law = pid.law(params)
    state, inputs = law.rest(*signals[0], 0.0), []
    for r, y in signals:
        state, u = law.step(state, r, y)
        inputs.append(u)
    np.testing.assert_allclose(inputs, list(expected), atol=1e-9)
    assert (
        law.departs(np.array(inputs), *np.transpose(signals)).any() or np.isin(inputs, law.input_limits).any()
    )


@pytest.mark.parametrize("on_measurement", [False, True])
def test_arduino(on_measurement):
    def inputs():
        total, last = 0.0, 80.0
        for r, y in signals:
            total = clip(total + 3 * 0.1 * (r - y) - 4 * (y - last) * on_measurement, 0, 255)
            yield clip(total + 4 * (r - y) * (not on_measurement) - 2 * (y - last) / 0.1, 0, 255)
            last = y

    signals = swinging(50, 80)
    pid = Pid(preset="arduino", setpoint_weight=1 - on_measurement)
    assert_same(pid, {"Kp": 4, "Ki": 3, "Kd": 2}, signals, inputs())


@pytest.mark.parametrize("on_measurement", [False, True])
def test_simple_pid(on_measurement):
    def inputs():
        real = simple_pid.PID(4, 3, 2, output_limits=(-20, 60), proportional_on_measurement=on_measurement)
        for real.setpoint, y in signals:
            yield real(y, dt=0.1)

    signals = swinging(50, 80)
    pid = Pid(preset="simple_pid", dt=0.1, input_limits=(-20, 60), setpoint_weight=1 - on_measurement)
    assert_same(pid, {"kp": 4, "ki": 3, "kd": 2}, signals, inputs())


@pytest.mark.parametrize("max_power", [1.0, 0.6])
def test_klipper(max_power):
    def inputs():
        kept, slope, last = 0.0, 0.0, 200.0
        for r, y in signals:
            slope, last = 0.7 * slope + y - last, y
            area = clip(kept + 0.3 * (r - y), 0, max_power * 255 / 5)
            power = (22 * (r - y) + 5 * area - 114 * slope) / 255
            kept = area if 0 <= power <= max_power else kept
            yield clip(power, 0, max_power)

    signals = swinging(15, 200)
    pid = Pid(preset="klipper", input_limits=None if max_power == 1 else (0, max_power))
    assert_same(pid, {"pid_Kp": 22, "pid_ki": 5, "pid_Kd": 114}, signals, inputs())


def test_marlin():
    def inputs():
        dt, i, d, last = 160 / (16e6 / 64 / 256), 0.0, 0.0, 200.0
        for r, y in signals:
            i, d, last = clip(i + 4 * dt * (r - y), 0, 255), 0.95 * d + 0.05 * 114 * (last - y) / dt, y
            if abs(r - y) > 10:
                i = d = 0.0
            yield 255 * (r > y) if abs(r - y) > 10 else clip(12 * (r - y) + i + d, 0, 255)

    signals = swinging(15, 200)
    assert_same(Pid(preset="marlin"), {"Kp": 12, "Ki": 4, "Kd": 114}, signals, inputs())


def test_simplefoc_on_an_unfiltered_speed():
    def inputs():
        speed = i = last = u = 0.0
        for r, y in signals:
            speed += (y - speed) / 6
            e = r - speed
            i = clip(i + 30 * 0.001 * (e + last) / 2, -12, 12)
            u, last = clip(clip(0.5 * e + i + 0.001 * (e - last) / 0.001, -12, 12), u - 1, u + 1), e
            yield u

    signals, filters = swinging(20), [{"on": "measurement", "time_constant": 0.005}]
    pid = Pid(preset="simplefoc", dt=0.001, input_limits=(-12, 12), slew_limit=1000, filters=filters)
    assert_same(pid, {"P": 0.5, "I": 30, "D": 0.001}, signals, inputs())


def test_odrive():
    def inputs():
        i = 0.0
        for r, y in signals:
            torque = 0.16 * (r - y) + i
            i = clip(0.99 * i if abs(torque) > 0.6 else i + 20 * (r - y) / 8000, -0.1, 0.1)
            yield clip(torque, -0.6, 0.6)

    signals = swinging(5)
    pid = Pid(preset="odrive", input_limits=(-0.6, 0.6), integral_limits=(-0.1, 0.1))
    assert_same(pid, {"vel_gain": 0.16, "vel_integrator_gain": 20}, signals, inputs())
    outer = Pid(preset="odrive.position", input_limits=(-2, 2))
    assert_same(outer, {"pos_gain": 20}, signals, (clip(20 * (r - y), -2, 2) for r, y in signals))


@pytest.mark.parametrize("wraps", [False, True])
def test_wpilib(wraps):
    real = PIDController(0.03, 0.05, 0.002)
    signals = swinging(150, 100)
    if wraps:
        real.enableContinuousInput(-180, 180)
        signals = [((r + 180) % 360 - 180, (y + 180) % 360 - 180) for r, y in signals]
    pid = Pid(preset="wpilib", wrap=360 if wraps else None)
    assert_same(
        pid, {"kP": 0.03, "kI": 0.05, "kD": 0.002}, signals, (real.calculate(y, r) for r, y in signals)
    )


@pytest.mark.parametrize("kind", [None, "back_calculation", "conditional"])
def test_ros2_control(kind):
    def inputs():
        i = last = 0.0
        for r, y in signals:
            e = r - y
            wanted, last = 3 * e + i + 0.1 * (e - last) / 0.01, e
            u = clip(wanted, -2, 2)
            change = 9 * e + (u - wanted) / 0.2 * (kind == "back_calculation")
            i = clip(i + 0.01 * change * (kind != "conditional" or u == wanted or e * wanted <= 0), -1, 1.5)
            yield u

    signals, tracking = swinging(1), 0.2 if kind == "back_calculation" else None
    limits = {"input_limits": (-2, 2), "integral_limits": (-1, 1.5), "tracking_time": tracking}
    pid = Pid(preset="ros2_control", dt=0.01, anti_windup=kind, **limits)
    assert_same(pid, {"p": 3, "i": 9, "d": 0.1}, signals, inputs())


def lagged(old, new, hertz, dt):
    return old + (new - old) * dt / (dt + 1 / (2 * math.pi * hertz))


def test_px4_rate_but_for_its_fading_integral():
    def inputs():
        i = acceleration = last = 0.0
        for r, y in signals:
            acceleration, last = lagged(acceleration, (y - last) * 400, 30, 1 / 400), y
            torque = 1.5 * (0.15 * (r - y) - 0.003 * acceleration) + i + 0.1 * r
            if abs(torque) <= 1 or torque * (r - y) < 0:
                i = clip(i + 1.5 * 2 * (r - y) / 400, -0.3, 0.3)
            yield clip(torque, -1, 1)

    signals, gains = swinging(3), {"P": 0.15, "I": 2, "D": 0.003, "K": 1.5, "FF": 0.1}
    params = {f"MC_PITCHRATE_{name}": x for name, x in gains.items()}
    assert_same(Pid(preset="px4_rate.pitch"), params, signals, inputs())


def test_ardupilot_rate():
    def inputs():
        target = e = slope = i = total = 0.0
        for r, y in np.radians(signals):
            target, last = lagged(target, r, 10, 1 / 400), e
            e = lagged(e, target - y, 35, 1 / 400)
            slope = lagged(slope, (e - last) * 400, 20, 1 / 400)
            if abs(total) <= 1 or i * e < 0:
                i = clip(i + 2 * e / 400, -0.5, 0.5)
            total = 0.135 * e + i + 0.0036 * slope + 0.05 * target
            yield clip(total, -1, 1)

    signals, gains = swinging(500), {"P": 0.135, "I": 2, "D": 0.0036, "FF": 0.05, "FLTE": 35}
    pid = Pid(preset="ardupilot_rate", filters=[{"on": "setpoint", "low_pass": 10}])
    assert_same(pid, {f"ATC_RAT_RLL_{name}": x for name, x in gains.items()}, signals, inputs())


def test_betaflight_with_no_boosts():
    def inputs():
        dt, i, once, twice, asked = 1 / 8000, 0.0, 0.0, 0.0, 0.0
        for r, y in signals:
            once, last = lagged(once, y, 75, dt), twice
            twice = lagged(twice, once, 150, dt)
            i = clip(i + 0.244381 * 80 * dt * (r - y), -400, 400)
            ahead, asked = 0.013754 * 1.2 * (r - asked) / dt, r
            yield (
                clip(0.032029 * 45 * (r - y) + i - 0.000529 * 30 * (twice - last) / dt + ahead, -500, 500)
                / 1000
            )

    signals, params = swinging(200), {"p_roll": 45, "i_roll": 80, "d_roll": 30, "f_roll": 120}
    assert_same(Pid(preset="betaflight"), params, signals, inputs())
    yaw = Pid(preset="betaflight.yaw", rate_feedforward=0).law({"p_yaw": 45, "i_yaw": 80})
    assert (yaw.ki, yaw.input_limits) == (pytest.approx(2.5 * 0.244381 * 0.08), (-0.4, 0.4))


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_is_stored_whole_and_gives_its_own_names(name):
    pid = pydantic.TypeAdapter(Pid).validate_python({"preset": name, "dt": 0.001})
    assert Pid(**asdict(pid)) == pid == Pid(preset=name, dt=0.001)
    names = list(PRESETS[name].names.values())
    params = dict.fromkeys(names, 0.0) | pid.params_for(2.0, 0.0, 0.0, names)
    assert pid.law(params).kp == pytest.approx(2.0)


def test_a_stated_key_wins_even_at_its_usual_default():
    law = Pid(preset="marlin", filter_time=0).law({"kp": 1, "ki": 1, "kd": 1})
    assert law.filter_time == 0
    assert Pid(preset="wpilib", derivative_on="measurement").law({"kp": 1}).derivative_weight == 0


@pytest.mark.parametrize(
    "build, message",
    [
        (lambda: Pid(preset="kliper"), "Did you mean 'klipper'"),
        (lambda: Pid(preset="px4_rate.x"), "px4_rate.roll, px4_rate.pitch"),
        (lambda: Pid(preset="klipper", form="standard"), "Remove form"),
        (lambda: Pid(preset="klipper").parameters(["pid_Kp", "pid_Ki"]), "needs pid_Kd"),
        (lambda: Pid(preset="px4_rate").parameters(["MC_YAWRATE_P"]), 'preset = "px4_rate.yaw"'),
    ],
)
def test_a_wrong_preset_is_refused(build, message):
    with pytest.raises(SpecError, match=message):
        build()
