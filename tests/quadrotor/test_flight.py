import jax
import numpy as np
import pytest
from scipy.linalg import solve_discrete_are
from scipy.optimize import lsq_linear

from gainsafe import GainsafeError
from gainsafe.controllers import Pid
from gainsafe.plants.quadrotor import (
    AXES,
    START_GAINS,
    Mission,
    figure_eight,
    fly,
    fly_lqr,
    fly_mpc,
    loop_table,
    step,
)
from gainsafe.plants.quadrotor.lqr import design
from gainsafe.plants.quadrotor.mpc import HORIZON, Mpc

MOVE = Mission(step(x=1, y=-1, z=1, yaw=0.5))
SHORT = Mission(step(x=1, y=1, z=1, duration=10))
EAGER = {"position": 10.0, "height": 3.0}


def test_the_start_is_slow_and_reaches_every_set_point_without_overshoot():
    flight = fly({}, MOVE)
    assert not flight.crashed and flight.max_tilt < 5
    assert flight.states[-1, 8:] == pytest.approx([0.5, 1, -1, 1], abs=0.01)
    assert np.abs(flight.states[:, 9:]).max() < 1
    assert np.abs(flight.states[flight.time < 4, 9:]).max() < 0.8


def test_it_runs_in_double_precision_and_leaves_the_callers_setting():
    assert fly({}, MOVE).states.dtype == np.float64
    assert not jax.config.jax_enable_x64


@pytest.mark.parametrize("name", START_GAINS)
def test_each_of_the_18_gains_changes_its_own_loop(name):
    axis = name.split("_")[0]
    changed = fly({name: 1.2 * START_GAINS[name] + 0.1}, MOVE).loops[axis].input
    assert np.abs(changed - fly({}, MOVE).loops[axis].input).max() > 1e-4


@pytest.mark.parametrize("axis", AXES)
def test_the_declared_controller_reproduces_the_logged_input(axis):
    gains = START_GAINS | {"x_kp": 8.0, "z_ki": 0.5}
    log = fly(gains, Mission(MOVE.reference, sensor_noise=0.002)).loops[axis]
    law = Pid(**loop_table(axis, tuned=("kp", "ki", "kd"))["pid"]).law(gains)
    state, replayed = law.rest(0.0, 0.0, 0.0), []
    for setpoint, output in zip(log.setpoint, log.output, strict=True):
        state, command = law.step(state, setpoint, output)
        replayed.append(command)
    assert replayed == pytest.approx(log.input, abs=1e-9)


def test_an_integral_carries_a_payload_that_a_pd_loop_sags_under():
    heavy = Mission(step(), mass=0.105)
    assert fly({}, heavy).states[-1, 11] == pytest.approx(-0.05 * 9.81 / START_GAINS["z_kp"], rel=0.01)
    assert fly({"z_kp": 4, "z_ki": 2}, heavy).states[-1, 11] == pytest.approx(0, abs=1e-3)


def test_the_actuators_stay_within_their_limits():
    flight = fly({"x_kp": 20, "z_kp": 20, "pitch_kp": 400, "yaw_kp": 200}, MOVE)
    assert (flight.rpm.min(), flight.rpm.max()) == pytest.approx((1000, 5000))
    assert np.abs(flight.loops["x"].input).max() == 4


def test_a_crash_ends_the_log_while_it_is_still_finite():
    flight = fly({"pitch_kd": -5}, MOVE)
    assert flight.crashed and flight.time[-1] < 5
    assert all(
        np.isfinite(column).all() and len(column) == len(flight.time) for column in flight.columns().values()
    )


def test_noise_and_pushes_have_their_size_and_follow_the_seed():
    noisy = fly({}, Mission(step(), sensor_noise=0.01), seed=1)
    assert np.std(noisy.loops["x"].output - noisy.states[:, 9]) == pytest.approx(0.01, rel=0.1)
    windy = Mission(step(), disturbance=0.003)
    pushed = fly({}, windy, seed=1).states
    assert np.diff(pushed[:, 8:], axis=0).std(axis=0) == pytest.approx([0.003] * 4, rel=0.1)
    assert np.array_equal(pushed, fly({}, windy, seed=1).states)
    assert not np.array_equal(pushed, fly({}, windy, seed=2).states)


def test_the_quadratic_cost_is_the_integral_it_claims():
    flight = fly({"x_kp": 3}, Mission(figure_eight()))
    error = flight.states[:, 9:] - figure_eight()[:, :3]
    squares = (
        (error**2).sum(1)
        + (flight.states[:, 6:8] ** 2).sum(1)
        + 50 * ((flight.rpm / 3266.33 - 1) ** 2).sum(1)
    )
    assert flight.quadratic_cost(effort=50) == pytest.approx(np.trapezoid(squares, flight.time), rel=0.005)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fly({"x_kpp": 1}, MOVE), "Did you mean 'x_kp'"),
        (lambda: fly({"x_kp": np.nan}, MOVE), "finite"),
        (lambda: Mission(np.zeros((10, 3))), "x, y, z and yaw"),
        (lambda: Mission(step(), sensor_noise=-1), "zero or more"),
        (lambda: fly_lqr({"position": 0}, SHORT), "above zero"),
        (lambda: fly_mpc({}, SHORT, max_tilt=0), "between 0 and 90"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(GainsafeError, match=message):
        call()


def test_the_lqr_gain_is_where_the_riccati_recursion_ends():
    lqr = design({"position": 2.0, "height": 3.0, "velocity": 0.5, "attitude": 1.0, "rate": 0.1})
    a, b, q = lqr.transition, lqr.drive, np.diag([0.5] * 3 + [0.1] * 3 + [1.0] * 3 + [2.0, 2.0, 3.0])
    cost = q
    for _ in range(1500):
        gain = np.linalg.solve(np.eye(4) + b.T @ cost @ b, b.T @ cost @ a)
        cost = q + gain.T @ gain + (a - b @ gain).T @ cost @ (a - b @ gain)
    assert lqr.gain == pytest.approx(gain, abs=1e-7)


def test_the_mpc_is_the_lqr_until_a_limit_binds_and_then_holds_the_tilt():
    assert fly_mpc({}, SHORT).states == pytest.approx(fly_lqr({}, SHORT).states, abs=1e-9)
    free, held = fly_lqr(EAGER, SHORT), fly_mpc(EAGER, SHORT, max_tilt=12)
    assert np.degrees(np.abs(free.states[:, 6:8]).max()) > 40
    assert np.degrees(np.abs(held.states[:, 6:8]).max()) < 12.2
    assert held.states[-1, 9:] == pytest.approx([1, 1, 1], abs=0.01)


def test_the_mpcs_input_solves_the_problem_as_usually_written():
    weights = {"position": 2.0, "height": 30.0, "velocity": 0.5, "attitude": 1.0, "rate": 0.1}
    lqr, offset = design(weights), np.array([0.0] * 9 + [-0.5, 0.2, -1.0])
    a, b, q = lqr.transition, lqr.drive, np.diag([0.5] * 3 + [0.1] * 3 + [1.0] * 3 + [2.0, 2.0, 30.0])
    terminal = solve_discrete_are(a, b, q, np.eye(4))
    hessian, slope, free, forced = (
        np.eye(4 * HORIZON),
        np.zeros(4 * HORIZON),
        offset,
        np.zeros((12, 4 * HORIZON)),
    )
    for k in range(HORIZON):
        free, forced = a @ free, a @ forced + b @ np.eye(4, 4 * HORIZON, 4 * k)
        weight = terminal if k == HORIZON - 1 else q
        hessian, slope = hessian + forced.T @ weight @ forced, slope + forced.T @ weight @ free
    bounds = np.square(np.array([1000, 5000]) / 3266.33) - 1
    root = np.linalg.cholesky(hessian)
    best = lsq_linear(root.T, -np.linalg.solve(root, slope), bounds, method="bvls").x
    assert best.max() == pytest.approx(bounds[1])
    assert Mpc(lqr, max_tilt=80)(offset) == pytest.approx(best[:4], abs=5e-3)
