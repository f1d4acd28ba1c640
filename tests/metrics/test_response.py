import control
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from gainsafe.log import Log
from gainsafe.metrics import METRICS, Step, combine, measure, response_metrics

TIME = np.arange(0, 40, 0.02)
ONES = np.ones(len(TIME))
STEP = [Step(0, len(TIME), 0.0, 0.0, 1.0)]


def response(damping, time=TIME):
    w = np.sqrt(1 - damping**2)
    return 1 - np.exp(-damping * time) * (np.cos(w * time) + damping / w * np.sin(w * time))


@pytest.mark.parametrize("damping", [0.15, 0.4, 0.7, 0.95])
def test_agrees_with_python_control(damping):
    peer = control.step_info(response(damping), TIME, yfinal=1.0)
    ours = response_metrics(TIME, ONES, response(damping), steps=STEP)
    assert ours["overshoot"] == approx(peer["Overshoot"], abs=1e-6)
    assert ours["rise_time"] == approx(peer["RiseTime"], abs=0.02)
    assert ours["settling_time"] == approx(peer["SettlingTime"], abs=0.02)


@pytest.mark.parametrize("time", [np.arange(0, 30, 0.001), np.linspace(0, 30**0.5, 600) ** 2])
def test_integrals_match_closed_forms_on_any_clock(time):
    decay = np.exp(-time)
    steps = [Step(0, len(time), 0.0, 0.0, 1.0)]
    metrics = response_metrics(
        time, np.ones(len(time)), 1 - decay, decay, steps=steps, input_limits=(-1, 0.5)
    )
    expected = {"iae": 1, "ise": 0.5, "itae": 1, "rms_error": (0.5 / 30) ** 0.5, "max_error": 1}
    assert {name: metrics[name] for name in expected} == approx(expected, rel=2e-3)
    assert metrics["saturation_time"] == approx(np.log(2), abs=0.02)


def test_effort_counts_from_the_rest_level():
    time = np.arange(100.0)
    setpoint = (time >= 20) * 1.0
    metrics = response_metrics(
        time, setpoint, setpoint, 7 + 3 * setpoint, steps=[Step(20, 100, 20.0, 0.0, 1.0)]
    )
    assert metrics["control_effort"] == approx(9 * 80)


def test_the_quadrotor_scores():
    metrics = response_metrics(TIME, ONES, response(0.5), steps=STEP)
    assert metrics["score"] == approx(100 / (0.1 * 1.6376 + 2 * 0.16303 + 2), rel=1e-3)
    assert metrics["gentle_score"] == approx(100 / (0.1 * 1.6376 + 2 * 0.16303 + 0.2), rel=1e-3)
    dipped = response(0.9) - 0.3 * np.exp(-((TIME - 20) ** 2))
    metrics = response_metrics(TIME, ONES, dipped, steps=STEP)
    assert metrics["gentle_score"] == approx(100 / (0.1 * metrics["rise_time"] + 2 * 0.3 + 0.1), rel=1e-3)


def test_a_batch_equals_its_members():
    outputs = np.array([[response(0.2), 0.5 * response(0.6)], [response(0.9), TIME]])
    batch = response_metrics(TIME, ONES, outputs, -outputs, steps=STEP)
    assert set(batch) == set(METRICS) - {"damping"}
    for index in np.ndindex(2, 2):
        alone = response_metrics(TIME, ONES, outputs[index], -outputs[index], steps=STEP)
        assert {name: values[index] for name, values in batch.items()} == approx(
            {name: float(value) for name, value in alone.items()}
        )
    assert np.isinf(batch["rise_time"][0, 1]) and np.isinf(batch["settling_time"][1, 1])


def test_a_response_that_overflowed_is_the_worst():
    output = np.where(TIME < 30, response(0.5), np.nan)
    metrics = response_metrics(
        TIME, ONES, output, steps=STEP, names=["iae", "overshoot", "settling_time", "score"]
    )
    assert metrics == {"iae": np.inf, "overshoot": np.inf, "settling_time": np.inf, "score": 0}


def test_loops_combine():
    flat = combine({"x": {"iae": 1.0, "overshoot": 5.0}, "y": {"iae": 2.0, "overshoot": 3.0}})
    assert (flat["iae"], flat["overshoot"], flat["y.iae"]) == (3.0, 5.0, 2.0)


@given(
    offset=st.floats(-1e4, 1e4),
    power=st.integers(-3, 4),
    sign=st.sampled_from([-1, 1]),
    shift=st.floats(-1e3, 1e6),
    stretch=st.sampled_from([1e-3, 1, 60]),
    damping=st.floats(0.1, 0.95),
    noise=st.sampled_from([0, 0.002, 0.03]),
    rest=st.sampled_from([0, 30]),
)
def test_offset_scale_sign_and_time_shift_change_only_units(
    offset, power, sign, shift, stretch, damping, noise, rest
):
    time = np.arange(400) * 0.1
    setpoint = (np.arange(400) >= rest) * 1.0
    output = response(damping, np.maximum(time - time[rest], 0))
    output += noise * np.random.default_rng(0).normal(size=400)
    output[250] += 3
    scale = 10.0**power
    plain = measure(Log(time, setpoint, output))
    moved = measure(
        Log(shift + stretch * time, offset + sign * scale * setpoint, offset + sign * scale * output)
    )
    units = {
        **dict.fromkeys(("overshoot", "undershoot", "steady_state_error", "oscillations"), 1),
        **dict.fromkeys(("rise_time", "settling_time"), stretch),
        **dict.fromkeys(("rms_error", "max_error"), scale),
        **{"iae": scale * stretch, "ise": scale**2 * stretch, "itae": scale * stretch**2},
    }
    for name, unit in units.items():
        if plain.metrics[name] is None:
            assert moved.metrics[name] is None, name
        else:
            assert moved.metrics[name] / unit == approx(plain.metrics[name], rel=1e-4, abs=1e-4), name
    assert moved.oscillating == plain.oscillating
