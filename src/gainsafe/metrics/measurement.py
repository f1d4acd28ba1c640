"""Measures a real log: clean it, smooth it, find its steps, then apply the formulas."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gainsafe.errors import LogError
from gainsafe.log import Array, Log
from gainsafe.metrics import plausibility
from gainsafe.metrics.cleaning import Cleaned, clean, hold
from gainsafe.metrics.completeness import find_hidden
from gainsafe.metrics.noise import Sensor
from gainsafe.metrics.notes import describe
from gainsafe.metrics.response import STEP_METRICS, response_metrics
from gainsafe.metrics.spikes import Indices, runs
from gainsafe.metrics.stability import Damping
from gainsafe.metrics.steps import Step, locate_steps
from gainsafe.metrics.uncertainty import metric_noise
from gainsafe.metrics.verdict import judge

Metrics = dict[str, float | None]  # None: it never rose, or never settled


@dataclass(frozen=True, eq=False, kw_only=True)
class Measurement:
    metrics: Metrics
    steps: tuple[Step, ...]  # their sample numbers count in `cleaned`
    notes: tuple[str, ...]
    oscillating: bool
    unsafe: str | None  # the cause in words
    incomplete: frozenset[str]  # metrics that may be worse than this log can show; a note says why
    cleaned: Log  # without spikes, missing values and set-point glitches
    rows: Indices  # where each of its samples stood in the log as given
    clock: Array  # each sample's time in the log as given
    first: int  # the sample at which the tracking metrics start
    smoothed: Array  # the cleaned output without its noise: what the metrics measure
    sensor: Sensor
    turn: float | None  # of an output that wraps; `cleaned` is unwrapped
    damping: Damping

    @cached_property
    def noise(self) -> dict[str, float]:
        """Each metric's standard error, from the noise in this log."""
        names = [name for name, value in self.metrics.items() if value is not None]
        spread = metric_noise(self.cleaned, self.smoothed, self.steps, self.sensor.density, names, self.first)
        return spread | {"damping": self.damping.error}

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


def measure(
    log: Log,
    *,
    input_limits: tuple[float, float] | None = None,
    scored_from: float | None = None,
    inner: bool = False,
    references: Sequence[Array] = (),
) -> Measurement:
    """Raises LogError where the metrics would mislead: no response, swapped columns, too few samples.

    `scored_from` is the time at which the tracking metrics start, by default that of the first step.
    `inner` marks a loop whose set-point is another controller's output: it has no steps and no refusals.
    `references` are the run's outer set-points and logged disturbances, on the log's clock.
    """
    cleaned = clean(log)
    log = cleaned.log
    smooth = cleaned.sensor.smooth(log.output)
    steps = () if inner else locate_steps(cleaned, smooth)
    references = [hold(reference[cleaned.rows]) for reference in references]
    first = _first_sample(cleaned, steps, scored_from)
    bystander = not steps and np.ptp(log.setpoint) == 0 and (first or any(np.ptp(x) for x in references))
    checked = not inner and not bystander
    if checked:
        plausibility.check_response(cleaned, smooth, steps)
        plausibility.check_roles(cleaned, steps)

    verdict = judge(cleaned, smooth, steps, references, inner=inner)
    notes = list(log.notes)
    if checked and not verdict.unsafe:
        notes += plausibility.check_sampling(cleaned, smooth, steps)

    limits = input_limits or plausibility.guess_input_limits(log, steps)
    metrics = _plain(
        response_metrics(
            log.time, log.setpoint, smooth, log.input, steps=steps, input_limits=limits, first=first
        )
    )
    if steps and first <= steps[0].start:
        metrics["max_error"] = max(metrics["max_error"] or 0.0, _upset_before(log, smooth, steps[0]))
    metrics["damping"] = verdict.damping.ratio
    if verdict.unsafe and steps:
        metrics["settling_time"] = None
    hidden = [] if verdict.unsafe else find_hidden(cleaned, smooth, steps, references)
    if not inner:
        notes += describe(cleaned, steps, first, metrics, limits)
    return Measurement(
        metrics=metrics,
        steps=steps,
        notes=(*notes, *(part.note for part in hidden)),
        oscillating=verdict.oscillating,
        unsafe=verdict.unsafe,
        incomplete=frozenset(name for part in hidden for name in part.metrics if name in metrics),
        cleaned=log,
        rows=cleaned.rows,
        clock=cleaned.clock,
        first=first,
        smoothed=smooth,
        sensor=cleaned.sensor,
        turn=cleaned.turn,
        damping=verdict.damping,
    )


def _first_sample(cleaned: Cleaned, steps: Sequence[Step], scored_from: float | None) -> int:
    if scored_from is None:
        return steps[0].start if steps else 0
    first = int(np.searchsorted(cleaned.clock, scored_from))
    if first > len(cleaned.clock) - 2:
        raise LogError(
            f"Scoring starts at {scored_from:.6g} s, and this output ends at {cleaned.clock[-1]:.6g} s. "
            "Log every loop for the whole run."
        )
    return first


def _upset_before(log: Log, smooth: Array, step: Step) -> float:
    """The largest error before the first step, once the warm-up is over.

    It is over when the error has stayed within half of that step for a tenth of the time before it.
    """
    error = np.abs(log.setpoint[: step.start] - smooth[: step.start])
    starts, stops = runs(error < 0.5 * abs(step.size))
    calm = starts[stops - starts >= 0.1 * step.start]
    return float(error[calm[0] :].max()) if len(calm) else 0.0


def _plain(metrics: Mapping[str, Array]) -> Metrics:
    return {name: float(value) if np.isfinite(value) else None for name, value in metrics.items()}
