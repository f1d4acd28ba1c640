"""What the sliders show. Nothing here changes the study."""

import threading
import time
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from gainsafe.errors import GainsafeError
from gainsafe.report.loop_plots import Case, ComparedGains
from gainsafe.report.style import BLUE, PURPLE, RED
from gainsafe.space import Params
from gainsafe.strategies.base import PlantAware
from gainsafe.strategies.trade_offs import TradeOffs
from gainsafe.study import Study
from gainsafe.trial import State
from gainsafe.web import live_charts
from gainsafe.web.bench import Bench
from gainsafe.web.fields import Fields, Reply
from gainsafe.web.telling import pending

_NOTCHES, _REACH = 200, 2.5  # of a gain's slider, and its reach either way in search coordinates: 12 times
_REST = 0.3  # seconds without a move, after which a slider counts as let go


@dataclass
class OptimaSearch:
    """The optimal gains behind the sliders for peak sensitivity and loads, as a thread finds them."""

    done: float = 0.0
    found: TradeOffs | None = None
    choices: dict[str, Params] = field(default_factory=dict)
    ended: bool = False
    moved: float = -_REST  # when a slider last did, on the monotonic clock

    def advance(self, done: float) -> None:
        """Records the progress, and pauses the search while a slider moves, to leave it the GIL."""
        self.done = done
        while (left := self.moved + _REST - time.monotonic()) > 0:
            time.sleep(left)


class Explorer:
    """The model and the sliders for one state of the study."""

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
            return bench.cached("explorer", bench.record_key, lambda: cls(bench.study))

    @property
    def origin(self) -> Params:
        if self.trial is None:
            raise GainsafeError("There are no gains to explore from yet. Ask for the first under Tune.")
        return self.trial.params

    @cached_property
    def notches(self) -> dict[str, list[float]]:
        """Each slider's values, within the spec's bounds."""
        space = self.evidence.space if self.evidence.space.scaled else self.study.spec.space_from(self.origin)
        centre = space.encode(space.vector(self.origin))
        bounds = space.encode(space.low), space.encode(space.high)
        low, high = np.clip([centre - _REACH, centre + _REACH], *bounds)
        values = space.bounded(space.decode(np.linspace(low, high, _NOTCHES + 1)))
        return {name: [short(x) for x in own] for name, own in zip(space.names, values.T, strict=True)}

    @cached_property
    def search(self) -> OptimaSearch:
        """The search for optima, which starts on first use."""
        search = OptimaSearch()
        threading.Thread(target=self._search, args=[search], daemon=True).start()
        return search

    def beyond_reach(self, params: Params) -> bool:
        """Whether these gains lie further from every proven run than a trial may step."""
        space = self.evidence.space
        if not self.proven or not space.scaled:
            return False
        return not space.within_cap(space.vector(params), np.array([*map(space.vector, self.proven)]))

    def comparison(self, params: Params) -> ComparedGains:
        assert self.plant is not None
        own = Case.of("These gains", BLUE, self.plant.diagnose(params, quick=True))
        found = ComparedGains(self.evidence, [*self._baseline, own])
        return replace(found, cases=[*self._baseline, own._replace(colour=RED)]) if found.fragile else found

    @cached_property
    def _baseline(self) -> list[Case]:
        assert self.plant is not None
        return (
            [Case.of("Start", PURPLE, self.plant.diagnose(self.start.params, quick=True))]
            if self.start
            else []
        )

    def _search(self, search: OptimaSearch) -> None:
        from gainsafe.tuning import choices_for

        assert self.plant is not None
        try:
            search.found = self.plant.trade_offs(self.origin, search.advance)
            search.choices = choices_for(self.evidence)
        except GainsafeError:
            pass  # the logs support none of the choices, and the page offers none
        finally:
            search.ended = True


def gains_in(fields: Fields, explorer: Explorer) -> Params:
    return {name: fields.required(f"gain {name}") for name in explorer.evidence.space.names}


def redraw(bench: Bench, fields: Fields) -> Reply:
    """The charts and margins for the sliders' gains. The slower check of the limits is `verdict`."""
    explorer = Explorer.of(bench)
    if fields["optimal"] and (optima := explorer.search.found):
        found = optima.at(fields.required("peak"), fields.required("load_share"))
        params = {name: short(value) for name, value in found.items()}
    else:
        params = gains_in(fields, explorer)
    if explorer.plant is None:
        return {"gains": params, "charts": [], "figures": []}
    explorer.search.moved = time.monotonic()
    compared, loops = explorer.comparison(params), explorer.evidence.wiring.loops
    loop = next((loop for loop in loops if loop.name == fields["loop"]), loops[0])
    return {
        "gains": params,
        "charts": live_charts.charts(compared, loop),
        "figures": live_charts.figures(compared, loop),
        "fragile": compared.fragile,
        "beyond": explorer.beyond_reach(params),
    }


def searched(bench: Bench, _: Fields) -> Reply:
    """The progress of the search for optima, and its choices once it has them."""
    search = Explorer.of(bench).search
    return {
        "done": search.done,
        "ready": search.found is not None,
        "ended": search.ended,
        "choices": search.choices,
    }


def short(value: float) -> float:
    """A value rounded to the four digits that a slider shows."""
    return float(f"{value:.4g}")
