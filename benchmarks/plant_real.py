"""Predicts a day of tuning a thermoelectric oven from one of its logs.

    python benchmarks/plant_real.py FOLDER [--given run17.csv] [--each]

FOLDER holds the logs (columns set_c, oven_c and output, at 1 Hz) and gains.csv (log, kp, ki, kd).
They are Jason Pepas's measurements, from github.com/cellularmitosis/logs, and are not in this repository.
"""

import argparse
import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import gainsafe as gs

RANGES = {"kp": (1, 200), "ki": (0, 10), "kd": (0, 200)}


@dataclass(frozen=True)
class Outcome:
    """A row for each other run: measured, then the prediction's mean, low and high."""

    logs: list[str]
    overshoot: np.ndarray
    iae: np.ndarray

    @property
    def overshoot_error(self) -> float:
        return float(np.median(abs(self.overshoot[:, 1] - self.overshoot[:, 0])))

    @property
    def iae_error(self) -> float:
        return float(np.median(abs(self.iae[:, 1] / self.iae[:, 0] - 1)))

    @property
    def width(self) -> float:
        return float(np.median(self.overshoot[:, 3] - self.overshoot[:, 2]))


def covered(rows: np.ndarray) -> int:
    return int(np.sum((rows[:, 2] <= rows[:, 0]) & (rows[:, 0] <= rows[:, 3])))


def stated_gains(folder: Path) -> dict[str, dict[str, float]]:
    with (folder / "gains.csv").open(newline="") as file:
        return {row["log"]: {name: float(row[name]) for name in RANGES} for row in csv.DictReader(file)}


def study_of(log: Path, gains: dict[str, float]) -> gs.Study:
    """A study that has been told this one log."""
    pid = {"dt": 1.0, "input_limits": [0, 205], "anti_windup": "clamp"}
    study = gs.Study.create(
        {
            "minimize": "iae",
            "parameters": {
                k: {"start": gains[k], "low": low, "high": high} for k, (low, high) in RANGES.items()
            },
            "limits": {"overshoot": {"max": 25}, "iae": {"max_ratio": 1.5}},
            "log": {"dt": 1.0},
            "loops": [{"setpoint": "set_c", "output": "oven_c", "input": "output", "pid": pid}],
        }
    )
    study.add(gains, log=log)
    return study


def predict_others(folder: Path, given: str) -> Outcome:
    runs = stated_gains(folder)
    study = study_of(folder / given, runs.pop(given))
    rows: dict[str, list[list[float]]] = {"overshoot": [], "iae": []}
    for log, gains in runs.items():
        measured, predicted = study_of(folder / log, gains).trials[0].metrics, study.predict(gains)
        for name, table in rows.items():
            table.append([measured[name], predicted[name].mean, predicted[name].low, predicted[name].high])
    return Outcome(list(runs), np.array(rows["overshoot"]), np.array(rows["iae"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--given", action="append", help="the log to learn from (default: run17.csv)")
    parser.add_argument("--each", action="store_true", help="also print each prediction")
    options = parser.parse_args()
    print("| Given | Overshoot error | IAE error | Overshoots covered | Width | IAEs covered |")
    print("| --- " * 6 + "|")
    for given in options.given or ["run17.csv"]:
        found = predict_others(options.folder, given)
        count = len(found.logs)
        print(
            f"| {given} | {found.overshoot_error:.1f} points | {found.iae_error:.1%} "
            f"| {covered(found.overshoot)}/{count} | {found.width:.1f} points "
            f"| {covered(found.iae)}/{count} |"
        )
        if options.each:
            for log, *rows in zip(found.logs, found.overshoot, found.iae, strict=True):
                cells = ["{:.1f}, predicted {:.1f} ({:.1f} to {:.1f})".format(*row) for row in rows]
                print(f"| - {log} | {' | '.join(cells)} | | | |")


if __name__ == "__main__":
    main()
