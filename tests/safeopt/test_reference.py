"""Agreement with safeopt 0.16, on runs that benchmarks/safeopt_reference.py recorded."""

import json
from pathlib import Path

import numpy as np
import pytest
from safeopt_speed import spec_of

import gainsafe as gs
from gainsafe.strategies import safeopt

CASES = json.loads(Path(__file__).with_name("reference.json").read_text())


@pytest.mark.parametrize("name", CASES)
def test_it_picks_the_recorded_point_or_one_that_ties(name):
    case = CASES[name]
    study = gs.Study.create(spec_of(case, case["x"][0]))
    space, same = study.spec.space, 0
    for x, y, following in zip(case["x"], case["y"], case["x"][1:], strict=False):
        study.add(space.params(x), metrics={f"f{i}": value for i, value in enumerate(y)})
        ours = space.vector(safeopt.STRATEGY.fit(study.evidence()).propose().params)
        if np.allclose(ours, following, atol=1e-9):
            same += 1
            continue
        for forecast in safeopt.STRATEGY.fit(study.evidence()).predict(np.array([ours, following])).values():
            width = forecast.high - forecast.low
            assert width[0] == pytest.approx(width[1], rel=1e-6), f"after {len(study.trials)} trials"
    assert same >= 0.7 * len(case["x"])


def test_the_recordings_exercise_both_sets():
    expanders = sum(case["expanders"] for case in CASES.values())
    assert 50 < expanders < sum(len(case["x"]) for case in CASES.values()) - 50
