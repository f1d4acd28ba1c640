"""What a PID's integral does while the input is at a limit."""

from collections.abc import Callable
from types import ModuleType
from typing import Literal, NamedTuple

from gainsafe.controllers.laws import Value

AntiWindup = Literal["freeze", "clamp", "back_calculation", "none", "conditional", "shrink", "decay"]

COMMON = ("freeze", "clamp", "back_calculation", "none")  # what an unstated anti-windup might be


class Sample(NamedTuple):
    before: Value  # the integral, one sample ago
    after: Value  # with this sample's error taken in
    excess: Value  # the input that was wanted, less the one that was applied
    pull: Value  # the sample time over the tracking time, at most 1
    leak: float  # the same for the decay time


# The integral that is kept. "clamp" and "shrink" act before the input is known, so the law holds them.
CORRECTIONS: dict[str, Callable[[Sample, ModuleType], Value]] = {
    "freeze": lambda s, xp: xp.where(s.excess == 0, s.after, s.before),
    "conditional": lambda s, xp: xp.where(s.excess * (s.after - s.before) > 0, s.before, s.after),
    "back_calculation": lambda s, xp: s.after - s.pull * s.excess,
    "decay": lambda s, xp: xp.where(s.excess == 0, s.after, (1 - s.leak) * s.before),
}
