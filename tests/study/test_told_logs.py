import numpy as np
import pytest

import gainsafe as gs

START = {"kp": 1.0, "ki": 0.2}
OTHER = {"kp": 2.0, "ki": 0.3}


@pytest.fixture
def study(spec, step_log, tmp_path):
    limits = {"overshoot": {"max": 10}, "iae": {"max_ratio": 1.5}}
    study = gs.Study.create(spec | {"minimize": "iae", "limits": limits}, tmp_path / "study.db")
    study.tell(study.ask(), log=step_log(lag=2.0))
    return study


def test_a_log_is_measured_and_kept_whole_beside_each_prediction(study, step_log):
    proposed = study.ask()
    reopened = gs.Study.open(study.path)
    assert reopened.trials[0].metrics["iae"] == pytest.approx(2.0, rel=0.02)
    np.testing.assert_array_equal(reopened.logs(1)[""].output, step_log(lag=2.0)["output"])
    assert reopened.trials[1].predicted == proposed.predicted
    assert proposed.predicted["iae"].low < proposed.predicted["iae"].high


def test_told_numbers_join_the_measured_ones(study, step_log):
    trial = study.add(OTHER, {"temperature": 40, "overshoot": 11}, log=step_log())
    assert (trial.metrics["temperature"], trial.state) == (40, "broke a limit")


def test_the_size_of_the_step_neither_flatters_nor_condemns_a_trial(study, step_log):
    small = study.add(OTHER, log=step_log(lag=2.5, size=0.5))
    assert small.metrics["iae"] == pytest.approx(1.25, rel=0.02)
    assert study.best().number == 1
    large = study.add({"kp": 3, "ki": 1}, log=step_log(lag=1.5, size=4))
    assert (large.state, study.best().number) == ("done", large.number)


def test_a_log_cut_short_does_not_pass_for_a_better_trial(study, step_log):
    with pytest.raises(gs.GainsafeError, match="cannot be compared"):
        study.add(OTHER, log=step_log(lag=3.0, length=2.0))
    crossing = step_log(length=2.0)
    crossing["output"] = np.maximum(crossing["time"] - 1, 0) / 1.9
    with pytest.raises(gs.GainsafeError, match="cannot be compared"):
        study.add(OTHER, log=crossing)
    assert study.add(OTHER, log=step_log(lag=0.5, length=6.0)).state == "done"


def test_an_old_log_told_for_new_gains_proves_nothing(study, step_log):
    stale = study.add({"kp": 30, "ki": 9}, log=step_log(lag=2.0))
    assert "identical to that of trial 1" in stale.notes[-1]
    assert [seen.number for seen in study.evidence().history] == [1]


def test_one_log_added_twice_confirms_nothing(study, step_log):
    assert study.add(START, log=step_log(lag=2.0)).number == 1
    assert not study.status().confirmed


def test_sustained_oscillation_is_unsafe_with_no_limit_set(spec, step_log):
    study = gs.Study.create(spec | {"minimize": "iae", "limits": {}})
    log = step_log()
    log["output"] = 1 - np.cos(2 * np.maximum(log["time"] - 1, 0))
    trial = study.add(OTHER, log=log)
    assert (trial.state, study.best()) == ("broke a limit", None)
    assert "oscillat" in trial.broken[0]


def test_a_response_that_never_settles_breaks_a_limit_on_settling(spec, step_log):
    study = gs.Study.create(spec | {"minimize": "iae", "limits": {"settling_time": {"max": 100}}})
    trial = study.add(START, log=step_log(lag=15))
    assert (trial.metrics["settling_time"], trial.state) == (None, "broke a limit")


def test_several_loops_share_one_log(spec, step_log):
    loops = [{"name": name, "output": name} for name in "xy"]
    study = gs.Study.create(spec | {"minimize": "iae", "limits": {"y.iae": {"max": 1.5}}, "loops": loops})
    trial = study.add(START, log=step_log() | {"x": step_log(1)["output"], "y": step_log(2)["output"]})
    assert trial.metrics["iae"] == pytest.approx(3, rel=0.02)
    assert trial.broken[0].startswith("y.iae")


def test_a_missing_column_or_an_empty_file_leaves_the_study_as_it_was(study, step_log, tmp_path):
    trial, before = study.ask(), study.path.read_bytes()
    (tmp_path / "empty.csv").touch()
    for log in ({"time": step_log()["time"], "setpoint": step_log()["setpoint"]}, tmp_path / "empty.csv"):
        with pytest.raises(gs.GainsafeError, match="output|empty"):
            study.tell(trial, log=log)
    assert study.path.read_bytes() == before
