"""Runs closed loops sample by sample, with every limit of their controllers."""

from collections import deque
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from gainsafe.closed_loop.control import Control, Stage
from gainsafe.controllers.multivariable import MultivariableLaw
from gainsafe.controllers.pid_law import PidLaw
from gainsafe.controllers.wiring import Wiring
from gainsafe.log import Array, Mask
from gainsafe.signals.filters import multiply
from gainsafe.signals.systems import Running

_ROUNDING = 1e-4  # of an input: a law that misses it by less is in the right state, with no limit at work


@dataclass(frozen=True)
class Test:
    """What a machine is asked to do, from rest."""

    __test__ = False  # whatever pytest makes of the name

    references: Mapping[str, Array]  # the outer set-points, and whatever else the controllers read
    levels: Mapping[str, float]  # of each output at rest, and of each input before any error

    def __len__(self) -> int:
        return len(next(iter(self.references.values())))

    def level(self, name: str) -> float:
        return self.levels[name] if name in self.levels else float(self.references[name][0])

    def origins(self, wiring: Wiring, stage: Stage) -> list[float]:
        """What a controller has been reading at rest: each set-point stood at its output."""
        reads = stage.block.reads
        followers = {loop.setpoint: loop.output for loop in wiring.loops if loop.output in reads}
        return [self.level(followers.get(name, name)) for name in reads]

    def rests(self, control: Control) -> list[list[float]]:
        """What each stage has been writing. Of several that add up, the first holds the level."""
        left = dict(self.levels)
        return [[left.pop(name, 0.0) for name in stage.block.writes] for stage in control.stages]


class RunningPlant(Protocol):
    outputs: Array  # (outputs, candidates, plants): the present sample, as changes from rest

    def step(self, inputs: Array) -> None: ...


class Stepper:
    """`signals` and `writes` hold what has been run so far, in the signals' own units, with time first."""

    def __init__(
        self, control: Control, test: Test, plant: RunningPlant, outputs: Sequence[str], inputs: Sequence[str]
    ) -> None:
        self._plant, self._outputs, self._inputs, self._length = plant, outputs, inputs, len(test)
        self._references = test.references
        self._levels = [
            np.array([test.levels[name] for name in names])[:, None, None] for names in (outputs, inputs)
        ]
        shape = plant.outputs.shape[1:]
        self._stages = [
            _RunningStage(stage, test.origins(control.wiring, stage), rests, shape)
            for stage, rests in zip(control.stages, test.rests(control), strict=True)
        ]
        self.signals = {name: np.empty((len(test), *shape)) for name in (*outputs, *control.wiring.written)}
        self.writes = [np.empty((len(stage.block.writes), len(test), *shape)) for stage in control.stages]
        self.done = 0

    def advance(self, until: int) -> None:
        for k in range(self.done, min(until, self._length)):
            now: dict[str, Any] = {name: x[k] for name, x in self._references.items()}
            now.update(zip(self._outputs, self._plant.outputs + self._levels[0], strict=True))
            for stage, writes in zip(self._stages, self.writes, strict=True):
                stage.step(now, writes[:, k])
            for name, signal in self.signals.items():
                signal[k] = now[name]
            self._plant.step(np.array([now[name] for name in self._inputs]) - self._levels[1])
            self.done = k + 1

    def skip(self, until: int, signals: Mapping[str, Array], writes: Sequence[Array], watched: Mask) -> None:
        """Takes the samples up to `until` from a solution with time last, if each law can resume there."""
        rows, states = slice(self.done, until), []
        for name, signal in self.signals.items():
            signal[rows] = np.moveaxis(signals[name][..., rows], -1, 0)
        for running, own, known in zip(self._stages, self.writes, writes, strict=True):
            own[:, rows] = np.moveaxis(known[..., rows], -1, 1)
            reads = [self._signal(name)[rows] for name in running.stage.block.reads]
            states.append(running.caught_up(own[0, rows], reads, watched))
        if any(state is None for state in states):
            return
        for running, own, state in zip(self._stages, self.writes, states, strict=True):
            running.take_up(state, own[:, rows])
        assert isinstance(self._plant, Running)
        self._plant.skip(
            *(
                np.stack([self.signals[name][rows] for name in names], axis=1) - levels
                for names, levels in zip((self._outputs, self._inputs), self._levels, strict=True)
            )
        )
        self.done = until

    def finish(self, names: Collection[str]) -> dict[str, Array]:
        """These signals over the whole test, with time last."""
        self.advance(self._length)
        return {name: np.ascontiguousarray(_time_last(self.signals[name], 0)) for name in names}

    def residuals(self, first: int) -> list[Array]:
        """(writes, candidates, plants, samples): by how much each stage has broken its linear equation.

        The samples are those from `first` to the present.
        """
        found = []
        for running, writes in zip(self._stages, self.writes, strict=True):
            denominator, numerators = running.stage.equations
            rows = slice(max(first - denominator.shape[-1], 0), self.done)
            total = multiply(denominator, _time_last(writes[:, rows], 1) - running.rests[:, None, None, None])
            for j, name in enumerate(running.stage.block.reads):
                read = _time_last(self._signal(name)[rows], 0) - running.origins[j]
                total -= multiply(numerators[..., j, :].transpose(2, 0, 1, 3), read)
            found.append(total[..., first - rows.start :])
        return found

    def was_limited(self, watched: Mask, samples: int) -> bool:
        """Whether any watched loop was off its linear law within this many samples."""
        first = max(self.done - samples, 0)
        for residual, writes in zip(self.residuals(first), self.writes, strict=True):
            size = abs(writes[:, first : self.done][..., watched]).max(initial=0.0)
            if (abs(residual[:, watched]) > _ROUNDING * size).any():
                return True
        return False

    def _signal(self, name: str) -> Array:
        return self.signals[name] if name in self.signals else self._references[name]


def _time_last(signal: Array, axis: int) -> Array:
    return signal.transpose(*range(axis), *range(axis + 1, signal.ndim), axis)


class _RunningStage:
    def __init__(
        self, stage: Stage, origins: list[float], rests: list[float], shape: tuple[int, ...]
    ) -> None:
        self.stage, self.origins, self.rests = stage, np.array(origins), np.array(rests)
        self._law: Any = stage.law
        if isinstance(stage.law, MultivariableLaw):  # it runs on changes from rest
            low, high = stage.law.input_limits or (-np.inf, np.inf)
            self._law = replace(self._law, input_limits=(low - self.rests, high - self.rests))
            self._state: Any = np.zeros((*shape, stage.law.order))
        else:
            levels: list[Any] = [*origins[:2], np.full(shape, rests[0]), *origins[2:]]
            self._state = stage.law.rest(*levels)
        self._held = deque([self.rests[:, None, None]] * stage.hold, stage.hold) if stage.hold > 1 else None

    def caught_up(self, inputs: Array, reads: Sequence[Array], watched: Mask) -> Any:
        """The state after these samples within the limits, or None if they do not show it."""
        if not isinstance(self._law, PidLaw):
            return None
        state, miss = self._law.caught_up(self._state, inputs, *reads)
        return state if (abs(miss) <= _ROUNDING * abs(inputs).max(axis=0))[watched].all() else None

    def take_up(self, state: Any, writes: Array) -> None:
        self._state = state
        if self._held is not None:
            self._held.extend(writes[:, -self.stage.hold :].swapaxes(0, 1))

    def step(self, now: dict[str, Any], writes: Array) -> None:
        """Reads from `now`, and adds its writes to it."""
        reads = [now[name] for name in self.stage.block.reads]
        if isinstance(self._law, MultivariableLaw):
            changes = np.stack([np.broadcast_to(x, writes.shape[1:]) for x in reads], axis=-1) - self.origins
            self._state, given = self._law.step(self._state, changes)
            writes[:] = np.moveaxis(given + self.rests, -1, 0)
        else:
            self._state, writes[0] = self._law.step(self._state, *reads)
        if self._held is not None:
            self._held.append(writes)
            writes = sum(self._held, np.zeros(1)) / len(self._held)
        for name, value in zip(self.stage.block.writes, writes, strict=True):
            now[name] = now[name] + value if name in now else value
