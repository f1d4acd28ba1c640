"""Measures a real log: clean it, smooth it, find its steps, then apply the formulas."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gainsafe.log import Array, Log
from gainsafe.metrics import plausibility
from gainsafe.metrics.cleaning import Cleaned, Indices, clean
from gainsafe.metrics.noise import Sensor, denoise
from gainsafe.metrics.response import STEP_METRICS, response_metrics, saturated
from gainsafe.metrics.stability import diverges, sustained_oscillation, turning_points
from gainsafe.metrics.steps import SETTLING_BAND, Step, locate_steps
from gainsafe.metrics.uncertainty import metric_noise

Metrics = dict[str, float | None]  # None: it never rose, or never settled


@dataclass(frozen=True, eq=False, kw_only=True)
class Measurement:
    metrics: Metrics
    steps: tuple[Step, ...]  # their sample numbers count in `cleaned`
    notes: tuple[str, ...]
    oscillating: bool
    unsafe: str | None  # the cause in words
    cleaned: Log  # without spikes, missing values and set-point glitches
    rows: Indices  # where each of its samples stood in the log as given
    smoothed: Array  # the cleaned output without its noise: what the metrics measure
    sensor: Sensor

    @cached_property
    def noise(self) -> dict[str, float]:
        """Each metric's standard error, from the noise in this log."""
        return metric_noise(self.cleaned, self.smoothed, self.steps, self.sensor.noise, self.metrics)

    @cached_property
    def step_metrics(self) -> tuple[Metrics, ...]:
        """The metrics of each step alone."""
        time, setpoint = self.cleaned.time, self.cleaned.setpoint
        return tuple(
            _plain(
                response_metrics(
                    time[: step.stop],
                    setpoint[: step.stop],
                    self.smoothed[: step.stop],
                    steps=[step],
                    names=(*STEP_METRICS, "iae"),
                )
            )
            for step in self.steps
        )


def measure(log: Log, *, input_limits: tuple[float, float] | None = None) -> Measurement:
    """Raises LogError where the metrics would mislead: no response, swapped columns, too few samples."""
    cleaned = clean(log)
    log = cleaned.log
    smooth = denoise(log.output, cleaned.sensor.noise)
    steps = locate_steps(cleaned, smooth)
    plausibility.check_response(cleaned, smooth, steps)
    plausibility.check_roles(cleaned, steps)

    divergence, oscillation = _instability(cleaned, smooth, steps)
    unsafe = divergence or oscillation
    notes = [*log.notes, *([] if unsafe else plausibility.check_sampling(cleaned, smooth, steps))]

    limits = input_limits or plausibility.guess_input_limits(log, steps)
    metrics = _plain(
        response_metrics(log.time, log.setpoint, smooth, log.input, steps=steps, input_limits=limits)
    )
    if unsafe and steps:
        metrics["settling_time"] = None
    return Measurement(
        metrics=metrics,
        steps=steps,
        notes=(*notes, *_describe(log, steps, metrics, limits)),
        oscillating=oscillation is not None,
        unsafe=unsafe,
        cleaned=log,
        rows=cleaned.rows,
        smoothed=smooth,
        sensor=cleaned.sensor,
    )


def _plain(metrics: Mapping[str, Array]) -> Metrics:
    return {name: float(value) if np.isfinite(value) else None for name, value in metrics.items()}


def _instability(cleaned: Cleaned, smooth: Array, steps: Sequence[Step]) -> tuple[str | None, str | None]:
    """The first divergence and the first sustained oscillation, in words."""
    log, sensor = cleaned.log, cleaned.sensor
    error, raw = log.setpoint - smooth, log.setpoint - log.output
    spans = [(slice(step.start, step.stop), abs(step.size), True) for step in steps]
    if not steps or len(error) - steps[-1].stop > 20:
        rest = slice(steps[-1].stop if steps else 0, len(error))
        at_first = np.abs(error[rest][: len(error[rest]) // 4 + 1]).max()
        spans.append((rest, float(max(np.ptp(log.setpoint), at_first)), False))

    divergence = oscillation = None
    for span, scale, stepped in spans:
        time = log.time[span]
        if not divergence and diverges(time, error[span], scale, sensor, stepped=stepped):
            divergence = (
                f"divergence: the error grows to {np.abs(error[span][len(time) // 2 :]).max():.3g} "
                f"by {time[-1]:.6g} s"
            )
        cycle = None if oscillation else sustained_oscillation(time, error[span], raw[span], scale, sensor)
        if cycle and not stepped:  # an error that swings with a moving set-point is only lag
            commanded = len(turning_points(log.setpoint[span], SETTLING_BAND * scale))
            cycle = cycle if 4 * commanded < 2 * (time[-1] - time[0]) / cycle.period else None
        if cycle:
            oscillation = (
                f"sustained oscillation: ±{cycle.amplitude:.3g} with a period of {cycle.period:.3g} s, "
                f"still going at {time[-1]:.6g} s"
            )
    return divergence, oscillation


def _describe(
    log: Log, steps: Sequence[Step], metrics: Metrics, limits: tuple[float, float] | None
) -> list[str]:
    if not steps:
        return ["There is no set-point step, so only the tracking error is measured."]
    notes = []
    first = steps[0]
    if first.start and abs(log.setpoint[0] - log.output[0]) > 5 * first.band * abs(first.size):
        notes.append(f"The warm-up before the first step, at {first.time:.6g} s, is not scored.")
    if steps[-1].stop < len(log.time):
        notes.append(
            f"There is no whole step from {log.time[steps[-1].stop]:.6g} s on; only the tracking error "
            "counts there."
        )
    band = max(step.band for step in steps)
    if band > SETTLING_BAND:
        notes.append(f"The sensor cannot resolve 2% of the step, so the settling band is {100 * band:.2g}%.")
    which = "a step" if len(steps) > 1 else "the step"
    if metrics["rise_time"] is None:
        notes.append(f"The output never reached 90% of {which}.")
    if (metrics["steady_state_error"] or 0) > 50:
        notes.append(
            f"The output ends more than half of {which} from the set-point. If that column is really the "
            "actuator's command (open loop), or is in another unit, these metrics mean nothing."
        )
    if metrics["settling_time"] is None:
        notes.append(f"The output did not settle after {which}.")
    if log.input is not None and limits:
        for step in steps:
            ending = log.input[(step.start + step.stop) // 2 : step.stop]
            if saturated(ending, limits).mean() > 0.9:
                notes.append(
                    f"The input stays saturated at its limit of {np.median(ending):.6g} after the step at "
                    f"{step.time:.6g} s, so that step shows the actuator more than the gains."
                )
                break
    return notes
