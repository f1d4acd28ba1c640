"""Tune: the gains to run next, what is predicted for them, and how the last trial came out."""

from dataclasses import replace
from typing import Any

from gainsafe.errors import StudyError
from gainsafe.report import time_plots
from gainsafe.report.chart import Chart
from gainsafe.report.loop_plots import prefix
from gainsafe.report.trial_marks import LOOKS
from gainsafe.strategies.base import PlantAware
from gainsafe.strategies.diagnosis import Diagnosis
from gainsafe.study import Study
from gainsafe.trial import State, Trial
from gainsafe.web.bench import Bench
from gainsafe.web.fields import Fields
from gainsafe.web.screens.limits import rows
from gainsafe.web.telling import pending
from gainsafe.web.watching import Watch


def tune(bench: Bench, _: Fields) -> dict[str, Any]:
    """The waiting trial and the last. The first is asked for again, since it may have become unsafe."""
    study, refusal = bench.study, bench.refusals.get(bench.record_key)
    try:
        trial = pending(study) and study.ask()
    except StudyError as error:
        trial, refusal = None, str(error)
    told = [one for one in study.trials if one.state is not State.PENDING]
    finished = bool(told) and not trial and study.finished()
    return {
        "trial": trial,
        "refusal": refusal,
        "finished": finished and study.status().progress,
        "last": told[-1] if told else None,
        "look": LOOKS[told[-1].state] if told else None,
        "conditions": study.spec.conditions,
        "watch": (watch := Watch.of(bench)),
        "arriving": watch.unfinished(trial) if watch and trial else {},
        "growing": watch.unfinished(told[-1]) if watch and told else {},
        "best": study.best() if finished else None,
        "simulated": bool(bench.recall("simulated")),
        "names": [*study.spec.parameters],
    }


def prediction(bench: Bench, fields: Fields) -> dict[str, Any]:
    study = bench.study
    trial = numbered(study, fields, "trial")
    model, evidence = study.model(trial.context), study.evidence(trial.context)
    found = model.diagnose(trial.params) if isinstance(model, PlantAware) else []
    known = trial.predicted or (
        study.predict(trial.params, context=trial.context) if any(x.margins for x in found) else {}
    )
    return {
        "rows": rows(evidence, known) if known else [],
        "risk": study.risk(trial.params, context=trial.context) if known else None,
        "doubts": [*dict.fromkeys(note for own in found for note in own.notes if note not in trial.notes)],
        "charts": _charts(study, found, "Predicted response", measured=False),
    }


def outcome(bench: Bench, fields: Fields) -> dict[str, Any]:
    """A trial's result beside its prediction, from a model that has not seen that trial."""
    study = bench.study
    trial, found = numbered(study, fields, "trial"), []
    predicted = trial.predicted
    evidence, model = study.evidence(trial.context), study.model(trial.context)
    earlier = tuple(seen for seen in evidence.history if seen.number < trial.number)
    if isinstance(model, PlantAware) and trial.state is not State.DISCARDED:
        before = bench.cached(
            "before",
            (bench.record_key, trial.number),
            lambda: study.strategy.fit(replace(evidence, history=earlier)),
        )
        assert isinstance(before, PlantAware)
        if trial.origin == "repeat":  # it is planned with no prediction
            forecasts = before.predict(evidence.space.vector(trial.params)[None])
            predicted = {name: forecast.at(0) for name, forecast in forecasts.items()}
        for now, then in zip(model.diagnose(trial.params), before.diagnose(trial.params), strict=True):
            if now.response and then.response and len(now.response.time) == len(then.response.time):
                found.append(replace(now, response=replace(now.response, predicted=then.response.predicted)))
    charts = _charts(study, found, "Predicted before it ran, and measured", measured=True)
    return {
        "trial": trial,
        "look": LOOKS[trial.state],
        "rows": [row for row in rows(evidence, predicted) if row.metric in trial.metrics],
        "charts": charts
        or [
            time_plots.logged(prefix(x) + "Measured", log, x.output)
            for x in evidence.wiring.outermost
            if (log := study.logs(trial).get(x.name))
        ],
    }


def way_back(bench: Bench, _: Fields) -> dict[str, Any]:
    """The gains to put back after trouble. Before any log, they are the user's own start."""
    if not bench.spec.exists():
        return {"begun": False}
    study = bench.study
    if run := study.way_back():
        return {"begun": True, "gains": run.params, "number": run.number}
    evidence, space = study.evidence(), study.space
    untried = space.scaled and not evidence.history and not evidence.tests
    return {"begun": True, "gains": space.params(space.start) if untried else None, "number": None}


def numbered(study: Study, fields: Fields, key: str) -> Trial:
    number, trials = fields.whole(key), study.trials
    if not 1 <= number <= len(trials):
        raise StudyError(f"This study has no trial {number}.")
    return trials[number - 1]


def _charts(study: Study, found: list[Diagnosis], title: str, *, measured: bool) -> list[Chart]:
    loops = {loop.name: loop for loop in study.evidence().wiring.outermost}
    return [
        time_plots.repeat(
            prefix(loop) + title, response if measured else replace(response, measured=None), loop.output
        )
        for own in found
        if (loop := loops.get(own.loop)) and (response := own.response) and (response.trial or not measured)
    ]
