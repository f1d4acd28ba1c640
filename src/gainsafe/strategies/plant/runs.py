"""The recordings that the plant is learned from, and what they say of the declared controllers."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from gainsafe.closed_loop.control import Tuning
from gainsafe.closed_loop.replay import (
    InputCheck,
    disagreements,
    factor_note,
    possible_anti_windups,
    replay,
    typical_factor,
)
from gainsafe.controllers.wiring import Wiring
from gainsafe.errors import LogError
from gainsafe.identification.learning import LoggedTest
from gainsafe.identification.roles import Roles
from gainsafe.identification.survey import survey
from gainsafe.signals import Recording
from gainsafe.strategies.evidence import Evidence, Observation

_LATEST = 7  # trials besides the reference, and tests: older ones show a plant that may have changed


@dataclass(frozen=True)
class ReplayedRun:
    experiment: LoggedTest
    trial: Observation | None = None  # None for a test in manual mode, or a run whose gains are not known
    checks: dict[str, InputCheck] = field(default_factory=dict)


@dataclass(frozen=True)
class Runs:
    """The first is the reference: predictions describe a repeat of it. With a `refusal` there are none."""

    runs: Sequence[ReplayedRun] = ()
    roles: Roles = Roles((), ())
    tuning: Tuning = Tuning()
    notes: tuple[str, ...] = ()
    refusal: str | None = None


def select(evidence: Evidence, trials: Sequence[Observation]) -> Runs:
    """The reference is the first log that shows a whole response; then come the tests and the latest logs."""
    wiring, roles = evidence.wiring, _roles(evidence.wiring)
    logged = [seen for seen in trials if seen.recording]
    whole = [seen for seen in logged if seen.metrics and not seen.incomplete]
    first = (whole or [seen for seen in logged if seen.metrics] or logged)[:1]
    later = [seen for seen in logged if seen is not first[0]][-_LATEST:]
    runs = [run for seen in first + later if (run := _replayed(seen, wiring, roles))]
    tests = [
        ReplayedRun(LoggedTest(one)) for read in evidence.tests[-_LATEST:] if _usable(one := read(), roles)
    ]
    if not runs and not tests:
        return Runs(
            refusal=f"No finished trial has a log{' under these conditions' if evidence.conditions else ''}."
        )

    factors, anti_windups, notes = {}, {}, []
    for name in wiring.written if runs else ():
        checks = {run.trial.number: run.checks[name] for run in runs if run.trial}
        if len(wrong := disagreements(checks)) == len(checks):
            which = f"logged {name}" if wiring.written[1:] else "logged input"
            cause = f"of trial {max(wrong)}: {wrong[max(wrong)]}"
            return Runs(refusal=f"The declared controller does not match the {which} {cause}")
        factors[name], anti_windups[name] = (
            typical_factor([*checks.values()]),
            possible_anti_windups([*checks.values()]),
        )
        notes.append(factor_note(factors[name], name if wiring.written[1:] else ""))
        if not all(check.logged for check in checks.values()):
            notes.append(
                f"With no logged {name if wiring.written[1:] else 'input'}, "
                "it is rebuilt from the declared controller, unchecked."
            )
    runs = [*runs[:1], *tests, *runs[1:]]
    spacing = survey(runs[0].experiment.recording, roles)[0].spacing
    held = min(
        block.controller.dt or spacing for block in wiring.blocks if set(block.writes) & set(roles.inputs)
    )
    return Runs(
        runs,
        replace(roles, controller_dt=held),
        Tuning(factors, anti_windups, spacing),
        tuple(filter(None, notes)),
    )


def _replayed(trial: Observation, wiring: Wiring, roles: Roles) -> ReplayedRun | None:
    """An aborted trial may leave a stump of a log, which teaches nothing."""
    assert trial.recording is not None
    try:
        found = replay(trial.recording(), wiring, trial.params)
    except LogError:
        return None
    rests = tuple((name, check.rest) for name, check in found.inputs.items())
    return (
        ReplayedRun(LoggedTest(found.recording, rests), trial, dict(found.inputs))
        if _usable(found.recording, roles)
        else None
    )


def _usable(recording: Recording, roles: Roles) -> bool:
    needed = (*roles.inputs, *roles.outputs, *roles.disturbances)
    logged = all(np.isfinite(recording.signals.get(name, np.nan)).any() for name in needed)
    return logged and bool(survey(recording, roles))


def _roles(wiring: Wiring) -> Roles:
    """An output that several actuators serve goes with the first."""
    owners: dict[str, str] = {}
    for loop in wiring.loops:
        for name in loop.measured:
            owners.setdefault(name, wiring.actuators_of(loop)[0])
    joined = [(*wiring.actuators_of(loop), owners[loop.output]) for loop in wiring.loops]
    for block in wiring.blocks:
        served = (loop for loop in wiring.loops if loop.input in block.writes)
        sensed = (owners[name] for name in block.reads if name in owners)
        joined.append((*(name for loop in served for name in wiring.actuators_of(loop)), *sensed))
    return Roles(
        inputs=wiring.actuators,
        chains=tuple(tuple(name for name in owners if owners[name] == input) for input in wiring.actuators),
        disturbances=wiring.disturbances,
        setpoints=tuple((loop.setpoint, loop.output) for loop in wiring.outermost),
        carried=(*wiring.references, *wiring.written),
        joined=tuple(joined),
    )
