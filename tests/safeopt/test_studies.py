"""Whole studies with strategy safeopt, and the faults that people report with it."""

import math
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import gainsafe as gs
from gainsafe.gp import Matern32
from gainsafe.trial import State

GAINS = {name: {"start": 1.0, "low": 0.1, "high": 20} for name in ("kp", "kd")}


def loop(kp, kd):
    """Cost falls toward kp = 6, kd = 3, but overshoot passes 10 on the way unless kd keeps up."""
    return {
        "cost": 1 + math.log(kp / 6) ** 2 + math.log(kd / 3) ** 2,
        "overshoot": 4 * kp / kd,
        "voltage": 12 - 0.2 * kp,
    }


def study_of(limits=None, parameters=GAINS, **settings):
    limits = {"overshoot": {"max": 10}} if limits is None else limits
    spec = {"minimize": "cost", "strategy": "safeopt", "parameters": parameters, "limits": limits}
    return gs.Study.create(spec | settings)


def run(study, trials, experiment=loop):
    for _ in range(trials):
        trial = study.ask()
        study.tell(trial, metrics=experiment(**trial.params))
    return study


def unsafe(study):
    return sum(trial.state is not State.DONE for trial in study.trials)


@pytest.mark.parametrize("grid", [None, 60])
def test_with_no_settings_it_nears_the_best_gains_safely(grid):
    parameters = {name: {"start": 1.0, "low": 0.5, "high": 10} for name in GAINS}
    study = run(study_of(parameters=parameters, safeopt={"grid": grid}), 35)
    assert unsafe(study) == 0
    assert study.best().metrics["cost"] < 1.5  # from 5.4; the lowest is 1


@pytest.mark.parametrize(("kd", "edge"), [(1.0, 2.5), (3.0, 5.0)])
def test_an_upper_and_a_lower_limit_both_work_as_written(kd, edge):
    limits = {"overshoot": {"max": 10}, "voltage": {"min": 11}}
    study = run(
        study_of(limits, {"kp": GAINS["kp"]}, safeopt={"variance": {"voltage": 1.0}}),
        25,
        lambda kp: loop(kp, kd),
    )
    assert unsafe(study) == 0
    assert 0.8 * edge < study.best().params["kp"] <= edge


def test_a_length_scale_ten_times_too_long_meets_the_cap_and_is_reported():
    def cliff(kp):
        return {"cost": 1 / kp, "overshoot": 1 + 40 / (1 + math.exp(-4 * (kp - 4)))}

    settings = {"length_scale": 30.0, "grid": 200}
    study = run(study_of(parameters={"kp": GAINS["kp"]}, safeopt=settings, max_factor=2), 14, cliff)
    for trial in study.trials[1:]:
        safe = [t.params["kp"] for t in study.trials[: trial.number - 1] if t.state is State.DONE]
        assert min(abs(math.log(trial.params["kp"] / kp)) for kp in safe) <= math.log(2) + 1e-9
    notes = " ".join(note for trial in study.trials for note in trial.notes)
    assert "surprise" in notes and "length_scale" in notes
    assert study.status().progress == "stalled"
    uncapped = run(study_of(parameters={"kp": GAINS["kp"]}, safeopt=settings, max_factor=math.inf), 2, cliff)
    assert uncapped.trials[1].params["kp"] > 5


@pytest.mark.parametrize("grid", [None, 12])
def test_a_start_just_inside_a_limit_and_between_grid_points_still_moves(grid):
    study = run(study_of({"overshoot": {"max": 4.05}}, safeopt={"grid": grid}), 35)
    assert unsafe(study) == 0
    assert study.best().metrics["cost"] < 0.8 * study.trials[0].metrics["cost"]


def test_a_start_on_its_limit_is_repeated_and_called_a_stall():
    study = run(study_of({"overshoot": {"max": 4}}), 3)
    assert [trial.params for trial in study.trials] == [{"kp": 1, "kd": 1}] * 3
    assert study.status().progress == "stalled"


@pytest.mark.parametrize(("metric_scale", "gain_scale"), [(1e-3, 1e3), (1e4, 1e-3)])
def test_the_units_of_metrics_and_gains_change_nothing(metric_scale, gain_scale):
    def rescaled(kp, kd):
        metrics = loop(kp / gain_scale, kd)
        return metrics | {"overshoot": metric_scale * metrics["overshoot"]}

    parameters = GAINS | {"kp": {key: gain_scale * value for key, value in GAINS["kp"].items()}}
    scaled = run(study_of({"overshoot": {"max": 10 * metric_scale}}, parameters), 8, rescaled)
    plain = run(study_of(), 8)
    assert [t.params["kp"] / gain_scale for t in scaled.trials] == pytest.approx(
        [t.params["kp"] for t in plain.trials]
    )


def test_an_aborted_trial_and_its_neighbours_are_avoided():
    study = run(study_of({}, {"kp": GAINS["kp"]}), 1, lambda kp: {"cost": 1 / kp})
    study.add({"kp": 8}, aborted=True)
    run(study, 12, lambda kp: {"cost": 1 / kp})
    proposed = [trial.params["kp"] for trial in study.trials[2:]]
    assert 2 < max(proposed) < 7
    assert study.strategy.fit(study.evidence()).risk(np.array([[7.9], [1.0]])).tolist() == [1, 0]


@pytest.mark.parametrize("grid", [None, 30])
def test_integer_and_negative_gains(grid):
    parameters = {
        "kp": {"start": 8, "low": 0, "high": 60, "integer": True},
        "kd": {"start": -1.0, "low": -20, "high": -0.1},
    }
    study = run(
        study_of(parameters=parameters, safeopt={"grid": grid}), 25, lambda kp, kd: loop(kp / 8 + 0.01, -kd)
    )
    assert all(isinstance(trial.params["kp"], int) for trial in study.trials)
    assert unsafe(study) == 0 and study.best().metrics["cost"] < 2.5


def test_the_lipschitz_rule_keeps_every_trial_safe_under_a_wrong_kernel():
    def wedge(kp, kd):
        return {"cost": -kp - kd, "overshoot": 3 * abs(kp - 2) + 2 * abs(kd - 2) + 0.1 * math.sin(50 * kp)}

    wrong = {"length_scale": 100.0, "noise": 0.01}
    assert unsafe(run(study_of(safeopt=wrong), 10, wedge)) > 0
    study = run(study_of(safeopt=wrong | {"lipschitz": math.hypot(3, 2), "noise_bound": 0.2}), 20, wedge)
    assert unsafe(study) == 0 and study.best().metrics["cost"] < -4


def test_a_kernel_and_a_schedule_of_ones_own_are_used_and_needed_to_reopen(tmp_path):
    counts = []
    settings = {
        "grid": 40,
        "kernel": Matern32(variance=100.0, length_scale=4.0),
        "beta": lambda n: counts.append(n) or 3.0,
    }
    spec = {
        "minimize": "cost",
        "strategy": "safeopt",
        "parameters": GAINS,
        "limits": {"overshoot": {"max": 10}},
    }
    study = run(gs.Study.create(spec | {"safeopt": settings}, tmp_path / "s.db"), 4)
    assert 3 in counts
    named = {"grid": 40, "kernel": "matern32", "variance": 100.0, "length_scale": 4.0, "beta": 3.0}
    expected = run(study_of(safeopt=named), 5).trials[-1].params
    assert gs.Study.open(study.path, spec | {"safeopt": settings}).ask().params == pytest.approx(expected)
    with pytest.raises(gs.GainsafeError):
        gs.Study.open(study.path, spec | {"safeopt": settings | {"kernel": Matern32(length_scale=9.0)}})


def test_a_lower_bound_is_not_taken_for_a_value():
    evidence = run(study_of(), 3).evidence()
    cut_short = replace(evidence.history[-1], incomplete=frozenset({"cost", "overshoot"}), safe=False)
    values, fit = np.array([[2.0, 2.0]]), study_of().strategy.fit
    without = fit(replace(evidence, history=evidence.history[:2])).predict(values)
    assert fit(replace(evidence, history=(*evidence.history[:2], cut_short))).predict(values) == without
    assert fit(evidence).predict(values) != without


def test_workers_get_different_trials():
    study = run(study_of(safeopt={"grid": 80}), 3)
    assert len({tuple(study.ask(worker=name).params.values()) for name in "abc"}) == 3


def test_a_far_off_condition_is_not_taken_for_safe():
    study = study_of(context={"payload": {"low": 0, "high": 10}})
    for _ in range(8):
        trial = study.ask(context={"payload": 0})
        study.tell(trial, metrics=loop(**trial.params))
    start = np.array([[1.0, 1.0]])
    near, far = (study.strategy.fit(study.evidence({"payload": load})).risk(start)[0] for load in (0.1, 10))
    assert near < 0.01 and far > 0.3
    assert study.strategy.fit(study.evidence({"payload": 10})).propose().params in [
        t.params for t in study.trials
    ]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"grid": 10_000}, "100,000,000 points.*continuous"),
        ({"grid": {"kp": 10}}, "no count for 'kd'"),
        ({"grid": 1}, "at least 2"),
        ({"noise": {"overshot": 1}}, "Did you mean 'overshoot'"),
        ({"length_scale": -1}, "above zero"),
        ({"beta": math.nan}, "beta"),
        ({"noise_bound": 0.1}, "without safeopt.lipschitz"),
        ({"kernel": "rbf"}, "kernel"),
    ],
)
def test_bad_settings_are_refused_with_the_spec(settings, message):
    with pytest.raises(gs.GainsafeError, match=message):
        study_of(safeopt=settings)


def test_a_schedule_that_gives_no_positive_beta_is_refused():
    with pytest.raises(gs.GainsafeError, match="beta schedule gave 0.0 at 1 "):
        run(study_of(safeopt={"beta": lambda count: math.log(count)}), 2)


def test_the_options_load_no_scipy():
    code = "import sys, gainsafe.strategies.safeopt_options; sys.exit('scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
