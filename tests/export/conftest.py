import pytest

import gainsafe as gs


@pytest.fixture
def tuned():
    """Makes a study whose best trial has the given gains, after a worse start."""

    def make(gains, *, note=None, path=None, integer=(), **spec):
        parameters = {
            name: {"start": 1, "low": -1e9, "high": 1e9, "integer": name in integer} for name in gains
        }
        limits = {"overshoot": {"max": 25}}
        spec = {"minimize": "iae", "strategy": "scores", "parameters": parameters, "limits": limits} | spec
        study = gs.Study.create(spec, path)
        study.add(dict.fromkeys(gains, 1), {"iae": 9.0, "overshoot": 0.0})
        study.add(gains, {"iae": 3.0, "overshoot": 4.0}, note=note)
        return study

    return make
