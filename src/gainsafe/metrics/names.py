"""The built-in metrics: their names, units, and how several steps or loops make one value."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Literal

import numpy as np

Metrics = dict[str, float | None]  # by name; None where the output never rose or never settled


@dataclass(frozen=True)
class Metric:
    """What a metric means, and how the values of several loops make one."""

    unit: str  # y is the output's unit, u the input's
    description: str
    across_loops: Literal["worst", "sum", "mean", "least"] = "worst"


METRICS: dict[str, Metric] = {
    "rise_time": Metric("s", "Time from 10% to 90% of the step"),
    "settling_time": Metric("s", "Time until the output stays within 2% of the step from the set-point"),
    "overshoot": Metric("%", "Furthest the output goes past the set-point"),
    "undershoot": Metric("%", "Furthest the output first goes the wrong way"),
    "steady_state_error": Metric("%", "Offset of the mean output over the step's last tenth"),
    "oscillations": Metric("", "Swings outside the settling band after the rise"),
    "iae": Metric("y·s", "Integral of the absolute error", "sum"),
    "ise": Metric("y²·s", "Integral of the squared error", "sum"),
    "itae": Metric("y·s²", "Integral of the absolute error times the time since the step", "sum"),
    "rms_error": Metric("y", "Root-mean-square error"),
    "max_error": Metric("y", "Largest absolute error"),
    "control_effort": Metric("u²·s", "Integral of the input's squared change from its rest level", "sum"),
    "input_travel": Metric("u", "Total distance that the input moves", "sum"),
    "saturation_time": Metric("s", "Time with the input at a limit", "sum"),
    "damping": Metric("", "Damping ratio of the least damped mode in the output or the input", "least"),
    "score": Metric("", "The quadrotor paper's P; higher is better", "mean"),
    "gentle_score": Metric("", "P for runs under disturbance; higher is better", "mean"),
}

# No log shows these: they come from the model of the plant, for the machine as a whole.
MODELLED: dict[str, Metric] = {
    "peak_sensitivity": Metric("", "Highest sensitivity at any input, with all other loops closed"),
    "gain_margin": Metric("", "Least factor of gain, at any input, that makes the whole unstable"),
    "phase_margin": Metric("°", "Least phase lag, at any input, that makes the whole unstable"),
    "delay_margin": Metric("s", "Least delay, at any input, that makes the whole unstable"),
    "bandwidth": Metric("Hz", "Frequency at which the set-point response has fallen by 3 dB"),
    "load_iae": Metric("y·s/u", "IAE after a unit step at the plant's input", "sum"),
    "input_noise": Metric("u", "Standard deviation of the input that the sensor's noise causes"),
    "balanced": Metric("", "Geometric mean of the tracking error and load_iae"),
}


def metric_key(loop: str, metric: str) -> str:
    """The study's name for one loop's metric, such as "x.iae". A lone loop has no name."""
    return f"{loop}.{metric}" if loop else metric


def split_key(key: str) -> tuple[str, str]:
    """The loop and the metric of such a name. The loop is empty where the name covers them all."""
    loop, _, metric = key.rpartition(".")
    return loop, metric


def combine(per_loop: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """One flat dict from `per_loop`, which holds each loop's metrics under its name.

    "x.iae" is loop x's metric, and "iae" combines the loops that have it. Values are floats or arrays.
    None (it never settled or rose) in any loop makes the whole None.

    >>> combine({"x": {"iae": 1.0}, "y": {"iae": 2.0}})
    {'iae': 3.0, 'x.iae': 1.0, 'y.iae': 2.0}
    """
    flat: dict[str, Any] = {}
    by_metric: dict[str, list[Any]] = {}
    for loop, metrics in per_loop.items():
        for name, value in metrics.items():
            by_metric.setdefault(name, []).append(value)
            if loop:
                flat[metric_key(loop, name)] = value
    return {name: _across_loops(name, values) for name, values in by_metric.items()} | flat


def combine_noise(
    metrics: Mapping[str, Mapping[str, Any]], noise: Mapping[str, Mapping[str, float]]
) -> dict[str, float]:
    """The standard errors of `combine(metrics)`. Where one loop's value stands for all, so does its error."""
    flat = combine(noise)
    for name in {name for errors in noise.values() for name in errors}:
        if pick := {"worst": max, "least": min}.get(_rule(name)):
            flat[name] = pick((metrics[x][name], noise[x][name]) for x in noise if name in noise[x])[1]
    return flat


def _rule(name: str) -> str:
    return METRICS[name].across_loops if name in METRICS else "worst"


def _across_loops(name: str, values: Sequence[Any]) -> Any:
    if any(value is None for value in values):
        return None
    rule = _rule(name)
    whole = reduce({"worst": np.maximum, "least": np.minimum}.get(rule, np.add), values)
    if rule == "mean":
        whole = whole / len(values)
    return float(whole) if np.ndim(whole) == 0 else whole
