import json

import pytest

SPEC = """
minimize = "iae"
[parameters]
kp = { start = 1, low = 0.1, high = 10 }
ki = { start = 0.5, low = 0, high = 10 }
"""


@pytest.fixture
def spec(cli, tmp_path, monkeypatch):
    from gainsafe.study import load

    monkeypatch.chdir(tmp_path)
    (tmp_path / "rig.toml").write_text(SPEC)
    assert "nothing to export" in cli("export", "rig.toml").err
    study = load("rig.toml")
    study.add({"kp": 1, "ki": 0.5}, {"iae": 5})
    study.add({"kp": 2.5, "ki": 0.25}, {"iae": 3})
    return "rig.toml"


def test_standard_output_is_the_file_alone(cli, spec):
    outcome = cli("export", spec)
    assert json.loads(outcome.out) == {"kp": 2.5, "ki": 0.25}
    assert "not confirmed" in outcome.err
    assert cli("export", spec, "--form", "standard", "--json").json["values"] == {"kp": 2.5, "ti": 10.0}


def test_an_edit_shows_the_difference_and_the_way_back(cli, spec, tmp_path):
    (tmp_path / "pid.h").write_text("#define P_GAIN 1.0f\n#define KI 0.5f\n#define OTHER 3\n")
    out = cli("export", spec, "--out", "pid.h", "--name", "kp=P_GAIN").out
    assert "-#define P_GAIN 1.0f" in out and "+#define P_GAIN 2.5f" in out and "OTHER" not in out
    assert "copy pid.h.1.bak over pid.h" in out
    back = cli("export", spec, "--out", "pid.h", "--name", "kp=P_GAIN", "--trial", 1, "--json").json
    assert back["changes"] == [
        {"name": "P_GAIN", "old": 2.5, "new": 1.0},
        {"name": "KI", "old": 0.25, "new": 0.5},
    ]
    assert (tmp_path / "pid.h").read_text() == (tmp_path / "pid.h.1.bak").read_text()


def test_trials_as_csv(cli, spec, tmp_path):
    assert cli("export", spec, "--out", "trials.csv").code == 0
    assert (tmp_path / "trials.csv").read_text().splitlines()[2] == "2,done,added,2.5,0.25,3.0,"
    assert cli("export", spec, "--out", "trials.csv").code == 0
    assert "not an earlier table" in cli("export", spec, "--out", "rig.db", "--format", "csv").err


@pytest.mark.parametrize(
    "options",
    [
        ("--name", "kp"),
        ("--form", "ideal"),
        ("--format", "csv", "--trial", 1),
        ("--out", ".", "--format", "c"),
    ],
)
def test_a_users_error_exits_2(cli, spec, options):
    outcome = cli("export", spec, *options)
    assert (outcome.code, outcome.out) == (2, "") and outcome.err.startswith("Error: ")
