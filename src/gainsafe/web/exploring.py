"""What the sliders show. Nothing here changes the study."""

import html
import threading
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from gainsafe.errors import GainsafeError
from gainsafe.report.chart import Chart
from gainsafe.report.loop_plots import Case, Comparison
from gainsafe.report.page import drawn, show
from gainsafe.report.style import BLUE, PURPLE, RED
from gainsafe.space import Params
from gainsafe.strategies.base import PlantAware
from gainsafe.strategies.trade_offs import TradeOffs
from gainsafe.study import Study
from gainsafe.trial import State
from gainsafe.web.bench import Bench
from gainsafe.web.fields import Fields
from gainsafe.web.telling import Reply, pending

_NOTCHES, _REACH = 200, 2.5  # of a gain's slider, and its reach either way in search coordinates: 12 times


@dataclass
class Search:
    """The optima for two of the sliders, as a thread finds them."""

    done: float = 0.0
    found: TradeOffs | None = None
    choices: dict[str, Params] = field(default_factory=dict)
    ended: bool = False


class Explorer:
    """Of one state of the study."""

    def __init__(self, study: Study) -> None:
        self.study, self.evidence, model = study, study.evidence(), study.model()
        self.plant = model if isinstance(model, PlantAware) and model.couplings() else None
        ran = [trial for trial in study.trials if trial.state is State.DONE]
        self.proven = [seen.params for seen in study.proven_runs()]
        self.trial = pending(study) or (study.best() if ran else None) or next(reversed(study.trials), None)
        self.start = ran[0] if ran else None

    @classmethod
    def of(cls, bench: Bench) -> "Explorer":
        with bench.lock:
            return bench.kept("explorer", bench.record_key, lambda: cls(bench.study))

    @property
    def origin(self) -> Params:
        if self.trial is None:
            raise GainsafeError("There are no gains to explore from yet. Ask for the first under Tune.")
        return self.trial.params

    @cached_property
    def notches(self) -> dict[str, list[float]]:
        """Each slider's values, within the spec's bounds."""
        space = self.evidence.space if self.evidence.space.scaled else self.study.spec.space_from(self.origin)
        centre, bounds = (
            space.encode(space.vector(self.origin)),
            (space.encode(space.low), space.encode(space.high)),
        )
        low, high = np.clip([centre - _REACH, centre + _REACH], *bounds)
        values = space.bounded(space.decode(np.linspace(low, high, _NOTCHES + 1)))
        return {name: [short(x) for x in own] for name, own in zip(space.names, values.T, strict=True)}

    @cached_property
    def search(self) -> Search:
        """It starts at the first look."""
        search = Search()
        threading.Thread(target=self._search, args=[search], daemon=True).start()
        return search

    def beyond_reach(self, params: Params) -> bool:
        """Whether they lie further from every proven run than a trial may step."""
        space = self.evidence.space
        if not self.proven or not space.scaled:
            return False
        values = space.vector(params)
        return not space.same(space.snap(values, np.array([*map(space.vector, self.proven)])), values).any()

    def comparison(self, params: Params) -> Comparison:
        assert self.plant is not None
        own = Case.of("These gains", BLUE, self.plant.diagnose(params, quick=True))
        found = Comparison(self.evidence, [*self._baseline, own])
        return (
            Comparison(self.evidence, [*self._baseline, own._replace(colour=RED)])
            if found.peak > found.peak_limit
            else found
        )

    @cached_property
    def _baseline(self) -> list[Case]:
        assert self.plant is not None
        return (
            [Case.of("Start", PURPLE, self.plant.diagnose(self.start.params, quick=True))]
            if self.start
            else []
        )

    def _search(self, search: Search) -> None:
        from gainsafe.tuning import choices_for

        assert self.plant is not None
        try:
            search.found = self.plant.trade_offs(self.origin, lambda done: setattr(search, "done", done))
            search.choices = choices_for(self.evidence)
        except GainsafeError:
            pass  # the logs support none of the choices, and the page offers none
        finally:
            search.ended = True


def gains_in(fields: Fields, explorer: Explorer) -> Params:
    return {name: fields.required(f"gain {name}") for name in explorer.evidence.space.names}


def redraw(bench: Bench, fields: Fields) -> Reply:
    """The quick part: the charts, and what follows from the frequency response."""
    explorer = Explorer.of(bench)
    if fields["optimal"] and (optima := explorer.search.found):
        found = optima.at(fields.required("peak"), fields.required("load_share"))
        params = {name: short(value) for name, value in found.items()}
    else:
        params = gains_in(fields, explorer)
    if explorer.plant is None:
        return {"gains": params, "charts": [], "figures": []}
    compared, wiring = explorer.comparison(params), explorer.evidence.wiring
    loop = next((loop for loop in wiring.loops if loop.name == fields["loop"]), wiring.loops[0])
    own, actuator = compared.cases[-1].loops, wiring.actuators_of(loop)[0]
    outer = (
        loop
        if own[loop.name].steps
        else next(x for x in wiring.outermost if actuator in wiring.actuators_of(x))
    )
    inner = next(x for x in wiring.loops if x.input == actuator)
    charts = [
        compared.step(outer),
        compared.load(outer),
        compared.noise(inner),
        compared.open_loop(loop, wide=False),
    ]
    margins, shape, stable = own[loop.name].margins, own[loop.name].shape, np.isfinite(compared.peak)
    assert margins is not None and shape is not None
    figures = [
        f"{show(margins.gain.mean, 3)}×",
        f"{show(margins.phase.mean, 2)}°",
        f"{show(shape.bandwidth.mean, 3)} Hz",
    ]
    return {
        "gains": params,
        "charts": [chart and _steady(chart) for chart in charts],
        "figures": [f"{compared.peak:.2f}", *figures] if stable else ["unstable", "–", "–", "–"],
        "fragile": bool(compared.peak > compared.peak_limit),
        "beyond": explorer.beyond_reach(params),
    }


def searched(bench: Bench, _: Fields) -> Reply:
    search = Explorer.of(bench).search
    return {
        "done": search.done,
        "ready": search.found is not None,
        "ended": search.ended,
        "choices": search.choices,
    }


def short(value: float) -> float:
    return float(f"{value:.4g}")


def _steady(chart: Chart) -> dict[str, Any]:
    """Plotly takes most of a redraw to lay out text. So the margins are fixed, and the page draws the key."""
    for name in ("xaxis", "yaxis", "yaxis2"):
        if name in chart.layout:
            chart.axis(name, automargin=False)
    chart.layout |= {
        "margin": {"l": 62, "r": 12, "t": 6, "b": 44},
        "height": 215,
        "showlegend": False,
        "annotations": [],
    }
    key = [(html.unescape(x["name"]), x["line"]["color"]) for x in chart.data if x.get("showlegend", True)]
    return drawn(chart) | {"key": key}
