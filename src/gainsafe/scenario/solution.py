"""What `solve` returns."""

from dataclasses import dataclass, field
from typing import Any, Literal

from gainsafe.log import Array

Status = Literal["certified", "too_few_scenarios", "infeasible", "unbounded", "unconverged"]


@dataclass(frozen=True, eq=False, kw_only=True)
class Solution:
    theta: Array
    cost: float
    status: Status
    reason: str  # the outcome in words and, unless certified, the next step
    risk: float  # the bound reached; 1 where the solve failed
    beta: float
    scenarios: int
    support: int
    worst_scenario: Any  # the one with the highest constraint at `theta`
    worst_value: float
    support_scenarios: Any = field(repr=False)  # stacked, in the order they were picked

    @property
    def certified(self) -> bool:
        """With confidence 1 - beta, a new scenario passes with probability at least 1 - risk."""
        return self.status == "certified"
