"""How long strategy `plant` takes to ask: in process, as a fresh command, and on long logs.

python benchmarks/plant_speed.py
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy.signal import step

sys.path.insert(0, str(Path(__file__).with_name("rigs")))
from loops import Rig, load
from product import FromLogs

import gainsafe as gs

TRIALS = 6
GAINS = {"kp": 0.5, "ki": 0.05}


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """Seconds on the wall, and of CPU with that of any child."""
    wall, cpu = time.perf_counter(), time.process_time() + sum(os.times()[2:4])
    work()
    return time.perf_counter() - wall, time.process_time() + sum(os.times()[2:4]) - cpu


def report(label: str, times: list[tuple[float, float]]) -> None:
    cells = [f"{1e3 * pick(column):.0f}" for column in np.array(times).T for pick in (np.median, np.max)]
    print(f"| {label} | {' | '.join(cells)} |", flush=True)


def asks(rig: Rig, study: gs.Study) -> list[tuple[float, float]]:
    rng, times = np.random.default_rng(0), []
    for _ in range(TRIALS):
        times.append(timed(study.ask))
        trial = study.ask()
        study.tell(trial, log=rig.run(trial.params, rng))
    return times[1:]


def fresh_ask(rig: Rig, folder: Path) -> tuple[float, float]:
    spec = FromLogs(rig, 0).spec()
    tables = [
        "[parameters]",
        *(f"{name} = {inline(ends)}" for name, ends in spec["parameters"].items()),
        "[limits]",
        *(f"{name} = {inline(limit)}" for name, limit in spec["limits"].items()),
        f"[[loops]]\npid = {inline(spec['loops'][0]['pid'])}",
    ]
    path = folder / f"{rig.name}.toml"
    path.write_text("\n".join(['minimize = "iae"', *tables]))
    asks(rig, gs.Study.create(path, path=path.with_suffix(".db")))
    command = [sys.executable, "-m", "gainsafe", "ask", str(path)]
    return timed(lambda: subprocess.run(command, check=True, capture_output=True))


def inline(table: dict) -> str:
    return "{ " + ", ".join(f"{key} = {value}" for key, value in table.items()) + " }"


def long_log(rows: int) -> tuple[dict, dict[str, np.ndarray]]:
    """One step of 100 s on two lags under PI, with the controller at the log's rate."""
    dt = 100 / rows
    setpoint, noise = 1.0 * (np.arange(rows) >= rows // 20), np.random.default_rng(0).normal(0, 0.005, rows)
    time, coarse = np.arange(rows) * dt, np.linspace(0, 100, 2001)
    closed = np.polyadd(np.polymul([16, 10, 1], [1, 0]), list(GAINS.values()))
    output = np.interp(time - 5, coarse, step((list(GAINS.values()), closed), T=coarse)[1]) + noise
    error = setpoint - output
    input = GAINS["kp"] * error + GAINS["ki"] * dt * np.cumsum(error)
    spec = {
        "minimize": "iae",
        "parameters": {name: {"start": x, "low": x / 20, "high": x * 40} for name, x in GAINS.items()},
        "loops": [{"pid": {"dt": dt}}],
    }
    return spec, {"time": time, "setpoint": setpoint, "output": output, "input": input}


def tell_and_ask(rows: int) -> tuple[tuple[float, float], tuple[float, float]]:
    spec, log = long_log(rows)
    study = gs.Study.create(spec)
    times = timed(lambda: study.tell(study.ask(), log=log)), timed(study.ask)
    assert study.ask().origin == "plant"
    return times


def main() -> None:
    hard = load(Path(__file__).with_name("rigs") / "hard_batch.json")[:8]
    asks(hard[0], FromLogs(hard[0], 1).study)  # loads the libraries
    print("| Ask | Wall ms, median | Wall ms, most | CPU ms, median | CPU ms, most |")
    print("| --- " * 5 + "|")
    for label, rigs in [("textbook", load()[::19]), ("hard", hard)]:
        report(f"In process, {label} rigs", [t for rig in rigs for t in asks(rig, FromLogs(rig, 0).study)])
    with tempfile.TemporaryDirectory() as folder:
        report(f"Fresh command after {TRIALS} trials", [fresh_ask(rig, Path(folder)) for rig in hard[:4]])
    for rows in (100_000, 1_000_000):
        tells, later = zip(*(tell_and_ask(rows) for _ in range(3)), strict=True)
        report(f"After a log of {rows:,} rows", list(later))
        report("The same, with its `tell`", list(np.add(tells, later)))


if __name__ == "__main__":
    main()
