"""Measures of a loop's response, for real, simulated and predicted logs alike. NumPy only."""

from gainsafe.metrics.measurement import Measurement, measure
from gainsafe.metrics.names import METRICS, combine
from gainsafe.metrics.response import response_metrics
from gainsafe.metrics.stability import Damping, damping, instability
from gainsafe.metrics.steps import Step, find_steps, first_scored_time

__all__ = [
    "METRICS",
    "Damping",
    "Measurement",
    "Step",
    "combine",
    "damping",
    "find_steps",
    "first_scored_time",
    "instability",
    "measure",
    "response_metrics",
]
