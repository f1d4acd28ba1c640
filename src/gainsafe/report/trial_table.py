"""The table of trials, and the notes that several of them share."""

from collections import defaultdict
from itertools import groupby

from gainsafe.report.page import Section, TextTable, Toned
from gainsafe.report.trial_marks import LOOKS
from gainsafe.report.units import with_unit
from gainsafe.report.view import View
from gainsafe.trial import Trial


def trial_table(view: View) -> Section | None:
    if not view.trials:
        return None
    spec, best = view.study.spec, view.advice.trial
    metrics = (*spec.modelled, *spec.shown)
    holders = defaultdict(list)
    for trial in view.trials:
        for note in dict.fromkeys(trial.notes):
            holders[note].append(trial.number)
    shared = {note: numbers for note, numbers in holders.items() if len(numbers) > 2}
    from_files = any(trial.source for trial in view.trials)

    def row(trial: Trial) -> list[object]:
        recommended = best is not None and trial.number == best.number
        state = Toned("recommended", "good") if recommended else Toned(trial.state, LOOKS[trial.state].tone)
        breaches = (f"{breach.rstrip('.')}." for breach in trial.broken)
        return [
            trial.number,
            state,
            f"{trial.origin} ({trial.worker})" if trial.worker else trial.origin,
            *([trial.source or ""] if from_files else []),
            *(_metric(view, trial, name) for name in metrics),
            *(trial.context[name] for name in spec.context),
            *(trial.params[name] for name in spec.parameters),
            " ".join([*breaches, *(note for note in trial.notes if note not in shared)]),
        ]

    header = [
        "Trial",
        "State",
        "Chosen by",
        *(["Log"] if from_files else []),
        *map(with_unit, metrics),
        *spec.context,
        *spec.parameters,
        "Notes",
    ]
    tables = [TextTable(header, [row(trial) for trial in view.trials])]
    if shared:
        rows = [(_spans(numbers), note) for note, numbers in shared.items()]
        tables.append(TextTable(("Trials", "Note"), rows, "Notes that several trials share"))
    return Section("Trials", tables=tables)


def _metric(view: View, trial: Trial, name: str) -> Toned:
    past = any(view.breaks(trial, limit) for limit in view.evidence.limits if limit.metric == name)
    return Toned(view.shown(trial, name), "bad" if past else "")


def _spans(numbers: list[int]) -> str:
    """[1, 2, 3, 7] as '1–3, 7'."""
    runs = ([n for _, n in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
    return ", ".join(f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
