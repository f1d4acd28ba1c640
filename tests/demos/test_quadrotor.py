from dataclasses import replace
from pathlib import Path

import pytest

from gainsafe.demos import comparison, outlook, paper
from gainsafe.demos.comparison import Default, PaperExperiment, Published, compare
from gainsafe.demos.flying import position_loops, tune, unsafe_trials
from gainsafe.demos.registry import run_demo
from gainsafe.plants.quadrotor import Mission, fly, step
from gainsafe.trial import State


def test_the_quadrotor_is_tuned_on_three_axes_in_ten_safe_trials(cli, tmp_path):
    results = cli("demo", "quadrotor", "--out", tmp_path, "--seed", 3, "--json").json
    assert (results["strategy"], results["unsafe"], len(results["params"])) == ("plant", 0, 6)
    assert results["trials"] <= 10 and results["best_score"] >= 2 * results["start_score"]
    assert all(axis["best_score"] >= 2 * axis["start_score"] for axis in results["axes"])
    assert "Tuning a quadrotor" in Path(results["report"]).read_text(encoding="utf-8")
    positions = fly(results["params"], Mission(step(x=1, y=1, z=1))).states[:, 9:]
    assert positions[175:].min() > 0.9 and positions.max() < 1.1  # there within 2.5 s, without noise


def test_a_crash_counts_as_an_unsafe_trial():
    def flight(gains, noise):
        return fly(gains | ({"pitch_kp": -100} if noise[1] == 1 else {}), Mission(step(x=1)))

    spec = position_loops("x") | {"maximize": "score", "seed": 0, "strategy": "safeopt"}
    study = tune(spec, flight, trials=3, keep_going=True)
    assert study.trials[1].state is State.ABORTED and unsafe_trials(study) == 1


def test_the_default_is_safer_than_safeopt_as_published():
    published, default = compare(PaperExperiment("x"), [Published(), Default()], [0], lambda: None).tallies
    assert len(published.scores[0]) == 30 and published.unsafe[0] == published.scores[0].count(0) > 0
    assert default.unsafe == [0] and default.final[0] > 4 * default.scores[0][0]


def test_a_series_says_so_and_stops_where_the_start_is_unsafe(tmp_path, monkeypatch):
    monkeypatch.setattr(comparison, "TRIALS", 3)
    levels = [
        PaperExperiment(f"{mm} mm", "xz", disturbance=mm / 1000, score="gentle_score") for mm in (3, 40, 0)
    ]
    series = replace(paper.disturbance.args[0], experiments=levels)
    steps = []
    results = paper.run_series(
        series, out=tmp_path, seed=0, repeats=1, progress=lambda *done: steps.append(done)
    )
    assert [row["experiment"] for row in results["results"]] == ["3 mm"] * 2
    (note,) = results["notes"]
    assert "At 40 mm the start itself is unsafe" in note and "stops" in note
    assert note in Path(results["report"]).read_text(encoding="utf-8")
    assert [done for done, _ in steps] == [0, 1, 2]


@pytest.mark.parametrize("name", ["lqr", "mpc", "trajectory"])
def test_the_outlook_lowers_its_quadratic_cost_safely(name, tmp_path, monkeypatch):
    monkeypatch.setattr(outlook, "TRIALS", 6)
    results = run_demo(name, out=tmp_path)
    assert results["unsafe"] == 0 and results["best_cost"] < 0.95 * results["start_cost"]
    assert Path(results["report"]) == tmp_path / f"{name}.html"
