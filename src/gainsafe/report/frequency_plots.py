"""A loop's charts against frequency. Each takes several sets of gains; the last is the one in question."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gainsafe.log import Array
from gainsafe.report.chart import Chart
from gainsafe.report.curves import joined, padded
from gainsafe.report.page import show
from gainsafe.report.style import BLUE, GREY, GRID, INK, RED, faint
from gainsafe.report.units import per_unit, unit_of
from gainsafe.strategies.diagnosis import Bode, LoopShape, MarginIntervals
from gainsafe.strategies.evidence import Forecast

_DEPTH = 45  # dB either side of one that are drawn: beyond, the loop does all or nothing
_HEIGHT = 380


class FrequencyCase(NamedTuple):
    """One set of gains at one input: its label and colour, frequency responses and margins."""

    label: str
    colour: str
    shape: LoopShape
    margins: MarginIntervals

    @property
    def hertz(self) -> Array:
        return self.shape.open_loop.frequency / (2 * np.pi)


def plant_bode(prefix: str, bode: Bode, output: str, input: str) -> Chart:
    chart, hertz = _bode_axes(f"{prefix}Plant, in {per_unit(output, input)}"), bode.frequency / (2 * np.pi)
    gain, phase = _decibels(bode.magnitude), bode.phase
    chart.banded(hertz, gain, "Gain", BLUE, showlegend=False)
    chart.banded(hertz, phase, "Phase", BLUE, yaxis="y2", showlegend=False)
    for axis, curve, depth in (("yaxis", gain, 100), ("yaxis2", phase, 450)):  # any lower is only the prior
        chart.axis(axis, range=padded(np.maximum([curve.low, curve.high], curve.mean.max() - depth), 0.03))
    return chart


def open_loop(prefix: str, cases: Sequence[FrequencyCase], *, wide: bool) -> Chart:
    chart, last = _bode_axes(f"{prefix}Open loop", wide=wide), cases[-1]
    for case in cases:
        bode, look = case.shape.open_loop, (case.label, case.colour, case is last)
        chart.banded(case.hertz, _decibels(bode.magnitude), *look)
        chart.banded(case.hertz, bode.phase, *look, yaxis="y2", showlegend=False)
    chart.axis("xaxis", range=_span(cases)).level(0)
    chart.level(-180, "y2")
    if last.margins.gain.mean:
        _mark_margins(chart, last)
    acting = last.shape.open_loop.phase.mean[last.shape.open_loop.magnitude.mean > 0.1]
    chart.axis("yaxis2", range=[-370, acting.max(initial=0) + 10])
    return chart.axis("yaxis", range=[-_DEPTH, _DEPTH])


def sensitivities(prefix: str, cases: Sequence[FrequencyCase], limit: float) -> Chart:
    chart = _frequency_axes(f"{prefix}Sensitivity S (solid) and its complement T (dotted)", "Gain (dB)")
    for case in cases:
        look = case.label, case.colour, case is cases[-1]
        chart.banded(case.hertz, _decibels(case.shape.sensitivity), *look)
        chart.banded(case.hertz, _decibels(case.shape.complementary), *look, dash="dot", showlegend=False)
    span, top = _span(cases), max(limit, *(case.shape.sensitivity.mean.max() for case in cases))
    chart.line(10**span, [20 * np.log10(limit)] * 2, f"Ms = {limit:g}", RED, width=1, dash="dash")
    return chart.axis("xaxis", range=span).axis("yaxis", range=[-30, min(20 * np.log10(top), 30) + 4])


def nyquist(prefix: str, cases: Sequence[FrequencyCase], limit: float) -> Chart:
    chart = Chart.empty(f"{prefix}Nyquist plot", x="Real part", y="Imaginary part", height=_HEIGHT)
    turn, last = np.exp(1j * np.linspace(0, 2 * np.pi, 73)), cases[-1]
    circle = turn / limit - 1
    quiet: dict[str, Any] = {"hoverinfo": "skip", "showlegend": False}
    chart.line(turn.real, turn.imag, "Unit circle", GREY, width=1, dash="dot", **quiet)
    draws = joined((curve.real, curve.imag) for curve in last.shape.nyquist[1:])
    chart.line(*draws, "Other plants", faint(last.colour, 0.25), width=1, **quiet)
    for case in cases:
        curve = case.shape.nyquist[0]
        hover: dict[str, Any] = {"customdata": case.hertz, "hovertemplate": "%{customdata:.3g} Hz"}
        chart.line(curve.real, curve.imag, case.label, case.colour, **hover)
    shade: dict[str, Any] = {"fill": "toself", "fillcolor": faint(RED, 0.08), "hoverinfo": "skip"}
    chart.line(circle.real, circle.imag, f"Ms = {limit:g}", RED, width=1, dash="dash", **shade)
    chart.points([-1], [0], "−1", RED, symbol="x", **quiet)
    chart.axis("xaxis", range=[-2.5, 1.3], zeroline=True, zerolinecolor=GREY)
    return chart.axis("yaxis", range=[-1.7, 1.1], scaleanchor="x", zeroline=True, zerolinecolor=GREY)


def noise(prefix: str, cases: Sequence[FrequencyCase], input: str) -> Chart | None:
    """The spectrum of the sensor noise at the input, or None where the logs show no noise."""
    top = max(case.shape.noise.mean.max() for case in cases)
    if not 0 < top < np.inf:
        return None
    chart = _frequency_axes(f"{prefix}Noise at the input", f"{unit_of(input) or input} per √Hz")
    for case in cases:
        label = f"{case.label}: σ = {show(case.shape.input_noise.mean, 3)} {unit_of(input)}".rstrip()
        chart.banded(case.hertz, case.shape.noise, label, case.colour, case is cases[-1])
    chart.axis("xaxis", range=np.log10(cases[-1].hertz[[0, -1]]))
    return chart.axis("yaxis", type="log", dtick=1, exponentformat="power", range=np.log10(top) + [-3, 0.3])


def _mark_margins(chart: Chart, case: FrequencyCase) -> None:
    """Draws the gain and phase margins as bars, each at the median curve's crossing nearest to -1."""
    place, gain = np.log10(case.hertz), _decibels(case.shape.open_loop.magnitude).mean
    phase, margins = case.shape.open_loop.phase.mean, case.margins
    from_critical = phase % 360 - 180
    opposed = _crossings(np.where(abs(from_critical) < 90, from_critical, np.nan), place, gain)
    if opposed and np.isfinite(margins.gain.mean):
        at, size = min(opposed, key=lambda crossing: abs(crossing[1]))
        _bar(chart, at, (0, size), f"Gain margin {show(margins.gain.mean, 3)}×", "y")
    if (level := _crossings(gain, place, phase)) and np.isfinite(margins.phase.mean):
        at, angle = min(level, key=lambda crossing: abs(crossing[1] % 360 - 180))
        _bar(chart, at, (angle // 360 * 360 + 180, angle), f"Phase margin {margins.phase.mean:.0f}°", "y2")


def _bar(chart: Chart, place: float, ends: tuple[float, float], margin: str, axis: str) -> None:
    text, side = f"{margin} at {10**place:.3g} Hz", "top" if ends[1] > ends[0] else "bottom"
    chart.line([10**place] * 2, ends, text, INK, width=2.5, yaxis=axis, showlegend=False)
    look = {"showarrow": False, "yanchor": side, "bgcolor": "rgba(255,255,255,0.75)"}
    low, high = chart.layout["xaxis"]["range"]
    look["xanchor"] = "right" if place > high - (high - low) / 5 else "center"
    chart.layout["annotations"].append({"x": place, "y": ends[0], "yref": axis, "text": text, **look})


def _crossings(signal: Array, place: Array, value: Array) -> list[tuple[float, float]]:
    """The place and the value wherever `signal` passes zero."""
    before = np.flatnonzero((signal[:-1] * signal[1:] <= 0) & (signal[:-1] != signal[1:]))
    at, steps = before + signal[before] / (signal[before] - signal[before + 1]), np.arange(len(signal))
    return list(zip(np.interp(at, steps, place).tolist(), np.interp(at, steps, value).tolist(), strict=True))


def _span(cases: Sequence[FrequencyCase]) -> Array:
    """The frequency axis's range, in decades: where any open loop's gain is within _DEPTH of 0 dB."""
    shown = [c.hertz[abs(_decibels(c.shape.open_loop.magnitude).mean) < _DEPTH] for c in cases]
    hertz = np.concatenate(shown) if sum(map(len, shown)) > 2 * len(cases) else cases[-1].hertz
    return np.log10([hertz.min(), hertz.max()])


def _decibels(size: Forecast) -> Forecast:
    return Forecast(*(20 * np.log10(np.maximum(x, 1e-30)) for x in (size.mean, size.low, size.high)))


def _frequency_axes(title: str, y: str, *, wide: bool = False) -> Chart:
    chart = Chart.empty(title, x="Frequency (Hz)", y=y, log_x=True, height=_HEIGHT, wide=wide)
    minor = {"showgrid": True, "gridcolor": faint(GRID, 0.5), "dtick": "D1"}
    return chart.axis("xaxis", dtick=1, minor=minor, exponentformat="none")


def _bode_axes(title: str, *, wide: bool = False) -> Chart:
    chart = (
        _frequency_axes(title, "Gain (dB)", wide=wide)
        .axis("xaxis", anchor="y2")
        .axis("yaxis", domain=[0.52, 1])
    )
    return chart.axis("yaxis2", domain=[0, 0.46], title={"text": "Phase (°)"}, dtick=90)
