"""The controllers that the specs declare are the ones that fly."""

import numpy as np
import pytest

from gainsafe.controllers import Pid
from gainsafe.plants.quadrotor import (
    CASCADE_GAINS,
    START_WEIGHTS,
    Mission,
    cascade_loops,
    fly_cascade,
    fly_lqr,
    lqr_tables,
    step,
)
from gainsafe.plants.quadrotor.dynamics import HOVER_RPM

TURNING = Mission(
    step(x=1, y=-1, z=1, yaw=1, apart=1.5, duration=14), sensor_noise=0.001, inertial_noise=0.001
)


def test_the_axes_that_move_step_in_turn():
    reference = step(x=1, z=-2, yaw=0.5, apart=2)
    assert [0.02 * np.argmax(reference[:, k] != 0) for k in (0, 2, 3)] == [1, 3, 5]
    assert reference[-1].tolist() == [1, 0, -2, 0.5]


@pytest.mark.parametrize("loop", cascade_loops(), ids=lambda loop: loop["name"])
def test_each_loop_of_the_cascades_gives_its_logged_input(loop):
    gains = CASCADE_GAINS | {"x_kp": 0.4, "x_kd": 0.3, "pitch_kp": 200.0, "z_kp": 6.0}
    table = fly_cascade(gains, TURNING).columns()
    law = Pid(**loop["pid"]).law(gains)
    state, replayed = law.rest(0.0, 0.0, 0.0), []
    for setpoint, output in zip(table[loop["setpoint"]], table[loop["output"]], strict=True):
        state, command = law.step(state, setpoint, output)
        replayed.append(command)
    assert replayed == pytest.approx(table[loop["input"]], abs=1e-9)


def test_a_lean_moves_the_cascades_the_same_way_at_any_heading():
    reference = step(yaw=1.5, duration=14)
    reference[350:, :2] = 0.3, -0.2
    flight = fly_cascade({"x_kp": 0.15, "y_kp": 0.15}, Mission(reference))
    x, y = flight.states[:, 9], flight.states[:, 10]
    assert flight.states[-1, 8:11] == pytest.approx([1.5, 0.3, -0.2], abs=0.005)
    assert y == pytest.approx(-x * 2 / 3, abs=0.005)


def test_the_declared_lqr_gives_the_logged_inputs_and_those_the_thrusts():
    weights, controller = START_WEIGHTS | {"position": 0.1}, lqr_tables()["controller"]
    flight = fly_lqr(weights, TURNING)
    table = flight.columns()
    inputs = np.array([table[name] for name in controller.writes])
    assert controller.function(weights) @ [table[name] for name in controller.reads] == pytest.approx(inputs)
    thrusts = (flight.rpm / HOVER_RPM) ** 2 - 1
    free = (flight.rpm < 4999).all(axis=1) & (flight.rpm > 1001).all(axis=1)
    assert free.mean() > 0.9 and inputs[2, free] == pytest.approx(thrusts[free].mean(axis=1))
