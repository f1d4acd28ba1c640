"""What strategy `plant` has learnt: its prediction against the measurement, the Bode plot and the margins."""

from collections.abc import Iterator

import numpy as np
import plotly.graph_objects as go

from gainsafe.log import Log
from gainsafe.report.page import Section, Table, show
from gainsafe.report.responses import clock_label, first_step, from_step
from gainsafe.report.style import BLUE, GREEN, GRID, INK, band, faint, line, new_figure, padded
from gainsafe.report.view import View
from gainsafe.strategies.plant.diagnosis import Bode, Diagnosis, Response, diagnose

_MARGINS = {
    "gain": ("Gain margin (factor)", "How many times the loop's gain may grow before it is unstable"),
    "phase": ("Phase margin (°)", "How much more phase lag it can take"),
    "delay": ("Delay margin (s)", "How much more delay it can take"),
    "peak_sensitivity": ("Peak sensitivity", "The most that it amplifies a disturbance; up to 2 is robust"),
}


def plant_model(view: View) -> Section | None:
    if view.study.spec.strategy_name != "plant" or not view.evidence.history:
        return None
    trial = view.advice.trial or view.run[-1]
    found = diagnose(view.evidence, trial.params)
    figures = [figure for loop in found for figure in _figures(loop, wide=len(found) == 1)]
    text = (
        f"The plant as learnt from the logs, under the gains of trial {trial.number}. The model may have "
        "learnt from the very log that it is drawn against, so a close fit here is no independent test."
    )
    return Section(
        "Plant model",
        text if figures else "The logs so far give no model of the plant.",
        figures,
        [_margin_table(loop, trial.number) for loop in found if loop.margins],
        notes=list(dict.fromkeys(note for loop in found for note in loop.notes)),
    )


def _figures(diagnosis: Diagnosis, *, wide: bool) -> Iterator[go.Figure]:
    prefix = f"Loop {diagnosis.loop}: " if diagnosis.loop else ""
    if diagnosis.response:
        yield _response_figure(diagnosis.response, f"{prefix}Predicted and measured", wide=wide)
    if diagnosis.bode:
        yield from _bode_figures(diagnosis.bode, prefix)


def _response_figure(response: Response, title: str, *, wide: bool) -> go.Figure:
    predicted = response.predicted
    step = first_step(Log(response.time, response.setpoint, predicted.mean))
    time, shown = from_step(response.time, step)
    time, setpoint = time[shown], response.setpoint[shown]
    output = (predicted.mean if response.measured is None else response.measured)[shown]
    reach = padded([setpoint, output], share=0.5)  # an unstable draw must not squash the rest
    low, mean, high = np.clip([predicted.low, predicted.mean, predicted.high], *reach)[:, shown]
    figure = new_figure(title, x=clock_label(step), height=360 if wide else 320, wide=wide)
    figure.add_trace(line(time, setpoint, "Set-point", INK, width=1.2, dash="dash", line_shape="hv"))
    if response.measured is not None:
        figure.add_trace(line(time, output, f"Measured (trial {response.trial})", GREEN, width=1.5))
    return figure.add_traces([band(time, low, high, "95% band"), line(time, mean, "Predicted", width=1.5)])


def _bode_figures(bode: Bode, prefix: str) -> Iterator[go.Figure]:
    gain, phase = bode.magnitude, bode.phase
    decibels = 20 * np.log10(np.maximum([gain.low, gain.mean, gain.high], 1e-300))
    degrees = np.array([phase.low, phase.mean, phase.high])
    plots = [("Plant gain (dB)", decibels, 100, 20), ("Plant phase (°)", degrees, 450, 45)]
    for title, (low, mean, high), depth, tick in plots:  # far below its top, the model has only its prior
        figure = new_figure(f"{prefix}{title}", x="Frequency (rad/s)", log_x=True)
        figure.update_xaxes(dtick=1, minor={"showgrid": True, "gridcolor": faint(GRID, 0.5), "dtick": "D1"})
        figure.add_traces(
            [band(bode.frequency, low, high, "95% band"), line(bode.frequency, mean, "Median", BLUE)]
        )
        bottom, top = padded(np.maximum([low, high], mean.max() - depth), share=0.03)
        yield figure.update_yaxes(range=[bottom, top], dtick=tick if top - bottom > 2 * tick else None)


def _margin_table(diagnosis: Diagnosis, number: int) -> Table:
    rows: list[tuple[object, ...]] = []
    for name, (label, meaning) in _MARGINS.items():
        margin = getattr(diagnosis.margins, name)
        rows.append(
            (label, show(margin.mean, 3), f"{show(margin.low, 3)} to {show(margin.high, 3)}", meaning)
        )
    if diagnosis.gain_factor is not None:
        meaning = "How strongly the stated gains act, by the logged input; 1 is as declared"
        rows.append(("Gain factor", show(diagnosis.gain_factor), "", meaning))
    where = f" in loop {diagnosis.loop}" if diagnosis.loop else ""
    return Table(
        ("Measure", "Median", "95% interval", "Meaning"), rows, f"Robustness of trial {number}{where}"
    )
