"""Verdicts on logs from real machines."""

import numpy as np
import pytest
from pytest import approx

from gainsafe.log import Log
from gainsafe.metrics import instability, measure


@pytest.fixture
def columns(real_logs):
    return lambda name: np.genfromtxt(real_logs / name, delimiter=",", skip_header=1).T


@pytest.mark.parametrize("flight", [40, 41, 42, 43, 44, 46, 47, 48, 49, 50, 123, 129])
def test_only_the_drone_that_rolls_to_the_end_is_unsafe(columns, flight):
    time, path, position, pace, _, command, tilt = columns(f"crazyflie/flight{flight}.csv")
    assert measure(Log(time, path, position, command)).oscillating is (flight == 129)
    assert bool(instability(time, tilt, [path, pace])) is (flight == 129)


@pytest.mark.parametrize("number", [1, 2, 3, 4, 5, 8, 9, 10])
def test_a_motors_limit_cycles(columns, number):
    setpoint, input, output, _ = columns(f"tacho_campaign/run{number}.csv")
    result = measure(Log(0.1 * np.arange(len(output)), setpoint, output, input))
    assert bool(result.unsafe) is (number >= 8) and not result.incomplete


def test_a_heaters_lasting_ripples(columns):
    def unsafe(number):
        setpoint, output, input, _ = columns(f"tec_campaign/run{number}.csv")
        result = measure(Log(np.arange(120.0), setpoint, output, input))
        assert not result.incomplete and result.metrics["max_error"] < 1.6  # the warm-up is not scored
        return result.unsafe

    assert [number for number in range(10, 40) if unsafe(number)] == [28, 29, 30, 31, 32, 34, 38]


def test_a_speed_that_flickers_by_one_count_is_safe(columns):
    result = measure(Log(*columns("wheel_speed_flicker.csv")[:4]))
    assert result.unsafe is None and "one count is 16.7" in " ".join(result.notes)


@pytest.mark.parametrize(("loop", "overshoot"), [(1, 13), (2, 29)])
def test_bursts_of_bad_readings_are_no_overshoot(columns, loop, overshoot):
    data = columns("tclab_two_loops.csv")
    data = data[:, np.append(True, np.diff(data[0]) > 0)]
    result = measure(Log(data[0], data[loop], data[loop + 2], data[loop + 4]))
    assert result.unsafe is None and "wild readings" in " ".join(result.notes)
    assert max(step["overshoot"] for step in result.step_metrics[1:]) < overshoot


def test_a_garbled_step(columns):
    time, setpoint, input, output = columns("motor_speed_garbled_step.csv")
    result = measure(Log(time, setpoint, output, input))
    assert result.unsafe is None
    assert (result.metrics["iae"], result.metrics["max_error"]) == approx((103, 29), rel=0.04)


@pytest.mark.parametrize(("name", "iae"), [("steps", 22108), ("loads", 8240)])
def test_a_wheel_under_steps_and_loads(columns, name, iae):
    result = measure(Log(0.1 * np.arange(2000), *columns(f"wheel_rate_{name}.csv")))
    assert result.unsafe is None and result.metrics["iae"] == approx(iae, rel=0.01)
