"""What strategy `plant` has learnt: its prediction against the measurement, the Bode plot and the margins."""

from collections.abc import Iterator

import numpy as np
import plotly.graph_objects as go

from gainsafe.log import Log
from gainsafe.report.page import Section, Table, show
from gainsafe.report.responses import clock_label, first_step, from_step
from gainsafe.report.style import BLUE, GREEN, GRID, INK, band, faint, line, new_figure, padded
from gainsafe.report.view import View
from gainsafe.strategies.plant import PlantModel
from gainsafe.strategies.plant.diagnosis import Bode, Diagnosis, Response, diagnoses

_MARGINS = {
    "gain": "Gain margin (factor)",
    "phase": "Phase margin (°)",
    "delay": "Delay margin (s)",
    "peak_sensitivity": "Peak sensitivity",
}
_MEANING = (
    "The margins are how much more gain, phase lag or delay the loop can take before it is unstable. The "
    "peak sensitivity is the most that it amplifies a disturbance; up to 2 is robust. The gain factor is "
    "how strongly the stated gains act, by the logged input; 1 is as declared."
)


def plant_model(view: View) -> Section | None:
    if not isinstance(view.model, PlantModel) or not view.evidence.history:
        return None
    trial = view.advice.trial or view.run[-1]
    found = diagnoses(view.model.machine, trial.params)
    figures = [figure for loop in found for figure in _figures(loop, wide=len(found) == 1)]
    text = (
        f"The plant as learnt from the logs, under the gains of trial {trial.number}. The model may have "
        "learnt from the very log that it is drawn against, so a close fit here is no independent test."
    )
    notes = list(dict.fromkeys(note for loop in found for note in loop.notes))
    if not figures:
        return Section("Plant model", "The logs so far give no model of the plant.", notes=notes)
    return Section(
        "Plant model",
        f"{text}\n\n{_MEANING}",
        figures,
        [_margin_table(found)],
        notes,
        in_threes=len(found) > 1,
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
        figure.add_trace(line(time, output, f"Trial {response.trial}", GREEN, width=1.5))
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


def _margin_table(found: list[Diagnosis]) -> Table:
    rows = []
    for loop in (loop for loop in found if loop.margins):
        margins = (getattr(loop.margins, name) for name in _MARGINS)
        cells = (f"{show(m.mean, 3)} ({show(m.low, 3)} to {show(m.high, 3)})" for m in margins)
        rows.append((loop.loop, *cells, loop.gain_factor))
    header, first = ("Loop", *_MARGINS.values(), "Gain factor"), 0 if found[0].loop else 1
    return Table(header[first:], [row[first:] for row in rows], "Robustness: median and 95% interval")
