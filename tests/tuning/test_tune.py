"""`tune` on rigs that share no code with it. Their true peak sensitivity and cost are the judges."""

import tomllib
from dataclasses import fields, replace

import numpy as np
import pytest
import typer
from loops import Rig

import gainsafe as gs
from benchmarks.bump_tests import bump
from benchmarks.linear import balanced, peak_sensitivity
from gainsafe.cli import app
from gainsafe.logs import LogOptions
from gainsafe.tuning import tune_spec

RIG = Rig("oven", [-2.0], [200.0, 30.0, 1.0], 4.0, 1.0, {"kp": -0.3, "ki": -0.01, "kd": 0.0})
MIRROR = replace(RIG, num=[2.0])  # the judges take a plant of positive gain


def mirrored(gains):
    return {name: -x for name, x in gains.items()}


def write(path, log):
    np.savetxt(path, np.array([*log.values()]).T, delimiter=",", header=",".join(log), comments="")
    return path


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_each_choice_from_a_bump_keeps_its_limit_and_beats_the_gentler():
    tuned = gs.tune(bump(RIG, np.random.default_rng(0)))
    assert [*tuned.choices] == ["gentle", "balanced", "fast"] and tuned.params == tuned.choices[
        "balanced"
    ].params
    assert tuned.spec["loops"][0]["pid"]["filter_time"] == RIG.filter_time
    for offer in tuned.choices.values():
        peak = peak_sensitivity(MIRROR, mirrored(offer.params))
        assert peak < offer.peak_limit
        assert offer.predicted["peak_sensitivity"].mean == pytest.approx(peak, rel=0.06)
    gentle, middle, fast = (balanced(MIRROR, mirrored(x.params)) for x in tuned.choices.values())
    assert fast < 1.02 * middle < gentle


def test_a_band_and_minutes_are_answered_in_kind(cli, tmp_path):
    log = write(
        tmp_path / "run.csv", MIRROR.run({"kp": 0.5, "ki": 0.5 / 24, "kd": 0}, np.random.default_rng(0))
    )
    found = cli("tune", log, "pb=200", "ti=0.4", "--window", 2, 1e4, "--json").json
    assert [*found["params"]] == ["pb", "ti"]
    kp = 100 / found["params"]["pb"]
    peak = peak_sensitivity(MIRROR, {"kp": kp, "ki": kp / (60 * found["params"]["ti"]), "kd": 0})
    assert 1.3 < peak < 1.7
    asked, best = cli("ask", found["spec"], "--json").json, gs.Study.open(tmp_path / "run.db").status()
    assert asked["params"] == found["params"] and "overshoot" in asked["predicted"]
    assert best.start.params == {"pb": 200, "ti": 0.4}
    study = gs.Study.open(tmp_path / "run.db")  # the window cuts this log, and no later one
    assert study.spec.log.window is None
    assert len(study.logs(1)[""].time) == len(log.read_text().splitlines()) - 3
    assert found["predicted"]["balanced"]["mean"] < found["ran"]["predicted"]["balanced"]["mean"]


def test_a_loop_that_rings_gets_robust_gains_at_its_own_scale():
    ringing = {"kp": 2.0, "ki": 0.12, "kd": 0.0}
    assert peak_sensitivity(MIRROR, ringing) > 3
    tuned = gs.tune(
        MIRROR.run(ringing, np.random.default_rng(0)), {name: x / 7 for name, x in ringing.items()}
    )
    assert tuned.params["kd"] == 0
    assert 1.3 < peak_sensitivity(MIRROR, {name: 7 * x for name, x in tuned.params.items()}) < 1.7


def test_the_study_goes_on_and_no_file_is_overwritten(cli, tmp_path):
    log = write(tmp_path / "bump.csv", bump(MIRROR, np.random.default_rng(0)))
    (tmp_path / "bump.html").write_text("mine")
    done = cli("tune", log, "--pid", "kd=0")
    assert done.code == 0 and "bump-2.toml" in done.out and "gentle" in done.out
    assert (tmp_path / "bump.html").read_text() == "mine"
    assert "Choices" in (tmp_path / "bump-2.html").read_text(encoding="utf-8")
    spec = tmp_path / "bump-2.toml"
    starts = {name: x["start"] for name, x in tomllib.loads(spec.read_text())["parameters"].items()}
    assert "set-point step of" in done.out
    spec.write_text(spec.read_text().replace('setpoint = "setpoint"', 'setpoint = "SP"'))
    assert cli("ask", spec, "--json").json["params"] == starts and [*starts] == ["kp", "ki"]
    assert cli("predict", spec, *(f"{name}={x}" for name, x in starts.items()), "--json").json["risk"] < 0.05
    signals = MIRROR.run(starts | {"kd": 0}, np.random.default_rng(1))
    run = write(tmp_path / "run.csv", {name.replace("setpoint", "SP"): x for name, x in signals.items()})
    assert cli("tell", spec, run, "--json").json["state"] == "done"
    assert cli("ask", spec, "--json").json["origin"] in ("plant", "repeat")


def test_a_log_that_shows_nothing_names_a_test_and_leaves_no_file(cli, tmp_path):
    quiet = bump(RIG, np.random.default_rng(0)) | {"output": np.random.default_rng(0).standard_normal(520)}
    done = cli("tune", write(tmp_path / "quiet.csv", quiet), "--input", "input", "--output", "output")
    assert done.code == 2 and "step input by about 10, hold it for" in done.err
    assert [path.name for path in tmp_path.iterdir()] == ["quiet.csv"]


@pytest.mark.parametrize(("key", "words"), [("fomr=series", "'form'"), ("dt=soon", "dt is 'soon'")])
def test_a_wrong_key_of_the_controller_is_named(cli, tmp_path, key, words):
    done = cli("tune", write(tmp_path / "bump.csv", bump(RIG, np.random.default_rng(0))), "--pid", key)
    assert done.code == 2 and words in done.err


def test_the_commands_with_no_spec_take_the_options_of_measure():
    commands = typer.main.get_command(app).commands
    options = {name: {x.opts[0] for x in command.params} for name, command in commands.items()}
    reading = options["measure"] - {"log", "--list", "--plot"}
    assert reading <= options["tune"] and reading <= options["init"]
    assert reading - options["identify"] == {"--input-limits"}
    keys = {field.name for field in fields(LogOptions)} - {"recorded_gains", "layout"}  # those are tables
    assert {f"--{key}".replace("_", "-") for key in keys} <= reading


def test_a_ready_wiring_with_starts_keeps_its_cap():
    start, rng = {"kp": 0.3, "ki": 0.01, "kd": 0.0}, np.random.default_rng(0)
    first, second = MIRROR.run(start, rng), MIRROR.run(start, rng)
    log = {f"a_{name}": x for name, x in first.items()}
    log |= {f"b_{name}": np.r_[np.full(150, x[0]), x[:-150]] for name, x in second.items()}
    loops = [
        {"name": name, "pid": {"dt": 1.0, "kp": f"{name}_kp", "ki": f"{name}_ki"}}
        | {role: f"{name}_{role}" for role in ("setpoint", "output", "input")}
        for name in "ab"
    ]
    gains = {f"{name}_{gain}": start[gain] for name in "ab" for gain in ("kp", "ki")}
    parameters = {name: {"start": x} for name, x in gains.items()}
    tuned = tune_spec(
        log, {"parameters": parameters, "max_factor": 2, "log": {"dt": 1.0}, "loops": loops}, gains
    )
    assert all(1.2 < tuned.params[name] / x <= 2.001 for name, x in gains.items())


def test_the_real_wheel_gets_robust_gains(real_logs):
    log, options = real_logs / "wheel_rate_steps.csv", LogOptions(dt=0.1)
    tuned = gs.tune(log, {"kp": 42.5, "ki": 14.8}, options=options)
    # The judge is an ARX fit of second order, to the rows in which the wheel turns.
    _, y, u = np.loadtxt(log, delimiter=",", skiprows=1).T
    past = np.c_[y[1:-1], y[:-2], u[1:-1], u[:-2], np.sign(y[1:-1])]
    turning = abs(y[2:]) > 100
    a1, a2, b1, b2, _ = np.linalg.lstsq(past[turning], y[2:][turning])[0]
    kp, ki = (1e-3 * tuned.params[name] for name in ("kp", "ki"))
    open_loop = np.polymul([1, -a1, -a2], [1, -1])
    closed = np.polyadd(open_loop, np.polymul([b1, b2], [kp, 0.1 * ki - kp]))
    z = np.exp(1j * np.linspace(0.01, np.pi, 500))
    assert abs(np.roots(closed)).max() < 1 and abs(np.polyval(open_loop, z) / np.polyval(closed, z)).max() < 2
    assert tuned.params["kp"] > 42.5


def test_a_search_that_finds_no_gentle_gains_begins_again_from_slower_ones(real_logs):
    log, gains = real_logs / "wheel_rate_steps.csv", {"kp": 42.5, "ki": 14.8}
    spec = gs.tune(log, gains, options=LogOptions(dt=0.1)).spec
    keys = {"parameters": {"kp": {}, "ki": {}}, "limits": spec["limits"] | {"peak_sensitivity": {"max": 1.4}}}
    study = gs.Study.create(spec | keys)
    study.add(gains, log=log)
    assert study.ask().predicted["peak_sensitivity"].high <= 1.4


def test_the_real_heater_gets_robust_gains(real_logs):
    gains = gs.tune(real_logs / "tclab_steps_open_loop.xlsx").params
    # By least squares, a dead time with two lags fits that log to 0.31 K, and with one lag to 0.38 K.
    two_lags = Rig("", [0.36], np.polymul([136.0, 1.0], [9.75, 1.0]).tolist(), 6.3, 1.0, {})
    assert 1.2 < peak_sensitivity(two_lags, gains) < 2
    assert peak_sensitivity(Rig("", [0.36], [138.0, 1.0], 14.0, 1.0, {}), gains) < 2
