"""Each how-to page, run as written. A simulated rig does what the page asks of its reader."""

import re
import shlex
import struct
from pathlib import Path

import control
import numpy as np
import pytest
import yaml

from gainsafe.study import load

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture
def follow(cli, tmp_path, monkeypatch):
    """Saves each block that starts with a file's name, and runs each Python block and shell line.

    `rig(path, gains)` makes a log when a command first names it, with the gains last asked for.
    """
    monkeypatch.chdir(tmp_path)

    def run_page(page, rig=None, start=None):
        names = {}
        for language, block in re.findall(r"^```(\w+)\n(.*?)^```", (DOCS / page).read_text(), re.M | re.S):
            if title := re.match(r"(?:#|//) (\S+\.\w+)\n", block):
                Path(title[1]).write_text(block)
            elif language == "python":
                exec(block, names)
            elif language == "sh":
                for program, *words in map(shlex.split, block.splitlines()):
                    for log in (Path(word) for word in words if word.endswith((".csv", ".ulg"))):
                        if not log.exists():
                            rig(
                                log,
                                load(words[1]).status().pending[0].params if words[0] == "tell" else start,
                            )
                    outcome = cli(*words)
                    assert program == "gainsafe" and outcome.code == 0, outcome.err
        return names

    return run_page


def assert_improved(study, factor):
    status = study.status()
    assert {str(trial.state) for trial in study.trials} == {"done"}
    assert status.best.metrics[study.spec.objective] < status.start.metrics[study.spec.objective] / factor


def heater(path, gains):
    rng = np.random.default_rng(list(path.name.encode()))
    block = sensor = 40.0
    integral, rows = 19 / 0.275, ["time_ms,set_c,temp_c,pwm"]
    for second in range(300):
        setpoint, reading = 40 + 5 * (second >= 20), sensor + rng.normal(0, 0.02)
        wanted = gains["kp"] * (setpoint - reading) + integral + gains["ki"] * (setpoint - reading)
        pwm = min(max(wanted, 0), 255)
        integral += gains["ki"] * (setpoint - reading) * (pwm == wanted)
        rows.append(f"{1000 * second},{setpoint},{reading:.2f},{pwm:.1f}")
        sensor += (block - sensor) / 12
        block += (21 + 0.275 * pwm - block) / 60
    path.write_text("\n".join(rows) + "\n")


def test_the_bench_rig(follow):
    follow("howto-bench.md", heater, {"kp": 5, "ki": 0.1})
    study = load("heater.toml")
    assert_improved(study, 1.5)
    assert study.status().confirmed
    header = dict(re.findall(r"#define (\w+) ([\d.]+)", Path("config.h").read_text()))
    best = study.best().params
    assert {k: float(v) for k, v in header.items()} == {
        "HEATER_PIN": 9,
        "HEATER_KP": best["kp"],
        "HEATER_KI": best["ki"],
    }
    assert "HEATER_KP 5.0f" in Path("config.h.1.bak").read_text()


def write_ulog(path, parameters, topics):
    """`topics` maps a name to its fields, of which the first is the time in seconds."""

    def message(kind, body):
        return struct.pack("<Hc", len(body), kind) + body

    parts = [b"ULog\x01\x12\x35\x01" + struct.pack("<Q", 0)]
    for name, fields in topics.items():
        layout = "".join(f"float {field};" for field in list(fields)[1:])
        parts.append(message(b"F", f"{name}:uint64_t timestamp;{layout}".encode()))
    for name, value in parameters.items():
        key = f"float {name}".encode()
        parts.append(message(b"P", bytes([len(key)]) + key + struct.pack("<f", value)))
    for number, (name, fields) in enumerate(topics.items()):
        parts.append(message(b"A", struct.pack("<BH", 0, number) + name.encode()))
        for seconds, *values in zip(*fields.values(), strict=True):
            parts.append(
                message(b"D", struct.pack(f"<HQ{len(values)}f", number, round(seconds * 1e6), *values))
            )
    path.write_bytes(b"".join(parts))


def quadcopter(path, gains):
    """A figure of eight under the position and velocity loops, with a lag for the attitude loop."""
    rng = np.random.default_rng(list(path.name.encode()))
    time, s = np.arange(500) * 0.1, control.tf("s")
    velocity_loop = control.feedback(gains["MPC_XY_VEL_P_ACC"] / (s * (0.15 * s + 1)))
    loop = control.feedback(gains["MPC_XY_P"] * velocity_loop / s)
    wanted = {axis: 3 * np.sin(rate * np.maximum(time - 5, 0)) for axis, rate in (("x", 0.3), ("y", 0.6))}
    flown = {
        axis: control.forced_response(loop, time, r).outputs + rng.normal(0, 0.01, 500)
        for axis, r in wanted.items()
    }
    topics = {
        "vehicle_local_position_setpoint": {"time": time + 1, **wanted},
        "vehicle_local_position": {"time": time + 1.013, **flown},
        "vehicle_land_detected": {"time": [1, 4, 50], "landed": [1, 0, 1]},
    }
    write_ulog(path, gains, topics)


def test_the_drone(follow):
    saved = {"MPC_XY_CRUISE": 5.0, "MPC_XY_P": 0.95, "MPC_XY_VEL_P_ACC": 1.8, "MPC_Z_P": 1.0}
    Path("quad.params").write_text("".join(f"1\t1\t{name}\t{value}\t9\n" for name, value in saved.items()))
    follow("howto-drone.md", quadcopter, saved)
    study = load("quad.toml")
    assert_improved(study, 1.15)
    assert study.status().confirmed and any("confirms the gains" in note for note in study.best().notes)
    rows = [line.split("\t") for line in Path("quad.params").read_text().splitlines()]
    assert {row[2]: float(row[3]) for row in rows} == saved | study.best().params


def test_the_simulation_model(follow):
    names = follow("howto-simulation.md")
    assert_improved(names["study"], 1.5)
    assert names["rig"].evidence().prior and names["rig"].best() is None
    assert (
        yaml.safe_load(Path("gains.yaml").read_text())["controller"]["ros__parameters"]
        == names["result"].best.params
    )
