import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as sk

from gainsafe import GainsafeError
from gainsafe.gp import GP, Constant, Linear, Matern32, Matern52, SquaredExponential, fit
from gainsafe.gp.fitting import misfit

SCALES = [0.5, 1.3, 2.0]
PAIRS = {
    "squared exponential": (SquaredExponential(variance=2, length_scale=SCALES), 2 * sk.RBF(SCALES)),
    "matern 3/2": (Matern32(variance=0.3, length_scale=SCALES), 0.3 * sk.Matern(SCALES, nu=1.5)),
    "matern 5/2": (Matern52(length_scale=0.7), sk.Matern(0.7, nu=2.5)),
    "sum": (Matern32() + Linear() + Constant(variance=4), sk.Matern(nu=1.5) + sk.DotProduct(2)),
    "product": (Matern52(length_scale=SCALES) * SquaredExponential(), sk.Matern(SCALES, nu=2.5) * sk.RBF()),
}


def data(count=25, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, (count, 3))
    return x, np.sin(x[:, 0]) + x[:, 1] ** 2 / 4 + 0.1 * rng.standard_normal(count)


@pytest.mark.parametrize("name", PAIRS)
def test_agrees_with_scikit_learn(name):
    ours, theirs = PAIRS[name]
    (x, y), (points, _) = data(), data(40, seed=1)
    noise = np.linspace(0.05, 0.3, len(x))
    gp = GP(ours).condition(x, y, noise=noise)
    oracle = GaussianProcessRegressor(theirs, alpha=noise**2, optimizer=None).fit(x, y)
    mean, covariance = oracle.predict(points, return_cov=True)
    prediction = gp.predict(points)
    assert prediction.mean == pytest.approx(mean, abs=1e-8)
    assert prediction.variance == pytest.approx(covariance.diagonal(), abs=1e-8)
    assert gp.covariance(points, points) == pytest.approx(covariance, abs=1e-8)
    assert gp.log_likelihood == pytest.approx(oracle.log_marginal_likelihood_value_, abs=1e-8)
    assert ours(points, x) @ gp.weights == pytest.approx(mean, abs=1e-8)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.sets(st.integers(1, 24), max_size=24))
def test_conditioning_in_any_pieces_equals_conditioning_at_once(cuts):
    (x, y), (points, _) = data(), data(10, seed=1)
    pieces = prior = GP(Matern52(length_scale=SCALES), noise=0.1, mean=0.4)
    for rows in np.split(np.arange(len(x)), sorted(cuts)):
        pieces = pieces.condition(x[rows], y[rows])
    whole = prior.condition(x, y)
    assert pieces.predict(points).mean == pytest.approx(whole.predict(points).mean, abs=1e-10)
    assert pieces.predict(points).sd == pytest.approx(whole.predict(points).sd, abs=1e-10)
    assert pieces.log_likelihood == pytest.approx(whole.log_likelihood)
    assert prior.predict(points).mean == pytest.approx(0.4)


def test_outputs_that_share_a_kernel_equal_separate_processes():
    x, y = data()
    both = GP(Matern32(), noise=0.1, mean=np.array([0.0, 2.0])).condition(x, np.column_stack([y, y**2]))
    apart = [GP(Matern32(), noise=0.1, mean=m).condition(x, values) for m, values in [(0, y), (2, y**2)]]
    assert pytest.approx(np.array([g.predict(x + 0.1).mean for g in apart])) == both.predict(x + 0.1).mean.T
    assert both.log_likelihood == pytest.approx(sum(gp.log_likelihood for gp in apart))
    assert both.draw(x, 4, np.random.default_rng(0)).shape == (4, 25, 2)


def test_repeated_points_average_their_noise():
    gp = GP(SquaredExponential(), noise=0.5).condition(np.zeros((4, 1)), np.array([1.0, 2, 3, 2]))
    variance = 1 / (1 + 4 / 0.25)
    assert gp.predict([[0]]).variance == pytest.approx(variance)
    assert gp.predict([[0]]).mean == pytest.approx(variance * 8 / 0.25)


def test_exact_points_may_repeat_far_from_the_origin():
    gp = GP(SquaredExponential())
    for _ in range(50):
        gp = gp.condition([[1e6], [1e6 + 1]], [3.0, 4.0])
    assert gp.predict([[1e6]]).mean == pytest.approx(3)
    assert gp.draw(np.full((3, 1), 1e6), 5, np.random.default_rng(0)) == pytest.approx(3, abs=1e-4)


def test_draws_have_the_posterior_moments():
    (x, y), (points, _) = data(8), data(5, seed=1)
    gp = GP(Matern52(length_scale=3), noise=0.3).condition(x, y)
    draws = gp.draw(points, 40_000, np.random.default_rng(0))
    assert draws.mean(axis=0) == pytest.approx(gp.predict(points).mean, abs=0.01)
    assert np.cov(draws.T) == pytest.approx(gp.covariance(points, points), abs=0.01)


def test_prediction_memory_is_bounded():
    (x, y), (points, _) = data(200), data(60_000, seed=1)
    gp = GP(SquaredExponential(), noise=0.1).condition(x, y)
    tracemalloc.start()
    prediction = gp.predict(points)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 25e6  # the whole covariance would take 96 MB
    assert prediction.mean[-3:] == pytest.approx(gp.predict(points[-3:]).mean)


@pytest.mark.parametrize(
    "kernel",
    [
        *(ours for ours, _ in PAIRS.values()),
        Linear(length_scale=[1, 2], columns=[2, 0]) * Matern32(columns=[1]),
    ],
)
def test_likelihood_gradient_matches_finite_differences(kernel):
    x, y = data()
    y = np.column_stack([y, -(y**2)])

    def at(values):
        return GP(kernel.with_log_parameters(values[:-1]), noise=np.exp(values[-1])).condition(x, y)

    values = np.append(kernel.log_parameters, -1.5)
    steps = 1e-6 * np.eye(len(values))
    slopes = [(at(values + h).log_likelihood - at(values - h).log_likelihood) / 2e-6 for h in steps]
    value, gradient = misfit(kernel, np.exp(-1.5), x, y)
    assert -value - y.size * np.log(2 * np.pi) / 2 == pytest.approx(at(values).log_likelihood)
    assert -gradient == pytest.approx(slopes, rel=1e-5, abs=1e-5)


def test_fit_finds_the_noise_and_the_idle_input():
    gp = fit(GP(SquaredExponential(length_scale=[1, 1, 1]), noise=0.5), *data(120))
    assert gp.noise == pytest.approx(0.1, rel=0.2)
    assert gp.kernel.length_scale[2] > 4 * gp.kernel.length_scale[0]


def test_priors_keep_the_amplitude_alive_on_weak_data():
    gp = fit(GP(Matern52(), noise=0.1), data(3)[0], np.zeros(3), spread=np.array([0.5, 0]), noise_spread=0)
    assert gp.kernel.variance > 0.2
    assert (gp.kernel.length_scale, gp.noise) == (1, 0.1)


def test_kernels_evaluate_and_differentiate_in_jax():
    import jax

    x, _ = data(4)
    kernel = Matern52(length_scale=SCALES) * Matern32(columns=[0]) + Constant() + Linear()
    value, slope = jax.jit(jax.value_and_grad(lambda point: kernel(point[None], x).sum()))(x[0])
    steps = 1e-6 * np.eye(3)
    assert value == pytest.approx(kernel(x[:1], x).sum(), rel=1e-4)
    assert slope == pytest.approx((kernel(x[0] + steps, x) - kernel(x[0] - steps, x)).sum(1) / 2e-6, abs=1e-3)


def test_kernels_load_no_scipy():
    code = "import sys; from gainsafe.gp import Matern52; sys.exit('scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Matern32(length_scale=[1, 0]), "above zero"),
        (lambda: GP(Matern32(length_scale=[1, 2])).condition(*data()), "2 length scales for 3 inputs"),
        (lambda: GP(Matern32(columns=[3])).condition(*data()), "Count them from 0"),
        (lambda: GP(Matern32()).condition([[0.0]], [np.nan]), "NaN"),
        (lambda: GP(Matern32()).condition([[0.0]], [1.0, 2.0]), "a row for each"),
        (lambda: GP(Matern32(), noise=-1).condition(*data()), "standard deviation"),
        (lambda: GP(Matern32()).condition(*data()).predict([[1.0]]), r"\(n, 3\)"),
        (lambda: GP(Matern32()).condition(*data(10_001)), "10,000 points"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(GainsafeError, match=message):
        call()
