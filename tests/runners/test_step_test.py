import control
import numpy as np
import pytest

import gainsafe as gs
from gainsafe.controllers import Pid
from gainsafe.runners import StepTest

PLANT = control.tf(1, [1, 1, 0])  # under kp = 1 the loop is 1 / (s² + s + 1)
NONLINEAR = control.nlsys(
    lambda t, x, u, p: [x[1], p["kp"] * (u[0] - x[0]) - x[1]],
    lambda t, x, u, p: x[0],
    states=2,
    inputs=1,
    outputs=1,
)


@pytest.mark.parametrize(
    "test",
    [
        StepTest(lambda gains: control.feedback(gains["kp"] * PLANT), duration=20, step=-3),
        StepTest(lambda gains: control.feedback(gains["kp"] * PLANT.sample(0.005)), duration=20),
        StepTest(NONLINEAR, duration=20),
        StepTest(PLANT, controller=Pid(dt=0.005), duration=20, step=2),
    ],
)
def test_each_kind_of_system_gives_the_textbook_response(spec, test):
    (trial,) = gs.Study.create(spec | {"minimize": "iae"}).run(test, trials=1).trials
    expected = {"overshoot": 16.3, "rise_time": 1.64, "settling_time": 8.08}
    assert {name: trial.metrics[name] for name in expected} == pytest.approx(expected, rel=0.02)


def test_the_controllers_limits_apply():
    log = StepTest(PLANT, controller=Pid(input_limits=(-0.2, 0.2)), duration=20)({"kp": 1})
    assert np.abs(log["input"]).max() == 0.2


@pytest.mark.parametrize(
    "test",
    [
        StepTest(lambda gains: control.feedback(-0.001 * PLANT), duration=5),
        StepTest(-PLANT, controller=Pid(), duration=60),
    ],
)
def test_an_unstable_loop_is_unsafe(test):
    with pytest.raises(gs.Unsafe):
        test({"kp": 1})


@pytest.mark.parametrize(
    ("test", "message"),
    [
        (StepTest(PLANT, duration=5), "does not depend on the gains"),
        (StepTest(lambda gains: 3, duration=5), "one input"),
        (StepTest(NONLINEAR, controller=Pid(), duration=5), "linear system"),
        (StepTest(PLANT.sample(0.1), controller=Pid(dt=0.2), duration=5), "Make them equal"),
        (StepTest(PLANT, controller=Pid(dt=1e-9), duration=5), "1,000,000 samples"),
    ],
)
def test_a_system_that_cannot_be_tested_is_refused(test, message):
    with pytest.raises(gs.GainsafeError, match=message):
        test({"kp": 1})
