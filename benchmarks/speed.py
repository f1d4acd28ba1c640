"""Times every feature through the API and the command, small and large, beside its peer where there is one.

    python benchmarks/speed.py [--peer-python PYTHON] [--only study measuring ...]

PYTHON has the packages in tuning_peers.txt. Times are wall-clock, so use a quiet machine. The part `study`
is here; the others are the scripts beside this one, which also run alone.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import gainsafe as gs
from gainsafe.report import write_report
from gainsafe.study import Run

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE / "rigs"))
import loops  # noqa: E402

# Each part's script and arguments, and whether it takes --peer-python.
PARTS = {
    "measuring": (["measuring.py"], False),
    "flight": (["flight.py"], False),
    "scores": (["scores_peers.py", "ask"], True),
    "plant": (["plant_speed.py"], False),
    "safeopt": (["safeopt_speed.py"], True),
    "report": (["report_speed.py"], False),
    "dynamics": (["certifying_gp.py"], True),
    "solver": (["certifying_solver.py"], False),
}


def seconds(job, repeats=3):
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        job()
        times.append(time.perf_counter() - began)
    return float(np.median(times))


def process(*words):
    return subprocess.run([str(word) for word in words], check=True, capture_output=True, text=True).stdout


def command(*words):
    return process(sys.executable, "-m", "gainsafe", *words)


def shown(value):
    return "" if value is None else f"{1e3 * value:.2g} ms" if value < 0.1 else f"{value:.2f} s"


def row(job, api=None, cli=None, peer_api=None, peer_cli=None):
    peers = [
        "" if theirs is None else f"{shown(theirs)} ({theirs / ours:.1f}×)"
        for ours, theirs in ((api, peer_api), (cli, peer_cli))
    ]
    print(f"| {job} | {shown(api)} | {shown(cli)} | {peers[0]} | {peers[1]} |", flush=True)


def bowl(params):
    return {"cost": 1 + float(np.sum(np.log(np.array(list(params.values())) / 3) ** 2))}


def numbers_only(folder, peer, trials, parameters):
    """A study of told numbers, beside Optuna's GPSampler on its own SQLite storage."""
    ranges = {f"k{i}": {"start": 1, "low": 0.05, "high": 40} for i in range(parameters)}
    spec = {"minimize": "cost", "parameters": ranges, "limits": {"cost": {"max_ratio": 1.5}}}
    study = gs.Study.create(spec, folder / f"numbers{trials}.db")
    points = np.exp(np.random.default_rng(0).uniform(0, 2, (trials, parameters)))
    points[0] = 1
    study.add_all(Run(gains, bowl(gains)) for gains in map(study.spec.space.params, points))

    def by_api():
        trial = study.ask()
        study.tell(trial, bowl(trial.params))

    def by_command():
        gains = json.loads(command("ask", study.path, "--json"))["params"]
        command("tell", study.path, f"cost={bowl(gains)['cost']}")

    theirs = {}
    if peer:
        script, path = HERE / "speed_optuna.py", folder / f"optuna{trials}.db"
        process(peer, script, "fill", path, trials, parameters)
        theirs = json.loads(process(peer, script, "calls", path))
        theirs["cold round"] = seconds(lambda: process(peer, script, "round", path), 1)
        listing = (Path(peer).with_name("optuna"), "trials", "--study-name=s", f"--storage=sqlite:///{path}")
        theirs["cold open"] = seconds(lambda: process(*listing))
    size = f"{trials:,} trials of {parameters} parameters"
    by_api()
    row(
        f"`scores` ask and tell, {size}",
        seconds(by_api),
        seconds(by_command),
        *map(theirs.get, ("round", "cold round")),
    )
    opened = seconds(lambda: gs.Study.open(study.path).status())
    row(
        f"Open and `status`, {size}",
        opened,
        seconds(lambda: command("status", study.path), 5),
        *map(theirs.get, ("open", "cold open")),
    )


def with_logs(folder, trials):
    rig, rng = loops.load()[40], np.random.default_rng(0)
    spec = {
        "minimize": "iae",
        "parameters": {
            k: {"start": rig.start[k], "low": low, "high": high} for k, (low, high) in rig.bounds.items()
        },
        "limits": {"overshoot": {"max": 25}},
        "loops": [{"pid": {"dt": rig.dt, "filter_time": rig.filter_time}}],
    }
    study = gs.Study.create(spec, folder / f"logs{trials}.db")
    shares = np.linspace(0, 1, trials)
    points = [
        {k: value * (rig.best[k] / value) ** (0.7 * share) for k, value in rig.start.items()}
        for share in shares
    ]
    study.add_all(Run(gains, log=rig.run(gains, rng)) for gains in points)
    log, csv = rig.run(points[-1], rng), folder / "run.csv"
    np.savetxt(csv, np.column_stack(list(log.values())), delimiter=",", header=",".join(log), comments="")
    asked = shutil.copy(study.path, folder / "asked.db")
    gs.Study.open(asked).ask()
    page, values = folder / "report.html", [f"{name}={value}" for name, value in points[1].items()]
    jobs = {
        "`plant` ask": (study.path, lambda s: s.ask(), ["ask"]),
        "`tell` a log": (asked, lambda s: s.tell(trials + 1, log=csv), ["tell", csv]),
        "`predict`": (asked, lambda s: s.predict(points[1]), ["predict", *values]),
        "`best`": (asked, lambda s: s.recommendation(), ["best"]),
        "`export` as CSV": (asked, lambda s: gs.export.export_trials(s, None), ["export", "--format=csv"]),
        "`report`": (asked, lambda s: write_report(s, page), ["report", "--out", page]),
    }
    for name, (source, call, words) in jobs.items():

        def copy(source=source):
            return shutil.copy(source, folder / "copy.db")

        api = seconds(lambda call=call: call(gs.Study.open(copy())))
        cli = seconds(lambda words=words: command(words[0], copy(), *words[1:]))
        size = f" ({page.stat().st_size / 1e6:.1f} MB)" if "report" in name else ""
        row(f"{name}, {trials} logged trials{size}", api, cli)


def study_part(folder, peer):
    print("| Job | API | Command | Optuna's API | Optuna, new process |\n" + "| --- " * 5 + "|")
    peer_help = seconds(lambda: process(Path(peer).with_name("optuna"), "--help")) if peer else None
    row("`--help`", cli=seconds(lambda: command("--help"), 5), peer_cli=peer_help)
    numbers_only(folder, peer, 30, 3)
    numbers_only(folder, peer, 1000, 12)
    with_logs(folder, 4)
    with_logs(folder, 500)
    for name in ("quadrotor", "gain", "arm"):
        row(f"`demo {name}`", cli=seconds(lambda name=name: command("demo", name, "--out", folder), 1))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--peer-python")
    parser.add_argument("--only", nargs="+", choices=["study", *PARTS], default=["study", *PARTS])
    options = parser.parse_args()
    for part in options.only:
        print(f"\n## {part}\n", flush=True)
        if part == "study":
            with tempfile.TemporaryDirectory() as folder:
                study_part(Path(folder), options.peer_python)
            continue
        (script, *words), has_peer = PARTS[part]
        if has_peer and not options.peer_python:
            print("Needs --peer-python.")
            continue
        words += ["--peer-python", options.peer_python] if has_peer else []
        subprocess.run([sys.executable, HERE / script, *words], check=True)


if __name__ == "__main__":
    main()
