"""What a study takes from a model of the plant, with a strategy whose answers are known."""

import csv

import numpy as np
import pytest

import gainsafe as gs
from gainsafe.signals import Recording

TIME = np.arange(300) / 10
BUMP = {"time": TIME, "input": 1.0 * (TIME >= 1), "output": 1 - np.exp(-np.maximum(TIME - 1, 0))}
NO_START = {"kp": {}, "ki": {}}


@pytest.fixture
def model(known_plant):
    with known_plant() as model:
        yield model


@pytest.fixture
def ran(spec, step_log, model):
    """A study whose runs have these kp. By their logs alone, a higher one is always better."""

    def study(*gains, path=None, **keys):
        made = gs.Study.create({"parameters": spec["parameters"], "loops": [{"pid": {}}]} | keys, path)
        for kp in gains:
            made.add({"kp": kp, "ki": 0.2}, log=step_log(lag=1 / kp))
        return made

    return study


@pytest.mark.parametrize(
    ("keys", "kp"),
    [
        ({}, 3),
        ({"minimize": "load_iae"}, 2),
        ({"maximize": "phase_margin"}, 1),
        ({"minimize": "iae"}, 6),
        ({"minimize": "iae", "limits": {"phase_margin": {"min": 55}}}, 3),
        ({"minimize": "iae", "limits": {"input_noise": {"max_ratio": 5}}}, 2),
        ({"minimize": "iae", "limits": {"peak_sensitivity": {"max": 1.3}}}, 1),
    ],
)
def test_the_best_follows_the_model_and_is_never_what_it_calls_unstable(ran, keys, kp):
    study = ran(1, 2, 3, 6, 9, **keys)
    assert study.best().params["kp"] == study.ask(confirm=True).params["kp"] == kp
    with pytest.raises(gs.GainsafeError, match="unstable"):
        gs.export.export_gains(study, trial=5)


def test_the_strategy_gets_a_modelled_ratio_in_the_metrics_units(ran, model):
    ran(1, limits={"load_iae": {"max_ratio": 1.5}}).ask()
    assert [(x.metric, x.bound) for x in model.fits[-1].limits] == [("load_iae", 3)]


def test_one_revision_is_fitted_once(ran, model):
    study = ran(1, 2)
    study.status(), study.recommendation(), study.predict({"kp": 1, "ki": 1}), study.ask()
    assert len(model.fits) == 1


@pytest.mark.parametrize("keys", [{"limits": {"phase_margin": {"min": 45}}}, {"maximize": "phase_margin"}])
def test_what_the_model_cannot_predict_stops_the_search(ran, model, keys):
    model.blind = {"phase_margin"}
    study = ran(1, **keys)
    with pytest.raises(gs.GainsafeError, match="model.*predict.*set-point step"):
        study.ask()
    assert (study.best() is None) == ("limits" in keys)


def test_a_proposal_outside_a_modelled_limit_passes_only_if_it_leads_back(ran, model):
    limits = {"limits": {"load_iae": {"max": 0.5}}}
    assert ran(1, **limits).ask().params == model.next
    with pytest.raises(gs.GainsafeError, match="load_iae is 1, above"):
        ran(1, 2, **limits).ask()


def test_a_told_value_is_the_users_own_whatever_its_name(ran, step_log):
    study = ran(limits={"phase_margin": {"min": 45}})
    assert study.tell(study.ask(), {"phase_margin": 30}, log=step_log()).state == "broke a limit"


def test_the_default_objective_is_the_tracking_error_while_loads_cannot_be_judged(ran, model, spec):
    assert gs.Spec(parameters=spec["parameters"]).objective == "iae"
    model.blind = {"balanced"}
    advice = ran(1, 3, 6).recommendation()
    assert advice.trial.params["kp"] == 6 and any("by iae alone" in note for note in advice.notes)


def test_by_default_a_gain_of_under_two_percent_does_not_pay_for_much_more_noise(ran):
    assert ran(1, 2.6, 3.3).best().params["kp"] == 2.6
    assert ran(1, 2.4, 3.3).best().params["kp"] == 3.3


def test_unlike_runs_are_ranked_by_the_model(ran):
    study = ran(minimize="iae")
    for kp, size in [(1, 1), (3, 4), (2, 0.1)]:
        path = size * np.sin(TIME / 2)
        study.add({"kp": kp, "ki": 0.2}, log={"time": TIME, "setpoint": path, "output": np.roll(path, 1)})
    assert study.best().params["kp"] == 3


def test_the_recommendation_sets_loads_and_noise_beside_the_starts(ran):
    advice = ran(1, 3.5, minimize="iae").recommendation()
    assert (advice.modelled["load_iae"], advice.start_modelled["load_iae"]) == (3.25, 2)
    assert [sum(words in note for note in advice.notes) for words in ("load worse", "more noise")] == [1, 1]
    assert advice.risk_bound == pytest.approx(0.035)


def test_gains_that_have_run_twice_are_not_proposed_as_progress(ran, step_log):
    study = ran(1)
    for lag in (0.5, 0.51):
        study.tell(study.ask(), log=step_log(lag=lag))
    assert study.ask().progress == "stalled" and study.finished()


def test_with_no_start_the_first_gains_come_from_a_manual_test_and_become_the_start(ran, model, step_log):
    study = ran(parameters=NO_START, limits={"iae": {"max_ratio": 1.5}})
    with pytest.raises(gs.GainsafeError, match="no start for kp, ki.*--manual"):
        study.ask()
    study.add(log=BUMP, manual=True)
    study.add(log=BUMP, manual=True)
    model.next = {"kp": 2.0, "ki": -400.0}
    first = study.ask()
    evidence = model.fits[0]
    assert not evidence.space.scaled and [test().signals.keys() for test in evidence.tests] == [
        {"input", "output"}
    ]
    assert (first.number, first.params, study.ask()) == (1, model.next, first)

    study.tell(first, log=step_log())
    assert (study.space.low.tolist(), study.space.high.tolist()) == ([0.002, -4e5], [2000, -0.4])
    assert study.limits[0].bound == pytest.approx(1.5, rel=0.02)
    model.next = {"kp": 7.0, "ki": -400.0}
    with pytest.raises(RuntimeError, match="beyond the cap"):
        study.ask()


def test_a_wrong_manual_test_can_be_dropped_and_one_with_no_input_is_refused(ran):
    study = ran(parameters=NO_START)
    with pytest.raises(gs.GainsafeError, match="no column 'input'"):
        study.add(log={"time": TIME, "output": TIME}, manual=True)
    study.discard(study.add(log=BUMP, manual=True))
    assert (study.evidence().tests, study.trials) == ((), [])


@pytest.mark.parametrize("parameters", [{}, {"parameters": NO_START}], ids=["start", "no start"])
def test_a_loop_that_rings_is_rescued_with_no_cap(ran, model, step_log, parameters):
    study, log = ran(limits={"iae": {"max_ratio": 1.5}}, **parameters), step_log()
    study.add({"kp": 1, "ki": 0.2}, log=log | {"output": 1 - np.cos(2 * np.maximum(log["time"] - 1, 0))})
    model.next = {"kp": 0.1, "ki": 3.0}
    assert study.tell(study.ask(), log=step_log()).params == study.best().params == model.next
    assert model.fits[0].history[0].recording().time[-1] > 20


def test_first_gains_that_failed_are_neither_the_start_nor_tried_again(ran, model):
    study = ran(parameters=NO_START)
    study.add(log=BUMP, manual=True)
    study.tell(study.ask(), aborted=True)
    assert not study.space.scaled
    with pytest.raises(gs.GainsafeError, match="trial 1 again, which failed"):
        study.ask()


def test_with_no_model_an_added_run_is_the_start():
    study = gs.Study.create({"minimize": "cost", "parameters": NO_START})
    study.add({"kp": 5, "ki": -1}, {"cost": 1})
    assert 5 / 3 <= study.ask().params["kp"] <= 15


def test_the_commands_add_a_manual_test_and_write_the_test_that_would_help(cli, model, tmp_path):
    spec, bump, out = (tmp_path / name for name in ("rig.toml", "bump.csv", "test.csv"))
    spec.write_text("parameters = { kp = {}, ki = {} }\nloops = [{ pid = {} }]")
    np.savetxt(bump, np.transpose([*BUMP.values()]), delimiter=",", header=",".join(BUMP), comments="")
    model.test = Recording(TIME[:3], {"setpoint": np.array([0.0, 1.0, -1.0])})
    assert cli("add", spec, bump, "--manual", "--json").json["origin"] == "manual"
    assert "--write-test" in cli("ask", spec).out
    assert cli("ask", spec, "--write-test", out, "--json").json["test"]["setpoint"] == [0, 1, -1]
    assert [*csv.reader(out.open())] == [
        ["time", "setpoint"],
        ["0.0", "0.0"],
        ["0.1", "1.0"],
        ["0.2", "-1.0"],
    ]
    cli("tell", spec, "iae=3")
    assert cli("best", spec, "--json").json["risk_bound"] == 0.02
    assert all(words in cli("best", spec).out for words in ("load_iae", "input_noise", "at most 2.0%"))


def test_the_test_that_was_asked_for_is_accepted_though_it_has_no_step(ran, model):
    study, sweep = ran(1, limits={"overshoot": {"max": 10}}), np.sin(TIME**2 / 40)
    model.test = Recording(TIME, {"setpoint": sweep})
    trial = study.ask()
    told = study.tell(trial, log={**trial.test, "output": np.roll(sweep, 1) * (TIME > 0)})
    assert (told.state, len(study.evidence().tests)) == ("inconclusive", 1)
