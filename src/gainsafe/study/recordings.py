"""Reads a run's log as the signals that the spec names, and gives a stored one the names of today's spec."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gainsafe.controllers.wiring import Loop, Wiring
from gainsafe.errors import LogError
from gainsafe.log import Array, Log
from gainsafe.logs.options import Column, LogOptions, signal_name
from gainsafe.signals import Recording
from gainsafe.study.spec import Spec
from gainsafe.study.spec_tables import ConstantSetpoint
from gainsafe.study.wiring import Aliases, signal_names

if TYPE_CHECKING:
    from gainsafe.logs import Table

_SPARSE = 0.4  # an output that is blank in more of the rows is on a slower clock than the recording


class Naming(NamedTuple):
    """A wiring's signal names: each loop's set-point, output and input, and then all of them."""

    roles: tuple[tuple[str, tuple[str, str, str]], ...]
    signals: tuple[str, ...]

    @classmethod
    def of(cls, wiring: Wiring) -> "Naming":
        return cls(tuple((loop.name, _roles(loop)) for loop in wiring.loops), signal_names(wiring))


@dataclass(frozen=True)
class Logged:
    """A recording as it was told, with the signals' roles, by which a renamed column is found again."""

    recording: Recording
    roles: Mapping[str, tuple[str, str, str]]  # each loop's set-point, output and input

    def logs(self) -> dict[str, Log]:
        """Each loop's view, without the rows that only other loops have."""
        if len(self.roles) == 1:
            return {loop: self.recording.log(*names) for loop, names in self.roles.items()}
        return {loop: _own_rows(self.recording.log(*names)) for loop, names in self.roles.items()}

    def named_for(self, naming: Naming) -> Recording:
        """Where the wiring's name for a signal is not stored, the signal that had its role takes it."""
        from gainsafe.logs.names import matches

        stored, wanted = self.recording.signals, naming.signals
        heirs = [
            (new, old)
            for loop, names in naming.roles
            for new, old in zip(names, self.roles.get(loop, ()), strict=False)
        ]
        heirs += [(new, [*stored][at]) for new in wanted for at in matches(tuple(stored), new)[:1]]
        found: dict[str, Array] = {}
        by_role = {new for _, names in naming.roles for new in names}
        used = {old for names in self.roles.values() for old in names}
        for new, old in heirs:
            if new not in stored and old in stored and (new in by_role) == (old in used):
                found[new] = np.where(np.isnan(found.get(new, np.nan)), stored[old], found.get(new, np.nan))
        if not found:
            return self.recording
        renamed = {old for new, old in heirs if new in found and old not in wanted}
        kept = {name: values for name, values in stored.items() if name not in renamed}
        return replace(self.recording, signals=kept | found)


def read_recording(
    spec: Spec,
    table: "Table",
    options: LogOptions,
    *,
    manual: bool = False,
    gains: Mapping[str, float] | None = None,
) -> tuple[Logged, Aliases]:
    """The signals that the spec names, and its other spellings of one column.

    In a test in manual mode the actuators must be logged, and nothing that only the controllers use.
    """
    from gainsafe.logs.extraction import extract_recording, unit_notes
    from gainsafe.logs.table import Source

    constants = {
        loop.setpoint: told.setpoint.value
        for loop, told in zip(spec.wiring.loops, spec.loops, strict=True)
        if isinstance(told.setpoint, ConstantSetpoint)
    }
    positions = dict(_positions(spec, table, constants, manual=manual))
    first = {position: name for name, position in reversed(positions.items())}
    aliases = {name: first[position] for name, position in positions.items() if first[position] != name}
    wiring = spec.wired(aliases)
    sources = {
        name: Source(positions[name], _role(wiring, name)) for name in positions if name not in aliases
    }
    recording = extract_recording(
        table, options, sources, setpoints={} if manual else constants, further=True, gains=gains
    )
    pairs = [(x.setpoint, x.output) for x in wiring.loops if x.setpoint in positions]
    notes = [note for r, y in pairs for note in unit_notes(table, positions[r], positions[y])]
    signals = {
        name: recording.signals[aliases.get(name, name)] for name in signal_names(wiring) if name in positions
    }
    unwired = set(signal_names(wiring)) - {*positions, *constants}  # a column of that name is not this signal
    signals |= {name: values for name, values in recording.signals.items() if name not in unwired}
    roles = {} if manual else {loop.name: _roles(loop) for loop in wiring.loops}
    recording = Recording(recording.time, signals, (*recording.notes, *notes))
    return Logged(recording if manual else _with_inner_setpoints(recording, wiring, gains), roles), aliases


def _with_inner_setpoints(
    recording: Recording, wiring: Wiring, gains: Mapping[str, float] | None
) -> Recording:
    """A cascade's inner set-point that was not logged comes from running the outer controller on the log."""
    missing = [x for x in wiring.written if x not in wiring.actuators and x not in recording.signals]
    if not missing:
        return recording
    from gainsafe.closed_loop.replay import replay

    rebuilt = replay(recording, wiring, dict(gains or {})).recording.signals
    note = f"The log has no column {' or '.join(map(repr, missing))}, so the outer controller supplies it."
    return Recording(
        recording.time, {**recording.signals, **{x: rebuilt[x] for x in missing}}, (*recording.notes, note)
    )


def _positions(
    spec: Spec, table: "Table", constants: Mapping[str, float], *, manual: bool
) -> Iterator[tuple[str, int]]:
    """Each signal's column. What a controller reads comes first, since its spelling has to stay."""
    from gainsafe.logs.names import find, matches

    wiring = spec.wiring
    told = [column for x in spec.loops for column in (x.setpoint, x.output, x.input, *x.signals)]
    numbered = {signal_name(n): n for n in (*told, *spec.disturbances) if isinstance(n, int)}
    unnamed = [loop.input for loop, x in zip(wiring.loops, spec.loops, strict=True) if x.input is None]
    fixed = [name for loop in wiring.loops if loop.controller for name in loop.controller.columns]
    fixed += [*spec.controller.reads, *spec.controller.writes] if spec.controller else []
    needed = [*wiring.outputs, *wiring.actuators, *wiring.disturbances] if manual else signal_names(wiring)
    found = {}
    for name in sorted(needed, key=lambda name: name not in fixed):
        if name in constants or name in unnamed:
            continue
        column: Column = numbered.get(name, name)
        try:
            found[name] = find(table, column, _role(wiring, name))
        except LogError as error:
            if name not in wiring.written or name in wiring.actuators:
                raise
            if not wiring.declared or matches(table.names, str(column)):
                raise LogError(
                    f"{error} In a cascade, the inner loop's set-point must be logged, unless every "
                    "controller is declared."
                ) from None
    yield from found.items()
    not_inputs = {position for name, position in found.items() if name not in wiring.actuators}
    for name in unnamed:
        if len(fitting := matches(table.names, "input")) == 1 and fitting[0] not in not_inputs:
            yield name, fitting[0]
        elif manual:
            raise LogError(
                f"{table.source} has no column 'input', and a test in manual mode shows nothing without it. "
                "Name the actuator's column with `input` under [[loops]]."
            )


def _role(wiring: Wiring, name: str) -> str:
    if name in wiring.outputs:
        return "output"
    if any(loop.setpoint == name for loop in wiring.loops):
        return "setpoint"
    return "input" if name in wiring.written else "signal"


def _roles(loop: Loop) -> tuple[str, str, str]:
    return loop.setpoint, loop.output, loop.input


def _own_rows(log: Log) -> Log:
    blank = np.isnan(log.output)
    if blank.mean() <= _SPARSE:
        blank &= np.isnan(log.setpoint)
    if not blank.any():
        return log
    applied = None if log.input is None else log.input[~blank]
    return Log(log.time[~blank], log.setpoint[~blank], log.output[~blank], applied, log.notes)
