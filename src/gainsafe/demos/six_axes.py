"""All six loops of the quadrotor, tuned together and compared with the simulator's optimum."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gainsafe.demos.flying import SMALL_STEPS, best_or_start, over_seeds, tune_each
from gainsafe.demos.optimum import optimum, peak_sensitivities
from gainsafe.demos.registry import OnProgress
from gainsafe.log import Array
from gainsafe.plants.quadrotor import CASCADE_GAINS, cascade_loops, fly_cascade, step
from gainsafe.plants.quadrotor.dynamics import DT
from gainsafe.plants.quadrotor.mission import COMMANDED, COMMANDED_STATES
from gainsafe.report import write_report
from gainsafe.report.page import Section, TextTable
from gainsafe.runnable import Study
from gainsafe.space import Params
from gainsafe.strategies.evidence import DEFAULT_PEAK_SENSITIVITY

TRIALS = 8
MAX_OVERSHOOT = 10  # percent
MISSION = replace(SMALL_STEPS, reference=step(x=0.25, y=0.25, z=0.25, yaw=0.1, apart=3, duration=18))
RANGES = {name: (start / 10, start * 20) for name, start in CASCADE_GAINS.items()}
SPEC = {
    "minimize": "iae",
    "parameters": {
        name: {"start": CASCADE_GAINS[name], "low": low, "high": high} for name, (low, high) in RANGES.items()
    },
    "limits": {f"{axis}.overshoot": {"max": MAX_OVERSHOOT} for axis in COMMANDED},
    "loops": cascade_loops(),
}
_CHECK_NOISE = 10_000  # a seed that no trial flies with

ABOUT = f"""\
A simulated quadrotor hovers, moves 25 cm north, east and up in turn, and then turns by 0.1 rad. Six PD \
loops fly it: x sets the pitch, y sets the roll, and z and yaw act alone. gainsafe tunes all twelve gains \
at once, and sees only each flight's log. It minimises the sum of the six loops' IAE. No step may overshoot \
by more than {MAX_OVERSHOOT}%.

The optimum is computed afterwards on the simulator itself, under the same limits and the same peak \
sensitivity of {DEFAULT_PEAK_SENSITIVITY:g}. The table compares all three on one further flight."""


def run(*, out: Path, seed: int, repeats: int | None, progress: OnProgress) -> dict[str, Any]:
    studies = tune_each(
        SPEC,
        lambda gains, noise: fly_cascade(gains, MISSION, seed=noise),
        seed=seed,
        repeats=repeats,
        trials=TRIALS,
        progress=progress,
    )
    results = over_seeds(studies)
    ideal = optimum(judge, [CASCADE_GAINS, results["params"]], RANGES, DEFAULT_PEAK_SENSITIVITY)
    for row, study in ((results, studies[0]), *zip(results.get("seeds", ()), studies, strict=False)):
        row |= _beside(study, ideal)
    compared = CASCADE_GAINS, results["params"], ideal
    rows = [
        ["Cost", *(judge(gains)[0] for gains in compared)],
        ["True peak sensitivity", *(float(peak_sensitivities(gains).max()) for gains in compared)],
        *([name, *(gains[name] for gains in compared)] for name in CASCADE_GAINS),
    ]
    about = Section(
        "The experiment", ABOUT, tables=[TextTable(["", "Start", "Recommended", "Optimum"], rows)]
    )
    report = write_report(studies[0], out / "six-axes.html", title="Tuning all six axes", sections=[about])
    return results | {"gains": len(CASCADE_GAINS), "optimum": ideal, "report": str(report)}


def judge(gains: Params) -> tuple[float, Array]:
    """The cost of one flight on fixed noise, and each step's true overshoot as a share of its limit."""
    flight = fly_cascade(gains, MISSION, seed=_CHECK_NOISE)
    cost = DT * sum(float(abs(log.setpoint - log.output).sum()) for log in flight.loops.values())
    overshoot = flight.states[:, COMMANDED_STATES].max(axis=0) / MISSION.reference[-1] - 1
    return np.inf if flight.crashed else cost, 100 * overshoot / MAX_OVERSHOOT


def _beside(study: Study, ideal: Params) -> dict[str, float]:
    best = best_or_start(study).params
    return {
        "cost_over_optimum": judge(best)[0] / judge(ideal)[0],
        "true_peak_sensitivity": float(peak_sensitivities(best).max()),
    }
