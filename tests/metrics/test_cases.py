"""Faults that people report with other tools, each on a small input with a known answer."""

import numpy as np
import pytest
from pytest import approx

from gainsafe.errors import ClockError, LogError
from gainsafe.log import Log
from gainsafe.metrics import measure

TIME = np.arange(0, 20, 0.01)


def second_order(t):
    """The step response of 1/(s² + s + 1)."""
    w = 3**0.5 / 2
    return 1 - np.exp(-t / 2) * (np.cos(w * t) + np.sin(w * t) / (2 * w))


def measured(output, setpoint=1.0, time=TIME, input=None):
    return measure(Log(time, np.broadcast_to(setpoint, time.shape).astype(float), output, input))


def assert_textbook(metrics, within=0.01):
    assert metrics["overshoot"] == approx(16.3, abs=0.05)
    assert metrics["rise_time"] == approx(1.64, abs=within)
    assert metrics["settling_time"] == approx(8.08, abs=within)


@pytest.mark.parametrize(("level", "size"), [(0, 1), (25, 1), (90, -90), (50, -10)])
def test_level_and_direction_do_not_matter(level, size):
    result = measured(level + size * second_order(TIME), level + size)
    assert_textbook(result.metrics)
    assert result.metrics["oscillations"] == 2
    assert result.unsafe is None and result.notes == ()


def test_undershoot_and_overshoot_are_apart():
    output = second_order(TIME) - np.exp(-TIME / 2) * np.sin(3**0.5 / 2 * TIME) * 2 / 3**0.5
    metrics = measured(output).metrics
    assert (metrics["undershoot"], metrics["overshoot"]) == approx((28.0, 20.9), abs=0.05)


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        (TIME, "divergence"),
        (TIME / 10, "divergence"),
        (-TIME, "divergence"),
        (np.expm1(TIME * 30), "divergence"),
        (np.minimum(np.expm1(TIME), 10), "divergence"),
        (1 - np.exp(0.1 * TIME) * np.cos(0.5 * TIME), "divergence"),
        (1 - np.cos(2 * TIME), "sustained oscillation"),
        (1 - np.cos(TIME), "sustained oscillation"),
        (1 - np.exp(-TIME) + 0.002 * np.exp(0.2 * TIME) * np.sin(8 * TIME), "sustained oscillation"),
    ],
)
def test_divergence_and_oscillation_are_unsafe(output, cause):
    result = measured(output)
    assert result.unsafe.startswith(cause)
    assert result.metrics["settling_time"] is None
    assert any("did not settle" in note for note in result.notes)


def test_a_simulation_that_overflows_is_unsafe():
    with np.errstate(over="ignore"):
        output = np.expm1(50 * TIME)
    output[-200:] = np.nan
    assert measured(output).unsafe.startswith("divergence")


def test_a_ramp_that_ends_on_the_setpoint_has_not_settled():
    assert measured(TIME / 20).metrics["settling_time"] is None


@pytest.mark.parametrize("noise", [0, 0.01])
@pytest.mark.parametrize("setpoint", [1.0, TIME > 2])
def test_a_constant_output_is_refused(setpoint, noise):
    with pytest.raises(LogError, match="The output did not respond"):
        measured(noise * np.random.default_rng(0).normal(size=len(TIME)), setpoint)


def test_a_dead_log_is_no_perfect_score():
    with pytest.raises(LogError, match="did not respond"):
        measured(np.ones(len(TIME)))


@pytest.mark.parametrize("rate", [10, 1000])
def test_the_rate_does_not_matter(rate):
    time = np.arange(20 * rate) / rate
    metrics = measured(second_order(time), time=time).metrics
    assert_textbook(metrics, within=0.02)
    assert metrics["ise"] == approx(1.0, abs=1 / rate)


@pytest.mark.parametrize("rate", [10, 100, 1000])
def test_noise_is_not_overshoot(rate):
    time = np.arange(20 * rate) / rate
    results = [
        measured(1 - np.exp(-time) + np.random.default_rng(seed).normal(0, 0.02, len(time)), time=time)
        for seed in range(10)
    ]
    assert max(result.metrics["overshoot"] for result in results) < 2
    assert [result.metrics["settling_time"] for result in results] == approx([3.9] * 10, abs=0.7)
    assert [result.metrics["iae"] for result in results] == approx([1] * 10, abs=0.05 + 1.2 / rate)
    assert not any(result.unsafe for result in results)


def test_an_offset_is_measured_against_the_setpoint():
    result = measured(0.8 * (1 - np.exp(-TIME)))
    assert result.metrics["steady_state_error"] == approx(20)
    assert result.metrics["settling_time"] is None and result.metrics["rise_time"] is None
    assert result.unsafe is None


@pytest.mark.parametrize("value", [np.nan, np.inf, 50.0, 1.5, -3.0])
@pytest.mark.parametrize("row", [100, 363, 1500, 1999])
def test_one_bad_sample_is_named_and_changes_nothing(row, value):
    output = second_order(TIME)
    output[row] = value
    result = measured(output)
    assert_textbook(result.metrics)
    assert len(result.notes) == 1 and f"sample {row + 1} " in result.notes[0]


@pytest.mark.parametrize("rows", [[1000, 1001, 1002], [1000, 1002]])
def test_a_burst_of_wild_samples_is_set_aside(rows):
    output = second_order(TIME)
    output[rows] = 85
    assert_textbook(measured(output).metrics)


def test_a_garbled_first_sample_does_not_size_the_step():
    output = second_order(TIME)
    output[0] = -999
    assert_textbook(measured(output).metrics)


@pytest.mark.parametrize("noise", [0, 0.01])
@pytest.mark.parametrize("peak", [[0.3, 0.3], [0.15, 0.3, 0.15], [0.1, 0.2, 0.3, 0.2, 0.1]])
def test_a_real_short_peak_is_kept(peak, noise):
    output = 1 - np.exp(-TIME) + noise * np.random.default_rng(1).normal(size=len(TIME))
    output[1000 : 1000 + len(peak)] += peak
    assert measured(output).metrics["overshoot"] == approx(30, abs=0.01 + 200 * noise)


def test_time_may_start_anywhere():
    assert_textbook(measured(second_order(TIME), time=TIME + 100).metrics)


def test_too_few_samples_in_the_rise_are_refused():
    time = np.arange(0, 60, 2.0)
    with pytest.raises(LogError, match=r"sampled at 0\.5 Hz.*needs at least 1\.9\d Hz"):
        measured(second_order(time), time=time)


def test_a_gap_that_could_hide_the_peak_leaves_it_unknown():
    output = second_order(TIME)
    output[250:550] = np.nan
    result = measured(output)
    assert "overshoot" in result.incomplete and "no output from 2.49 s to 5.5 s" in result.notes[-1]


def test_time_that_runs_backward_is_refused():
    with pytest.raises(ClockError, match="sample 1001"):
        measured(second_order(TIME), time=TIME % 10)


def test_quantisation_is_not_oscillation():
    wobble = 0.03 * np.sin(6 * TIME)
    result = measured(np.round((1 - np.exp(-TIME) + wobble) / 0.05) * 0.05)
    assert result.sensor.resolution == approx(0.05)
    assert result.unsafe is None


@pytest.mark.parametrize(
    ("amplitude", "decay", "noise", "expected"),
    [
        (0.01, 0, 0, False),
        (0.05, 0, 0, True),
        (0.05, 0, 0.02, True),
        (0.03, 0, 0.05, False),
        (0.5, 0.08, 0, False),
    ],
)
def test_oscillating_means_large_and_lasting(amplitude, decay, noise, expected):
    ripple = amplitude * np.exp(-decay * TIME) * np.sin(6 * TIME)
    output = 1 - np.exp(-TIME) + ripple + noise * np.random.default_rng(2).normal(size=len(TIME))
    assert measured(output).oscillating is expected


@pytest.mark.parametrize("period", [2, 3, 4.5])
def test_a_limit_cycle_near_the_sampling_rate_is_not_noise(period):
    rows = np.arange(200)
    output = 1 - np.exp(-rows / 8) + 0.1 * np.cos(2 * np.pi * rows / period) * (rows > 0)
    assert measured(output + np.random.default_rng(3).normal(0, 0.01, 200), time=rows * 0.1).oscillating


def test_swapped_columns_are_refused():
    steps = np.repeat([0.0, 1, 0, 1], 500)
    output = np.convolve(steps, np.exp(-np.arange(200) / 20) / 20)[:2000]
    command = 40 * (steps - output) + 5 * output + 3
    with pytest.raises(LogError, match="this does not look like a set-point"):
        measured(output, setpoint=command, input=steps)
    with pytest.raises(LogError, match="open-loop"):
        measured(output, setpoint=steps, input=steps)
