"""The top of the report: the headline figures, and the recommended gains against the start."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from gainsafe.report.page import Fact, Section, TextTable, Toned, interval, show
from gainsafe.report.units import with_unit
from gainsafe.report.view import View
from gainsafe.report.wording import listed, percent
from gainsafe.space import Parameter, Params
from gainsafe.trial import State

_ALSO_COMPARED = ("overshoot", "rise_time", "settling_time", "steady_state_error", "iae", "control_effort")
_SCHEDULE_ROWS = 5


def facts(view: View) -> Iterator[Fact]:
    advice, objective = view.advice, view.evidence.objective
    if view.proposed:
        yield Fact("Gains", "Proposed", "judged by the model alone")
    elif advice.trial is None:
        yield Fact("Recommended", "None yet", "no trial has kept every limit", "muted")
    else:
        repeated = "confirmed by a repeat" if advice.confirmed else "run once, not yet confirmed"
        yield Fact("Recommended", f"Trial {advice.trial.number}", repeated)
        best, start = view.value(advice.trial, objective), view.value(advice.start, objective)
        if best is None or start is None or best == start:
            yield Fact(with_unit(objective), best)
        else:
            better = (best > start) == view.evidence.maximize
            detail = f"{_change(start, best)} from {show(start)}"
            yield Fact(with_unit(objective), best, detail, "good" if better else "")
    if compared := view.comparison:
        peak, fragile = compared.peak, compared.fragile
        verdict = "fragile" if fragile else "by the plant model"
        yield Fact("Peak sensitivity", f"{peak:.2f}".replace("inf", "∞"), verdict, "bad" if fragile else "")
    if checked := view.verification:
        yield Fact("Risk", f"≤ {percent(checked.risk_bound)}", "of instability, fragility or a broken limit")
    states = Counter(trial.state for trial in view.trials)
    others = ", ".join(f"{states[state]} {state}" for state in State if states[state] and state != State.DONE)
    yield Fact("Trials", len(view.trials), others or ("all kept the limits" if view.trials else ""))
    if view.ran:
        yield Fact(
            "Search", view.study.status().progress.capitalize(), f"strategy {view.study.spec.strategy_name}"
        )


def recommendation(view: View) -> Section:
    advice, parameters = view.advice, view.evidence.space.parameters
    if view.proposed:
        return _proposal(view, view.proposed)
    if advice.trial is None:
        text = "There are no gains to recommend yet." if view.ran else "Ask for the first trial."
        rows = [(p.name, p.start, p.low, p.high) for p in parameters]
        table = TextTable(("Parameter", "Start", "Lowest", "Highest"), rows)
        return Section("Parameters", text, tables=[table], notes=advice.notes)
    best, robust = advice.trial, [advice.robust] if advice.robust else []
    first = (advice.start or best).params
    header = ("Start", "Recommended", "Change", *(f"Robust (trial {trial.number})" for trial in robust))
    gains = [
        (
            p.name,
            Toned(first[p.name], digits=6),
            Toned(best.params[p.name], "good", digits=6),
            _change(first[p.name], best.params[p.name]),
            *(Toned(trial.params[p.name], digits=6) for trial in robust),
        )
        for p in parameters
    ]
    spec, metrics = view.study.spec, []
    usual = [key for name in _ALSO_COMPARED for key in spec.outer_names(name)]
    for name in dict.fromkeys([*spec.shown, *filter(best.metrics.__contains__, usual)]):
        before, after, *others = (view.shown(trial, name) for trial in (advice.start, best, *robust))
        change = _change(view.value(advice.start, name), view.value(best, name))
        metrics.append((with_unit(name), before, after, change, *others))
    for name, after in advice.modelled.items():
        before = advice.start_modelled.get(name)
        metrics.append(
            (f"{with_unit(name)}, by the model", before, after, _change(before, after), *[None] * len(robust))
        )
    compared: dict[str, Sequence[Sequence[object]]] = {"Parameter": gains, "Metric": metrics}
    named = f"Trial {best.number} ({best.source})" if best.source else f"Trial {best.number}"
    under = f" at {listed(view.evidence.context)}" if view.evidence.context else ""
    back = advice.way_back or best
    return Section(
        "Recommended gains",
        f"{named} ran the best gains that kept every limit{under}. The way back is trial {back.number}.",
        tables=[TextTable((kind, *header), rows, figures_in=header) for kind, rows in compared.items()],
        notes=[*advice.notes, *_on_a_bound(parameters, best.params)],
    )


def _proposal(view: View, params: Params) -> Section:
    """The section on gains that need not have run. The start's metrics are predicted too, to compare."""
    space, spec, header = view.evidence.space, view.study.spec, [label for label, _, _ in view.compared]
    columns = [gains for _, _, gains in view.compared]
    gains = [
        (name, *(Toned(x[name], "good" if x is params else "", 6) for x in columns)) for name in space.names
    ]
    tables = [TextTable(("Parameter", *header), gains)]
    if view.couplings:
        names = dict.fromkeys(
            [spec.goal, *spec.limits, *_ALSO_COMPARED[:3], "iae", "load_iae", "input_noise"]
        )
        found = view.model.predict(np.array([*map(space.vector, columns)]), names)
        rows = [
            (with_unit(name), *(interval(x.at(k)) for k in range(len(columns)))) for name, x in found.items()
        ]
        tables.append(TextTable(("Predicted, with 95% interval", *header), rows, figures_in=header))
    waiting = (t.notes for t in view.trials if t.state is State.PENDING and t.params == params)
    ran = any(trial.params == params for trial in view.ran)
    text = "These gains were given for this report." if ran else "No trial has run these gains yet."
    return Section("Proposed gains", text, tables=tables, notes=next(waiting, ()))


def schedule(view: View) -> Section | None:
    """The gain schedule: a table for each condition, swept over its range with the others held."""
    evidence = view.evidence
    if not evidence.conditions or not any(seen.safe for seen in evidence.history):
        return None
    tables, names = [], evidence.space.names
    for condition, (low, high) in evidence.conditions.items():
        levels = np.linspace(low, high, _SCHEDULE_ROWS).tolist()
        chosen = view.study.schedule({**evidence.context, condition: level} for level in levels)
        rows = [
            (level, *((params or {}).get(name) for name in names))
            for level, params in zip(levels, chosen, strict=True)
        ]
        held = listed((name, value) for name, value in evidence.context.items() if name != condition)
        tables.append(TextTable((condition, *names), rows, f"At {held}" if held else ""))
    text = "The best gains that the model holds safe under each condition; a dash where it knows none."
    return Section("Gain schedule", text, tables=tables)


def _change(before: float | None, after: float | None) -> str:
    if before is None or after is None:
        return "–"
    if before == after:
        return "none"
    if before * after <= 0:
        return f"{after - before:+.3g}"
    if after / before <= 0.05:
        return f"÷{show(before / after, 2)}"
    return f"×{after / before:.3g}" if after / before >= 2 else f"{after / before - 1:+z.0%}"


def _on_a_bound(parameters: tuple[Parameter, ...], params: dict[str, float]) -> Iterator[str]:
    held = [p.name for p in parameters if params[p.name] in {p.low, p.high} - {0, p.start}]
    if held:
        yield f"At a bound of the spec: {', '.join(held)}. A wider range may do better, if it is safe."
