import numpy as np
import pytest

from gainsafe import GainsafeError
from gainsafe.gp import GP, Matern32, SquaredExponential
from gainsafe.gp.sparse import condition_sparse


def data(count):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (count, 2))
    return x, 3 + np.sin(3 * x[:, 0]) * x[:, 1] + rng.normal(0, 0.1, count), rng.uniform(-1.2, 1.2, (200, 2))


def test_few_inducing_points_give_the_exact_posterior():
    x, y, points = data(600)
    prior = GP(SquaredExponential(length_scale=0.7), noise=0.1, mean=3.0)
    sparse, exact = condition_sparse(prior, x, y), prior.condition(x, y).predict(points)
    assert len(sparse.x) < 100
    assert np.all(abs(sparse.predict(points).mean - exact.mean) < 0.05 * exact.sd)
    assert sparse.predict(points).sd == pytest.approx(exact.sd, rel=0.02)


def test_too_few_inducing_points_widen_the_posterior():
    x, y, points = data(400)
    prior = GP(Matern32(length_scale=0.5), noise=0.1, mean=3.0)
    sparse = condition_sparse(prior, x, y, most=30)
    assert len(sparse.x) == 30
    assert np.mean(sparse.predict(points).sd > prior.condition(x, y).predict(points).sd) > 0.9


def test_values_must_be_finite():
    with pytest.raises(GainsafeError, match="finite"):
        condition_sparse(GP(SquaredExponential()), np.zeros((2, 1)), np.array([0, np.nan]))
