"""A loop's modelled responses in time. Of several sets of gains, the last is the one in question."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gainsafe.controllers.wiring import Loop
from gainsafe.errors import LogError
from gainsafe.log import Array, Log
from gainsafe.metrics import Step, find_steps
from gainsafe.report.chart import Chart
from gainsafe.report.curves import padded, thin
from gainsafe.report.style import BLUE, GREEN, INK
from gainsafe.report.units import per_unit
from gainsafe.strategies.diagnosis import PredictedRun
from gainsafe.strategies.evidence import Forecast

LEAD_IN = 0.08  # time shown before the first step, as a share of that after it
_MOVING = 0.2  # of the samples: a ramp into each step takes less
_POINTS = 300  # of a smooth curve, which is about one for each two pixels
_SETTLED = 0.03  # of a response's size
_SLOWER = 4  # times as long as the response in question is the most that another may stretch the axis


class Curve(NamedTuple):
    label: str
    colour: str
    time: Array
    values: Forecast


def step_response(title: str, curves: Sequence[Curve], *, wide: bool = False) -> Chart:
    return _settling(title, "Share of the step", curves, 1, wide=wide)


def load_response(prefix: str, curves: Sequence[Curve], loop: Loop, actuator: str) -> Chart:
    return _settling(
        f"{prefix}Response to a load step at {actuator}", per_unit(loop.output, actuator), curves, 0
    )


def cross_response(curves: Sequence[Curve], stepped: Loop, other: Loop) -> Chart:
    title = f"A step of {stepped.setpoint} disturbs {other.output}"
    return _settling(title, per_unit(other.output, stepped.setpoint), curves, 0)


def repeat(
    title: str, response: PredictedRun, output: str, measured: str = "", *, wide: bool = False
) -> Chart:
    """The logged test as the model predicts it, with the run of those gains if there is one."""
    predicted = response.predicted
    step = first_step(Log(response.time, response.setpoint, predicted.mean))
    time, shown = from_step(response.time, step)
    time, setpoint = time[shown], response.setpoint[shown]
    seen = (predicted.mean if response.measured is None else response.measured)[shown]
    reach = padded([setpoint, seen], share=0.5)  # an unstable draw must not squash the rest
    rows = np.arange(len(response.time))[shown]
    kept = thin(rows.astype(float), predicted.mean[shown], 4 * _POINTS)[0].astype(int)
    chart = Chart.empty(title, x=clock_label(step), y=output, height=380, wide=wide)
    chart.line(*thin(time, setpoint), "Set-point", INK, width=1.2, dash="dash")
    if response.measured is not None:
        chart.line(*thin(time, seen), measured or f"Trial {response.trial}", GREEN, width=1.5)
    clipped = np.clip([predicted.mean[kept], predicted.low[kept], predicted.high[kept]], *reach)
    chart.banded(time[kept - rows[0]], Forecast(*clipped), "Predicted", BLUE)
    return chart


def logged(title: str, log: Log, output: str) -> Chart:
    chart = Chart.empty(title, x="Time (s)", y=output, height=380)
    chart.line(*thin(log.time, log.setpoint), "Set-point", INK, width=1.2, dash="dash")
    chart.line(*thin(log.time, log.output), "Measured", GREEN, width=1.5)
    return chart


def first_step(log: Log) -> Step | None:
    try:
        return next(iter(find_steps(log)), None)
    except LogError:  # an aborted trial's log can be too short to have one
        return None


def follows_a_path(log: Log) -> bool:
    """Whether the set-point moves, and for much of the time or with no step at all."""
    moving = np.diff(log.setpoint) != 0
    return bool(moving.mean() > _MOVING or (moving.any() and first_step(log) is None))


def from_step(time: Array, step: Step | None) -> tuple[Array, slice]:
    """Time counted from the step, and the samples to draw: all but the warm-up."""
    time = time - (step.time if step else time[0])
    return time, slice(np.searchsorted(time, -LEAD_IN * time[-1]), None)


def clock_label(step: Step | None) -> str:
    return "Time from the step (s)" if step else "Time (s)"


def _settling(title: str, y: str, curves: Sequence[Curve], level: float, *, wide: bool = False) -> Chart:
    """A chart of responses that ends a while after they have settled."""
    chart = Chart.empty(title, x="Time from the step (s)", y=y, height=380, wide=wide)
    ends = [_settled(curve.values.mean) for curve in curves]
    wanted = 1.2 * min(max(ends), _SLOWER * ends[-1]) + 10
    rounded = int(1.5 ** np.ceil(np.log(wanted) / np.log(1.5)))  # so that a slider seldom moves the axis
    end = min(rounded, len(curves[-1].values.mean))
    rows = np.unique(np.linspace(0, np.sqrt(end - 1), _POINTS) ** 2 // 1).astype(int)  # denser at first
    for curve in curves:
        values = Forecast(curve.values.mean[rows], curve.values.low[rows], curve.values.high[rows])
        chart.banded(curve.time[rows], values, curve.label, curve.colour, curve is curves[-1])
    chart.axis("xaxis", range=[0, curves[-1].time[end - 1]]).level(level)
    medians = [level, *np.concatenate([curve.values.mean[rows] for curve in curves])]
    bands = np.clip([curves[-1].values.low[rows], curves[-1].values.high[rows]], *padded(medians, share=0.6))
    return chart.axis("yaxis", range=padded([*medians, bands.min(), bands.max()]))


def _settled(response: Array) -> int:
    return int(np.flatnonzero(abs(response - response[-1]) >= _SETTLED * np.ptp(response))[-1])
