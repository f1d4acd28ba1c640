import numpy as np
import pytest
from pytest import approx
from scipy.signal import lfilter

from gainsafe.errors import LogError
from gainsafe.log import Log
from gainsafe.metrics import find_steps, measure


def follow(setpoint, start=0.0):
    output = lfilter([0, 0.1], [1, -0.9], setpoint - start) + start
    return Log(np.arange(len(setpoint)) * 0.1, setpoint, output)


def levels(log):
    return [(step.start, step.stop, step.before, step.after) for step in find_steps(log)]


def test_a_warm_up_is_not_scored():
    log = follow(np.repeat([25.0, 26], 200))
    assert levels(log) == [(200, 400, 25, 26)]
    assert measure(log).metrics["iae"] == approx(1.0)  # 0.1 s times the sum of 0.9^k


def test_a_first_row_offset_is_a_step_if_the_setpoint_never_changes():
    assert levels(follow(np.full(200, 3.0), start=1)) == [(0, 200, 1, 3)]


def test_one_row_of_rest_is_enough():
    assert levels(follow(np.repeat([0.0, 1, 2], [1, 99, 100]))) == [(1, 100, 0, 1), (100, 200, 1, 2)]


def test_the_worst_step_counts_and_integrals_add():
    log = follow(np.repeat([0.0, 1, -1], 200))
    log.output[300:306] += [0.05, 0.1, 0.1, 0.1, 0.1, 0.05]
    result = measure(log)
    assert [step["overshoot"] for step in result.step_metrics] == approx([10, 0], abs=0.01)
    assert result.metrics["overshoot"] == approx(10, abs=0.01)
    assert result.metrics["iae"] == approx(1 + 2 + 0.05, abs=0.001)


def test_a_small_step_after_a_large_one_is_found():
    assert len(find_steps(follow(np.repeat([0.0, 200, 201], 300)))) == 2


def test_a_glitch_is_no_step():
    log = follow(np.repeat([0.0, 1], 200))
    log.setpoint[300] = 0
    result = measure(log)
    assert len(result.steps) == 1 and result.metrics["iae"] == approx(1.0)
    assert "glitch at sample 301" in result.notes[0]


def test_a_slewed_or_noisy_setpoint_still_steps():
    slewed = np.clip((np.arange(400) - 99) / 8, 0, 1)
    assert levels(follow(slewed)) == [(100, 400, 0, 1)]
    noisy = np.repeat([0.0, 1], 200) + np.random.default_rng(0).normal(0, 0.002, 400)
    assert levels(follow(noisy)) == [approx((200, 400, 0, 1), abs=0.002)]


@pytest.mark.parametrize("digits", [3, 15])
def test_a_filtered_setpoint_is_one_step(digits):
    filtered = np.round(1 - np.exp(-np.maximum(np.arange(2000) - 99, 0) / 20), digits)
    assert levels(follow(filtered)) == [(100, 2000, 0, 1)]


@pytest.mark.parametrize(("lengths", "start"), [([0, 398, 2], 0), ([50, 340, 10], 50)])
def test_a_shutdown_in_the_last_rows_is_no_step(lengths, start):
    assert [step.start for step in find_steps(follow(np.repeat([0.0, 1, 0], lengths)))] == [start]


@pytest.mark.parametrize("held", [1, 10])
def test_a_path_has_tracking_metrics_only(held):
    log = follow(np.repeat(np.sin(np.arange(0, 5000, held) / 100), held))
    result = measure(log)
    assert result.steps == () and result.unsafe is None and "overshoot" not in result.metrics
    assert result.metrics["rms_error"] == approx(np.sqrt(np.mean((log.setpoint - log.output) ** 2)), rel=1e-3)


def test_a_loop_that_rings_on_a_path_is_unsafe():
    time = np.arange(0, 20, 0.01)
    assert measure(Log(time, np.sin(time), np.sin(time - 0.02) + 0.2 * np.sin(30 * time))).oscillating


def test_a_disturbance_at_a_constant_setpoint_is_no_step():
    time = np.arange(0, 20, 0.01)
    after = np.maximum(time - 5, 0)
    result = measure(Log(time, np.ones(2000), 1.01 + after * np.exp(-after)))
    assert result.steps == () and result.unsafe is None
    assert result.metrics["max_error"] == approx(0.01 + np.exp(-1))


def test_time_without_a_setpoint_is_not_scored():
    time = np.arange(0, 20, 0.01)
    setpoint = np.where((time >= 5) & (time < 15), np.nan, np.sin(time))
    result = measure(Log(time, setpoint, np.sin(time) + 0.1))
    assert result.metrics["iae"] == approx(1.0, rel=1e-3)
    assert np.array_equal(result.rows, np.flatnonzero(np.isfinite(setpoint)))


def test_a_held_extreme_is_taken_for_the_input_limit():
    rows = np.arange(300)
    setpoint, output = (rows >= 50) * 1.0, np.clip((rows - 50) / 500, 0, 1)
    result = measure(Log(rows * 0.1, setpoint, output, 80 * setpoint))
    assert result.metrics["saturation_time"] == approx(25)
    assert any("limit of 80" in note for note in result.notes)


def test_sizes_are_bounded():
    with pytest.raises(LogError, match="has 3 samples"):
        measure(follow(np.ones(3)))
    huge = np.broadcast_to(0.0, 10_000_001)
    with pytest.raises(LogError, match="limit is 10,000,000"):
        measure(Log(huge, huge, huge))
