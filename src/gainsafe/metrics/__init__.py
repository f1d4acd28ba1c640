"""Measures of a loop's response, for real, simulated and predicted logs alike. NumPy only."""

from gainsafe.metrics.measurement import Measurement, measure
from gainsafe.metrics.names import METRICS, combine
from gainsafe.metrics.response import response_metrics
from gainsafe.metrics.steps import Step, find_steps

__all__ = ["METRICS", "Measurement", "Step", "combine", "find_steps", "measure", "response_metrics"]
