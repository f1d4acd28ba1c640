"""Each look is by a new Benches, as after a kill."""

import pytest

from gainsafe.study import Study, load
from gainsafe.web import oven, watching
from gainsafe.web.bench import Benches
from gainsafe.web.fields import Fields


@pytest.fixture
def watched(tmp_path, oven_spec, monkeypatch):
    monkeypatch.setattr(watching, "STILL", 0)
    spec, logs = tmp_path / "study.toml", tmp_path / "logs"
    spec.write_text(oven_spec, encoding="utf-8")
    logs.mkdir()
    (logs / "old.csv").write_bytes(oven.first_log())
    load(spec).ask()
    watching.watch(Benches(spec).named(None), Fields(folder="logs"))

    def look(times=2):
        for _ in range(times):
            watching.look(bench := Benches(spec).named(None))
        return [trial.source for trial in load(spec).trials], bench.recall("watch")["news"]

    return spec, logs, look


def test_a_half_written_log_ends_as_one_whole_trial(watched):
    spec, logs, look = watched
    assert look()[0] == [None]
    whole = oven.first_log()
    for size in (0, 20, 9001):
        (logs / "run.csv").write_bytes(whole[:size])
        look()
    (logs / "run.csv").write_bytes(whole)
    assert look(1)[1].startswith("Waiting for run.csv")
    assert [source for source in look()[0] if source] == ["run.csv"]
    assert len(load(spec).logs(1)[""].time) == 900


def test_a_log_that_is_written_anew_is_the_next_trial_and_a_copy_is_none(watched, as_csv):
    spec, logs, look = watched
    (logs / "run.csv").write_bytes(oven.first_log())
    assert look()[0] == ["run.csv", None]
    (logs / "copy.csv").write_bytes(oven.first_log())
    (logs / "link.csv").symlink_to(spec)
    assert look() == (["run.csv", None], "copy.csv is the log of trial 1. Give the one of trial 2.")
    (logs / "run.csv").write_bytes(as_csv(oven.run(load(spec).trials[1].params, 2)))
    assert look()[0] == ["run.csv", "run.csv", None]


def test_a_kill_just_after_telling_doubles_nothing(watched, monkeypatch):
    spec, logs, look = watched
    (logs / "run.csv").write_bytes(oven.first_log())
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Study, "ask", lambda self: (_ for _ in ()).throw(KeyboardInterrupt))
        look()
    assert look()[0] == ["run.csv", None]


def test_a_log_never_goes_to_a_trial_that_was_asked_for_after_it(watched):
    spec, logs, look = watched
    (logs / "run.csv").write_bytes(oven.first_log())
    look(1)
    load(spec).discard(1)
    load(spec).ask()
    assert look() == ([None, None], "run.csv was left alone, since trial 1 has a result already.")


def test_a_second_run_in_the_same_file_does_not_replace_the_first(watched, as_csv):
    spec, logs, look = watched
    study = load(spec)
    study.tell(1, log=oven.run(oven.START, 1))
    run = oven.run(study.ask().params, 2)
    (logs / "run.csv").write_bytes(as_csv(run))
    look()
    with (logs / "run.csv").open("ab") as file:
        file.write(as_csv(run | {"Time (s)": run["Time (s)"] + 900}).partition(b"\n")[2])
    assert "has gained another run" in look()[1]
    assert len(study.logs(2)[""].time) == 900
