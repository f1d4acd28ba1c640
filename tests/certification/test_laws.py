import jax
import jax.numpy as jnp
import numpy as np
import pytest

from gainsafe.certification import Lyapunov, Mechanism, Point, computed_torque, feedback_linearization
from gainsafe.certification.algebra import inverse
from gainsafe.certification.computed_torque import radial_gains
from gainsafe.plants.arm import Arm
from gainsafe.scenario.compiling import compiled

ARM = Mechanism(joints=2, inertia=Arm().inertia, coriolis=Arm().coriolis, gravity=jnp.sin)


def run(function, *arguments):
    return compiled(function, *arguments, name="the test")(*arguments)


@pytest.mark.parametrize(("order", "inputs", "weights"), [(2, 1, [2, 1]), (3, 2, [4, 4, 1])])
def test_linearisation_gives_the_filtered_error_a_first_order_decay(order, inputs, weights):
    rng, size = np.random.default_rng(0), order * inputs
    state, reference, noise = rng.standard_normal((3, size))
    drift, rate = (np.append(x[inputs:], rng.standard_normal(inputs)) for x in (state, reference))
    matrix = np.vstack([np.zeros((size - inputs, inputs)), rng.standard_normal((inputs, inputs))])
    law, gain = feedback_linearization(order, inputs=inputs, bandwidth=2), np.arange(3.0, 3 + inputs)
    point = Point(0.0, state, reference, rate, drift, matrix)
    found = run(lambda point: law.lyapunov.rate(gain, point, law.input(gain, point), noise), point)
    filtered, disturbance = (weights @ x.reshape(order, inputs) for x in (state - reference, noise))
    assert found == pytest.approx(filtered @ (disturbance - gain * filtered))


def test_the_arms_derivative_terms_are_those_of_its_lyapunov_function():
    """This also needs the arm's Ḣ - 2C to be skew-symmetric."""
    state, reference, noise = np.random.default_rng(0).standard_normal((3, 4))
    law, gains = computed_torque(ARM), np.array([2.0, 3, 4, 5])

    def energy(theta, error, state):
        e, speed, inertia = error[:2], error[2:], Arm().inertia(state[:2])
        return speed @ inertia @ speed / 2 + e @ (theta[:2] * e) / 2 + 0.1 * e @ inertia @ speed

    def both(state):
        point = Point(0.0, state, reference, np.append(reference[2:], [0.3, -1]), *ARM.prior.at(state)[:2])
        arguments = gains, point, law.input(gains, point), noise * [0, 0, 1, 1]
        return law.lyapunov.rate(*arguments), Lyapunov(energy).rate(*arguments)

    given, differentiated = run(both, state)
    assert given == pytest.approx(differentiated)


def test_the_inverse_needs_no_entry_on_the_diagonal():
    matrix = np.random.default_rng(0).standard_normal((4, 4)) * (1 - np.eye(4))
    assert run(inverse, matrix) == pytest.approx(np.linalg.inv(matrix))


def test_the_network_has_the_papers_parameters_and_cost():
    law = computed_torque(ARM, basis_functions=10, box=[(-1, 1)] * 4)
    theta, state = np.random.default_rng(0).uniform(0.5, 1, 240), np.array([0.1, 0.2, 0.3, 0.4])
    named, total = dict(zip(law.names, theta, strict=True)), 0
    for unit in range(1, 11):
        centre = [named[f"kd1_{unit}_centre{axis}"] for axis in range(1, 5)]
        distance = np.sum((state - centre) ** 2)
        total += named[f"kd1_{unit}_amplitude"] * np.exp(-distance / named[f"kd1_{unit}_length"])
    gains, cost = run(jax.jit(lambda theta: (radial_gains(theta, state), law.cost(theta))), theta)
    assert gains[2] == pytest.approx(total**2 + 0.1)
    assert cost == pytest.approx(sum(value**2 for name, value in named.items() if "centre" not in name))
