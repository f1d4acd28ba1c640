import control
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gainsafe as gs
from gainsafe.runners import Guard

TIME = np.arange(1200) * 0.05
AFTER = np.maximum(TIME - 1, 0)
STEP = 1.0 * (TIME >= 1)


def second_order(damping):
    return np.r_[np.zeros(20), control.step_response(control.tf(1, [1, 2 * damping, 1]), TIME[:-20]).outputs]


def watch(output, setpoint=STEP, input=np.nan, step=1, **options):
    """The guard, and the time at which it tripped."""
    guard = Guard(step=step, **options)
    for row in zip(*np.broadcast_arrays(TIME, setpoint, output, input), strict=True):
        if guard.check(*row):
            return guard, row[0]
    return guard, None


@given(seed=st.integers(0, 999), level=st.floats(-1e3, 1e3), size=st.sampled_from([-50, -1e-3, 1, 1e4]))
def test_a_good_response_passes_with_noise_a_spike_and_a_gap(seed, level, size):
    rng = np.random.default_rng(seed)
    output = 1 - np.exp(-AFTER / 2) * np.cos(AFTER) + rng.normal(0, 0.03, len(TIME))
    output[rng.integers(len(TIME))], output[rng.integers(len(TIME))] = 50, np.nan
    assert watch(level + size * output, level + size * STEP, step=size)[1] is None


def test_ringing_that_dies_away_a_ramp_a_sine_and_a_staircase_pass():
    assert watch(second_order(0.1), max_overshoot=90)[1] is None
    assert watch(np.maximum(AFTER - 0.5, 0), AFTER)[1] is None
    assert watch(5 * np.sin(AFTER - 0.05), 5 * np.sin(AFTER))[1] is None
    stairs = np.array([0, 1, 2, 1, 0, 1])[(TIME // 10).astype(int)]
    assert watch(control.forced_response(control.tf(1, [1, 1]), TIME, stairs).outputs, stairs)[1] is None


@pytest.mark.parametrize("sign", [1, -1])
def test_overshoot_trips_it_within_two_samples(sign):
    output = second_order(0.1)
    guard, when = watch(sign * output, sign * STEP, max_overshoot=30)
    assert 0 <= when - TIME[np.argmax(output > 1.3)] <= 0.11 and "overshoot" in guard.reason


@pytest.mark.parametrize(
    ("output", "options", "cause", "by"),
    [
        (STEP - np.exp(-3 * AFTER) * STEP + 0.15 * np.sin(4 * AFTER), {}, "swinging", 8),
        (-0.1 * np.expm1(AFTER), {}, "error had grown", 3.6),
        (second_order(1), {"output_limits": (-1, 0.5)}, "outside -1 to 0.5", 3),
        (np.where(TIME < 5, second_order(1), np.nan), {}, "not numbers", 5.11),
        (
            0 * TIME,
            {"input": 9 * STEP, "input_limits": (-9, 9), "max_saturation_time": 4},
            "at its limit",
            5.1,
        ),
    ],
)
def test_each_danger_trips_it_in_time(output, options, cause, by):
    guard, when = watch(output, **options)
    assert cause in guard.reason and 1 < when <= by
    assert guard.check(99, 1, 1) == guard.reason


def test_a_clock_that_resets_trips_it():
    guard = Guard(step=1)
    assert guard.check(5.0, 0, 0) is None and "backward" in guard.check(0.0, 0, 0)


def test_its_outcome_is_a_trial_with_its_log(spec):
    study = gs.Study.create(spec | {"minimize": "iae"})
    good, bad = study.run(
        lambda gains: watch(second_order(0.5 if gains["kp"] == 1 else 0.01))[0].outcome(), trials=2
    ).trials
    assert good.metrics["overshoot"] == pytest.approx(16.3, abs=0.2)
    assert bad.state == "aborted" and "overshoot" in bad.notes[-1] and study.logs(bad)[""].time[-1] < 4


@pytest.mark.parametrize("options", [{"step": 0}, {"output_limits": (2, 1)}, {"max_saturation_time": 3}])
def test_bad_settings_are_refused(options):
    with pytest.raises(gs.GainsafeError, match="guard's"):
        Guard(**{"step": 1} | options)
