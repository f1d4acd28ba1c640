"""The quadrotor's x, y and z loops, tuned together from their logs with gainsafe's defaults."""

from pathlib import Path
from typing import Any

from gainsafe.demos.flying import SENSOR_NOISE, best_or_start, over_seeds, position_loops, tune_each
from gainsafe.demos.registry import OnProgress
from gainsafe.plants.quadrotor import Mission, fly, step
from gainsafe.report import write_report
from gainsafe.report.page import Section, TextTable
from gainsafe.runnable import Study

AXES = ("x", "y", "z")
TRIALS = 10
MAX_OVERSHOOT = 10  # percent of the 1 m step
# A log shows what each input moves only if the axes step in turn.
MISSION = Mission(step(x=1, y=1, z=1, apart=3, duration=20), sensor_noise=SENSOR_NOISE)

ABOUT = f"""\
A simulated 100 g quadrotor hovers, then moves 1 m north, east and up in turn. Each position loop is a PD \
controller, with 1 mm of noise on its sensor. The start is a careful first guess that takes about five \
seconds to rise.

gainsafe knows the controllers but not the quadrotor: it sees only each flight's log. It maximises the mean \
of the three axes' scores, P = 100 / (0.1 rise time + 2 overshoot + 2 steady-state error + oscillations). \
No flight may overshoot by more than {MAX_OVERSHOOT}%, or track half as badly again as the start."""


def run(*, out: Path, seed: int, repeats: int | None, progress: OnProgress) -> dict[str, Any]:
    spec = position_loops(AXES) | {
        "maximize": "score",
        "limits": {"overshoot": {"max": MAX_OVERSHOOT}, "iae": {"max_ratio": 1.5}},
    }
    studies = tune_each(
        spec,
        lambda gains, noise: fly(gains, MISSION, seed=noise),
        seed=seed,
        repeats=repeats,
        trials=TRIALS,
        progress=progress,
    )
    axes = _by_axis(studies[0])
    header = ["Axis", "Start P", "Best P", "Start rise time (s)", "Best rise time (s)", "Best overshoot (%)"]
    about = Section("The experiment", ABOUT, tables=[TextTable(header, [list(row.values()) for row in axes])])
    report = write_report(studies[0], out / "quadrotor.html", title="Tuning a quadrotor", sections=[about])
    return over_seeds(studies) | {"axes": axes, "report": str(report)}


def _by_axis(study: Study) -> list[dict[str, Any]]:
    start, best = study.trials[0].metrics, best_or_start(study).metrics
    return [
        {
            "axis": axis,
            "start_score": start[f"{axis}.score"],
            "best_score": best[f"{axis}.score"],
            "start_rise_time": start[f"{axis}.rise_time"],
            "best_rise_time": best[f"{axis}.rise_time"],
            "best_overshoot": best[f"{axis}.overshoot"],
        }
        for axis in AXES
    ]
