import control
import numpy as np
import pytest
from scipy.signal import bilinear, lfilter

from gainsafe.controllers import LeadLag, Linear, Pid
from gainsafe.errors import SpecError

DT = 0.1
SETPOINT, OUTPUT = np.random.default_rng(0).normal(size=(2, 60))
ERROR = SETPOINT - OUTPUT


def run(law, setpoint=SETPOINT, output=OUTPUT, rest=(0.0, 0.0, 0.0)):
    state, inputs = law.rest(*rest), []
    for r, y in zip(setpoint, output, strict=True):
        state, u = law.step(state, r, y)
        inputs.append(u)
    return np.array(inputs)


def test_lead_lag_is_tustins():
    law = LeadLag(dt=DT, lag_time=0.2).law({"gain": np.array([1.0, 3.0]), "lead_time": 1.5})
    np.testing.assert_allclose(run(law)[:, 1], lfilter(*bilinear([4.5, 3], [0.2, 1], 1 / DT), ERROR))


@pytest.mark.parametrize(
    "build",
    [
        lambda k: ([k, 2 * k], [1, 3, 0]),
        lambda k: control.tf([k, 2 * k], [1, 3, 0]),
        lambda k: control.ss(control.tf([k, 2 * k], [1, 3, 0])),
        lambda k: control.c2d(control.tf([k, 2 * k], [1, 3, 0]), DT, "tustin"),
    ],
)
def test_every_way_to_give_one_controller(build):
    law = Linear(lambda p: build(p["k"]), dt=DT).law({"k": 4.0})
    np.testing.assert_allclose(run(law), lfilter(*bilinear([4, 8], [1, 3, 0], 1 / DT), ERROR), atol=1e-9)


def test_two_inputs_share_their_integrator():
    def weighted(p):
        return control.tf(
            [[[0.5 * p["kp"], 3], [-0.6 * p["kp"], -(p["kp"] + 1.8), -3]]], [[[1, 0], [0.6, 1, 0]]]
        )

    law = Linear(weighted, dt=DT, discretization="backward_euler").law({"kp": 2.0})
    assert np.isclose(np.roots(law.polynomials().input), 1).sum() == 1
    np.testing.assert_allclose(
        run(law), run(Pid(dt=DT, setpoint_weight=0.5).law({"kp": 2, "ki": 3})), atol=1e-8
    )


def test_a_pure_derivative_is_a_backward_difference():
    law = Linear(lambda p: control.tf([p["kd"], 2, 3], [1, 0]), dt=DT).law({"kd": 0.5})
    pid = Pid(dt=DT, derivative_on="error").law({"kp": 2, "ki": 3, "kd": 0.5})
    np.testing.assert_allclose(run(law), run(pid), atol=1e-8)


def test_it_stays_at_rest_with_an_offset():
    law = LeadLag(dt=DT).law({"gain": 2.0, "lead_time": 1.0, "lag_time": 0.2})
    np.testing.assert_allclose(run(law, [5.0] * 9, [4.0] * 9, rest=(5.0, 4.0, 30.0)), 30.0)


@pytest.mark.parametrize("anti_windup, last", [("none", 1.0), ("feedback", -1.0)])
def test_feedback_anti_windup_leaves_the_limit_at_once(anti_windup, last):
    law = Linear(lambda p: ([1, 1], [1, 0]), dt=DT, input_limits=(-1, 1), anti_windup=anti_windup).law(
        {"k": 1}
    )
    assert run(law, [5.0] * 50 + [-1.0], np.zeros(51))[-1] == last


def test_a_resampled_law_is_the_one_made_at_that_rate():
    gains = {"gain": 2.0, "lead_time": 1.0, "lag_time": 0.2}
    resampled = LeadLag(dt=0.01).law(gains).resampled(DT)
    np.testing.assert_allclose(resampled.polynomials()[:3], LeadLag(dt=DT).law(gains).polynomials()[:3])


def test_the_fingerprint_tells_functions_apart():
    first, same, other = (Linear(lambda p, z=z: ([p["k"], z], [1, 0]), dt=DT) for z in (1, 1, 2))
    assert first.fingerprint({"k": 1.0}) == same.fingerprint({"k": 1.0}) != other.fingerprint({"k": 1.0})


@pytest.mark.parametrize(
    "function, message",
    [
        (lambda p: 3.0, "returned a float"),
        (lambda p: (["a"], [1]), "returned a tuple"),
        (lambda p: ([p["gain"]], [1]), "asks for 'gain'"),
        (lambda p: ([np.nan], [1]), "no finite controller"),
        (lambda p: control.tf([1, 0], [1], DT), "more zeros than poles"),
        (lambda p: control.tf([1], [1, 0], 0.5), "dt = 0.5"),
    ],
)
def test_a_wrong_function_is_refused(function, message):
    with pytest.raises(SpecError, match=message):
        Linear(function, dt=DT).law({"k": 1.0})
