"""A usual case. Run: gainsafe certify examples/certify_gain.py"""

import jax.numpy as jnp
import numpy as np

from gainsafe.certification import Prior, Problem, feedback_linearization, learn

# Stands for your measurements: a unit mass on a spring that the prior below knows nothing of.
rng = np.random.default_rng(0)
states, inputs = rng.uniform(-1.2, 1.2, (300, 2)), rng.uniform(-1, 1, 300)
rates = np.c_[states[:, 1], inputs - np.sin(2 * states[:, 0]) + rng.normal(0, 0.1, 300)]

prior = Prior(drift=lambda x: jnp.array([x[1], 0]), input_matrix=lambda x: jnp.array([0, 1]), uncertain=[1])
problem = Problem(
    dynamics=learn(prior, states, inputs, rates),
    law=feedback_linearization(order=2),
    reference=lambda t: jnp.array([jnp.sin(t), jnp.cos(t)]),
    error_bound=0.1,
    horizon=7,
    rate=50,
    box=[(-1.2, 1.2)] * 2,
    input_limits=[(-3, 3)],
)
