"""Time of one `ask` with strategy safeopt, beside safeopt 0.16 on the same observations.

python benchmarks/safeopt_speed.py --peer-python PATH
"""

import argparse
import json
import resource
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np
from safeopt_reference import DEFAULTS, ONE, schedule, truth

import gainsafe as gs

CASES = {
    "50³, 30 observations": (ONE | {"grid": [50] * 3, "length_scale": [0.5, 0.55, 0.6]}, 30),
    "10⁶ in 6-D, 30 observations": (
        ONE | {"grid": [10] * 6, "length_scale": [0.7, 0.72, 0.74, 0.76, 0.78, 0.8]},
        30,
    ),
    "100², 100 observations": (ONE | {"grid": [100] * 2, "length_scale": [0.5, 0.55]}, 100),
}
TIMED = 5  # the last asks of each run


def spec_of(case, start):
    """The study that poses safeopt 0.16's problem: a zero prior mean, and no cap on the step."""
    names = [f"x{i}" for i in range(len(case["grid"]))]
    metrics = [f"f{i}" for i in range(len(case["limit"]))]
    settings = {key: case[key] for key in ("kernel", "noise", "threshold", "lipschitz")}
    return {
        "maximize": "f0",
        "strategy": "safeopt",
        "max_factor": np.inf,
        "parameters": {
            name: {"start": value, "low": -1, "high": 1} for name, value in zip(names, start, strict=True)
        },
        "limits": {f: {"min": low} for f, low in zip(metrics, case["limit"], strict=True) if low is not None},
        "safeopt": settings
        | {
            "grid": dict(zip(names, case["grid"], strict=True)),
            "length_scale": dict(zip(names, case["length_scale"], strict=True)),
            "variance": dict(zip(metrics, case["variance"], strict=True)),
            "prior_mean": 0.0,
            "beta": schedule if case["beta"] == "schedule" else case["beta"],
        },
    }


def run(case, count):
    """The observations of a run, then the time and the peak memory of its last asks."""
    start = [np.linspace(-1, 1, points)[points // 2] for points in case["grid"]]
    study, rng = gs.Study.create(spec_of(case, start)), np.random.default_rng(0)
    x, y, seconds = [], [], []
    for _ in range(count + 1):
        began = time.process_time()
        trial = study.ask()
        seconds.append(time.process_time() - began)
        x.append(list(trial.params.values()))
        y.append((truth(np.array(x[-1]), 1) + case["noise"] * rng.standard_normal()).tolist())
        study.tell(trial, metrics={"f0": y[-1][0]})
    tracemalloc.start()
    study.ask()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return x, y, seconds[-TIMED:], peak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--peer-python", help="a Python that has safeopt 0.16; without it, gainsafe runs alone"
    )
    peer = parser.parse_args().peer_python
    print("| Grid | gainsafe, ms | Its arrays, MB | safeopt 0.16, ms | Ratio | Same point |")
    print("| --- | --- | --- | --- | --- | --- |")
    for name, (case, count) in CASES.items():
        case = DEFAULTS | case
        x, y, seconds, peak = run(case, count)
        row = f"| {name} | {1e3 * np.mean(seconds):.1f} | {peak / 1e6:.0f} |"
        if not peer:
            print(row, "- | - | - |", flush=True)
            continue
        given = json.dumps(case | {"x": x, "y": y, "counts": list(range(count + 1 - TIMED, count + 1))})
        script = Path(__file__).with_name("safeopt_reference.py")
        theirs = json.loads(
            subprocess.check_output([peer, script, "time"], input=given, text=True, stderr=sys.stderr)
        )
        mean = np.mean([result["seconds"] for result in theirs])
        same = sum(np.allclose(result["x"], ours) for result, ours in zip(theirs, x[-TIMED:], strict=True))
        print(row, f"{1e3 * mean:.0f} | {mean / np.mean(seconds):.0f} | {same} of {TIMED} |", flush=True)
    print(
        f"\nPeak memory of this process: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB"
    )


if __name__ == "__main__":
    main()
