"""What the plant model says about one set of gains, for the report."""

from dataclasses import dataclass

import numpy as np

from gainsafe.closed_loop.control import Control
from gainsafe.closed_loop.frequency import ClosedLoop
from gainsafe.controllers.wiring import Loop
from gainsafe.log import Array
from gainsafe.signals.filters import padded
from gainsafe.space import Params
from gainsafe.strategies.evidence import Evidence, Forecast
from gainsafe.strategies.plant.machine import Machine, band
from gainsafe.strategies.plant.subsystem import ALL, Subsystem
from gainsafe.threads import on_one_thread
from gainsafe.trial import Interval


@dataclass(frozen=True)
class Bode:
    """The plant alone, from the loop's actuator to its output."""

    frequency: Array  # rad/s
    magnitude: Forecast  # output units per input unit
    phase: Forecast  # degrees


@dataclass(frozen=True)
class Response:
    """A repeat of the reference experiment."""

    time: Array  # s, from the start of the model's window
    setpoint: Array
    predicted: Forecast
    measured: Array | None  # the latest run of these gains, if it had the same set-point
    trial: int | None  # its number


@dataclass(frozen=True)
class Margins:
    """Each is infinite where the loop has no such crossing, and zero where it is unstable."""

    gain: Interval  # the factor by which the loop's gain may grow or shrink
    phase: Interval  # degrees
    delay: Interval  # s
    peak_sensitivity: Interval  # infinite where it is unstable


@dataclass(frozen=True)
class Diagnosis:
    """Where there is no model, the last three fields are None and `notes` says why."""

    loop: str
    notes: tuple[str, ...]
    gain_factor: float | None = None  # how strongly the stated gains act; None with no logged input
    bode: Bode | None = None
    response: Response | None = None
    margins: Margins | None = None


@on_one_thread
def diagnose(evidence: Evidence, params: Params) -> list[Diagnosis]:
    """One for each loop. Every band is a central 95% interval."""
    return diagnoses(Machine(evidence), params)


def diagnoses(machine: Machine, params: Params) -> list[Diagnosis]:
    trust, found = machine.trust, {}
    notes = (*trust.notes, *filter(None, [trust.refusal]), *trust.doubts)
    for one in [] if trust.refusal else machine.subsystems:
        control = one.control_of([params])
        closed = one.closed(control, ALL)
        responses = _responses(one, control, closed, params)
        for loop in one.wiring.loops:
            logged = any(run.checks[loop.input].factor for run in one.runs.runs if run.checks)
            factor = one.runs.tuning.factors[loop.input] if logged else None
            found[loop.name] = Diagnosis(
                loop.name, notes, factor, _bode(one, loop), responses[loop.name], _margins(closed, loop)
            )
    return [found.get(loop.name, Diagnosis(loop.name, notes)) for loop in machine.wiring.loops]


def _bode(one: Subsystem, loop: Loop) -> Bode:
    plants, angles = one.scenarios.response.plants, one.scenarios.response.contour.angles
    frequency = (
        angles[angles >= 1 / one.reference.scored] / plants.dt
    )  # a log says little about slower changes
    pair = plants.outputs.index(loop.output), plants.inputs.index(one.wiring.actuators_of(loop)[0])
    gains = plants.frequency_response(frequency / (2 * np.pi))[pair]
    # Phases are unwrapped about the likeliest plant's, since a draw may turn either way where it is near zero.
    phase = np.unwrap(np.angle(gains[0] * 1j**1.5)) - 0.75 * np.pi + np.angle(gains / gains[0])
    return Bode(frequency, band(abs(gains).T), band(np.degrees(phase).T))


def _responses(one: Subsystem, control: Control, closed: ClosedLoop, params: Params) -> dict[str, Response]:
    reference, segments, wiring = one.reference, one.posterior.segments, one.wiring
    signals = one.scenarios.simulator.run(
        control, ALL, [*wiring.outputs, *wiring.written], closed.stable if closed.stable.all() else None
    )
    trials = {k: one.runs.runs[segments[k].recording].trial for k in reference.repeats}
    same = [(segments[k], trial.number) for k, trial in trials.items() if trial and trial.params == params]
    found = {}
    for loop in wiring.loops:
        setpoint = (
            signals[loop.setpoint][0, 0]
            if loop.setpoint in signals
            else reference.test.references[loop.setpoint]
        )
        measured = number = None
        if same:
            segment, number = same[-1]
            logged = segment.change(loop.output)[reference.rows] + segments[0].levels[loop.output]
            measured = np.where(np.arange(len(setpoint)) < len(logged), padded(logged, len(setpoint)), np.nan)
        found[loop.name] = Response(
            reference.time, setpoint, band(signals[loop.output][0].T), measured, number
        )
    return found


def _margins(closed: ClosedLoop, loop: Loop) -> Margins:
    bands = band(np.vstack([*closed.margins(loop.input), closed.peaks[loop.input]]))
    return Margins(*map(bands.at, range(4)))
