"""The four charts and the four figures that follow the sliders."""

import html
import math
from typing import Any

from gainsafe.controllers.wiring import Loop
from gainsafe.report.chart import Chart
from gainsafe.report.loop_plots import ComparedGains
from gainsafe.report.page import drawn, show

_HEADROOM = 0.2  # of a response's axis, into which it can grow while the axes hold still
_LAYOUT = {
    "margin": {"l": 62, "r": 12, "t": 6, "b": 44},
    "height": 215,
    "showlegend": False,
    "annotations": [],
}


def charts(compared: ComparedGains, loop: Loop) -> list[dict[str, Any] | None]:
    """The step, the load, the noise and the open loop. Unstable gains have only the last."""
    wiring, own = compared.wiring, compared.cases[-1].loops
    actuator = wiring.actuators_of(loop)[0]
    driving = [
        x for x in (loop, *wiring.outermost) if own[x.name].steps and actuator in wiring.actuators_of(x)
    ]
    inner = next(x for x in wiring.loops if x.input == actuator)
    in_time = [draw(driving[0]) if driving else None for draw in (compared.step, compared.load)]
    for chart in filter(None, in_time):
        low, high = chart.layout["yaxis"]["range"]
        chart.axis("yaxis", range=[low, high + _HEADROOM * (high - low)])
    noise = compared.noise(inner) if math.isfinite(compared.peak) else None
    return [
        _steady(chart) if chart else None for chart in (*in_time, noise, compared.open_loop(loop, wide=False))
    ]


def figures(compared: ComparedGains, loop: Loop) -> list[str]:
    """The peak sensitivity, the gain margin, the phase margin and the bandwidth."""
    own = compared.cases[-1].loops[loop.name]
    if not (own.margins and own.shape and math.isfinite(compared.peak)):
        return ["unstable", "–", "–", "–"]
    return [
        f"{compared.peak:.2f}",
        f"{show(own.margins.gain.mean, 3)}×",
        f"{show(own.margins.phase.mean, 2)}°",
        f"{show(own.shape.bandwidth.mean, 3)} Hz",
    ]


def _steady(chart: Chart) -> dict[str, Any]:
    """A chart to send, with its key and with fixed margins, within which the page paints the curves."""
    for name in chart.layout.keys() & {"xaxis", "yaxis", "yaxis2"}:
        chart.axis(name, automargin=False)
    chart.layout |= _LAYOUT
    key = [(html.unescape(x["name"]), x["line"]["color"]) for x in chart.data if x.get("showlegend", True)]
    return drawn(chart) | {"key": key}
