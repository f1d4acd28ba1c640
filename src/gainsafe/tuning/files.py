"""Saves what `tune` found: a spec, its study with the log in it, and a report. It overwrites nothing."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from gainsafe.files import numbered_names, write_errors_explained
from gainsafe.report import write_report
from gainsafe.report.page import Section, TextTable, interval
from gainsafe.report.units import with_unit
from gainsafe.space import Params
from gainsafe.strategies.evidence import PEAK_SENSITIVITY
from gainsafe.study import appending
from gainsafe.study.ledger import Ledger
from gainsafe.study.records import Plan
from gainsafe.trial import State
from gainsafe.tuning.choices import Offer
from gainsafe.tuning.one_log import Tuned
from gainsafe.tuning.spec_text import toml_lines, toml_table

_SUFFIXES = (".toml", ".db", ".html")
_UNNAMED_SETPOINT = 'setpoint = "setpoint"  # put in its column in the logs to come'


@dataclass(frozen=True)
class Saved:
    """The files that `save` wrote: the TOML `spec`, with its study in the .db beside it, and the `report`."""

    spec: Path
    report: Path


def save(tuned: Tuned, stem: str | PathLike[str]) -> Saved:
    """Write a spec, a study and a report for `tuned`, the result of `tune`.

    They are `stem`.toml, `stem`.db and `stem`.html or, if any of those exists, `stem`-2.toml and so on. The
    study holds the log, and its pending trial has the chosen gains.
    """
    with write_errors_explained(f"{stem}.toml", "Give --out a name in a writable folder."):
        name = next(x for x in numbered_names(stem) if not any(Path(x + end).exists() for end in _SUFFIXES))
        spec = Path(f"{name}.toml")
        with spec.open("x", encoding="utf-8") as file:
            file.write(_spec_text(tuned))
    ledger, chosen = Ledger.beside(spec, keep_trials=False), tuned.choices[tuned.chosen]
    appending.add(ledger, [tuned.record])
    gains, origin = _tuned_gains(tuned, chosen), "plant" if _can_go_back(tuned) else "start"
    with ledger.transaction(write=True):
        ledger.append(Plan(params=gains, origin=origin, predicted=chosen.predicted))
    title = f"Gains from one log: {Path(stem).name}"
    report = write_report(tuned.study, f"{name}.html", gains=gains, title=title, opening=_section(tuned))
    return Saved(spec, report)


def _tuned_gains(tuned: Tuned, offer: Offer) -> Params:
    """An offer's gains, without those that are held at 0."""
    return {name: offer.params[name] for name in tuned.study.spec.parameters}


def _can_go_back(tuned: Tuned) -> bool:
    """Whether gains ran in the log and kept every limit, and a study around them can reach the choices."""
    if not tuned.ran or tuned.study.trials[0].state is not State.DONE:
        return False
    space = tuned.study.spec.space_from(_tuned_gains(tuned, tuned.ran))
    chosen = space.vector(_tuned_gains(tuned, tuned.choices[tuned.chosen]))
    return bool((space.bounded(chosen) == chosen).all())


def _section(tuned: Tuned) -> Section:
    offers = tuned.offers.values()
    rows: list[list[object]] = [[name, *(x.params[name] for x in offers)] for name in tuned.params]
    for name in tuned.choices[tuned.chosen].predicted:
        rows.append([with_unit(name), *(interval(x.predicted[name]) for x in offers)])
    text = (
        f"The figures on this page are for the {tuned.chosen} choice, which has not run yet. Each choice "
        "keeps its limit on peak sensitivity on every scenario of the model. Each prediction is a median, "
        "with its 95% interval."
    )
    table = TextTable(("", *tuned.offers), rows, figures_in=[*tuned.offers])
    return Section("Choices", text, tables=[table], notes=tuned.notes)


def _spec_text(tuned: Tuned) -> str:
    """The spec in TOML, with the chosen gains' limit on peak sensitivity.

    A study goes back to its start, so that is the gains that ran, if they were safe.
    """
    keys, chosen = dict(tuned.spec), tuned.choices[tuned.chosen]
    if tuned.ran and _can_go_back(tuned):
        start, about = tuned.ran, "the gains that ran in the log, which are the way back"
        other = "run its gains and give them to `tell`"
    else:
        start, about = chosen, f"the {tuned.chosen} choice, which comes from a model and has not run yet"
        other = "make its gains the start"
    parameters = {name: {**own, "start": start.params[name]} for name, own in keys.pop("parameters").items()}
    limits = {**keys.pop("limits", {}), PEAK_SENSITIVITY: {"max": chosen.peak_limit}}
    log, loops = keys.pop("log", {}), keys.pop("loops")
    lines = [
        f"# The start is {about}.",
        f"# `ask` gives the {tuned.chosen} choice first. For another, {other},",
        "# and put in its limit on peak sensitivity:",
        *(
            f"#   {name} (max = {offer.peak_limit}): {', '.join(toml_lines(offer.params))}"
            for name, offer in tuned.choices.items()
        ),
        *toml_lines(keys),
    ]
    for header, table in (("parameters", parameters), ("limits", limits), ("log", log)):
        lines += toml_table(f"[{header}]", table)
    for loop in loops:
        unnamed = [] if "setpoint" in loop else [_UNNAMED_SETPOINT]
        lines += ["", "[[loops]]", *unnamed, *toml_lines(loop)]
    return "\n".join(lines) + "\n"
