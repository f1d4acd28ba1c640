import math

import pytest

import gainsafe as gs
from gainsafe.strategies import scores
from gainsafe.strategies.evidence import Proposal

START = {"kp": 1.0, "ki": 0.2}
OTHER = {"kp": 2.0, "ki": 0.3}
FINE = {"cost": 5, "overshoot": 1}


def test_the_first_trial_is_the_start_and_stays_pending_until_told(spec):
    study = gs.Study.create(spec)
    trial = study.ask()
    assert (trial.number, trial.params, trial.state, trial.metrics) == (1, START, "pending", {})
    assert study.ask() == trial
    assert study.best() is None
    assert study.tell(trial, FINE).state == "done"
    assert study.ask().params != START


def test_each_worker_keeps_its_own_pending_trial(spec):
    study = gs.Study.create(spec)
    study.tell(study.ask(), FINE)
    first, second = study.ask(worker="a"), study.ask(worker="b")
    assert first.params != second.params
    assert (study.ask(worker="b"), study.ask(worker="a")) == (second, first)


@pytest.mark.parametrize(
    ("metrics", "message"),
    [
        (FINE | {"cost": math.nan}, "'cost' is nan"),
        (FINE | {"overshoot": math.inf}, "'overshoot' is inf"),
        (FINE | {"cost": None}, "'cost' is None"),
        ({"cost": 1, "overshot": 2}, "no value for 'overshoot'. Did you mean 'overshot'"),
        ({}, "told nothing"),
        (3.0, "Give a dict"),
    ],
)
def test_a_bad_tell_is_refused_and_costs_no_run(spec, metrics, message):
    study = gs.Study.create(spec)
    trial = study.ask()
    with pytest.raises(gs.GainsafeError, match=message):
        study.tell(trial, metrics)
    assert study.trials == [trial]


def test_a_second_tell_must_agree_or_be_a_correction(spec):
    study = gs.Study.create(spec)
    told = study.tell(study.ask(), FINE)
    assert study.tell(1, FINE) == told
    with pytest.raises(gs.GainsafeError, match="already has another result"):
        study.tell(1, FINE | {"cost": 50})
    assert study.trials == [told]
    assert study.tell(1, FINE | {"cost": 50}, correct=True).metrics["cost"] == 50


def test_a_trial_of_another_study_is_refused(spec):
    study = gs.Study.create(spec)
    study.ask()
    for stranger in (gs.Trial(1, OTHER), 7):
        with pytest.raises(gs.GainsafeError, match="other gains|no trial 7"):
            study.tell(stranger, FINE)


def test_upper_lower_and_relative_limits_work_as_written(spec):
    limits = {"overshoot": {"max": 10}, "voltage": {"min": 11}, "cost": {"max_ratio": 1.5}}
    study = gs.Study.create(spec | {"limits": limits})
    kept = {"cost": -4, "overshoot": 10, "voltage": 11}
    study.tell(study.ask(), kept)
    changes = [{"cost": -2}, {"cost": -1.9}, {"overshoot": 10.1}, {"voltage": 10.9}]
    trials = [study.add(OTHER, kept | change) for change in changes]
    assert [trial.state for trial in trials] == ["done"] + ["broke a limit"] * 3
    assert trials[-1].broken == ("voltage is 10.9, below its limit of 11",)


def test_the_best_trial_kept_every_limit(spec):
    study = gs.Study.create(spec)
    study.add(OTHER, {"cost": 1, "overshoot": 30})
    assert study.best() is None
    study.add(START, FINE)
    assert study.best().number == study.status().best.number == study.recommendation().trial.number == 2


def test_one_lucky_run_is_not_confirmed_and_a_failed_repeat_disqualifies_it(spec):
    study = gs.Study.create(spec)
    study.add(START, FINE)
    study.add(OTHER, {"cost": 1, "overshoot": 9.9})
    assert (study.best().number, study.status().confirmed) == (2, False)
    repeat = study.ask(confirm=True)
    assert repeat.params == OTHER
    study.tell(repeat, {"cost": 1, "overshoot": 10.2})
    assert study.best().params == study.recommendation().start.params == START


def test_repeats_are_ranked_by_their_mean(spec):
    study = gs.Study.create(spec)
    for params, cost in [(OTHER, 1), (OTHER, 9), (OTHER, 8), (START, 5)]:
        study.add(params, {"cost": cost, "overshoot": 0})
    assert study.best().params == START


def test_a_study_says_that_it_converged_and_repeats_its_best(spec, bowl):
    study = gs.Study.create(spec)
    for _ in range(60):
        trial = study.ask()
        study.tell(trial, bowl(trial.params))
        if (status := study.status()).progress != "searching" and status.confirmed:
            break
    assert (status.progress, status.confirmed) == ("converged", True)
    assert status.best.metrics["cost"] < 1.1
    assert sum(trial.params == status.best.params for trial in study.trials) > 1
    assert study.ask().state == "pending"


@pytest.mark.parametrize("outcome", [{"metrics": FINE | {"overshoot": 12}}, {"aborted": True}])
def test_an_unsafe_start_stops_the_search(spec, outcome):
    study = gs.Study.create(spec)
    study.tell(study.ask(), **outcome)
    with pytest.raises(gs.GainsafeError, match=r"The start \(trial 1\) .* safer start"):
        study.ask()
    assert len(study.trials) == 1


def test_a_discarded_trial_may_be_tried_again_and_an_aborted_one_may_not(spec):
    study = gs.Study.create(spec)
    study.tell(study.ask(), FINE)
    lost = study.discard(study.ask())
    again = study.ask()
    assert (lost.state, again.params) == ("discarded", lost.params)
    assert study.tell(again, aborted=True).state == "aborted"
    assert study.ask().params != again.params


def test_a_proposal_beyond_the_cap_never_reaches_the_user(spec, monkeypatch):
    study = gs.Study.create(spec)
    study.tell(study.ask(), FINE)
    monkeypatch.setattr(
        scores.ScoresModel, "propose", lambda model: Proposal({"kp": 3.1, "ki": 0.2}, "scores")
    )
    with pytest.raises(RuntimeError, match="beyond the cap"):
        study.ask()
    assert len(study.trials) == 1


def test_an_integer_can_leave_zero():
    taps = {"start": 0, "low": 0, "high": 8, "integer": True}
    study = gs.Study.create({"minimize": "cost", "parameters": {"taps": taps}})
    for _ in range(10):
        trial = study.ask()
        study.tell(trial, {"cost": 1 + (trial.params["taps"] - 3) ** 2})
    assert study.best().params == {"taps": 3}


def test_a_correction_withdraws_the_proposal_that_it_undermines(spec):
    study = gs.Study.create(spec)
    study.add(START, FINE)
    study.add({"kp": 20, "ki": 5}, {"cost": 1, "overshoot": 1})
    bold = study.ask()
    assert bold.params["kp"] > 3
    study.tell(2, aborted=True, correct=True)
    careful = study.ask()
    assert study.trials[bold.number - 1].state == "discarded"
    assert careful.params["kp"] <= 3
    assert "withdrawn" in careful.notes[0]


def test_several_runs_are_added_together_or_not_at_all(spec):
    from gainsafe.study import Run

    study = gs.Study.create(spec)
    with pytest.raises(gs.GainsafeError, match="no parameter 'kq'"):
        study.add_all([Run(START, FINE), Run({"kq": 1, "ki": 1}, FINE)])
    assert study.trials == []


def test_conditions_are_checked_and_trials_are_compared_under_like_ones(spec):
    study = gs.Study.create(spec | {"context": {"payload": {"low": 0, "high": 2}}})
    for context, message in [
        (None, "'payload' has no value"),
        ({"payload": 3}, "outside its declared range"),
    ]:
        with pytest.raises(gs.GainsafeError, match=message):
            study.ask(context=context)
    study.add(START, FINE, context={"payload": 1.0})
    study.add(OTHER, {"cost": 1, "overshoot": 1}, context={"payload": 0.0})
    assert study.best(context={"payload": 1.0}).params == START
    assert study.best(context={"payload": 2.0}) is None


def test_the_table_keeps_text_as_text_and_names_apart(spec):
    study = gs.Study.create(spec)
    study.add(START, FINE | {"kp": 7, "state": 3}, note="<script>alert(1)</script>")
    row = study.dataframe().loc[1]
    assert (row["kp"], row["metrics.kp"], row["state"], row["metrics.state"]) == (1, 7, "done", 3)
    assert "&lt;script&gt;" in study._repr_html_()
