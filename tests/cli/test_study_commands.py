import shlex
import subprocess
import sys

import numpy as np
import pytest

HEATER = """
minimize = "iae"

[parameters]
kp = { start = 16, low = 1, high = 200 }
ki = { start = 0.1, low = 0, high = 10 }
kd = { start = 0, low = 0, high = 200 }

[limits]
overshoot = { max = 25 }
iae = { max_ratio = 1.5 }

[log]
dt = 1.0

[[loops]]
setpoint = "set_c"
output = "oven_c"
input = "output"
"""
PID = 'pid = { dt = 1.0, filter_time = 0, input_limits = [0, 205], anti_windup = "clamp" }'


@pytest.fixture
def spec(tmp_path):
    (tmp_path / "heater.toml").write_text(HEATER)
    return tmp_path / "heater.toml"


@pytest.fixture
def log(tmp_path):
    """A PI loop with the spec's start on a first-order heater."""
    rows, y, integral = [], 25.0, 0.0
    for second in range(200):
        r = 25.0 + (second >= 20)
        integral += 0.1 * (r - y)
        u = 50 + 16 * (r - y) + integral
        rows.append((r, y, u))
        y += (25 + 0.3 * (u - 50) - y) / 60
    np.savetxt(tmp_path / "run.csv", rows, delimiter=",", header="set_c,oven_c,output", comments="")
    return tmp_path / "run.csv"


def test_a_round_of_ask_tell_status_best_and_predict(cli, spec):
    assert cli("ask", spec, "--json").json["params"] == {"kp": 16, "ki": 0.1, "kd": 0}
    assert cli("tell", spec, "iae=10", "overshoot=2", "--json").json["state"] == "done"
    for ending in ("--aborted", "--fault"):
        assert "95% interval" in cli("ask", spec).out
        assert cli("tell", spec, ending).code == 0
    assert cli("status", spec, "--json").json["counts"] == {"done": 1, "aborted": 1, "discarded": 1}
    assert "Best: trial 1" in cli("status", spec).out
    assert cli("best", spec, "--json").json["number"] == 1
    assert "the way back" in cli("best", spec).out
    iae = cli("predict", spec, "kp=16", "ki=0.1", "kd=0", "--json").json["predicted"]["iae"]
    assert iae["low"] < 10 < iae["high"]


def test_a_wrong_tell_is_corrected_even_after_the_next_ask(cli, spec):
    cli("ask", spec)
    cli("tell", spec, "iae=100", "overshoot=2")
    assert "--correct" in cli("tell", spec, "iae=10", "overshoot=2").err
    cli("ask", spec)
    corrected = cli("tell", spec, "iae=10", "overshoot=2", "--correct", "--json").json
    assert (corrected["number"], corrected["metrics"]["iae"]) == (1, 10)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["iae=nan", "overshoot=1"], "'iae' is nan"),
        (["iae=1,5", "overshoot=1"], "no number"),
        (["iae=1"], "no value for 'overshoot'"),
        (["missing.csv"], "missing.csv"),
        (["iae=1", "--fault"], "one or the other"),
        (["iae=1", "overshoot=1", "--trial", "9"], "no trial 9"),
        ([], "told nothing"),
    ],
)
def test_bad_input_exits_2_and_changes_nothing(cli, spec, words, message):
    cli("ask", spec)
    before = spec.with_suffix(".db").read_bytes()
    outcome = cli("tell", spec, *words, "--json")
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err
    assert spec.with_suffix(".db").read_bytes() == before


def test_init_suggests_columns_and_never_overwrites(cli, log, tmp_path):
    columns = cli("init", tmp_path / "new.toml", log, "--json").json["columns"]
    assert (columns["setpoint"], columns["output"], columns["input"]) == ("set_c", "oven_c", "output")
    assert "no start for kp, ki, kd" in cli("ask", tmp_path / "new.toml").err
    assert "exists" in cli("init", tmp_path / "new.toml").err


def test_add_takes_one_run_or_a_table_of_them(cli, spec, log, tmp_path):
    assert cli("add", spec, log, "kp=16", "ki=0.1", "kd=0", "--json").json["metrics"]["iae"] > 0
    assert "add that run's gains" in cli("add", spec, log).err
    (tmp_path / "runs.csv").write_text(
        "Kp;Ki;Kd;IAE;Overshoot;Remark\n20;0,2;0;8,5;3;fine\n60;0,2;0;2;40;wild\n"
    )
    added = cli("add", spec, tmp_path / "runs.csv", "--json").json["trials"]
    assert [(trial["metrics"]["iae"], trial["state"]) for trial in added] == [
        (8.5, "done"),
        (2, "broke a limit"),
    ]


def test_a_schedule_has_no_gains_for_a_far_off_condition(cli, spec):
    spec.write_text(HEATER + "[context]\nload = { low = 0, high = 10 }")
    for _ in range(3):
        cli("ask", spec, "load=0")
        cli("tell", spec, "iae=10", "overshoot=2")
    near, far = cli("schedule", spec, "--points", 2, "--json").json["schedule"]
    assert (near["params"] is not None, far["params"]) == (True, None)


def test_each_command_loads_only_the_libraries_that_it_needs(spec, log):
    spec.write_text(HEATER + PID)
    heavy = {"jax", "plotly", "matplotlib"}
    light = heavy | {"scipy", "pandas"}
    for words, barred in [
        (["--help"], light | {"numpy"}),
        (["ask", spec], heavy),
        (["tell", spec, log], heavy),
        (["ask", spec], heavy),
        (["status", spec], heavy),
    ]:
        command = [sys.executable, "-X", "importtime", "-m", "gainsafe", *words]
        imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        assert not barred & {
            line.rpartition("|")[2].strip().partition(".")[0] for line in imports.splitlines()
        }


@pytest.mark.parametrize("controller", ["", PID], ids=["scores", "plant"])
def test_the_real_heater_campaign(cli, spec, real_logs, controller):
    spec.write_text(HEATER + controller)
    cli("ask", spec)
    told = cli("tell", spec, real_logs / "tec_campaign/run13.csv", "--json").json
    assert told["state"] == "done"
    assert any("gains act 11." in note for note in told["notes"]) == bool(controller)
    gains = cli("ask", spec, "--json").json["params"]
    assert gains != {"kp": 16, "ki": 0.1, "kd": 0}
    assert (16 / 3 <= gains["kp"] <= 48, gains["ki"] <= 0.6, gains["kd"] <= 10) == (True, True, True)
    cli("add", spec, real_logs / "tec_campaign/gains.csv")
    best = cli("best", spec, "--json").json["params"]
    assert (best["kp"], best["ki"], best["kd"]) in [(32, 0.5, 32), (32, 0.25, 32)]
    assert "run37.csv" in cli("best", spec).out or best["ki"] == 0.25
    if controller:
        advice = cli("best", spec, "--json").json
        assert advice["fragile"] and advice["robust"]["params"]["kp"] < 32
        assert cli("ask", spec, "--json").json["params"] != best


def test_a_correction_is_of_the_latest_result_and_may_change_its_gains(cli, spec):
    cli("ask", spec)
    cli("tell", spec, "iae=10", "overshoot=2")
    cli("add", spec, "kp=200", "ki=0.1", "kd=0", "iae=8", "overshoot=2")
    corrected = cli("tell", spec, "kp=20", "iae=7", "overshoot=2", "--correct", "--json").json
    assert (corrected["number"], corrected["params"]["kp"]) == (2, 20)
    assert cli("status", spec, "--json").json["trials"][0]["metrics"]["iae"] == 10


def test_a_command_to_go_on_with_can_be_pasted(cli, spec):
    spec = spec.rename(spec.with_name("my heater.toml"))
    words = shlex.split(cli("status", spec).out.partition("gainsafe ")[2])
    assert cli(*words, "--json").json["number"] == 1


def test_a_name_in_a_log_cannot_drive_the_terminal(cli, log):
    log.write_text(log.read_text().replace("set_c", "\x1b[2Jset_c"))
    listed = cli("measure", log, "--list").out
    assert "\x1b" not in listed and r"\x1b[2Jset_c" in listed


def test_tell_and_add_take_any_run_of_a_printers_log(cli, log, tmp_path):
    spec, printer = tmp_path / "printer.toml", tmp_path / "klippy.log"
    spec.write_text(
        'minimize = "iae"\nparameters.kp.start = 20\n'
        'loops = [{ setpoint = "extruder.target", output = "extruder.temp" }]'
    )
    lines = [
        f"Stats {300 * run + k}.0: extruder: target={200 * (10 <= k < 210)} "
        f"temp={200 - 180 * pole ** max(k - 10, 0):.2f} pwm=0.5"
        for run, pole in enumerate((0.8, 0.9))
        for k in range(300)
    ]
    printer.write_text(
        "\n".join(["Starting Klippy...", *lines[:300], "===== Config file =====", *lines[300:], ""])
    )
    cli("ask", spec)
    first = cli("tell", spec, printer, "--run", 1, "--json").json["metrics"]["rise_time"]
    last = cli("add", spec, printer, "kp=10", "--run", 2, "--json").json["metrics"]["rise_time"]
    assert (first, last) == pytest.approx(np.log(1 / 9) / np.log([0.8, 0.9]), rel=0.05)
    assert "leave it out" in cli("add", spec, log, "kp=5", "--run", 1).err
