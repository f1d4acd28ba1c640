import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

from gainsafe.demos.registry import DEMOS


def test_the_list_describes_every_demo_and_each_can_be_loaded(cli):
    assert cli("demo", "--json").json["demos"].keys() == DEMOS.keys()
    assert all(name in cli("demo").out for name in DEMOS)
    for _, home in DEMOS.values():
        module, function = home.split(":")
        assert callable(getattr(import_module(f"gainsafe.demos.{module}"), function))


def test_the_list_loads_no_heavy_library():
    code = (
        "import sys, gainsafe.cli.demo; sys.exit(any(m in sys.modules for m in ('jax', 'scipy', 'plotly')))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["quadrotr"], "Did you mean 'quadrotor'"),
        (["quadrotor", "--seed", "-1"], "seed is -1"),
        (["one-axis", "--repeats", "0"], "repeats is 0"),
        (["gp-primer", "--repeats", "2"], "Leave out --repeats"),
    ],
)
def test_a_bad_call_is_explained(cli, tmp_path, arguments, message):
    outcome = cli("demo", *arguments, "--out", tmp_path)
    assert outcome.code == 2 and message in outcome.err and not outcome.out


def test_a_file_in_place_of_the_folder_is_refused_before_any_work(cli, tmp_path):
    (tmp_path / "taken").write_text("mine")
    outcome = cli("demo", "quadrotor", "--out", tmp_path / "taken")
    assert outcome.code == 2 and "Cannot make the folder" in outcome.err


def test_the_mpc_demo_names_its_extra(cli, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "osqp", None)
    outcome = cli("demo", "mpc", "--out", tmp_path)
    assert outcome.code == 2 and "[mpc]" in outcome.err


def test_the_primer_shows_what_its_text_claims(cli, tmp_path):
    results = cli("demo", "gp-primer", "--out", tmp_path / "new", "--json").json
    prior, one, eight, low, high, short, long = results["panels"]
    assert prior["mean_band_width"] == pytest.approx(4)
    assert prior["mean_band_width"] > one["mean_band_width"] > eight["mean_band_width"]
    assert high["mean_band_width"] / low["mean_band_width"] == pytest.approx(1.3 / 0.5, rel=0.1)
    assert short["truth_covered"] == 1 and long["truth_covered"] < 0.2
    assert Path(results["report"]).parent == tmp_path / "new"
    assert f"Report: {results['report']}" in cli("demo", "gp-primer", "--out", tmp_path / "new").out
