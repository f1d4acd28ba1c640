"""Finish: the best gains beside the start, any two trials side by side, and what an export changes."""

from typing import Any

from gainsafe.export.formats import FORMATS
from gainsafe.report import summary
from gainsafe.report.page import TextTable
from gainsafe.report.responses import responses
from gainsafe.report.trial_table import trial_table
from gainsafe.report.units import with_unit
from gainsafe.report.view import View
from gainsafe.web.bench import Bench
from gainsafe.web.fields import Fields
from gainsafe.web.finishing import exported, fingerprint
from gainsafe.web.screens.tune import numbered

_COMPARED = ("overshoot", "rise_time", "settling_time", "iae", "input_travel")


def finish(bench: Bench, _: Fields) -> dict[str, Any]:
    view = _view(bench)
    return {
        "advice": view.advice,
        "facts": [*summary.facts(view)],
        "recommended": summary.recommendation(view),
        "trials": trial_table(view),
        "run": {str(trial.number): f"Trial {trial.number} ({trial.state})" for trial in view.ran},
        "told": {
            str(t.number): f"Trial {t.number} ({t.state})"
            for t in reversed(view.trials)
            if t.state != "pending"
        },
        "formats": [one.name for one in FORMATS],
        "conditions": view.evidence.context,
        "saved": bench.report.is_file(),
    }


def comparison(bench: Bench, fields: Fields) -> dict[str, Any]:
    view = _view(bench)
    pair, spec = [numbered(view.study, fields, key) for key in ("first", "second")], view.study.spec
    header = [f"Trial {trial.number}" for trial in pair]
    usual = [key for name in _COMPARED for key in spec.outer_names(name)]
    names = dict.fromkeys([*spec.modelled, *spec.shown, *filter(pair[1].metrics.__contains__, usual)])
    gains = [(name, *(trial.params[name] for trial in pair)) for name in spec.parameters]
    metrics = [(with_unit(name), *(view.shown(trial, name) for trial in pair)) for name in names]
    section = responses(view, [trial for trial in pair if trial in view.ran])
    return {
        "figures": section.figures if section else (),
        "tables": [
            TextTable(("Parameter", *header), gains),
            TextTable(("Metric", *header), metrics, figures_in=header),
        ],
    }


def difference(bench: Bench, fields: Fields) -> dict[str, Any]:
    export, name = exported(bench, fields, dry_run=True), fields["file"].strip()
    exists = bool(name) and bench.within(name).exists()
    text = export.difference if exists else export.text
    lines = text.encode(errors="replace").decode().splitlines()[2 * exists :]
    return {"export": export, "name": name, "exists": exists, "lines": lines, "shown": fingerprint(export)}


def _view(bench: Bench) -> View:
    study = bench.study
    return bench.cached("view", bench.record_key, lambda: View.of(study, None))
