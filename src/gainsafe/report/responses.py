"""Every logged response of each loop on one pair of axes, with the best and the start picked out."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from gainsafe.controllers.wiring import Loop
from gainsafe.errors import LogError
from gainsafe.log import Array, Log
from gainsafe.metrics import Step
from gainsafe.metrics.cleaning import clean
from gainsafe.report.chart import Chart
from gainsafe.report.curves import joined, padded, thin
from gainsafe.report.flights import equivalent_steps
from gainsafe.report.loop_plots import prefix
from gainsafe.report.page import Section
from gainsafe.report.style import BLUE, GREEN, GREY, INK, PURPLE, RED, faint
from gainsafe.report.time_plots import clock_label, first_step, from_step
from gainsafe.report.view import View
from gainsafe.trial import State, Trial

BUDGET = 160_000  # samples over all background curves, which bounds the file's size
DETAIL = 2000  # samples of a curve that is picked out
_ALIGNED = {"l": 56}  # a margin that puts the output's time axis above the input's
_HOVER = "Trial %{customdata}<br>%{x:.4g} s, %{y:.5g}<extra></extra>"


@dataclass(frozen=True)
class _Thinned:
    """A log's signals, thinned, with time counted from its first step."""

    trial: Trial
    step: Step | None
    setpoint: tuple[Array, Array]
    output: tuple[Array, Array]
    input: tuple[Array, Array] | None


def responses(view: View, chosen: Sequence[Trial] = ()) -> Section | None:
    """The section of logged responses. Up to three `chosen` trials replace the start and the best."""
    advice, loops = view.advice, view.evidence.wiring.loops
    roles = [
        (advice.start, "Start", PURPLE),
        (advice.robust, "Robust", BLUE),
        (advice.trial, "Recommended", GREEN),
    ]
    usual = {
        trial.number: (f"{role} (trial {trial.number})", colour) for trial, role, colour in roles if trial
    }
    colours = zip(chosen, (PURPLE, GREEN, BLUE), strict=False)
    picked = {trial.number: (f"Trial {trial.number}", colour) for trial, colour in colours} or usual
    logged = [(trial, logs) for trial in view.ran if (logs := view.study.logs(trial))]
    if not logged:
        return None
    most = int(np.clip(BUDGET // (len(logged) * len(loops)), 16, DETAIL))
    figures: list[Chart] = []
    flights = equivalent_steps(view, picked)
    for loop in (loop for loop in loops if loop.name not in flights.loops):
        steps: dict[int, Step | None] = {}
        curves = [
            _thinned(trial, logs[loop.name], steps, DETAIL if trial.number in picked else most)
            for trial, logs in logged
        ]
        figures += _figures(loop, curves, picked, wide=len(loops) == 1)
    text = "Each logged trial, without its spikes. Drag to zoom, and point at a curve for its trial."
    text = " ".join([text] * bool(figures) + [flights.text] * bool(flights.figures))
    return Section("Responses", text, [*flights.figures, *figures])


def _thinned(trial: Trial, log: Log, steps: dict[int, Step | None], most: int) -> _Thinned:
    """Cleans and thins a log. `steps` caches the first step of each test, since most trials repeat one."""
    with suppress(LogError):  # an aborted trial's stump is drawn as it is
        log = clean(log).log
    experiment = hash((log.time.tobytes(), log.setpoint.tobytes()))
    if experiment not in steps:
        steps[experiment] = first_step(log)
    step = steps[experiment]
    time, shown = from_step(log.time, step)
    return _Thinned(
        trial,
        step,
        thin(time[shown], log.setpoint[shown], most),
        thin(time[shown], log.output[shown], most),
        None if log.input is None else thin(time[shown], log.input[shown], most),
    )


def _figures(
    loop: Loop, curves: list[_Thinned], picked: dict[int, tuple[str, str]], *, wide: bool
) -> Iterator[Chart]:
    by_number = {curve.trial.number: curve for curve in curves}
    leading = [by_number[number] for number in picked if number in by_number]
    reference = leading[-1] if leading else curves[0]
    rescaled = any(not _same_step(curve.step, reference.step) for curve in curves)

    def output(curve: _Thinned) -> tuple[Array, Array]:
        time, values = curve.output
        if rescaled and curve.step and reference.step:
            values = (
                reference.step.before + (values - curve.step.before) * reference.step.size / curve.step.size
            )
        return time, values

    clock = clock_label(reference.step)
    title = f"{prefix(loop)}Output" + (
        f", scaled to the step of trial {reference.trial.number}" if rescaled else ""
    )
    figure = Chart.empty(title, x=clock, y=loop.output, height=420 if wide else 320, wide=wide)
    others = [curve for curve in curves if curve.trial.number not in picked]
    opacity = float(np.clip(2 / np.sqrt(len(curves)), 0.12, 0.6))
    for name, colour, safe in (("Kept the limits", GREY, True), ("Broke a limit or aborted", RED, False)):
        if group := [curve for curve in others if (curve.trial.state is State.DONE) == safe]:
            numbers = np.repeat([c.trial.number for c in group], [len(c.output[0]) + 1 for c in group])
            time, values = joined(map(output, group))
            figure.line(
                time, values, name, faint(colour, opacity), width=1, customdata=numbers, hovertemplate=_HOVER
            )
    figure.line(*reference.setpoint, "Set-point", INK, width=1.2, dash="dash", held=True)
    for curve in leading:
        figure.line(*output(curve), *picked[curve.trial.number])
    core = [reference.setpoint[1], *(output(curve)[1] for curve in leading or [reference])]
    span = [reference.output[0][0], max(curve.output[0][-1] for curve in leading or [reference])]
    figure.axis("yaxis", range=_range(core, [output(curve)[1] for curve in curves]))
    yield figure.axis("xaxis", range=span).updated(margin=_ALIGNED)

    title, height = f"{prefix(loop)}Input", 230 if wide else 320
    figure = Chart.empty(title, x=clock, y=loop.input, height=height, wide=wide)
    for curve in leading:
        if curve.input is not None:
            figure.line(*curve.input, *picked[curve.trial.number], width=1.5)
    if figure.data:
        yield figure.axis("xaxis", range=span).updated(margin=_ALIGNED)


def _same_step(step: Step | None, other: Step | None) -> bool:
    if step is None or other is None:
        return True
    return max(abs(step.before - other.before), abs(step.after - other.after)) <= 0.05 * abs(other.size)


def _range(core: list[Array], everything: list[Array]) -> tuple[float, float]:
    """An output range that holds the `core` curves whole, and the rest only as far as there is room."""
    widest = padded(np.concatenate(core), share=0.6)
    return padded(np.clip(np.concatenate(everything + core), *widest), share=0.04)
