import jax.numpy as jnp
import numpy as np
import pytest

from gainsafe.certification import Functions, Prior, Problem, feedback_linearization, learn


class Offset:
    """An error model with a closed form: one constant, normal with a standard deviation of 0.1."""

    noise = np.array([0.1])

    def __init__(self, samples):
        pass

    def predict(self, features):
        return np.zeros((len(features), 1, 1)), np.full((len(features), 1, 1, 1), 0.01)

    def functions(self, features):
        return Functions(
            evaluate=lambda weights, point: weights,
            mean=np.zeros((1, 1)),
            draw=lambda rng, count: rng.normal(0, 0.1, (count, 1, 1)),
        )


@pytest.fixture(scope="session")
def integrator():
    """ẋ = u + offset, held at zero. Under a gain k the error rises to |offset| / k."""
    rng = np.random.default_rng(0)
    prior = Prior(drift=jnp.zeros_like, input_matrix=jnp.ones_like)
    return Problem(
        dynamics=learn(
            prior,
            rng.uniform(-1, 1, 200),
            np.zeros(200),
            rng.normal(0, 0.14, 200),
            fit=Offset,
            learn_input_matrix=False,
        ),
        law=feedback_linearization(1),
        reference=lambda t: 0.0,
        error_bound=0.1,
        initial_error=0,
        horizon=4,
        rate=25,
        box=[(-1, 1)],
    )
