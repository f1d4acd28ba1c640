"""A whole study of these demos takes minutes. These check its model, and what it is judged by."""

import numpy as np
import pytest

from gainsafe import Study
from gainsafe.demos import lqr_model, six_axes
from gainsafe.demos.flying import SMALL_STEPS
from gainsafe.demos.optimum import optimum, peak_sensitivities
from gainsafe.plants.quadrotor import CASCADE_GAINS, START_WEIGHTS, Mission, fly_cascade, fly_lqr, step
from gainsafe.strategies.plant import STRATEGY

TIGHT = {"x_kp": 0.4, "x_kd": 0.27, "pitch_kp": 140.0, "pitch_kd": 13.0, "z_kp": 11.0, "z_kd": 2.6}


@pytest.mark.parametrize(("axis", "index"), [("x", 0), ("z", 2), ("yaw", 5)])
def test_the_true_peak_sensitivity_is_that_of_a_flight(axis, index):
    """With D on the measurement, a set-point step r adds kp r at the input, so the input is S kp r."""
    gains = CASCADE_GAINS | TIGHT
    log = fly_cascade(gains, Mission(step(**{axis: 1e-4}, duration=14))).loops[axis]
    pulse = np.diff(log.input) / (1e-4 * gains[f"{axis}_kp"])
    assert abs(np.fft.rfft(pulse, 8192)).max() == pytest.approx(peak_sensitivities(gains)[index], rel=0.005)


def test_the_optimum_beats_every_point_of_a_grid_that_keeps_the_limits():
    def judge(gains):
        return six_axes.judge(CASCADE_GAINS | gains)

    def allowed(gains):
        return judge(gains)[1].max() <= 1.005 and peak_sensitivities(CASCADE_GAINS | gains).max() <= 1.508

    ranges = {name: (value, value) for name, value in CASCADE_GAINS.items()}
    ranges |= {"x_kp": (0.05, 0.5), "x_kd": (0.1, 0.4)}
    best = optimum(judge, [CASCADE_GAINS], ranges, peak=1.5)
    grid = [{"x_kp": kp, "x_kd": kd} for kp in np.linspace(0.05, 0.2, 8) for kd in np.linspace(0.12, 0.22, 6)]
    assert allowed(best) and judge(best)[0] <= min(judge(gains)[0] for gains in grid if allowed(gains))


@pytest.mark.parametrize(
    ("spec", "fly", "bolder"),
    [
        (six_axes.SPEC, fly_cascade, CASCADE_GAINS | {"x_kp": 0.12, "y_kp": 0.12, "z_kp": 3.0}),
        (lqr_model.SPEC, fly_lqr, START_WEIGHTS | {"position": 0.03, "height": 0.09}),
    ],
    ids=["six-axes", "lqr-model"],
)
def test_one_flight_gives_a_model_that_foretells_bolder_gains(spec, fly, bolder):
    study = Study.create(spec)
    start = study.ask()
    study.tell(start, log=fly(start.params, SMALL_STEPS).columns())
    evidence = study.evidence()
    predicted = STRATEGY.fit(evidence).predict(evidence.space.vector(bolder)[None], ["iae"])["iae"].mean[0]
    flown = sum(
        0.02 * abs(log.setpoint - log.output).sum() for log in fly(bolder, SMALL_STEPS).loops.values()
    )
    assert flown < 0.75 * study.trials[0].metrics["iae"] and predicted == pytest.approx(flown, rel=0.1)
