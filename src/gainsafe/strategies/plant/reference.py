"""The one test that all candidates are compared on: a repeat of the first log or, with none, a step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gainsafe.closed_loop.stepping import Test
from gainsafe.controllers.wiring import Wiring
from gainsafe.identification.posterior import Posterior
from gainsafe.identification.resampling import Segment
from gainsafe.log import Array, Log
from gainsafe.metrics import Step, find_steps, first_scored_time
from gainsafe.signals.filters import held

_WHOLE = 4000  # samples up to which a log is repeated whole; a longer one only until each set-point has moved
_LONGEST = 12_000  # samples in any test: 256 scenarios of it take 25 MB for each signal
_LEAD_IN = 20  # samples of rest before a step
_BEYOND = 4  # times its length for which a response is followed, where the log ends before it does
_SAME_SETPOINT = 0.1  # of its range: logs within this of each other are repeats


@dataclass(frozen=True)
class Reference:
    test: Test
    dt: float
    scored: int  # samples that a trial logs; the test runs on if that log ended too soon
    steps: Mapping[str, tuple[Step, ...]]  # by loop
    first: int | None  # the first scored sample, where there are several loops
    rows: slice  # the part of a segment that it repeats
    repeats: Sequence[int] = ()  # the segments that have its set-points there; none for a made-up step
    windowed: bool = False  # it repeats only a part of the log

    @cached_property
    def time(self) -> Array:
        return self.dt * np.arange(len(self.test), dtype=float)


def reference_of(posterior: Posterior, wiring: Wiring, *, closed: bool, incomplete: bool) -> Reference:
    """`closed`: the first segment ran in closed loop. `incomplete`: it ended before its response did."""
    segment, dt = posterior.segments[0], posterior.dt
    outer = [(loop.setpoint, loop.output) for loop in wiring.outermost]
    if not closed:
        return _steps_in_turn(segment, wiring, dt)
    rows = _window(segment, [name for name, _ in posterior.roles.setpoints])
    levels = {name: segment.levels[name] for name in (*posterior.roles.outputs, *wiring.written)}
    if rows.start:
        levels = {name: float(segment.signals[name][rows][:_LEAD_IN].mean()) for name in levels}
    scored = rows.stop - rows.start
    length = min(_BEYOND * scored, max(_WHOLE, scored)) if incomplete else scored
    test = Test({name: held(segment.signals[name][rows], length) for name in wiring.references}, levels)

    time = dt * np.arange(scored, dtype=float)
    logs = {
        (setpoint, output): Log(time, segment.signals[setpoint][rows], segment.signals[output][rows])
        for setpoint, output in posterior.roles.setpoints
    }
    steps = {
        loop.name: tuple(replace(x, stop=length) if x.stop == scored else x for x in find_steps(logs[pair]))
        for loop, pair in zip(wiring.outermost, outer, strict=True)
    }
    several = len(logs) > 1 or len(wiring.loops) > 1
    first = round(first_scored_time(*logs.values()) / dt) if several else None
    repeats = [k for k, other in enumerate(posterior.segments) if _repeats(other, segment, rows, outer)]
    return Reference(test, dt, scored, steps, first, rows, repeats, scored < len(segment))


def _window(segment: Segment, setpoints: Sequence[str]) -> slice:
    if len(segment) <= _WHOLE:
        return slice(0, len(segment))
    start = max(segment.lead_in - _WHOLE // 20, 0)
    moves = [abs(segment.signals[name] - segment.signals[name][0]) for name in setpoints]
    last = max(int(np.argmax(x > 0.1 * x.max())) for x in moves)
    return slice(start, min(max(last, start) + 3 * _WHOLE // 4, start + _LONGEST, len(segment)))


def _repeats(other: Segment, segment: Segment, rows: slice, outer: Sequence[tuple[str, str]]) -> bool:
    if len(other) < 0.95 * rows.stop or any(setpoint not in other.signals for setpoint, _ in outer):
        return False
    for setpoint, output in outer:
        ours, theirs = (
            held(x.signals[setpoint][rows] - x.levels[output], rows.stop - rows.start)
            for x in (other, segment)
        )
        if abs(ours - theirs).max() > _SAME_SETPOINT * max(
            abs(theirs).max(), np.ptp(segment.signals[output])
        ):
            return False
    return True


def _steps_in_turn(segment: Segment, wiring: Wiring, dt: float) -> Reference:
    """Each set-point steps by half as far as its output moved in the manual test, for as long as that ran."""
    each = min(len(segment), _WHOLE // len(wiring.outermost))
    length, steps = _LEAD_IN + each * len(wiring.outermost), {}
    levels = {name: segment.levels[name] for name in (*wiring.outputs, *wiring.actuators)}
    levels |= {loop.setpoint: levels[loop.output] for loop in wiring.loops if loop.setpoint in wiring.written}
    references = {name: np.full(length, segment.levels.get(name, 0.0)) for name in wiring.references}
    for k, loop in enumerate(wiring.outermost):
        moved, start, level = segment.change(loop.output), _LEAD_IN + k * each, levels[loop.output]
        size = float(moved[np.argmax(abs(moved))]) / 2 or 1.0
        references[loop.setpoint] = level + size * (np.arange(length) >= start)
        steps[loop.name] = (Step(start, length, start * dt, level, level + size),)
    return Reference(Test(references, levels), dt, length, steps, _LEAD_IN, slice(0, length))
