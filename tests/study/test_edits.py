import pytest

import gainsafe as gs
from gainsafe.study import load

KI = {"start": 0.2, "low": 0, "high": 10}


@pytest.fixture
def path(spec, tmp_path):
    study = gs.Study.create(spec, tmp_path / "study.db")
    for kp, cost, overshoot in [(1, 5, 1), (2, 3, 4), (5, 1, 8)]:
        study.add({"kp": kp, "ki": 0.2}, {"cost": cost, "overshoot": overshoot})
    return study.path


def test_a_tighter_limit_judges_old_trials_again_and_is_kept(spec, path):
    gs.Study.open(path, spec | {"limits": {"overshoot": {"max": 5}}})
    study = gs.Study.open(path)
    assert [trial.state for trial in study.trials] == ["done", "done", "broke a limit"]
    assert study.best().number == 2
    assert gs.Study.open(path, spec).best().number == 3


def test_tighter_bounds_bind_the_best_and_the_pending_trial(spec, path):
    assert gs.Study.open(path).ask().params["kp"] > 1.5
    study = gs.Study.open(
        path, spec | {"parameters": {"kp": {"start": 1, "low": 0.5, "high": 1.5}, "ki": KI}}
    )
    assert study.best().number == 1
    assert study.ask().params["kp"] <= 1.5


def test_a_harmless_edit_keeps_the_pending_trial(spec, path):
    pending = gs.Study.open(path).ask()
    assert gs.Study.open(path, spec | {"limits": {"overshoot": {"max": 50}}}).ask().number == pending.number


def test_an_open_study_follows_an_edit_made_elsewhere(spec, path):
    running = gs.Study.open(path)
    gs.Study.open(path, spec | {"limits": {"overshoot": {"max": 5}}})
    assert running.best().number == 2


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"parameters": {"ki": KI}}, "now names"),
        ({"minimize": "iae"}, "trial 1 has no value"),
        ({"limits": {"temperature": {"max": 60}}}, "'temperature'"),
        ({"context": {"payload": {"low": 0, "high": 1}}}, "context"),
    ],
)
def test_an_edit_that_makes_old_trials_meaningless_is_refused(spec, path, edit, message):
    before = path.read_bytes()
    with pytest.raises(gs.GainsafeError, match=message):
        gs.Study.open(path, spec | edit)
    assert path.read_bytes() == before


def test_a_changed_controller_is_refused_unless_it_is_called_a_correction(spec, path):
    gs.Study.open(path, spec | {"loops": [{"pid": {"dt": 0.1}}]})
    slower = spec | {"loops": [{"pid": {"dt": 0.5}}]}
    with pytest.raises(gs.GainsafeError, match="pid.dt changed from 0.1 to 0.5"):
        gs.Study.open(path, slower)
    assert len(gs.Study.open(path, slower, keep_trials=True).trials) == 3


def test_python_objects_must_come_again_and_match(spec, tmp_path):
    def with_lag(lag):
        return spec | {"loops": [{"controller": lambda p: ([p["kp"], p["ki"]], [lag, 1, 0])}]}

    study = gs.Study.create(with_lag(0.1), tmp_path / "study.db")
    trial = study.ask()
    with pytest.raises(gs.GainsafeError, match="Give them again"):
        gs.Study.open(study.path)
    with pytest.raises(gs.GainsafeError, match="differs from the study's"):
        gs.Study.open(study.path, with_lag(0.2))
    assert gs.Study.open(study.path, with_lag(0.1)).ask() == trial


def test_opening_the_record_obeys_the_edited_file_beside_it(tmp_path):
    toml = tmp_path / "rig.toml"
    text = 'minimize = "cost"\nparameters.kp = {start = 1, low = 0, high = 9}\nlimits.cost.max = '
    toml.write_text(text + "9")
    load(toml).add({"kp": 1}, {"cost": 5})
    toml.write_text(text + "4")
    assert gs.Study.open(tmp_path / "rig.db").trials[0].state == "broke a limit"
    assert gs.Study.open(toml).path == tmp_path / "rig.db"


def test_a_prior_study_is_copied_in(spec, path, tmp_path):
    study = gs.Study.create(spec | {"prior": path}, tmp_path / "rig.db")
    path.unlink()
    assert [seen.metrics["cost"] for seen in gs.Study.open(study.path).evidence().prior] == [5, 3, 1]
    assert study.best() is None
