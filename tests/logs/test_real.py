"""Logs from real hardware, through the command."""

import pytest
from pytest import approx

from gainsafe.logs import LogOptions, check_gains, read_rows, read_table

TEC = ("--dt", 1, "--setpoint", "set_c", "--output", "oven_c", "--input", "output")
TACHO = ("--dt", 0.1, "--setpoint", "yr", "--output", "y", "--input", "u")
POSITION = ("--setpoint", "vehicle_local_position_setpoint.x", "--output", "vehicle_local_position.x")


@pytest.fixture
def measured(cli, real_logs):
    return lambda name, *options: cli("measure", real_logs / name, *options, "--json")


def notes(result):
    return " ".join(result["notes"])


def test_heater_step(measured):
    result = measured("tec_p16_i2_d0.csv", *TEC).json
    assert [(step["time"], step["from"], step["to"]) for step in result["steps"]] == [(60, 25, 26)]
    assert result["metrics"]["overshoot"] == approx(38.5, abs=0.3)
    assert result["metrics"]["iae"] == approx(7.65, abs=0.02)


def test_heater_ringing(measured):
    result = measured("tec_p32_i0_d64_ringing.csv", *TEC).json
    assert result["metrics"]["overshoot"] == 0 and result["metrics"]["settling_time"] is None
    assert result["metrics"]["oscillating"] and "period of 6 s" in result["unsafe"]


def test_heater_campaign(measured, real_logs):
    runs = {
        row["log"]: measured(f"tec_campaign/{row['log']}", *TEC).json["metrics"]
        for row in read_rows(real_logs / "tec_campaign" / "gains.csv")
    }
    assert len(runs) == 30 and sum(run["overshoot"] > 20 for run in runs.values()) == 12
    assert min(runs, key=lambda name: runs[name]["iae"]) == "run37.csv"
    assert runs["run37.csv"]["iae"] == approx(5.6, abs=0.03) and not runs["run37.csv"]["oscillating"]


def test_staircase(measured):
    result = measured(
        "tec_staircase_no_header.csv", "--dt", 0.25, "--setpoint", 1, "--output", 2, "--input", 3
    ).json
    assert [step["rise_time"] is None for step in result["steps"]] == [False, False, True]
    assert "limit of 0" in notes(result) and result["unsafe"] is None


def test_motor_with_an_offset_is_stable(measured):
    result = measured("motor_tacho_lead_gain1.csv", *TACHO).json
    assert result["unsafe"] is None
    assert (result["steps"][0]["to"], result["steps"][0]["steady_state_error"]) == approx((4, 61), abs=1)


def test_motor_in_a_limit_cycle_is_unsafe(measured):
    result = measured("motor_tacho_lead_gain5_unstable.csv", *TACHO).json
    assert result["metrics"]["oscillating"] and result["steps"][0]["steady_state_error"] < 15


def test_motor_with_a_spike(measured):
    result = measured("motor_speed_ms_glitch.csv", "--output", "actual_rpm").json
    assert [step["time"] for step in result["steps"]] == [0.01]
    assert "1482" in notes(result) and result["unsafe"] is None
    assert result["metrics"]["overshoot"] == approx(20, abs=1)


def test_motor_with_wrong_headers(measured):
    name = "motor_speed_wrong_headers.csv"
    refused = measured(name)
    assert refused.code == 2 and "this does not look like a set-point" in refused.err
    assert "this does not look like a set-point" in measured(name, "--setpoint", 3, "--output", 4).err
    result = measured(name, "--setpoint", "Input (rpm)", "--input", "Setpoint (rpm)").json
    assert len(result["steps"]) == 7 and "glitch" in notes(result)


def test_flight(measured, real_logs):
    result = measured("px4_quad_flight.ulg", *POSITION).json
    assert result["steps"] == [] and result["metrics"]["overshoot"] is None and result["unsafe"] is None
    assert result["metrics"]["rms_error"] == approx(0.65, abs=0.02)
    rates = measured(
        "px4_quad_flight.ulg",
        "--setpoint",
        "vehicle_rates_setpoint.roll",
        "--output",
        "vehicle_attitude.rollspeed",
    )
    assert rates.code == 2 and "31.2 Hz, too slowly" in rates.err
    assert check_gains(read_table(real_logs / "px4_quad_flight.ulg"), LogOptions(), {"MC_ROLLRATE_P": 0.17})


def test_dynamics_data_is_listed_and_not_scored(measured):
    refused = measured("pendulum_swing.csv")
    assert refused.code == 2 and "1 'time', 2 'position', 3 'velocity', 4 'torque'" in refused.err
    assert [channel["samples"] for channel in measured("pendulum_swing.csv", "--list").json["channels"]] == [
        4000
    ] * 4


@pytest.mark.parametrize("role", ["--setpoint", "--input"])
def test_an_open_loop_run_is_never_scored(role, measured):
    refused = measured("tclab_steps_open_loop.xlsx", "--time", 1, role, 2, "--output", 3)
    assert refused.code == 2 and "open-loop" in refused.err
