import math

import pytest

import gainsafe as gs


@pytest.fixture
def spec():
    return {
        "minimize": "cost",
        "parameters": {"kp": {"start": 1.0, "low": 0.1, "high": 30}},
        "limits": {"overshoot": {"max": 25}},
    }


@pytest.fixture
def study(spec):
    return gs.Study.create(spec)


@pytest.fixture
def bowl():
    """Best at kp = 4, and safe below 10."""
    return lambda gains: {"cost": 1 + math.log(gains["kp"] / 4) ** 2, "overshoot": 5 + 2 * gains["kp"]}


@pytest.fixture
def spec_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "rig.toml"
    path.write_text('minimize = "cost"\n[parameters]\nkp = { start = 1, low = 0.1, high = 30 }\n')
    return path
