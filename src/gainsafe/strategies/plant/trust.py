"""Whether the model of a machine deserves trust, with the reason in words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gainsafe.closed_loop.simulation import Simulator
from gainsafe.closed_loop.stepping import Test
from gainsafe.identification.resampling import Segment
from gainsafe.signals.filters import multiply, padded
from gainsafe.strategies.plant.runs import Runs
from gainsafe.strategies.plant.scenarios import PLAUSIBLE, slow_disturbance
from gainsafe.strategies.plant.subsystem import Subsystem

ROUGH = 0.08  # of an output's range: more left unexplained than this is beyond the usual margin on overshoot
NOT_LINEAR = 0.3  # and more than this is as large as the response itself
_EXCITED = 5.0  # standard deviations of the noise that a set-point or a manual test must move an output by
_CHANGING = 0.08  # a spread of the gain between trials that an owner would want to know of
_AVERAGED = 16  # samples, which leaves a quarter of the noise


@dataclass(frozen=True)
class Trust:
    refusal: str | None = None  # why the model cannot be used
    doubts: tuple[str, ...] = ()  # why it calls for smaller steps
    notes: tuple[str, ...] = ()
    faint: bool = False  # a larger test would lift the refusal


def trust_in(runs: Runs, subsystems: Sequence[Subsystem], *, coarse: bool) -> Trust:
    notes = list(runs.notes)
    doubts = [
        "Only a coarse model agrees with the safe trials: something that is not logged moves the plant."
    ] * coarse
    if runs.runs and (first := runs.runs[0].trial) and first.incomplete:
        doubts.append("No log so far shows a whole response.")
    for one in subsystems:
        names = ", ".join(loop.name for loop in one.wiring.loops)
        prefix = f"Loop{'s' * (', ' in names)} {names}: " if names else ""
        if not any(_excited(one, segment) for segment in one.posterior.segments):
            return Trust(
                f"{prefix}The set-point moves too little, beside the noise, to show the plant.",
                notes=runs.notes,
                faint=True,
            )
        if one.plausible < PLAUSIBLE:
            return Trust(f"{prefix}The logs do not pin the plant down.", notes=runs.notes, faint=True)
        share = _unexplained(one)
        said = (
            f"{prefix}A linear model leaves {min(share, 1):.0%} of the response unexplained, "
            "so the plant is not linear or it was disturbed."
        )
        if share > NOT_LINEAR:
            return Trust(said, notes=runs.notes)
        doubts += [said] * (share > ROUGH)
        notes += [prefix + note for note in _notes(one)]
    return Trust(runs.refusal, tuple(doubts), tuple(notes))


def _excited(one: Subsystem, segment: Segment) -> bool:
    """A loop that only rejects loads shows its controller and not the plant, so something must move it."""
    noise, loops = one.posterior.sensor_noise, one.wiring.outermost
    if not any(np.ptp(segment.signals[name]) for name in one.posterior.roles.inputs):
        return False
    known = any(np.ptp(segment.signals[name]) for name in one.wiring.disturbances)
    if known or any(loop.setpoint not in segment.signals for loop in loops):
        return any(
            np.ptp(segment.signals[loop.output]) > (_EXCITED + 6) * noise[loop.output] for loop in loops
        )
    return any(
        abs(segment.signals[x.setpoint] - segment.levels[x.output]).max() > _EXCITED * noise[x.output]
        for x in loops
    )


def _unexplained(one: Subsystem) -> float:
    """The largest slow error that the model leaves in a safe trial, as a share of its output's range."""
    posterior, runs, length = one.posterior, one.runs.runs, len(one.reference.test)
    trials = {
        k: trial
        for k, x in enumerate(posterior.segments)
        if (trial := runs[x.recording].trial) and trial.safe
    }
    if not trials:
        return 0.0
    rows = slice(one.reference.rows.start, one.reference.rows.start + length)
    trials = {k: trial for k, trial in trials.items() if len(posterior.segments[k]) > rows.start + _AVERAGED}
    terms = np.array([padded(slow_disturbance(posterior, k, rows), length) for k in trials])
    still = Test(
        {name: np.zeros(length) for name in one.wiring.references},
        dict.fromkeys(one.reference.test.levels, 0.0),
    )
    simulator = Simulator(
        one.scenarios.response.plants[np.zeros(len(terms), int)], still, terms, 0 * terms[:1]
    )
    moved = [
        loop.output for loop in one.wiring.outermost if np.ptp(one.reference.test.references[loop.setpoint])
    ]
    names, worst = moved or [one.wiring.outermost[0].output], 0.0
    control = one.control_of([trial.params for trial in trials.values()])
    errors = simulator(control, np.arange(len(terms))).linear().signals(names)
    for name in names:
        slow = abs(multiply(np.full(_AVERAGED, 1 / _AVERAGED), errors[name].diagonal().T)).max(axis=1)
        ranges = [np.ptp(posterior.segments[k].signals[name]) + 1e-300 for k in trials]
        worst = max(worst, float(((slow - posterior.sensor_noise[name]) / ranges).max()))
    return worst


def _notes(one: Subsystem) -> Iterator[str]:
    if (spread := one.posterior.gain_spread) > _CHANGING:
        yield f"The plant's gain differs by about {spread:.0%} between trials, which the margins allow for."
    if one.reference.windowed:
        span = one.reference.time[-1]
        yield f"Candidates are compared on {span:.4g} s of the first log, from its first step."
    for found in one.posterior.nonlinearities:
        if found.in_actuator:
            what = "a sticky valve or backlash" if found.kind == "stiction" else "a dead band"
            yield f"The logs show {what} of about ±{found.width:.2g} in {found.reads}. No gains cure that."
        else:
            yield "The logs show a force against any motion, like dry friction. The margins hold without it."
