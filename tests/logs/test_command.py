import subprocess
import sys

import numpy as np
import pytest
from pytest import approx


@pytest.fixture
def path(run, tmp_path):
    header = "time,setpoint,output,[red]input"
    np.savetxt(tmp_path / "run.csv", np.transpose(list(run.values())), delimiter=",", header=header)
    return tmp_path / "run.csv"


def test_json(cli, path):
    result = cli("measure", path, "--input", 4, "--input-limits", -5, 15, "--json").json
    assert result["metrics"]["overshoot"] == approx(16.2, abs=0.1)
    assert result["metrics"]["oscillating"] is False and result["metrics"]["saturation_time"] == 0.25
    assert [(step["time"], step["to"]) for step in result["steps"]] == [(1, 1200)]
    assert cli("measure", path, "--window", 0, 6, "--json").json["metrics"]["settling_time"] is None


def test_table(cli, path):
    out = cli("measure", path, "--window", 0, 6).out
    assert "16.19" in out and "did not settle" in out


def test_listing(cli, path):
    assert "[red]input" in cli("measure", path, "--list").out
    assert cli("measure", path, "--list", "--json").json["channels"][1]["max"] == 1200


def test_drawing(cli, path, tmp_path):
    assert cli("measure", path, "--plot", tmp_path / "run.html").code == 0
    assert ">16.19<" in (tmp_path / "run.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--output", "speed"), "It holds: 1 'time'"),
        (("--output", 9), "no column '9'"),
        (("--output", 2), "two roles"),
        (("--time-unit", "weeks"), "'weeks'"),
        (("--dt", 0), "above zero"),
        (("--window", 5, 1), "is empty"),
        (("--input-limits", 5, 1), "low limit"),
    ],
)
def test_mistakes_exit_with_the_cause(options, message, cli, path):
    result = cli("measure", path, *options, "--json")
    assert (result.code, result.out) == (2, "") and message in result.err


def test_a_plain_file_loads_no_slow_library(path):
    script = (
        "import sys; from gainsafe.logs import *; from gainsafe.metrics import measure;"
        f"measure(extract(read_table({str(path)!r}), LogOptions(), Columns())).noise;"
        "print({'pandas', 'scipy', 'jax', 'plotly'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_unknown_headers_get_a_guess_that_works(cli, run, tmp_path):
    path, header = tmp_path / "motor.csv", "time,target_rpm,actual_rpm,pwm"
    np.savetxt(path, np.transpose(list(run.values())), delimiter=",", header=header, comments="")
    guess = cli("measure", path).err.partition("to check:")[2].split()
    assert cli("measure", path, *guess, "--json").json["metrics"]["overshoot"] == approx(16.2, abs=0.1)
