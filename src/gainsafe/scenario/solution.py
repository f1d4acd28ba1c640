"""What `solve` returns."""

from dataclasses import dataclass, field
from typing import Any, Literal

from gainsafe.log import Array

SolutionStatus = Literal["certified", "too_few_scenarios", "infeasible", "unbounded", "unconverged"]


@dataclass(frozen=True, eq=False, kw_only=True)
class Solution:
    """What `solve` found.

    Attributes:
        theta, cost: The parameters, in the start's shape, and their cost.
        status: "certified"; "too_few_scenarios" if all pass but the bound is above the risk asked for;
            "infeasible"; "unbounded" if the cost keeps falling; or "unconverged".
        reason: The outcome in words and, unless certified, the next step.
        risk: The bound reached on the chance that a new scenario fails; 1 where the solve failed.
        beta: The chance that this bound is itself wrong.
        scenarios, support: How many were drawn, and how many the parameters rest on.
        worst_scenario, worst_value: The one with the highest constraint at `theta`, and that value.
        support_scenarios: Stacked, in the order in which they were picked.
    """

    theta: Array
    cost: float
    status: SolutionStatus
    reason: str
    risk: float
    beta: float
    scenarios: int
    support: int
    worst_scenario: Any
    worst_value: float
    support_scenarios: Any = field(repr=False)

    @property
    def certified(self) -> bool:
        """With confidence 1 - beta, a new scenario passes with probability at least 1 - risk."""
        return self.status == "certified"
