"""The model against values from running Tytler's QuadcopterSim, and against SciPy."""

import jax
import numpy as np
import pytest
from scipy.integrate import solve_ivp

from gainsafe.plants.quadrotor import dynamics

STATE = np.array([1, -0.5, 0.2, 0.3, -0.2, 0.1, 0.1, -0.15, 0.4, 0, 0, 1])
RPM = np.array([3300.0, 3100, 3250, 3150])
derivative = jax.jit(dynamics.derivative)


@pytest.fixture(autouse=True)
def double_precision():
    with jax.enable_x64(True):
        yield


def test_rotor_thrust_matches_the_source():
    *conditions, thrust = np.array(
        [
            (0, 0, 0, 3200, 0.235390),
            (0, 0, 0, 5000, 0.574684),
            (0, 0, -1, 3200, 0.182261),
            (0, 0, 1, 3200, 0.280292),
            (2, 0, 0, 3200, 0.276115),
            (3, -1, -0.5, 4000, 0.418460),
        ]
    ).T
    assert np.asarray(jax.jit(dynamics.rotor_thrust)(*conditions)) == pytest.approx(thrust, abs=6e-7)


def test_it_hovers_at_the_sources_speed():
    assert pytest.approx(3266.33, abs=0.005) == dynamics.HOVER_RPM
    assert np.abs(derivative(np.zeros(12), np.full(4, dynamics.HOVER_RPM))).max() < 1e-9


def test_the_derivative_matches_the_source_but_for_the_added_yaw_torque():
    source = [1.455988, 0.928369, -0.802850, -2.572707, 5.001302, 0.019429]
    source += [0.287980, -0.208984, 0.080437, 1.091710, -0.100250, -0.296848]
    u, v, w, p, q, r = STATE[:6]
    ahead, right = 0.114 * np.array([1, -1, 1, -1]), 0.0825 * np.array([1, -1, -1, 1])
    thrust = jax.jit(dynamics.rotor_thrust)(u - r * right, v + r * ahead, w - q * ahead + p * right, RPM)
    source[5] += 0.01 * np.dot([-1, -1, 1, 1], thrust) / (0.9 * (0.00062 + 0.00113))
    assert np.asarray(derivative(STATE, RPM)) == pytest.approx(source, abs=6e-7)


def test_a_step_agrees_with_an_adaptive_solver():
    exact = solve_ivp(
        lambda _, state: derivative(state, RPM), (0, dynamics.DT), STATE, rtol=1e-11, atol=1e-12
    )
    assert np.asarray(jax.jit(dynamics.advance)(STATE, RPM)) == pytest.approx(exact.y[:, -1], abs=1e-6)
