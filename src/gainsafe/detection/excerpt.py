"""Some rows of one loop's log, on which candidate PIDs are replayed."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from gainsafe.closed_loop.replay import InputCheck, Replay, replay
from gainsafe.closed_loop.replay.logged import LoggedSignals
from gainsafe.closed_loop.replay.swings import moved
from gainsafe.controllers import Pid
from gainsafe.controllers.wiring import Loop, Wiring
from gainsafe.detection.actuator import clips, possible_limits, unsaturated
from gainsafe.detection.keys import Keys
from gainsafe.log import Array, Log
from gainsafe.signals import Recording

_LEAD = 10  # an excerpt begins this fraction of its length before the set-point first moves


@dataclass(frozen=True, eq=False)
class Excerpt:
    """Rows of a log and the gains that ran. It keeps its replays, since the search repeats many."""

    log: Log
    gains: dict[str, float]  # those that ran
    _replays: dict[str, Replay] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.log.time)

    @cached_property
    def signals(self) -> LoggedSignals:
        named = {role: getattr(self.log, role) for role in ("setpoint", "output", "input")}
        return LoggedSignals(self.log.time, named, (Loop(),), "input")

    @cached_property
    def input(self) -> Array:
        """With no sample missing."""
        return self.signals.filled("input")

    @cached_property
    def possible_limits(self) -> list[float]:
        """The extremes at which the input may be clipped, whatever the controller."""
        return list(possible_limits(self.input))

    @property
    def has_free_step(self) -> bool:
        """Whether the set-point ever moves without driving the input to a limit."""
        return bool(((np.diff(self.signals.filled("setpoint")) != 0) & unsaturated(self.input)[1:]).any())

    def put_back(self, rows: int) -> "Excerpt":
        """For an input that was logged this many rows late."""
        late = self.signals.signals["input"]
        return Excerpt(replace(self.log, input=moved(late, rows)), self.gains) if rows else self

    def first(self, moves: int) -> "Excerpt":
        """From just before the set-point first moves, until the input has moved freely this many times."""
        onset = int(np.argmax(np.diff(self.signals.filled("setpoint")) != 0))
        free = np.flatnonzero((np.diff(self.input) != 0) & unsaturated(self.input)[1:]) + 1
        if len(free) < 1.5 * moves:  # too little would be spared
            return self
        before = int(np.searchsorted(free, onset))
        start = min(max(before - moves // _LEAD, 0), len(free) - moves)
        rows = slice(free[start] if start else 0, free[start + moves - 1])
        setpoint, output, input = (x[rows] for x in self.signals.signals.values())
        return Excerpt(Log(self.log.time[rows], setpoint, output, input), self.gains)

    def check(self, keys: Keys) -> InputCheck:
        """How well the PID with these keys gives the logged input."""
        return self._replay(keys).inputs["input"]

    def clipping(self, keys: Keys) -> list[float]:
        """The input's extremes at which this PID is seen to be clipped. The others are infinite."""
        found = self._replay(keys | {"input_limits": self.possible_limits})
        input = moved(self.input, found.inputs["input"].delay)
        excess = found.unlimited.get("input", input) - input
        ends = zip(self.possible_limits, (-1, 1), strict=True)
        return [end if clips(input, end, side * excess) else side * np.inf for end, side in ends]

    @cached_property
    def _recording(self) -> Recording:
        return Recording(self.log.time, self.signals.signals)

    def _replay(self, keys: Keys) -> Replay:
        if (key := repr(pid := Pid(**keys))) not in self._replays:
            self._replays[key] = replay(self._recording, Wiring((Loop(controller=pid),)), self.gains)
        return self._replays[key]
