"""Balance a real pendulum, from one log. Run: gainsafe certify examples/certify_pendulum.py LOG [BOUND]

LOG has the columns time, position (rad, zero hanging down), velocity (rad/s) and torque (N m), at 200 Hz.
BOUND is the error to allow, in rad; an error of 1 rad/s counts as 0.1 rad.
"""

import sys

import jax.numpy as jnp

from gainsafe import GainsafeError
from gainsafe.certification import Prior, Problem, feedback_linearization, learn_from_log

if len(sys.argv) < 2:
    raise GainsafeError("Give the log's path: gainsafe certify examples/certify_pendulum.py LOG")

MASS, LENGTH = 0.6, 0.5  # kg and m: rough guesses, which the data correct

prior = Prior(
    drift=lambda x: jnp.array([x[1], -9.81 / LENGTH * jnp.sin(x[0])]),
    input_matrix=lambda x: jnp.array([0, 1 / (MASS * LENGTH**2)]),
    uncertain=[1],
    # The log makes whole turns, and Coulomb friction changes sign with the velocity.
    features=lambda x: jnp.array([jnp.sin(x[0]), x[1], jnp.tanh(x[1] / 0.5)]),
)
problem = Problem(
    dynamics=learn_from_log(prior, sys.argv[1], states=["position", "velocity"], inputs=["torque"]),
    law=feedback_linearization(order=2, bandwidth=8, max_gain=100),
    reference=lambda t: jnp.array([-jnp.pi, 0]),
    error_bound=float(sys.argv[2]) if len(sys.argv) > 2 else 0.1,
    error_weights=[1, 0.1],
    horizon=3,
    rate=200,
    box=[(-jnp.pi - 0.6, -jnp.pi + 0.6), (-6, 6)],
    input_limits=[(-1.5, 1.5)],  # the most that the log shows
)
