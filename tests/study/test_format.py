"""format_1.db was written by release 0.1.0. It must never be written again, and must always open whole."""

import math
import shutil
from pathlib import Path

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
