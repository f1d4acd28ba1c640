"""A study as its report reads it, once, and the words and colours that every section shares."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import plotly.graph_objects as go

from gainsafe.metrics.names import METRICS
from gainsafe.report.page import Tone
from gainsafe.report.style import BLUE, GREEN, GREY, RED, plain, points
from gainsafe.strategies.base import Model
from gainsafe.strategies.evidence import Evidence, Limit
from gainsafe.study import Study
from gainsafe.study.recommendation import Recommendation
from gainsafe.trial import State, Trial

CROWD = 60  # more trials than this are drawn smaller


@dataclass(frozen=True)
class Look:
    label: str
    colour: str
    symbol: str
    tone: Tone


LOOKS = {
    State.DONE: Look("Kept the limits", BLUE, "circle", ""),
    State.INCONCLUSIVE: Look("Inconclusive", GREY, "diamond-open", "muted"),
    State.BROKE_LIMIT: Look("Broke a limit", RED, "diamond", "bad"),
    State.ABORTED: Look("Aborted", RED, "x", "bad"),
    State.PENDING: Look("Pending", GREY, "circle-open", "muted"),
    State.DISCARDED: Look("Discarded", GREY, "x-open", "muted"),
}


@dataclass(frozen=True)
class View:
    study: Study
    evidence: Evidence
    advice: Recommendation
    trials: list[Trial]
    model: Model

    @classmethod
    def of(cls, study: Study, context: Mapping[str, float] | None) -> "View":
        # The trials are read last, so that they include any that a worker adds meanwhile.
        evidence, model = study.evidence(context), study.model(context)
        return cls(study, evidence, study.recommendation(context=context), study.trials, model)

    @cached_property
    def run(self) -> list[Trial]:
        """The trials that say something about their gains."""
        return [trial for trial in self.trials if trial.state not in (State.PENDING, State.DISCARDED)]

    @cached_property
    def _judged(self) -> dict[int, Mapping[str, float]]:
        return {seen.number: seen.metrics for seen in self.evidence.history}

    def value(self, trial: Trial | None, metric: str) -> float | None:
        """As the limits judge it: on the first log's steps, where the trial's were of another size."""
        if trial is None:
            return None
        return self._judged.get(trial.number, {}).get(metric, trial.metrics.get(metric))

    def shown(self, trial: Trial | None, metric: str) -> float | str | None:
        """For a table, which tells an output that never settled or rose from a metric that is absent."""
        value = self.value(trial, metric)
        return "never" if value is None and trial and metric in trial.metrics else value

    def breaks(self, trial: Trial, limit: Limit) -> bool:
        value = self.value(trial, limit.metric)
        return limit.metric in trial.metrics and bool(limit.margin(math.inf if value is None else value) < 0)

    @property
    def mark_size(self) -> float:
        return 9 if len(self.run) <= CROWD else 5

    def marks(
        self, place: Callable[[Trial], tuple[float, float, str]], *, faded: Collection[int] = ()
    ) -> list[go.Scatter]:
        """A marker for each trial that ran, by state. `place` gives its x, its y and its plain hover text."""
        groups = [
            (look, [t for t in self.run if t.state is state], self.mark_size) for state, look in LOOKS.items()
        ]
        if self.advice.trial:
            groups.append((Look("Recommended", GREEN, "star", "good"), [self.advice.trial], 17))
        traces = []
        for look, trials, size in groups:
            if trials:
                x, y, details = zip(*map(place, trials), strict=True)
                text = [
                    plain(f"Trial {t.number}: {detail}") for t, detail in zip(trials, details, strict=True)
                ]
                trace = points(x, y, look.label, look.colour, symbol=look.symbol, size=size)
                trace.marker.opacity = [0.3 if trial.number in faded else 1 for trial in trials]
                traces.append(trace.update(hovertext=text, hoverinfo="text", cliponaxis=False))
        return traces


def with_unit(metric: str) -> str:
    """'overshoot (%)'. The log's own units are unknown, so a metric in those gets none."""
    known = METRICS.get(metric.rpartition(".")[2])
    return f"{metric} ({known.unit})" if known and known.unit in ("s", "%") else metric


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(values: Mapping[str, float] | Iterable[tuple[str, float]]) -> str:
    return ", ".join(f"{name} = {value:.4g}" for name, value in dict(values).items())
