"""The model's map of the safe region: slices through the recommended gains."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from gainsafe.log import Array
from gainsafe.report.chart import Chart
from gainsafe.report.curves import padded
from gainsafe.report.loop_plots import peak_limit
from gainsafe.report.map_axis import Axis
from gainsafe.report.page import Section, show
from gainsafe.report.style import BLUE, INK, faint, plain
from gainsafe.report.trial_marks import mark_trials
from gainsafe.report.units import with_unit
from gainsafe.report.view import View
from gainsafe.report.wording import listed
from gainsafe.strategies.base import PlantAware
from gainsafe.trial import State, Trial

MOST_MAPS = 4
ROOM = 1.1  # search coordinates shown beyond the trials: a factor of three
NEAR = 0.4  # in search coordinates; a trial further from a map's plane is faded
GRID, SIMULATED_GRID = 41, (7, 13)  # points along a side; a model of the plant simulates each one
SAMPLES = 250_000  # that a map simulates on each plant, unless the coarsest grid takes more
RISKS = (0, 0.03, 0.1, 0.5, 1)
SHADES = {"Under 3%": "#b9e4d2", "3–10%": "#eef3d0", "10–50%": "#fde4c4", "Over 50%": "#f6c6b0"}


def safe_map(view: View) -> Section | None:
    best, space = view.advice.trial, view.evidence.space
    if not space.scaled or best is None:
        return None
    bounds = space.encode(space.low), space.encode(space.high)
    tried = np.clip(space.encode(np.array([space.vector(trial.params) for trial in view.ran])), *bounds)
    lows, highs = np.clip([tried.min(axis=0) - ROOM, tried.max(axis=0) + ROOM], *bounds)
    count = _simulated_grid(view) if view.couplings and len(space.names) > 1 else GRID
    axes = [
        Axis(replace(space, parameters=(parameter,)), np.linspace(low, high, count))
        for parameter, low, high in zip(space.parameters, lows, highs, strict=True)
    ]
    text = "The shading is the model's chance that gains break a limit. "
    if len(axes) == 1:
        figures = [_curve(view, axes[0], best.params)]
    else:
        figures = [_map(view, axes[i], axes[j], best.params) for i, j in _pairs(np.ptp(tried, axis=0))]
        text += f"The thin lines are the predicted objective, {view.evidence.objective}. "
        if view.advice.peak_sensitivity is not None:
            text += "On the darker side of the dashed line the loop is fragile, by its peak sensitivity Ms. "
    if len(axes) > 2:
        text += (
            "Each map holds the other parameters at their recommended values; a faded trial lay elsewhere. "
        )
    if len(axes) > 2 * MOST_MAPS:
        text += f"The {2 * MOST_MAPS} parameters that moved most are shown. "
    caution = "The map is only as good as the model, and replaces no hardware cut-out."
    return Section("Safe region", f"{text}\n\n{caution}", figures)


def _simulated_grid(view: View) -> int:
    """The points along a map's side that the budget of simulated samples allows."""
    loops = view.comparison.cases[-1].loops.values() if view.comparison else ()
    samples = sum(len(loop.response.time) for loop in loops if loop.response)
    return int(np.clip(np.sqrt(SAMPLES / max(samples, 1)), *SIMULATED_GRID))


def _pairs(moved: Array) -> list[tuple[int, ...]]:
    """The pairs of parameters to map: all of a few, or else neighbours among those that moved most."""
    if len(moved) <= 3:
        return list(combinations(range(len(moved)), 2))
    chosen = sorted(np.argsort(-moved, kind="stable")[: 2 * MOST_MAPS].tolist())
    firsts = (min(index, len(chosen) - 2) for index in range(0, len(chosen), 2))
    return [(chosen[index], chosen[index + 1]) for index in firsts]


def _values(view: View, centre: dict[str, float], *axes: Axis) -> Array:
    """The grid over `axes` as rows of all parameters; the first axis varies fastest."""
    space = view.evidence.space
    grids = np.meshgrid(*(axis.values for axis in axes))
    values = np.tile(space.vector(centre), (grids[0].size, 1))
    for axis, grid in zip(axes, grids, strict=True):
        values[:, space.names.index(axis.name)] = grid.ravel()
    return values


def _shade(figure: Chart, x: Array, y: Array, risk: Array) -> None:
    edges = np.linspace(0, 1, len(SHADES) + 1)
    scale = [(edge, colour) for i, colour in enumerate(SHADES.values()) for edge in edges[i : i + 2]]
    contours = {"start": 1, "end": len(SHADES) - 1, "size": 1}
    look = {"colorscale": scale, "line": {"width": 0}, "showscale": False, "hoverinfo": "skip"}
    _contour(figure, x, y, np.interp(risk, RISKS, range(len(RISKS))), contours=contours, **look)
    for name, shade in SHADES.items():
        figure.swatch(name, shade)


def _contour(figure: Chart, x: Array, y: Array, z: Array, **options: object) -> None:
    figure.data.append({"type": "contour", "x": x, "y": y, "z": z.reshape(len(y), len(x)), **options})


def _survey(view: View, values: Array) -> tuple[Array, Array, Array | None]:
    """The risk, the predicted objective, and with a plant model the peak sensitivity."""
    evidence = view.evidence
    if isinstance(view.model, PlantAware) and (found := view.model.overview(values)):
        return found.risk, found.objective, found.peak_sensitivity
    forecast = view.model.predict(values, [evidence.objective]).get(evidence.objective)
    return (
        view.model.risk(values),
        forecast.mean if forecast else np.full(len(values), np.nan),
        None,
    )


def _map(view: View, across: Axis, up: Axis, centre: dict[str, float]) -> Chart:
    """The risk and the objective over two parameters, with the others held at `centre`."""
    x, y = across.name, up.name
    risk, objective, peaks = _survey(view, _values(view, centre, across, up))
    shape, grid = (len(up.places), len(across.places)), (across.places, up.places)
    figure = Chart.empty(f"{y} against {x}", x=x, y=y, height=400)
    _shade(figure, *grid, risk)
    gains = f"{plain(x)} = %{{customdata[0]:.3g}}<br>{plain(y)} = %{{customdata[1]:.3g}}"
    predicted = f"{plain(view.evidence.objective)} ≈ %{{z:.3g}}"
    _contour(
        figure,
        *grid,
        np.where(np.isfinite(objective) & (risk < RISKS[-2]), objective, np.nan),
        customdata=np.dstack([*np.meshgrid(across.values, up.values), risk.reshape(shape)]),
        contours={"coloring": "none", "showlabels": True, "labelfont": {"size": 10}},
        ncontours=7,
        line={"color": faint(INK, 0.7), "width": 0.7},
        hovertemplate=f"{gains}<br>{predicted}<br>risk %{{customdata[2]:.0%}}",
        hoverongaps=False,
        showlegend=False,
        name="",
    )
    if peaks is not None:
        limit = peak_limit(view.evidence)
        _contour(
            figure,
            *grid,
            1 / peaks,  # the inverse stays finite where the loop is unstable
            contours={"type": "constraint", "operation": ">", "value": 1 / limit},  # shades the rest
            fillcolor=faint(INK, 0.09),
            line={"color": BLUE, "width": 1.5, "dash": "dash"},
            name=f"Ms > {limit:g}",
            hoverinfo="skip",
        )
    _mark_on_map(figure, view, across, up, centre)
    figure.axis("xaxis", **across.layout()).axis("yaxis", **up.layout())
    return figure.updated(legend={"font": {"size": 11}})


def _mark_on_map(figure: Chart, view: View, across: Axis, up: Axis, centre: dict[str, float]) -> None:
    space, shown = view.evidence.space, (across.name, up.name)
    held = np.array([name not in shown for name in space.names])
    origin = space.encode(space.vector(centre))

    def far(trial: Trial) -> bool:
        return bool((abs(space.encode(space.vector(trial.params)) - origin)[held] > NEAR).any())

    def place(trial: Trial) -> tuple[float, float, str]:
        gains = listed((name, trial.params[name]) for name in shown)
        return across.place(trial.params), up.place(trial.params), gains

    mark_trials(
        view, figure, place, faded={trial.number for trial in filter(far, view.ran)}, showlegend=False
    )


def _curve(view: View, axis: Axis, centre: dict[str, float]) -> Chart:
    """The risk and the objective against a study's only parameter."""
    evidence, name = view.evidence, axis.name
    objective, values = evidence.objective, _values(view, centre, axis)
    low, high = padded(
        np.array([view.value(t, objective) for t in view.ran if t.state is State.DONE], float), share=0.4
    )
    figure = Chart.empty(f"{objective} against {name}", x=name, y=with_unit(objective), height=380)
    _shade(figure, axis.places, np.array([low, high]), np.tile(_survey(view, values)[0], 2))
    if forecast := view.model.predict(values, [objective]).get(objective):
        lowest, highest = np.clip([forecast.low, forecast.high], low, high)
        figure.band(axis.places, lowest, highest, "95% interval")
        figure.line(axis.places, forecast.mean, "Predicted", hoverinfo="skip")

    def place(trial: Trial) -> tuple[float, float, str]:
        value = view.value(trial, objective)
        height = (low if evidence.maximize else high) if value is None else min(max(value, low), high)
        return axis.place(trial.params), height, f"{trial.params[name]:.4g}, {show(value)}"

    mark_trials(view, figure, place)
    return figure.axis("xaxis", **axis.layout()).axis("yaxis", range=[low, high])
