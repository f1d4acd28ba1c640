import json
import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

import gainsafe as gs
from gainsafe.study import ledger

forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs POSIX processes")


def under(fault):
    with tempfile.TemporaryDirectory() as folder:  # pytest's own folders are closed to other users
        command = [sys.executable, Path(__file__).with_name("faults.py"), fault, folder]
        done = subprocess.run(
            command, capture_output=True, text=True, env=os.environ | {"OMP_NUM_THREADS": "1"}
        )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@forks
def test_every_acknowledged_trial_survives_200_kills():
    outcome = under("kills")
    assert outcome["kills"] == 200
    assert outcome["found"] > 0


@forks
def test_eight_workers_lose_and_double_nothing():
    assert under("workers") == {"told": list(range(1, 33)), "states": ["done"] * 32}


@forks
def test_a_kill_at_any_statement_of_the_upgrade_leaves_the_old_format_or_the_new():
    formats = under("upgrade_kills")
    assert formats == sorted(formats) and formats.count(1) > 20 and formats[-1] == 2


@forks
def test_several_processes_may_upgrade_at_once():
    assert under("upgrade_race") == [4, 5, 6, 7]


@forks
def test_a_read_only_study_of_format_1_opens_whole():
    assert under("old_and_read_only") == [True, 2]


@forks
@pytest.mark.parametrize(("fault", "cause"), [("full_disk", "full"), ("read_only", "read-only")])
def test_a_failed_write_names_its_cause_and_changes_nothing(fault, cause):
    outcome = under(fault)
    assert cause in outcome["message"]
    assert outcome["unchanged"]


def execute(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute(statement)


@pytest.mark.parametrize("kind", ["text", "other database", "newer", "cut off"])
def test_a_file_that_cannot_be_used_is_named_and_left_alone(spec, tmp_path, kind):
    path = tmp_path / "study.db"
    if kind == "text":
        path.write_text("time,output\n" * 100)
    elif kind == "other database":
        execute(path, "CREATE TABLE trials (x)")
    else:
        gs.Study.create(spec, path).ask()
        execute(path, "PRAGMA user_version = 99") if kind == "newer" else os.truncate(path, 5000)
    before = path.read_bytes()
    message = {"newer": "newer release", "cut off": "damaged"}.get(kind, "not a gainsafe study")
    for call in (lambda: gs.Study.open(path), lambda: gs.Study.create(spec, path)):
        with pytest.raises(gs.GainsafeError, match=message):
            call()
    assert path.read_bytes() == before


def test_create_never_overwrites_and_open_never_creates(spec, tmp_path):
    with pytest.raises(gs.GainsafeError, match="no study at"):
        gs.Study.open(tmp_path / "study.db")
    assert not list(tmp_path.iterdir())
    gs.Study.create(spec, tmp_path / "study.db").ask()
    with pytest.raises(gs.GainsafeError, match="already holds a study"):
        gs.Study.create(spec, tmp_path / "study.db")


def test_a_call_that_fails_part_way_is_undone(spec, monkeypatch):
    from gainsafe.study import Run

    monkeypatch.setattr(ledger, "MAX_TRIALS", 2)
    study = gs.Study.create(spec)
    run = Run({"kp": 1, "ki": 0}, {"cost": 1, "overshoot": 0})
    study.add_all([run])
    with pytest.raises(gs.GainsafeError, match="at most 2 trials"):
        study.add_all([run, run])
    assert len(study.trials) == 1
