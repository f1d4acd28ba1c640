"""The weights of the quadrotor's LQR, tuned through the model of the plant."""

from pathlib import Path
from typing import Any

from gainsafe.demos.flying import SMALL_STEPS, over_seeds, tune_each
from gainsafe.demos.outlook import WEIGHTS
from gainsafe.demos.registry import OnProgress
from gainsafe.plants.quadrotor import fly_lqr, lqr_tables
from gainsafe.report import write_report
from gainsafe.report.page import Section

TRIALS = 8
MAX_OVERSHOOT = 10  # percent
SPEC = {
    "minimize": "iae",
    "parameters": WEIGHTS,
    "limits": {"overshoot": {"max": MAX_OVERSHOOT}},
    **lqr_tables(),
}

ABOUT = f"""\
A simulated quadrotor hovers, moves 25 cm north, east and up in turn, and then turns by 0.1 rad. An LQR \
flies it, from twelve measured states to four inputs. gainsafe is given the function from the five state \
weights to the gain matrix, and learns the plant from each flight's log. It minimises the sum of the four \
axes' IAE. No step may overshoot by more than {MAX_OVERSHOOT}%."""


def run(*, out: Path, seed: int, repeats: int | None, progress: OnProgress) -> dict[str, Any]:
    studies = tune_each(
        SPEC,
        lambda weights, noise: fly_lqr(weights, SMALL_STEPS, seed=noise),
        seed=seed,
        repeats=repeats,
        trials=TRIALS,
        progress=progress,
    )
    title, about = "Tuning an LQR through the model", Section("The experiment", ABOUT)
    report = write_report(studies[0], out / "lqr-model.html", title=title, sections=[about])
    return over_seeds(studies) | {"report": str(report)}
