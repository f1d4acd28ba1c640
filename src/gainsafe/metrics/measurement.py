"""Measures a real log: clean it, smooth it, find its steps, then apply the formulas."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gainsafe.errors import LogError
from gainsafe.log import Array, Indices, Log
from gainsafe.metrics import plausibility
from gainsafe.metrics.cleaning import Cleaned, clean
from gainsafe.metrics.completeness import find_hidden
from gainsafe.metrics.names import Metrics
from gainsafe.metrics.noise import Sensor
from gainsafe.metrics.notes import describe
from gainsafe.metrics.response import STEP_METRICS, response_metrics
from gainsafe.metrics.samples import hold, runs
from gainsafe.metrics.stability import Damping
from gainsafe.metrics.steps import Step, locate_steps
from gainsafe.metrics.uncertainty import metric_noise
from gainsafe.metrics.verdict import judge


@dataclass(frozen=True, eq=False, kw_only=True)
class Measurement:
    """What `measure` found in one loop's log.

    Attributes:
        metrics: By name, in the units of `METRICS`. None where the output never rose or never settled.
        steps: The set-point's steps. Their sample numbers count in `cleaned`.
        notes: What a reader should know beside the metrics.
        oscillating: Whether the output or the input oscillates without end.
        unsafe: Why the run is unsafe with no limit set, or None.
        ringing: Why a run that is not unsafe has too little damping to show that it is stable, or None.
        incomplete: The metrics that may be worse than this log can show. A note says why.
        cleaned: The log without spikes, missing values and set-point glitches.
        rows: Where each of its samples stood in the log as given.
        clock: Each of its samples' time in the log as given, in seconds.
        first: The sample at which the tracking metrics start.
        smoothed: The cleaned output without its noise, which is what the metrics measure.
        sensor: The output's noise and resolution.
        turn: One turn of an output that wraps, in its units, or None. `cleaned` is unwrapped.
        damping: That of the least damped mode in the output or the input.
    """

    metrics: Metrics
    steps: tuple[Step, ...]
    notes: tuple[str, ...]
    oscillating: bool
    unsafe: str | None
    ringing: str | None
    incomplete: frozenset[str]
    cleaned: Log
    rows: Indices
    clock: Array
    first: int
    smoothed: Array
    sensor: Sensor
    turn: float | None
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
    vibration: float = 0.0,
) -> Measurement:
    """The metrics of one loop's `log`, and whether the run was safe.

    Raises LogError where the metrics would mislead: no response, swapped columns, too few samples.

    `input_limits` is the actuator's (low, high). By default an extreme that the input holds is taken for one.
    `scored_from` is the time in seconds at which the tracking metrics start, by default the first step's.
    `inner` marks a loop whose set-point is another controller's output: it has no steps and no refusals.
    `references` are the run's outer set-points and logged disturbances, on the log's clock.
    `vibration` is an amplitude in the output, as from a rotor, up to which an oscillation is no fault.

    >>> time = np.arange(0, 20, 0.01)
    >>> result = measure(Log(time, np.ones(len(time)), 1 - np.exp(-time)))
    >>> round(result.metrics["rise_time"], 1), result.unsafe
    (2.2, None)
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

    verdict = judge(cleaned, smooth, steps, references, inner=inner, vibration=vibration)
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
    if verdict.ringing:
        notes.append(f"There is {verdict.ringing}. That is too near instability to tell from it.")
    if not inner:
        notes += describe(cleaned, steps, first, metrics, limits)
    return Measurement(
        metrics=metrics,
        steps=steps,
        notes=(*notes, *(part.note for part in hidden)),
        oscillating=verdict.oscillating,
        unsafe=verdict.unsafe,
        ringing=verdict.ringing,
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
