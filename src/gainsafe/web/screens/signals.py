"""The first log's signals, one panel above another. A long one is thinned with its peaks kept."""

from dataclasses import replace
from typing import Any

import numpy as np

from gainsafe.errors import LogError
from gainsafe.log import Array
from gainsafe.logs import LogOptions
from gainsafe.logs.extraction import extract_recording
from gainsafe.logs.table import Source
from gainsafe.report.chart import Chart
from gainsafe.report.curves import thin
from gainsafe.report.style import BLUE, GREY, INK, ORANGE, faint, plain
from gainsafe.web.bench import Bench
from gainsafe.web.draft import Draft
from gainsafe.web.fields import Fields, blamed_on
from gainsafe.web.loops import ROLES

_UNUSED = 4  # columns with no role that are drawn too
_LABEL = 16  # letters that fit beside a panel; long names differ at their ends
_LOOKS: dict[str, tuple[str, str]] = {
    "setpoint": (INK, "dash"),
    "output": (BLUE, "solid"),
    "input": (ORANGE, "solid"),
}


def signals(bench: Bench, _: Fields) -> dict[str, Any]:
    draft = Draft(bench, Fields(bench.recall("draft") or {}))
    names = draft.table.names
    loops = [
        {
            role: draft.fields.whole(key) - 1
            for role in ROLES[draft.manual :]
            if draft.column(key := f"{role} {number}")
        }
        for number in draft.numbers
    ]
    # An inner loop's set-point is drawn with its output, and not again as the outer loop's input.
    setpoints = {loop.get("setpoint") for loop in loops}
    panels = [{role: at for role, at in loop.items() if role != "input"} for loop in loops]
    panels += [
        {"input": at}
        for at in dict.fromkeys(loop.get("input") for loop in loops)
        if at not in {None, *setpoints} and at is not None
    ]
    used = {at: role for panel in panels for role, at in panel.items()}
    with blamed_on("signals"):
        clock, time, values, fault = _recording(draft, used)
    drawn = [
        [(names[at], values.pop(str(at), None), *_LOOKS[role]) for role, at in panel.items()]
        for panel in panels
    ]
    others = [name for name in values if name not in map(str, used)]
    drawn += [[(name, values[name], GREY, "solid")] for name in others[:_UNUSED]]
    chart = _stacked(clock, time - time[0], [panel for panel in drawn if panel])
    if draft.window and not fault:
        _shade(chart, time[-1] - time[0], draft.window)
    return {"chart": chart, "rows": len(time), "fault": fault, "hidden": len(others[_UNUSED:])}


def _recording(draft: Draft, used: dict[int, str]) -> tuple[str, Array, dict[str, Array], str | None]:
    """The x label, the time, the signals and any fault. If the clock cannot be read, time is the row."""
    table = draft.table
    numeric = (at for at in range(len(table.names)) if table.load(at).text is None)
    roles = used or {next(numeric, 0): "output"}
    if "output" not in roles.values():
        roles = roles | {next(iter(roles)): "output"}
    sources = {str(at) if used else table.names[at]: Source(at, role) for at, role in roles.items()}

    def read(options: LogOptions) -> tuple[Array, dict[str, Array]]:
        found = extract_recording(table, options, sources, further=True)
        return found.time, dict(found.signals)

    try:
        return "Time from the first sample (s)", *read(draft.options), None
    except LogError as error:
        unset = draft.options.time is None and draft.options.dt is None
        fault = "Choose the time column below, or give the time between rows." if unset else str(error)
        return "Row", *read(replace(draft.options, time=None, time_unit=None, dt=1.0)), fault


def _stacked(clock: str, time: Array, panels: list[list[tuple[str, Array | None, str, str]]]) -> Chart:
    chart = Chart.empty("", x=clock, height=70 + max(115 * len(panels), 230), wide=True)
    tops = np.linspace(1, 0, len(panels) + 1).tolist()
    for k, panel in enumerate(panels):
        suffix = str(k + 1) * (k > 0)
        name = panel[-1][0]
        title = {
            "text": plain(name if len(name) <= _LABEL else f"…{name[1 - _LABEL :]}"),
            "font": {"size": 12},
        }
        chart.axis(f"yaxis{suffix}", domain=[tops[k + 1] + 0.04, tops[k]], title=title, fixedrange=True)
        for name, values, colour, dash in panel:
            if values is not None:
                known = np.isfinite(values)
                chart.line(
                    *thin(time[known], values[known]), name, colour, width=1.4, dash=dash, yaxis=f"y{suffix}"
                )
    chart.layout |= {"dragmode": "select", "selectdirection": "h"}
    return chart.axis("xaxis", anchor="free", position=0, range=[0, time[-1]])


def _shade(chart: Chart, end: float, window: tuple[float, float]) -> None:
    """Shades the parts of the log that lie outside the window."""
    first, last = np.clip(window, 0, end).tolist()
    for start, stop in ((0, first), (last, end)):
        chart.shade("x", start, stop, faint(GREY, 0.3), layer="above")
