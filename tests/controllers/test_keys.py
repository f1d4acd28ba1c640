"""The keys for real controllers, each against a plain statement of what it means."""

import tomllib

import numpy as np
import pytest
from scipy import signal

import gainsafe as gs
from gainsafe.controllers import Filter, Pid
from gainsafe.errors import SpecError

DT = 0.01
R, Y, RATE, ADDED = np.random.default_rng(2).normal(size=(4, 200))


def run(keys, params, *signals):
    law = Pid(dt=DT, **keys).law(params)
    state, inputs = law.rest(*[0.0] * (len(signals) + 1)), []
    for sample in zip(*signals, strict=True):
        state, u = law.step(state, *sample)
        inputs.append(u)
    return np.array(inputs)


def test_a_band_with_minutes_or_repeats():
    pid = Pid(dt=DT, form="standard", time_unit="minutes")
    for reset in ({"ti": 0.4}, {"repeats": 2.5}):
        law = pid.law({"pb": 200, "td": 0.1} | reset)
        assert (law.kp, law.ki, law.kd) == pytest.approx((0.5, 0.5 / 24, 0.5 * 6))


@pytest.mark.parametrize("gains", [{"kp": 2, "ki": 30, "kd": 0.01}, {"kp": 2}])
def test_the_velocity_form_adds_each_change_to_the_last_input(gains):
    padded = np.pad(R - Y, (2, 0))
    changes = 2 * np.diff(padded)[1:] + gains.get("ki", 0) * DT * (R - Y)
    u, expected = 0.0, []
    for change in changes + gains.get("kd", 0) * np.diff(padded, 2) / DT:
        u = np.clip(u + np.clip(change, -4, 4), -3, 3)
        expected.append(u)
    keys = {"velocity": True, "derivative_on": "error", "input_limits": (-3, 3), "slew_limit": 4 / DT}
    np.testing.assert_allclose(run(keys, gains, R, Y), expected, atol=1e-9)


def test_feedforward_a_measured_rate_and_an_added_term():
    keys = {
        "feedforward": "ff",
        "rate_feedforward": 0.02,
        "rate": "gyro",
        "added": "g",
        "input_limits": (-5, 5),
    }
    expected = 2 * (R - Y) - 0.5 * RATE + 0.7 * R + 0.02 * np.diff(R, prepend=0) / DT + ADDED
    inputs = run(keys, {"kp": 2, "kd": 0.5, "ff": 0.7}, R, Y, RATE, ADDED)
    np.testing.assert_allclose(inputs, np.clip(expected, -5, 5))


@pytest.mark.parametrize(
    "keys, fraction",
    [
        ({"low_pass": 12, "order": 2}, signal.butter(2, 12, fs=1 / DT)),
        ({"time_constant": 0.04}, ([0.2], [1, -0.8])),
        ({"notch": 0}, ([1], [1])),
        ({"low_pass": 0}, ([1], [1])),
    ],
)
@pytest.mark.parametrize("on", ["setpoint", "error", "measurement", "derivative", "command"])
def test_a_filter_acts_at_its_own_place(on, keys, fraction):
    def at(place, x):
        return signal.lfilter(*fraction, x) if place == on else x

    r = at("setpoint", R)
    e = at("error", r - at("measurement", Y))
    expected = at("command", 2 * e + 0.1 * at("derivative", np.diff(e, prepend=0)) / DT + 0.5 * r)
    pid = {"filters": [{"on": on, **keys}], "derivative_on": "error", "feedforward": 0.5}
    np.testing.assert_allclose(run(pid, {"kp": 2, "kd": 0.1}, R, Y), expected, atol=1e-9)


@pytest.mark.parametrize("dt", [0.0001, 0.0004])
def test_a_notch_has_its_depth_and_width_at_any_sample_time(dt):
    pid = Pid(dt=0.0001, filters=[Filter(on="error", notch="f", q=2, depth=0.1)])
    on = pid.law({"kp": 1, "f": 50}).resampled(dt).polynomials()
    hertz = np.array([0, 39, 50, 64])
    s = 1j * hertz / 50
    response = signal.freqz(on.output, on.input, hertz, fs=1 / dt)[1]
    np.testing.assert_allclose(response, (s * s + 0.05 * s + 1) / (s * s + 0.5 * s + 1), atol=2e-3)


def test_an_angle_acts_alike_on_every_turn():
    r, y = 0.3 * R, 0.3 * Y
    turns = 2 * np.pi * np.random.default_rng(0).integers(-2, 3, (2, len(R)))
    keys, gains = {"filters": [{"on": "measurement", "low_pass": 9}]}, {"kp": 2, "ki": 1, "kd": 0.1}
    wrapped = run(keys | {"wrap": 2 * np.pi}, gains, r + turns[0], y + turns[1])
    np.testing.assert_allclose(wrapped, run(keys, gains, r, y), atol=1e-9)


def test_a_study_stores_every_key_and_opens_again(tmp_path):
    text = """
    minimize = "iae"
    parameters = { pb = { start = 50, low = 5, high = 500 }, f = { start = 9, low = 2, high = 30 } }
    [[loops]]
    [loops.pid]
    dt = 0.01
    form = "standard"
    repeats = 4
    scale = { kp = 2 }
    integral_limits = [-1, inf]
    filters = [{ on = "command", notch = "f", q = 2 }]
    """
    spec = tomllib.loads(text)
    pid = gs.Study.create(spec, tmp_path / "a.db").spec.loops[0].pid
    assert gs.Study.open(tmp_path / "a.db").spec.loops[0].pid == pid == Pid(**spec["loops"][0]["pid"])
    assert hash(pid) and pid.parameters(["f", "pb"]) == ("pb", "f")


@pytest.mark.parametrize(
    "keys, message",
    [
        ({"kp": 1, "pb": 50}, "both kp and pb"),
        ({"pb": 0}, "above zero"),
        ({"repeats": 2}, "has no repeats"),
        ({"scale": {"p": 2}}, "no key 'p'"),
        ({"scale": {"kp": 0}}, "other than 0"),
        ({"scale": {"ti": 60}}, "has no ti"),
        ({"smoothing": 1}, "below 1"),
        ({"smoothing": 0.5, "filter_time": 1}, "Keep one"),
        ({"integral_limits": (1, -1)}, "lowest"),
        ({"velocity": True, "anti_windup": "clamp"}, "keeps no integral"),
        ({"functional_range": 10}, "finite input_limits"),
        ({"pwm_period": 5, "input_limits": (0, 1)}, "State anti_windup"),
        ({"slew_limit": float("nan")}, "above zero"),
        ({"filters": [{"on": "output", "notch": 5}]}, "measurement, derivative, command"),
        ({"filters": [{"notch": 5}]}, "lacks the key 'on'"),
        ({"filters": [{"on": "error"}]}, "just one of"),
        ({"filters": [{"on": "error", "notch": float("inf")}]}, "finite"),
        ({"filters": [{"on": "error", "low_pass": 5, "q": 3}]}, "order = 2"),
        ({"dt": 0.01, "filters": [{"on": "error", "notch": 60}]}, "only 50 Hz"),
        ({"feedforward": float("nan")}, "finite"),
    ],
)
def test_a_wrong_key_is_refused(keys, message):
    with pytest.raises(SpecError, match=message):
        Pid(**keys).parameters(["kp", "ki"])
