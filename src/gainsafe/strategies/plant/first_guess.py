"""A first guess at each PID's gains, by shaping its loop on the model. It gives the search its scale."""

import numpy as np

from gainsafe.controllers import Pid
from gainsafe.controllers.wiring import Loop
from gainsafe.errors import StudyError
from gainsafe.log import Array
from gainsafe.space import Params
from gainsafe.strategies.evidence import DEFAULT_PEAK_SENSITIVITY
from gainsafe.strategies.plant.hidden_risk import resonance_violation
from gainsafe.strategies.plant.machine import Machine
from gainsafe.strategies.plant.subsystem import ALL, Subsystem

_GENTLE = 1.5  # the peak sensitivity of the guess, from which the search may only gain
_CROSSOVERS = 40  # that are tried, from the slowest swing that a log shows to a third of the sample rate
# I and D over P at crossover, for a PID, a PI, an I and a PD controller
_SHAPES = ((1 / 5, 1 / 4), (1 / 2, 0.0), (3.0, 0.0), (1 / 20, 1.0))
_OFF = 1e-12  # stands for a gain of zero, which a band or an integral time cannot express


def first_guess(machine: Machine) -> Params:
    """Each PID in turn, from the inside out. Other parameters begin at their start or last value."""
    space, wiring = machine.space, machine.wiring
    ran = [run.trial.params for run in machine.runs.runs if run.trial]
    known = (ran[-1] if ran else {}) | {p.name: p.start for p in space.parameters if np.isfinite(p.start)}
    pids = [loop for loop in wiring.loops if isinstance(loop.controller, Pid)]
    params = known if ran else known | switched_off(machine)
    if missing := [name for name in space.names if name not in params]:
        raise StudyError(
            f"{missing[0]} is not a gain of a PID, so the model cannot find its scale. Give it a start."
        )
    for loop in sorted(pids, key=lambda loop: -wiring.written_in_order.index(loop.input)):
        one = next(one for one in machine.subsystems if loop in one.wiring.loops)
        params = _with_loop(machine, one, loop, params)
    return params


def switched_off(machine: Machine) -> Params:
    """Gains for every PID that leave its loop as good as open."""
    pids = (loop for loop in machine.wiring.loops if isinstance(loop.controller, Pid))
    return {name: x for loop in pids for name, x in _opened(machine, loop).items()}


def _params(
    machine: Machine, loop: Loop, kp: float | Array, ki: float | Array, kd: float | Array
) -> dict[str, Array]:
    assert isinstance(loop.controller, Pid)
    factor = machine.runs.tuning.factors.get(loop.input, 1.0)
    return loop.controller.params_for(kp / factor, ki / factor, kd / factor, machine.space.names)


def _opened(machine: Machine, loop: Loop) -> Params:
    return {name: float(x) for name, x in _params(machine, loop, _OFF, _OFF**2, _OFF).items()}


def _with_loop(machine: Machine, one: Subsystem, loop: Loop, params: Params) -> Params:
    """With this loop as quick as it can gently be or, if it cannot be gentle, as robust as it can."""
    names, dt = machine.space.names, one.posterior.dt
    closed = one.closed(one.control_of([params | _opened(machine, loop)]), ALL[:1])
    angles = np.geomspace(closed.angles[0] * 5, 1.0, _CROSSOVERS)
    gain = np.interp(angles, closed.angles, abs(closed.transfer(loop.input, loop.output)[0, 0]))
    integral, derivative = np.array(_SHAPES).T[:, :, None, None]
    kp = np.array([[1.0], [-1.0]]) / gain / np.hypot(1, derivative - integral)
    tried = _params(
        machine,
        loop,
        kp.ravel(),
        (kp * integral * angles / dt).ravel(),
        (kp * np.maximum(derivative, 0.02) * dt / angles).ravel(),
    )
    values = np.stack(np.broadcast_arrays(*((params | tried)[name] for name in names)), axis=-1)
    inside = ((values >= machine.space.low) & (values <= machine.space.high)).all(axis=1)
    closed = one.closed(one.control(values), ALL[:16])
    peaks = np.quantile(closed.peak, 0.9, axis=1, method="higher")
    peaks = np.where(inside, peaks, np.inf) if (inside & np.isfinite(peaks)).any() else peaks
    quiet = resonance_violation(one, closed.first(), DEFAULT_PEAK_SENSITIVITY) <= 0
    peaks = np.where(quiet, peaks, np.inf) if (quiet & (peaks <= DEFAULT_PEAK_SENSITIVITY)).any() else peaks
    if not np.isfinite(peaks).any():
        return params
    speed = np.resize(angles, len(values))
    best = np.argmax(np.where(peaks <= max(_GENTLE, 1.02 * peaks.min()), speed, -1.0))
    return dict(zip(names, values[best].tolist(), strict=True))
