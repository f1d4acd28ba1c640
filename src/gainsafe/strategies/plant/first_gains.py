"""Robust gains from the model alone, where no trial is safe to step from."""

from dataclasses import replace

import numpy as np

from gainsafe.controllers import Pid
from gainsafe.errors import StudyError
from gainsafe.log import Array
from gainsafe.space import Space
from gainsafe.strategies.evidence import DEFAULT_PEAK_SENSITIVITY, FRAGILE, PEAK_SENSITIVITY
from gainsafe.strategies.plant.advice import longer_test
from gainsafe.strategies.plant.first_guess import first_guess, switched_off
from gainsafe.strategies.plant.hidden_risk import hidden_risks
from gainsafe.strategies.plant.machine import Machine
from gainsafe.strategies.plant.objective import objectives
from gainsafe.strategies.plant.optimising import no_term
from gainsafe.strategies.plant.selection import Choice, best_in, optimum_of
from gainsafe.strategies.plant.subsystem import ALL

_ROOM = 100.0  # the factor either way from a guess within which a gain with no bounds is sought
# With no cap, a search may end this far from where it began, in search coordinates. It has then spent its
# rounds on the way, so another begins there. After the third, under 1% is left to gain.
_TRAVELLED, _SEARCHES = 0.9, 3
_SLOWER = 0.7 ** np.arange(10)  # factors on the loops' speed, down to a twenty-fifth
_FAILING = 0.05  # a higher chance of breaking a limit, or of an unstable hidden mode, calls for a better test


def first_gains(machine: Machine) -> Choice:
    """Raises StudyError, naming the test that is needed, if the logs support none."""
    choice = _attempt(machine)
    if choice.violation > 0 and not machine.history and machine.assume_stable(switched_off(machine)):
        choice = _attempt(machine)
    peaks = machine.combined(choice.draws)[PEAK_SENSITIVITY]
    ceiling = machine.peak_limit or DEFAULT_PEAK_SENSITIVITY
    hidden = sum(
        hidden_risks(one, one.closed(one.control(choice.values[None]), ALL[:1]), ceiling)[0][0]
        for one in machine.subsystems
    )
    if choice.breaking + hidden > _FAILING or peaks.max() > FRAGILE * ceiling:
        raise StudyError(f"No gains pass on all the plants that the logs allow. {longer_test(machine)}")
    return choice


def best_from(machine: Machine, values: Array, *, far: bool) -> Choice:
    """The best gains within the bounds, with no cap. `far` also looks in other valleys of the objective."""
    space, groups, rng = (
        around(machine.space, values),
        objectives(machine, strict=True),
        machine.evidence.rng(),
    )
    start, box = space.bounded(space.start), (space.bounded(space.low), space.bounded(space.high))
    guess = optimum_of(groups, space, start, rng) if far else start
    for _ in range(_SEARCHES):
        choice = best_in(groups, space, start, guess, box, rng, no_term, no_term)
        if abs(space.encode(choice.values) - space.encode(guess)).max() < _TRAVELLED:
            break
        start = guess = choice.values
    return choice


def best_from_slower(machine: Machine, values: Array) -> Choice | None:
    """Slows the loops until they pass, with and without their derivatives, and searches on from there."""
    rows = sped(machine, values, *(x.ravel() for x in np.meshgrid(_SLOWER, (1.0, 1 / _ROOM))))
    judged = [objective(rows, ALL[:1], screen=ALL) for objective in objectives(machine, strict=True)]
    costs = np.sum([np.where(one.violation > 0, np.inf, one.cost) for one in judged], axis=0)
    return best_from(machine, rows[np.argmin(costs)], far=False) if np.isfinite(costs).any() else None


def sped(machine: Machine, values: Array, speed: Array, derivative: Array | float = 1.0) -> Array:
    """A row for each factor on every PID's speed, and on its derivative besides."""
    space, given = machine.space, machine.space.params(values)
    params: dict[str, Array | float] = dict(given)
    for pid in (loop.controller for loop in machine.wiring.loops if isinstance(loop.controller, Pid)):
        law = pid.law(given, dt=machine.subsystems[0].posterior.dt)
        params |= pid.params_for(law.kp * speed, law.ki * speed**2, law.kd * speed * derivative, space.names)
    return space.bounded(np.stack(np.broadcast_arrays(speed, *(params[x] for x in space.names))[1:], axis=-1))


def around(space: Space, values: Array) -> Space:
    """The space that starts at these values. A parameter that had no start keeps its value's sign."""
    parameters = []
    for p, value in zip(space.parameters, values.tolist(), strict=True):
        ends = (p.low, p.high) if np.isfinite(p.start) else sorted([value / _ROOM, value * _ROOM])
        low, high = np.clip(ends, p.low, p.high).tolist()
        parameters.append(replace(p, start=min(max(value, low), high), low=low, high=high))
    return replace(space, parameters=tuple(parameters))


def _attempt(machine: Machine) -> Choice:
    guess = first_guess(machine)
    if not any(run.trial for run in machine.runs.runs):
        for one in machine.subsystems:
            one.expect(guess)
    choice = best_from(machine, machine.space.vector(guess), far=True)
    ran = [machine.space.vector(seen.params) for seen in machine.history[-1:]]
    for values in (choice.values, *ran):
        if choice.violation > 0 and (slower := best_from_slower(machine, values)):
            choice = min(choice, slower, key=lambda one: one.violation)
    return choice
