"""Goes through a wiring's inputs in order, checking those that were logged and rebuilding the others."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from gainsafe.closed_loop.replay.checks import InputCheck
from gainsafe.closed_loop.replay.clock import controller_clock, row_positions
from gainsafe.closed_loop.replay.comparison import InputComparison
from gainsafe.closed_loop.replay.fitting import Fit
from gainsafe.closed_loop.replay.logged import MIN_ROWS, LoggedSignals
from gainsafe.closed_loop.replay.on_off import as_duty
from gainsafe.closed_loop.replay.part import Part
from gainsafe.closed_loop.replay.swings import moved
from gainsafe.closed_loop.replay.verdict import check_input
from gainsafe.controllers.wiring import Block, Wiring
from gainsafe.errors import LogError
from gainsafe.log import Array
from gainsafe.signals import Recording
from gainsafe.space import Params

_KEPT = 4  # replays of one recording; a study needs one, and the rest are from specs since edited


@dataclass(frozen=True)
class Replay:
    """`recording` holds every input: a missing one is rebuilt, and one that was logged late is put back."""

    recording: Recording
    inputs: Mapping[str, InputCheck] = field(default_factory=dict)
    replayed: Mapping[str, Array] = field(default_factory=dict)  # each checked input, by its controllers
    unlimited: Mapping[str, Array] = field(default_factory=dict)  # the same with no limits, and at any level


_replays: WeakKeyDictionary[Recording, list[tuple[Any, Replay]]] = WeakKeyDictionary()


def replay(recording: Recording, wiring: Wiring, params: Params) -> Replay:
    """Checks each logged input against the controllers that write it, and rebuilds the others.

    An input that a loop with no declared controller writes is left as it is, unchecked.
    """
    known, key = _replays.setdefault(recording, []), (wiring, dict(params))
    for other, found in known:
        if other == key:
            return found
    with np.errstate(all="ignore"):  # a run that diverged overflows
        found = _Replayer(recording, wiring, params).result()
    known[:] = [(key, found), *known[: _KEPT - 1]]
    return found


class _Replayer:
    """One replay. `signals` gains each input as it is rebuilt, for the controllers inside it to read."""

    def __init__(self, recording: Recording, wiring: Wiring, params: Params) -> None:
        self.recording, self.wiring, self.params = recording, wiring, params
        self.signals = {name: x for name, x in recording.signals.items() if np.isfinite(x).any()}
        self.checks: dict[str, InputCheck] = {}
        self.replayed: dict[str, Array] = {}
        self.unlimited: dict[str, Array] = {}

    def result(self) -> Replay:
        for name in self.wiring.written_in_order:
            served = self.wiring.multivariable and name in self.wiring.multivariable.writes
            if not served and not all(loop.controller for loop in self.wiring.loops if loop.input == name):
                self.checks[name] = InputCheck(name in self.signals)
            else:
                self.checks[name] = self._check(name) if name in self.signals else self._rebuild(name)
        # A new recording, even if nothing changed: the cache must not hold its own key.
        return Replay(
            replace(self.recording, signals={**self.recording.signals, **self.signals}),
            self.checks,
            self.replayed,
            self.unlimited,
        )

    def _check(self, name: str) -> InputCheck:
        """Compares a logged input with its controllers."""
        if np.isfinite(self.signals[name]).sum() < MIN_ROWS:
            return InputCheck(True, rest=float(self.signals[name][np.isfinite(self.signals[name])][0]))
        writers = self._writers(name)
        if len(writers) == 1 and (period := getattr(writers[0].controller, "pwm_period", None)):
            (part,) = self._parts(name, self._logged(name))
            self.signals[name] = as_duty(self.recording.time, self.signals[name], part, period)
        logged = self._logged(name)
        if logged.seen.sum() < MIN_ROWS:
            return InputCheck(True, rest=float(logged.filled(name)[0]))
        check, fit = check_input(self._comparison(name, logged))
        if check.mismatch and (tidy := logged.without_spikes()):  # a logger's own glitch, it may be
            check, fit = min(
                (check, fit), check_input(self._comparison(name, tidy)), key=lambda one: bool(one[0].mismatch)
            )
        self.replayed[name], self.unlimited[name] = fit.replayed, fit.comparison.unlimited(fit.factor)
        if check.delay:
            self.signals[name] = moved(self.signals[name], check.delay)
        if not check.mismatch:
            self._level_rebuilt(fit)
        return check

    def _level_rebuilt(self, fit: Fit) -> None:
        """An inner loop's integral shows the level of a set-point that was not logged."""
        for name, weight in zip(fit.comparison.rebuilt, fit.unknowns, strict=False):
            self.signals[name] = self.signals[name] + weight / fit.factor
            self.checks[name] = replace(self.checks[name], rest=self.checks[name].rest + weight / fit.factor)

    def _rebuild(self, name: str) -> InputCheck:
        """Runs the controllers of an input that was not logged."""
        if len(self.recording.time) < 2:
            self.signals[name] = np.zeros(len(self.recording.time))
            return InputCheck(False)
        logged = self._logged(name)
        parts = self._parts(name, logged.without_spikes() or logged)
        rests = [self._assumed_rest(name, part) for part in parts]
        self.signals[name] = np.sum(
            [part.input(rest) for part, rest in zip(parts, rests, strict=True)], axis=0
        )
        return InputCheck(False, rest=sum(rests))

    def _assumed_rest(self, name: str, part: Part) -> float:
        """The input before any error, where the log lacks it.

        It is that of an empty integral, unless the loop starts at rest: an inner loop then sits at its
        set-point, and an actuator between its limits.
        """
        low, high = part.limits
        errors = abs(part.signals[0] - part.origins[0])
        at_rest = errors[0] < 0.1 * errors.max()
        inner = [
            self.signals[x.output]
            for x in self.wiring.loops
            if x.setpoint == name and x.output in self.signals
        ]
        if inner and at_rest and part.integrates:
            return float(np.clip(inner[0][np.isfinite(inner[0])][0], low, high))
        if at_rest and not low < part.natural_rest < high and np.isfinite(high - low):
            return (low + high) / 2
        return float(np.clip(part.natural_rest, low, high))

    def _writers(self, name: str) -> list[Block]:
        return [block for block in self.wiring.blocks if name in block.writes]

    def _logged(self, name: str) -> LoggedSignals:
        reads = [read for block in self._writers(name) for read in block.reads]
        if missing := [read for read in reads if read not in self.signals]:
            raise LogError(
                f"The log has no values of {missing[0]!r}, which a controller reads. Log that column."
            )
        loops = tuple(x for x in self.wiring.loops if x.setpoint in reads and x.output in reads)
        signals = {read: self.signals[read] for read in (*reads, name) if read in self.signals}
        return LoggedSignals(self.recording.time, signals, loops, name)

    def _comparison(self, name: str, logged: LoggedSignals) -> InputComparison:
        parts = self._parts(name, logged)
        read = (read for part in parts if part.integrates for read in part.names if read in self.checks)
        rebuilt = tuple(dict.fromkeys(one for one in read if not self.checks[one].logged))
        return InputComparison(parts, logged.filled(name), logged.seen, rebuilt)

    def _parts(self, name: str, logged: LoggedSignals) -> tuple[Part, ...]:
        """Each controller that writes this input, on its own clock."""
        positions, spacing = row_positions(self.recording.time)
        parts = []
        for block in self._writers(name):
            signals = tuple(map(logged.filled, block.reads))
            own = [x for x in logged.loops if x.controller is block.controller and x.output in block.reads]
            followers = {x.setpoint: x.output for x in own or logged.loops if x.output in block.reads}
            origins = tuple(float(signals[block.reads.index(followers.get(x, x))][0]) for x in block.reads)
            dt = block.controller.law(self.params, dt=spacing).dt
            clock = controller_clock(positions, spacing, dt, self.signals.get(name, signals[0]))
            write = block.writes.index(name)
            parts.append(
                Part(block.controller, self.params, write, block.reads, signals, origins, clock, spacing)
            )
        return tuple(parts)
