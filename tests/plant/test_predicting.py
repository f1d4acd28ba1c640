from dataclasses import replace

import loops
import numpy as np
import pytest
from product import FromLogs

import gainsafe as gs
from benchmarks import real_logs as real
from gainsafe.demos.comparison import PaperExperiment
from gainsafe.demos.flying import position_loops
from gainsafe.strategies import plant

BOLD = {"kp": 2.0, "ki": 0.07, "kd": 4.0}
UNSTABLE = {"kp": 20.0, "ki": 0.5, "kd": 0.1}


@pytest.fixture(scope="module")
def study(oven, started):
    return started(oven)


def test_intervals_hold_the_truth_and_are_narrow(study, oven):
    predicted = study.predict(BOLD)
    truths = (*oven.step_metrics(BOLD), oven.peak_sensitivity(BOLD))
    for name, truth in zip(("iae", "overshoot", "peak_sensitivity"), truths, strict=True):
        assert 0.6 * truth < predicted[name].low < truth < predicted[name].high < 1.5 * truth


@pytest.mark.parametrize("scale", [1e-6, 1e5])
def test_units_do_not_matter(scale, study, oven, started):
    def rescale(log):
        return log | {name: log[name] * scale for name in ("setpoint", "output")}

    stated = replace(oven, start={name: value / scale for name, value in oven.start.items()})
    other = started(oven, rescale, parameters=stated.spec()["parameters"])
    predicted = other.predict({name: value / scale for name, value in BOLD.items()})
    assert predicted["overshoot"].mean == pytest.approx(study.predict(BOLD)["overshoot"].mean, abs=0.5)


def test_unstable_gains_are_known_from_one_gentle_log(study, oven):
    values = np.array([study.spec.space.vector(gains) for gains in (oven.start, UNSTABLE)])
    assert study.model().risk(values).tolist() == [0, 1]
    glance = study.model().overview(values)
    assert glance.risk.tolist() == [0, 1]
    assert glance.peak_sensitivity.tolist() == [
        pytest.approx(oven.peak_sensitivity(oven.start), rel=0.03),
        np.inf,
    ]
    assert plant.diagnose(study.evidence(), UNSTABLE)[0].margins.gain.high == 0


def test_the_diagnosis_matches_the_true_plant(study, oven):
    (found,) = plant.diagnose(study.evidence(), oven.start)
    middle = (found.bode.frequency > 0.03) & (found.bode.frequency < 0.3)
    s = 1j * found.bode.frequency[middle]
    truth = np.polyval(oven.num, s) / np.polyval(oven.den, s) * np.exp(-s * (oven.delay + oven.dt / 2))
    np.testing.assert_allclose(found.bode.magnitude.mean[middle], abs(truth), rtol=0.15)
    np.testing.assert_allclose(found.bode.phase.mean[middle], np.degrees(np.unwrap(np.angle(truth))), atol=10)

    frequency = np.geomspace(0.005, 2, 3000)
    loop = oven.open_loop(oven.start, frequency)
    crossover = np.argmax(abs(loop) < 1)
    phase = np.angle(-loop[crossover])
    truths = 1 / abs(loop[np.argmax(loop.imag > 0)]), np.degrees(phase), phase / frequency[crossover]
    for margin, truth in zip(
        (found.margins.gain, found.margins.phase, found.margins.delay), truths, strict=True
    ):
        assert margin.low < truth < margin.high
    assert (found.gain_factor, found.response.trial) == (1.0, 1)
    assert abs(found.response.measured - found.response.predicted.mean).max() < 4 * oven.noise


def test_one_real_log_predicts_a_day_of_tuning(real_logs):
    found = real.predict_others(real_logs / "tec_campaign", "run17.csv")
    assert found.overshoot_error <= 2
    assert found.iae_error <= 0.06
    assert real.covered(found.overshoot) >= 25
    assert found.width < 15


@pytest.mark.parametrize("flight", ["flight41.csv", "flight43.csv"])
def test_one_real_flight_predicts_the_others(flight, real_logs):
    """Their smooth path shows nothing above 1 Hz, and there a fine model learns the controller."""
    error, doubted, damped = real.flights(real_logs / "crazyflie", flight, "Two loops that add")
    assert error < 0.15 and doubted and damped


def test_a_real_oven_gets_a_cautious_trial_and_its_gain_factor(real_logs):
    """The same oven rang without end at kp 32, and overshot by a fifth at ki 1."""
    study = real.study_of(real_logs / "tec_campaign" / "run13.csv", {"kp": 16, "ki": 0.1, "kd": 0})
    trial = study.ask()
    assert trial.origin == "plant"
    assert trial.params["kp"] < 24
    assert 0.1 < trial.params["ki"] < 0.6
    assert plant.diagnose(study.evidence(), trial.params)[0].gain_factor == pytest.approx(11.35, rel=0.02)
    assert any("gain factor" in note for note in trial.notes)


def test_an_interval_allows_for_another_disturbance():
    rig, rng = replace(loops.load()[40], wander=0.03), np.random.default_rng(0)
    tuner = FromLogs(rig, 0)
    tuner.tell(start := tuner.ask(), rig.run(start, rng))
    expected = tuner.study.predict(start)["iae"]
    repeats = np.array([rig.measure(rig.run(start, rng))[0] for _ in range(30)])
    assert np.mean((expected.low < repeats) & (repeats < expected.high)) > 0.8


def test_noise_beyond_the_settling_band_is_not_counted_as_swings():
    noisy, gains = PaperExperiment("", sensor_noise=0.04), {"x_kp": 0.9, "x_kd": 1.6}
    study = gs.Study.create(position_loops("x") | {"maximize": "score"})
    start = study.ask()
    study.tell(start, log=noisy.fly(start.params, [0, 0]).columns())
    flown = np.median([noisy.judge(gains, [1, k]) for k in range(5)])
    assert study.predict(gains)["score"].mean == pytest.approx(flown, rel=0.3)
