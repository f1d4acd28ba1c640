"""A gentle, a balanced and a fast set of gains from one fitted model. Each passes on every scenario."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from gainsafe.errors import StudyError
from gainsafe.log import Array
from gainsafe.space import Params, Space
from gainsafe.strategies.evidence import Evidence
from gainsafe.strategies.plant.advice import helpful_test, longer_test
from gainsafe.strategies.plant.first_gains import around, best_from, best_from_slower, first_gains, sped
from gainsafe.strategies.plant.hidden_risk import resonance_violation
from gainsafe.strategies.plant.machine import Machine
from gainsafe.strategies.plant.selection import Choice, anchors, next_step
from gainsafe.strategies.plant.subsystem import ALL
from gainsafe.threads import on_one_thread
from gainsafe.trial import Interval

# The usual span of peak sensitivity: gain margins of at least 3.5, 2.4 and 2.
PEAKS = {"gentle": 1.4, "balanced": 1.7, "fast": 2.0}
_FASTER = 1.3  # about the factor from one choice to the next
_OTHER_VALLEY = 1.0  # in log objective: one step of the limit is worth under half of this
_DIGITS = 4  # of each gain, which moves a margin by under a thousandth


@dataclass(frozen=True)
class Offer:
    """Gains with what the model predicts for them.

    Attributes:
        params: The gains, by name.
        predicted: Each metric's median and 95% interval.
        peak_limit: The peak sensitivity that they keep on every scenario. None for the gains that ran.
    """

    params: Params
    predicted: dict[str, Interval]
    peak_limit: float | None = None


def choices(machine: Machine) -> dict[str, Params]:
    """Gains for each of PEAKS that the logs support. With none, a StudyError names the test to run.

    From a safe run, the gains step no further than a study's would if the spec gives them a start or the
    model is in doubt. Otherwise, or if no such step is robust, they come from the model alone.
    """
    if machine.trust.refusal:
        raise StudyError(f"The log supports no gains. {machine.trust.refusal} {longer_test(machine)}")
    found = dict(_stepped(machine)) or _from_model(machine)
    if not found:
        raise StudyError(f"No gains pass on all the plants that the log allows. {longer_test(machine)}")
    return {name: machine.space.params(_printable(machine.space, x)) for name, x in found.items()}


@on_one_thread
def choices_for(evidence: Evidence) -> dict[str, Params]:
    """The gentle, balanced and fast gains for any study's `evidence`, on a model of its own."""
    return choices(Machine(evidence))


def held_back(machine: Machine, fastest: Params) -> Iterator[str]:
    """A note on the test that would allow faster gains, if a possible hidden resonance bars them."""
    faster = sped(machine, machine.space.vector(fastest), np.array([_FASTER]))
    for one in machine.subsystems:
        closed = one.closed(one.control(faster), ALL[:1])
        if closed.peak[0, 0] < PEAKS["fast"] and resonance_violation(one, closed, PEAKS["fast"])[0] > 0:
            yield f"The log holds these gains back. {helpful_test(machine, faster[0]).note}"


def _stepped(machine: Machine) -> Iterator[tuple[str, Array]]:
    """The choices that a study would step to from a safe run. There are none if no step cap applies."""
    safe, doubted = [seen for seen in machine.history if seen.safe], bool(machine.trust.doubts)
    if not safe or not (machine.space.scaled or doubted):
        return
    space = (
        machine.space
        if machine.space.scaled
        else around(machine.space, machine.space.vector(safe[-1].params))
    )
    for name, peak in PEAKS.items():
        limited = machine.under(peak, space)
        if anchors(limited) and (choice := next_step(limited, short=doubted).choice).violation == 0:
            yield name, choice.values


def _from_model(machine: Machine) -> dict[str, Array]:
    """The optimal gains under each limit. Each search starts from the gentler choice before it."""
    found: dict[str, Choice] = {}
    for name, peak in PEAKS.items():
        limited, before = machine.under(peak, machine.space), next(reversed(found), None)
        choice = best_from(limited, found[before].values, far=name != "fast") if before else _first(limited)
        if choice and choice.violation == 0:
            found[name] = choice
    for faster, name in pairwise(reversed(PEAKS)):  # a search may have missed what a later one found
        cost = found[name].cost if name in found else np.inf
        if faster in found and cost > found[faster].cost + _OTHER_VALLEY:
            again = best_from_slower(machine.under(PEAKS[name], machine.space), found[faster].values)
            if again and again.violation == 0 and again.cost < cost:
                found[name] = again
    return {name: found[name].values for name in PEAKS if name in found}


def _first(machine: Machine) -> Choice | None:
    try:
        return first_gains(machine)
    except StudyError:
        return None


def _printable(space: Space, values: Array) -> Array:
    """Rounds the gains to a few digits, within their bounds."""
    short = np.array([float(f"{x:.{_DIGITS}g}") for x in values])
    return np.where(space.resolution > 0, values, np.clip(short, space.low, space.high))
