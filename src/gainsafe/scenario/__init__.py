"""Scenario optimisation: minimise a cost under a random constraint, and bound the risk of breaking it.

The bounds need SciPy alone. JAX is loaded with `solve`, on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gainsafe.scenario.bounds import risk_bound, scenarios_needed
from gainsafe.scenario.solution import Solution

if TYPE_CHECKING:
    from gainsafe.scenario.solver import solve

__all__ = ["Solution", "risk_bound", "scenarios_needed", "solve"]


def __getattr__(name: str) -> Any:
    if name == "solve":
        return import_module("gainsafe.scenario.solver").solve
    raise AttributeError(f"module 'gainsafe.scenario' has no attribute {name!r}")
