"""The files of each format must never be written again, and must always open whole."""

import math
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import faults
import numpy as np
import pytest
from pytest import approx

import gainsafe as gs


def test_a_study_of_format_1_opens_whole_and_goes_on(tmp_path):
    study = gs.Study.open(shutil.copy(Path(__file__).with_name("format_1.db"), tmp_path))
    start, corrected, *_, pending = trials = study.trials
    states = ["done", "done", "discarded", "aborted", "broke a limit", "pending"]
    assert [trial.state for trial in trials] == states

    assert study.spec.limits["overshoot"].max == 20
    assert study.spec.loops[0].pid.input_limits == (-5, math.inf)
    assert (start.params, start.context) == ({"kp": 1, "ki": 0.5}, {"load": 1})
    assert (start.metrics["iae"], start.metrics["temperature"]) == (approx(1.99952014), 41)
    assert "cold start, 21 °C" in start.notes
    log = study.logs(start)[""]
    assert (log.output.sum(), log.input.sum()) == approx((170.00479856, 190.00094081))
    assert (corrected.metrics["iae"], corrected.predicted["iae"].high) == (1.5, approx(2.28652441))
    assert study.best() == corrected

    assert study.ask(worker="bench") == pending
    study.tell(pending, {"iae": 1.4, "overshoot": 3})
    assert study.ask(context={"load": 1}).number == 7


@pytest.fixture
def loops(tmp_path):
    """A study of format 1 beside its spec. Its two loops were logged at different rates."""
    for suffix in (".db", ".toml"):
        copy = shutil.copy(Path(__file__).with_name(f"format_1_loops{suffix}"), tmp_path)
    return Path(copy)


def rows(path, query):
    with closing(sqlite3.connect(path.with_suffix(".db"))) as db:
        return db.execute(query).fetchall()


def test_an_unchanged_spec_is_no_edit_and_reading_writes_nothing(loops):
    before = loops.with_suffix(".db").read_bytes()
    study = gs.Study.open(loops)
    assert (study.best().number, study.ask().number) == (2, 3)
    assert study.evidence().history[0].recording().signals.keys() == {"setpoint", "x", "u", "column 5"}
    assert loops.with_suffix(".db").read_bytes() == before


def test_the_upgrade_keeps_every_sample_of_loops_on_different_clocks(loops):
    old = rows(loops, "SELECT result, loop, time, setpoint, output, input FROM logs")
    reader, writer = gs.Study.open(loops), gs.Study.open(loops)
    trials = writer.trials
    writer.discard(3)
    assert rows(loops, "PRAGMA user_version") == [(2,)]
    assert rows(loops, "SELECT count(*) FROM specs") == [(1,)]
    for study in (reader, gs.Study.open(loops)):  # the first was opened before the upgrade
        assert study.trials[:2] == trials[:2]
        for number, loop, *blobs in old:
            log = study.logs(number)[loop]
            signals = (log.time, log.setpoint, log.output, log.input)
            assert [None if x is None else x.tobytes() for x in signals] == blobs


def test_a_real_edit_of_an_old_spec_is_still_refused(loops):
    loops.write_text(loops.read_text().replace("dt = 0.1", "dt = 0.2"))
    with pytest.raises(gs.GainsafeError, match="pid.dt changed"):
        gs.Study.open(loops)


def test_a_study_of_format_2_opens_whole_and_goes_on(tmp_path):
    study = gs.Study.open(shutil.copy(Path(__file__).with_name("format_2.db"), tmp_path))
    start, rounded, mistyped, pending = study.trials
    assert [trial.state for trial in study.trials] == ["done", "done", "inconclusive", "pending"]
    assert (rounded.params, mistyped.params["ki"]) == ({"kp": 1.2, "ki": 0.05}, 0.5)

    evidence = study.evidence()
    assert list(evidence.history[0].recording().signals) == ["output", "setpoint", "input", "current"]
    assert [len(test().time) for test in evidence.tests] == [100, 150]
    assert (
        np.abs(study.logs(start)[""].output - faults.run(start.params, faults.STEP[:150])["output"]).max()
        < 1e-9
    )

    assert study.ask() == pending
    study.tell(pending, {"iae": 99, "overshoot": 0})
    assert study.best() == rounded
