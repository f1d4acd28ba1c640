"""The quadrotor paper's outlook: the weights of an LQR and an MPC, and a trajectory in place of a step."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gainsafe.demos.flying import SENSOR_NOISE, Fly, over_seeds, position_loops, tune_each
from gainsafe.demos.registry import OnProgress
from gainsafe.errors import import_extra
from gainsafe.plants.quadrotor import (
    START_WEIGHTS,
    Flight,
    Mission,
    figure_eight,
    fly,
    fly_lqr,
    fly_mpc,
    step,
)
from gainsafe.report import write_report
from gainsafe.report.chart import Chart
from gainsafe.report.page import Section
from gainsafe.report.style import GREEN, INK, ORANGE

TRIALS = 30
MAX_TILT = 25  # degrees
PLANNED_TILT = 8  # degrees of roll and of pitch, in the MPC
WEIGHT = 10  # of tilt and of rotor speed in the cost: 18° of tilt then costs as much as 1 m of error

STEP = Mission(step(x=1, y=1, z=1, duration=10), sensor_noise=SENSOR_NOISE)
EIGHT = Mission(figure_eight(), sensor_noise=SENSOR_NOISE)
LOOPS = [{"name": axis, "setpoint": f"{axis}_setpoint", "output": axis} for axis in ("x", "y", "z")]
WEIGHTS = {
    name: {"start": value, "low": value / 30, "high": value * 1000} for name, value in START_WEIGHTS.items()
}
LIMITS = {"cost": {"max_ratio": 1.5}, "tilt": {"max": MAX_TILT}}
COST = (
    f"The cost is the integral of squared position error (m²), plus {WEIGHT} times the squares of roll and "
    "pitch (rad) and of each rotor's change of speed as a share of hover's. No flight may tilt past "
    f"{MAX_TILT}°, or cost half as much again as the start."
)


@dataclass(frozen=True)
class Outlook:
    name: str
    title: str
    about: str
    spec: Mapping[str, Any]
    fly: Fly


def _run(demo: Outlook, *, out: Path, seed: int, repeats: int | None, progress: OnProgress) -> dict[str, Any]:
    spec = {"minimize": "cost", "loops": LOOPS, **demo.spec}
    studies = tune_each(
        spec, demo.fly, seed=seed, repeats=repeats, trials=TRIALS, progress=progress, told=_told
    )
    results = over_seeds(studies)
    start, best = (demo.fly(params, [seed]) for params in (studies[0].trials[0].params, results["params"]))
    about = Section("The experiment", f"{demo.about}\n\n{COST}", _figures(start, best))
    report = write_report(studies[0], out / f"{demo.name}.html", title=demo.title, sections=[about])
    return results | {"best_tilt": best.max_tilt, "report": str(report)}


def _told(flight: Flight) -> dict[str, float]:
    return {"cost": flight.quadratic_cost(tilt=WEIGHT, effort=WEIGHT), "tilt": flight.max_tilt}


def _figures(start: Flight, best: Flight) -> list[Any]:
    path = Chart.empty("Seen from above", x="y (m)", y="x (m)").axis("yaxis", scaleanchor="x")
    tilt = Chart.empty("Tilt", x="Time (s)", y="Degrees from level")
    path.line(best.targets[:, 10], best.targets[:, 9], "Reference", INK, width=1.2, dash="dash")
    for flight, name, colour in ((start, "Start", ORANGE), (best, "Recommended", GREEN)):
        path.line(flight.states[:, 10], flight.states[:, 9], name, colour)
        tilt.line(flight.time, flight.tilt, name, colour)
    tilt.line(best.time[[0, -1]], [MAX_TILT] * 2, "Limit", INK, width=1.2, dash="dot")
    curved = len(np.unique(best.targets, axis=0)) > 2
    return [path, tilt] if curved else [tilt]


_ON_WEIGHTS = {"parameters": WEIGHTS, "limits": LIMITS | {"overshoot": {"max": 10}}}
_STEP_TEXT = (
    "It moves 1 m north, east and up at once, and may overshoot by 10%. The five state weights are tuned "
    "from each flight's numbers alone."
)

lqr = partial(
    _run,
    Outlook(
        "lqr",
        "Tuning an LQR's weights",
        f"An LQR, designed on the model linearised at hover, flies the nonlinear quadrotor. {_STEP_TEXT}",
        _ON_WEIGHTS,
        lambda weights, noise: fly_lqr(weights, STEP, seed=noise),
    ),
)

trajectory = partial(
    _run,
    Outlook(
        "trajectory",
        "Tuning for a trajectory",
        "The quadrotor follows a figure of eight, 2 m long, while it rises and sinks. The kp and kd of its "
        "three position loops are tuned from each flight's numbers alone.",
        {"parameters": position_loops("xyz")["parameters"], "limits": LIMITS},
        lambda gains, noise: fly(gains, EIGHT, seed=noise),
    ),
)


def mpc(**options: Any) -> dict[str, Any]:
    import_extra("osqp", "mpc")  # now, since inside a trial it would count as a fault of the rig
    about = (
        "A linear MPC flies the nonlinear quadrotor. It plans 0.3 s ahead, within the rotors' limits and "
        f"{PLANNED_TILT}° of roll and of pitch. {_STEP_TEXT}"
    )
    demo = Outlook(
        "mpc",
        "Tuning an MPC's weights",
        about,
        _ON_WEIGHTS,
        lambda weights, noise: fly_mpc(weights, STEP, max_tilt=PLANNED_TILT, seed=noise),
    )
    return _run(demo, **options)
