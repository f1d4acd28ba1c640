"""Trial by trial: the objective, the parameters, and each limit's margin."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gainsafe.report.chart import Chart
from gainsafe.report.curves import joined, padded
from gainsafe.report.page import Section, TextTable, Toned, show
from gainsafe.report.style import BLUE, GREEN, GREY, RED, SERIES, faint, plain
from gainsafe.report.trial_marks import CROWD, mark_size, mark_trials
from gainsafe.report.units import with_unit
from gainsafe.report.view import View
from gainsafe.report.wording import counted
from gainsafe.strategies.evidence import Limit
from gainsafe.trial import State, Trial

_HOVER = "Trial %{x}: %{customdata:.4g}"


def progress(view: View) -> Section | None:
    if not view.ran:
        return None
    evidence = view.evidence
    aim = "higher" if evidence.maximize else "lower"
    figure = _metric_figure(view, evidence.objective, f"{with_unit(evidence.objective)}, {aim} is better")
    name = evidence.objective
    values = {trial.number: view.value(trial, name) for trial in view.ran if trial.state is State.DONE}
    safe = {number: value for number, value in values.items() if value is not None}
    if safe and not evidence.conditions:  # trials under other conditions are no rivals
        best = (np.maximum if evidence.maximize else np.minimum).accumulate([*safe.values()])
        numbers = [*safe, view.ran[-1].number]
        figure.line(numbers, [*best, best[-1]], "Best so far", GREEN, held=True, zorder=-1)
    text = (
        f"No log shows {name}, so it is drawn as the present model has it. "
        if name in view.study.spec.modelled
        else ""
    )
    if any(trial.predicted for trial in view.ran):
        text += "A grey bar is the 95% interval that was predicted before that trial ran. "
    if not all(view.value(trial, name) is not None for trial in view.ran):
        text += "A mark on a plot's edge is off the scale, or has no value."
    return Section("Progress", text, [figure, _parameter_figure(view)] if evidence.space.scaled else [figure])


def margins(view: View) -> Section | None:
    limits = view.evidence.limits
    if not limits or not view.ran:
        return None
    figures = []
    for metric in dict.fromkeys(limit.metric for limit in limits):
        bounds = [limit for limit in limits if limit.metric == metric]
        figures.append(_metric_figure(view, metric, with_unit(metric), bounds))
    header = ("Metric", "Limit", "Start", "Recommended", "Its margin", "Trials past the limit")
    unstable = sum(
        trial.state is State.BROKE_LIMIT and not any(view.breaks(trial, limit) for limit in limits)
        for trial in view.ran
    )
    text = f"{counted(unstable, 'trial')} failed within these limits, by diverging or oscillating."
    table = TextTable(header, [_margin_row(view, limit) for limit in limits])
    return Section("Limits", text if unstable else "", figures, [table])


def _margin_row(view: View, limit: Limit) -> tuple[object, ...]:
    best = view.value(view.advice.trial, limit.metric)
    margin = None if best is None else float(limit.margin(best))
    past = sum(view.breaks(trial, limit) for trial in view.ran)
    return (
        with_unit(limit.metric),
        f"{'at most' if limit.upper else 'at least'} {show(float(limit.bound))}",
        view.shown(view.advice.start, limit.metric),
        best,
        Toned(margin, "good" if margin is not None else ""),
        Toned(past, "bad" if past else ""),
    )


def _metric_figure(view: View, metric: str, title: str, limits: Sequence[Limit] = ()) -> Chart:
    """A metric against the trial's number. A runaway or missing value is drawn at the edge."""
    values = {trial.number: view.value(trial, metric) for trial in view.ran}
    sound = {seen.number for seen in view.evidence.history if seen.metrics}
    known = [
        value for number, value in values.items() if value is not None and (number in sound or not sound)
    ]
    scale = np.array([*known, *(limit.bound for limit in limits)])
    percent = with_unit(metric).endswith("(%)")  # often near zero, where a ratio means nothing
    log = bool(len(scale) and 0 < 6 * scale.min() < scale.max() and not percent)
    ends = padded(np.log10(scale) if log else scale, share=0.1)
    low, high = np.power(10, ends) if log else ends
    upward = limits[0].upper if limits else not view.evidence.maximize

    def height(trial: Trial) -> float:
        value = values[trial.number]
        return (high if upward else low) if value is None else min(max(value, low), high)

    figure = Chart.empty(title, x="Trial", log_y=log)
    bars = [
        ([trial.number] * 2, np.clip([interval.low, interval.high], low, high))
        for trial in view.ran
        if (interval := trial.predicted.get(metric))
    ]
    if bars:
        figure.line(*joined(bars), "Predicted", faint(GREY, 0.4), width=mark_size(view) / 2, hoverinfo="skip")
    mark_trials(view, figure, lambda trial: (trial.number, height(trial), show(values[trial.number])))
    for limit in limits:
        edge = high if limit.upper else low
        figure.shade("y", limit.bound, edge, faint(RED, 0.08))
        level, label = [limit.bound] * 2, f"Limit {show(limit.bound)}"
        figure.line(_trial_range(view), level, label, RED, dash="dash", width=1.5)
    return figure.axis("xaxis", **_trial_axis(view)).axis("yaxis", range=ends)


def _trial_range(view: View) -> tuple[float, float]:
    room = 0.5 + 0.02 * view.ran[-1].number
    return 1 - room, view.ran[-1].number + room


def _trial_axis(view: View) -> dict[str, object]:
    return {"range": _trial_range(view), **({"dtick": 1} if view.ran[-1].number <= 12 else {})}


def _parameter_figure(view: View) -> Chart:
    """Each parameter's place between its bounds, in the search's own coordinates."""
    space, numbers = view.evidence.space, [trial.number for trial in view.ran]
    values = np.array([space.vector(trial.params) for trial in view.ran])
    low, high = space.encode(space.low), space.encode(space.high)
    places = np.clip((space.encode(values) - low) / (high - low), -0.1, 1.1)  # an added run may lie outside
    figure = Chart.empty("Parameters, between their bounds (log scale)", x="Trial")
    figure.axis("xaxis", **_trial_axis(view))
    ticks = {"tickvals": [0, 1], "ticktext": ["low", "high"]}
    if len(space.names) <= len(SERIES):
        mode = "lines+markers" if len(numbers) <= CROWD else "markers"
        look: dict[str, Any] = {"mode": mode, "marker": {"size": 5}, "width": 1.5}
        for name, colour, place, value in zip(space.names, SERIES, places.T, values.T, strict=False):
            figure.line(numbers, place, name, colour, customdata=value, hovertemplate=_HOVER, **look)
        return figure.axis("yaxis", range=padded([0, 1, places.min(), places.max()], share=0.04), **ticks)
    heat = {
        "type": "heatmap",
        "x": numbers,
        "y": [plain(name) for name in space.names],
        "z": places.T.round(3),
        "customdata": [[f"{x:.4g}" for x in row] for row in values.T.tolist()],
        "zmin": 0,
        "zmax": 1,
        "colorscale": [(0, "#f2f7fb"), (1, BLUE)],
        "colorbar": {"thickness": 10, **ticks},
        "hovertemplate": "Trial %{x}<br>%{y} = %{customdata}<extra></extra>",
    }
    figure.data.append(heat)
    figure.axis("yaxis", type="category", autorange="reversed", tickfont={"size": 10})
    return figure.updated(height=max(320, 14 * len(space.names) + 60))
