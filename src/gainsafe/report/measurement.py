"""The page of one log: what was measured on it, and what was set aside."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path

import numpy as np

from gainsafe.log import Array, Log
from gainsafe.metrics import METRICS, Measurement
from gainsafe.metrics.response import StepResponse
from gainsafe.report.chart import Chart
from gainsafe.report.curves import joined, padded, thin
from gainsafe.report.page import Fact, Section, TextTable, Toned, show, write_page
from gainsafe.report.style import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, RED, faint

MOST_STEPS = 200  # marked on the figure and listed; the metrics cover every step
MOST_SAMPLES = 6000
_ALIGNED = {"l": 64}  # a margin that puts the charts' time axes above one another
_PER_STEP = ("rise_time", "overshoot", "undershoot", "settling_time", "steady_state_error", "iae")


def write_measurement(
    log: Log, measurement: Measurement, path: str | PathLike[str], *, title: str = "Measured response"
) -> Path:
    """Writes the page of a `log`, whose `measurement` is `measure(log)`, and returns its path."""
    figures = [_output_figure(log, measurement, "Output", slice(None))]
    if log.input is not None:
        figure = Chart.empty("Input", x="Time (s)", height=220, wide=True)
        figure.line(*thin(log.time, log.input), "Input", PURPLE, width=1.5, showlegend=False)
        figures.append(figure.axis("xaxis", range=padded(log.time, share=0.01)).updated(margin=_ALIGNED))
    if close_up := _close_up(log, measurement):
        figures.append(_output_figure(log, measurement, "The first step, close up", close_up))
    text = "The metrics are taken on the blue line: the output without its noise and the samples set aside."
    rows = [
        (
            name,
            _reached(value),
            METRICS[name].unit,
            Toned(measurement.noise.get(name), digits=2),
            METRICS[name].description
            + ". It may be worse than this log can show" * (name in measurement.incomplete),
        )
        for name, value in measurement.metrics.items()
    ]
    sections = [
        Section("Response", text, figures, notes=measurement.notes),
        Section(
            "Metrics",
            "y is the output's unit and u the input's. Over several steps, a metric is the worst step's, "
            "and an integral is their sum.",
            tables=[TextTable(("Metric", "Value", "Unit", "Standard error", "Meaning"), rows)],
        ),
    ]
    if measurement.steps:
        sections.append(Section("Steps", tables=[_step_table(measurement, measurement.clock)]))
    subtitle = (
        f"{len(log.time):,} samples over {show(log.time[-1] - log.time[0])} s · "
        f"sensor noise {measurement.sensor.noise:.2g}"
    )
    return write_page(path, title, sections, subtitle=subtitle, facts=list(_facts(measurement)))


def _reached(value: float | None) -> float | str:
    return "never" if value is None else value


def _facts(measurement: Measurement) -> Iterator[Fact]:
    if measurement.unsafe:
        yield Fact("Verdict", "Unsafe", measurement.unsafe, "bad")
    stepped = {"overshoot": "Overshoot", "rise_time": "Rise time", "settling_time": "Settling time"}
    tracking = {"rms_error": "RMS error", "max_error": "Largest error"}
    for name, label in ((stepped if measurement.steps else tracking) | {"iae": "IAE"}).items():
        value, unit = measurement.metrics[name], METRICS[name].unit
        bound = "≥ " * (name in measurement.incomplete)
        yield Fact(label, "never" if value is None else f"{bound}{show(value)} {'' if 'y' in unit else unit}")


def _close_up(log: Log, measurement: Measurement) -> slice | None:
    """The samples round the first rise, if that is too quick to see in the whole log."""
    if not measurement.steps:
        return None
    step = measurement.steps[0]
    rise = float(StepResponse(measurement.cleaned.time, measurement.smoothed, step).reaches(0.9))
    if not 0 < rise < (log.time[-1] - log.time[0]) / 60:
        return None
    began = measurement.clock[step.start]
    return slice(*np.searchsorted(log.time, [began - 2 * rise, began + 15 * rise]))


def _output_figure(log: Log, measurement: Measurement, title: str, shown: slice) -> Chart:
    cleaned, time = measurement.cleaned, measurement.clock
    figure = Chart.empty(title, x="Time (s)", height=460, wide=True)
    cuts = np.flatnonzero(np.diff(measurement.rows) > 1) + 1  # a stretch with no set-point breaks the lines
    clock = np.insert(time, cuts, time[cuts])
    smoothed, setpoint = (np.insert(x, cuts, np.nan) for x in (measurement.smoothed, cleaned.setpoint))
    scored = slice(
        np.searchsorted(clock, log.time[shown][0]), np.searchsorted(clock, log.time[shown][-1], "right")
    )

    def thinned(signal: Array) -> tuple[Array, Array]:
        return thin(clock[scored], signal[scored], MOST_SAMPLES)

    figure.line(*thin(log.time[shown], log.output[shown], MOST_SAMPLES), "Logged", faint(GREY, 0.7), width=1)
    figure.line(*thinned(setpoint), "Set-point", INK, width=1.2, held=True)
    figure.line(*thinned(smoothed), "Measured", BLUE)
    low, high = padded([setpoint[scored], smoothed[scored]], share=0.08)
    if measurement.steps:
        _mark_steps(figure, measurement, time)
        if (first := time[measurement.first]) > log.time[0]:
            figure.shade("x", log.time[0], first, faint(GREY, 0.13))
            figure.swatch("Not scored", faint(GREY, 0.3))
    _mark_set_aside(figure, log, measurement, low, high)
    figure.axis("xaxis", range=padded(log.time[shown], share=0.01)).axis("yaxis", range=[low, high])
    return figure.updated(margin=_ALIGNED)


def _mark_steps(figure: Chart, measurement: Measurement, time: Array) -> None:
    bands, rises, peaks, settled = [], [], [], []
    smoothed = measurement.smoothed
    for step in measurement.steps[:MOST_STEPS]:
        response = StepResponse(measurement.cleaned.time, smoothed, step)
        began, ended, reach = time[step.start], time[step.stop - 1], step.band * abs(step.size)
        bands.append(([began, ended, ended, began], step.after + reach * np.array([-1, -1, 1, 1])))
        if np.isfinite(response.rise_time):
            rises += [(began + response.reaches(s), step.before + s * step.size) for s in (0.1, 0.9)]
        if response.overshoot > 0.1:
            peak = step.start + np.argmax(np.sign(step.size) * smoothed[step.start : step.stop])
            peaks.append((time[peak], smoothed[peak]))
        if np.isfinite(response.settling_time) and not measurement.unsafe:
            moment = began + response.settling_time
            settled.append((moment, np.interp(moment, time, smoothed)))
    figure.line(*joined(bands), "Settling band", GREEN, width=0, fill="toself", fillcolor=faint(GREEN, 0.2))
    marks = [(rises, "10% and 90%", PURPLE, "circle"), (peaks, "Peak", ORANGE, "diamond")]
    for places, name, colour, symbol in [*marks, (settled, "Settled", GREEN, "square")]:
        if places:
            x, y = np.transpose(places)
            figure.points(x, y, name, colour, symbol=symbol, size=10)


def _mark_set_aside(figure: Chart, log: Log, measurement: Measurement, low: float, high: float) -> None:
    """Marks the samples that cleaning replaced. One beyond the axis is drawn at its edge."""
    for name in ("output", "setpoint"):
        logged, used = getattr(log, name)[measurement.rows], getattr(measurement.cleaned, name)
        turn = measurement.turn or np.inf  # an unwrapped sample is not set aside
        with np.errstate(invalid="ignore"):
            apart = np.abs(logged - used) % turn
        kept = (logged == used) | (np.minimum(apart, turn - apart) < 1e-9 * (measurement.turn or 0))
        changed = np.flatnonzero(~kept)[:MOST_SAMPLES]
        if len(changed):
            figure.points(
                measurement.clock[changed],
                np.clip(np.where(np.isnan(logged), used, logged)[changed], low, high),
                "Output set aside" if name == "output" else "Set-point set aside",
                RED,
                symbol="x" if name == "output" else "circle-open",
                size=10,
                cliponaxis=False,
                text=[show(value) for value in logged[changed]],
                hovertemplate="%{x} s: logged %{text}",
            )


def _step_table(measurement: Measurement, time: Array) -> TextTable:
    steps = measurement.steps
    rows = [
        (time[step.start], step.before, step.after, *(_reached(metrics[name]) for name in _PER_STEP))
        for step, metrics in zip(steps[:MOST_STEPS], measurement.step_metrics, strict=False)
    ]
    header = ("At (s)", "From", "To", *(f"{name} ({METRICS[name].unit})" for name in _PER_STEP))
    title = f"The first {MOST_STEPS} of {len(steps):,}" if len(steps) > MOST_STEPS else ""
    return TextTable(header, rows, title, figures_in=header)
