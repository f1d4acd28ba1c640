from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF

from gainsafe import GainsafeError
from gainsafe.certification import GaussianError, Prior, Samples, learn, learn_from_log
from gainsafe.certification.differentiation import differentiate, sensor_noise
from gainsafe.gp import SquaredExponential

MASS = Prior(drift=lambda x: jnp.array([x[1], 0]), input_matrix=lambda x: jnp.array([0, 1]), uncertain=[1])


def measured(count, gain=1.0):
    rng = np.random.default_rng(0)
    x, u = rng.uniform(-1, 1, (count, 2)), rng.uniform(-1, 1, count)
    exact = np.c_[x[:, 1], gain * u - np.sin(2 * x[:, 0])]
    return x, u, exact + [0, 0.05] * rng.standard_normal((count, 2)), exact


def test_the_posterior_is_scikit_learns_and_is_calibrated():
    x, u, rates, _ = measured(200)
    dynamics = learn(
        MASS, x, u, rates, learn_input_matrix=False, fit=partial(GaussianError.fit, kernel=SquaredExponential)
    )
    process = dynamics.error.outputs[0].process
    kernel = process.kernel.variance * RBF(process.kernel.length_scale)
    peer = GaussianProcessRegressor(kernel, alpha=process.noise**2, optimizer=None).fit(x, rates[:, 1] - u)
    mean, sd = dynamics.predict(0.9 * x, u)
    peer_mean, peer_sd = peer.predict(0.9 * x, return_std=True)
    assert mean == pytest.approx(np.c_[0.9 * x[:, 1], u + peer_mean], abs=1e-3)
    assert sd[:, 1] == pytest.approx(peer_sd, rel=0.02)
    assert process.noise == pytest.approx(0.05, rel=0.15) and not dynamics.calibration.overconfident
    assert dynamics.outside_data([[0, 0], [0.9, -0.9], [1.5, 0]]).tolist() == [False, False, True]


def test_a_learned_input_matrix_and_its_draws():
    x, u, rates, exact = measured(200, gain=1.5)
    dynamics = learn(MASS, x, u, rates)
    mean, covariance = dynamics.error.predict(x[:5])
    assert mean[:, 0, 1] == pytest.approx(0.5, abs=0.05)
    predicted, sd = dynamics.predict(x, u)
    assert np.mean(abs(predicted - exact)[:, 1] < 2 * sd[:, 1]) > 0.85

    functions = dynamics.error.functions(x)
    weights = functions.draw(np.random.default_rng(0), 4000)
    with jax.enable_x64(True):
        draws = np.array(jax.jit(jax.vmap(functions.evaluate, (0, None)))(weights, x[0]))[:, 0]
    size = np.sqrt(covariance[0, 0].diagonal())
    assert np.all(abs(draws.mean(axis=0) - mean[0, 0]) < 0.15 * size)
    assert np.cov((draws / size).T) == pytest.approx(covariance[0, 0] / np.outer(size, size), abs=0.1)


def test_pure_noise_does_not_prove_the_prior_right():
    rng = np.random.default_rng(0)
    model = GaussianError.fit(
        Samples(rng.random((40, 2)), np.ones((40, 1)), rng.normal(0, 1, (40, 2)), np.zeros(2))
    )
    assert np.all(model.predict(np.array([[9.0, 9.0]]))[1] > 0.25**2)


def test_differentiation_on_uneven_time_with_a_gap():
    rng = np.random.default_rng(0)
    time = np.cumsum(rng.uniform(0.004, 0.006, 6000) + 2 * (np.arange(6000) == 3010))
    x = np.c_[time, np.sin(time) + rng.normal(0, 0.01, 6000)]
    x[100] = np.nan
    noise = sensor_noise(time, x)
    found = differentiate(time, x, x[:, :1], noise, 20)
    assert noise[1] == pytest.approx(0.01, rel=0.08) and len(found.rates) == 298
    assert np.std(found.rates[:, 1] - np.cos(found.states[:, 0])) == pytest.approx(found.noise[1], rel=0.15)


def test_learning_from_a_log_finds_the_spring():
    rng = np.random.default_rng(0)
    u, x = np.repeat(rng.uniform(-1, 1, 60), 100), np.zeros((6000, 2))
    for row in range(5999):
        speed = x[row, 1] + 0.01 * (u[row] - 2 * x[row, 0] - x[row, 1])
        x[row + 1] = x[row, 0] + 0.005 * (x[row, 1] + speed), speed
    x += rng.normal(0, 0.002, x.shape)
    log = {"time": np.arange(6000) / 100, "q": x[:, 0], "v": x[:, 1], "force": u}
    dynamics = learn_from_log(MASS, log, states=["q", "v"], inputs=["force"])
    assert dynamics.predict([[0.2, 0.1]], [0.0])[0][0] == pytest.approx([0.1, -0.5], abs=0.02)
    assert dynamics.sensor_noise == pytest.approx([0.002, 0.002], rel=0.1) and not dynamics.disturbance.any()
    assert "0.002" in dynamics.notes[-1] or "0.0019" in dynamics.notes[-1]
    with pytest.raises(GainsafeError, match="speed"):
        learn_from_log(MASS, log, states=["q", "speed"], inputs=["force"])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"states": np.zeros((200_001, 2))}, "200,000"),
        ({"states": np.full((20, 2), np.nan)}, "Row 0 of the states"),
        ({"rates": np.zeros((19, 2))}, r"\(20, 2\)"),
        ({"states": np.zeros((20, 3))}, "For 3 states"),
        ({"noise": -1}, "noise is -1"),
    ],
)
def test_bad_data(changes, message):
    data = {"states": np.zeros((20, 2)), "inputs": np.zeros(20), "rates": np.zeros((20, 2))}
    with pytest.raises(GainsafeError, match=message):
        learn(MASS, **data | changes)
