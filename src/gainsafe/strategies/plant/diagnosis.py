"""What the plant model says about one set of gains, for the report and the page."""

from dataclasses import replace

import numpy as np

from gainsafe.closed_loop.control import Control
from gainsafe.closed_loop.frequency import LoopResponse
from gainsafe.controllers.wiring import Loop
from gainsafe.log import Indices
from gainsafe.signals.filters import padded
from gainsafe.space import Params
from gainsafe.strategies.diagnosis import Coupling, Diagnosis, MarginIntervals, PredictedRun
from gainsafe.strategies.evidence import Evidence
from gainsafe.strategies.plant.advice import paired_outputs, relative_gains
from gainsafe.strategies.plant.loop_shape import loop_shape, plant_bode
from gainsafe.strategies.plant.machine import Machine, band
from gainsafe.strategies.plant.subsystem import ALL, Subsystem
from gainsafe.strategies.plant.unit_steps import StepTests
from gainsafe.threads import on_one_thread

QUICK = ALL[:41]  # the fewest draws whose central 95% leaves out the furthest at each end


@on_one_thread
def diagnose(evidence: Evidence, params: Params) -> list[Diagnosis]:
    """One for each loop of the study whose `evidence` this is, under the gains `params`. Bands hold 95%."""
    return Diagnoser(Machine(evidence))(params)


class Diagnoser:
    """It keeps what does not depend on the gains."""

    def __init__(self, machine: Machine) -> None:
        trust = machine.trust
        notes = (*trust.notes, *filter(None, [trust.refusal]), *trust.doubts)
        self._tests = {} if trust.refusal else {one: StepTests(one) for one in machine.subsystems}
        self._plants = {loop.name: Diagnosis(loop.name, notes) for loop in machine.wiring.loops}
        for one in self._tests:
            for loop in one.wiring.loops:
                self._plants[loop.name] = Diagnosis(
                    loop.name, notes, _gain_factor(one, loop), plant_bode(one, loop)
                )

    def __call__(self, params: Params | None, *, quick: bool = False) -> list[Diagnosis]:
        found, rows = dict(self._plants), QUICK if quick else ALL
        for one, tests in self._tests.items() if params else ():
            assert params is not None
            control = one.control_of([params])
            closed = one.closed(control, rows)
            responses = {} if quick else _responses(one, control, closed, params, rows)
            steps = tests.responses(control, rows, closed.stable[0])
            for loop in one.wiring.loops:
                found[loop.name] = replace(
                    found[loop.name],
                    response=responses.get(loop.name),
                    margins=_margins(closed, loop),
                    shape=loop_shape(one, closed, loop),
                    steps=steps.get(loop.name),
                )
        return list(found.values())


def coupling(one: Subsystem) -> Coupling:
    gains = relative_gains(one)
    return Coupling(
        tuple(loop.name for loop in one.wiring.loops),
        one.posterior.roles.inputs,
        tuple(paired_outputs(one)),
        None if gains is None else tuple(map(band, gains.transpose(1, 2, 0))),
    )


def _gain_factor(one: Subsystem, loop: Loop) -> float | None:
    logged = any(run.checks[loop.input].factor for run in one.runs.runs if run.checks)
    return one.runs.tuning.factors[loop.input] if logged else None


def _responses(
    one: Subsystem, control: Control, closed: LoopResponse, params: Params, rows: Indices
) -> dict[str, PredictedRun]:
    reference, segments, wiring = one.reference, one.posterior.segments, one.wiring
    signals = one.scenarios.simulator(control, rows).run(
        [*wiring.outputs, *wiring.written], closed.stable if closed.stable.all() else None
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
        found[loop.name] = PredictedRun(
            reference.time, setpoint, band(signals[loop.output][0].T), measured, number
        )
    return found


def _margins(closed: LoopResponse, loop: Loop) -> MarginIntervals:
    bands = band(np.vstack([*closed.margins(loop.input), closed.peaks[loop.input]]))
    return MarginIntervals(*map(bands.at, range(4)))
