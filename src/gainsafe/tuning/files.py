"""Saves what `tune` found: a spec, its study with the log in it, and a report. It overwrites nothing."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gainsafe.errors import GainsafeError
from gainsafe.strategies.evidence import PEAK_SENSITIVITY
from gainsafe.study import load
from gainsafe.study.template import toml_line
from gainsafe.tuning.one_log import Tuned

if TYPE_CHECKING:
    from gainsafe.report.page import Section

_SUFFIXES = (".toml", ".db", ".html")


@dataclass(frozen=True)
class Saved:
    spec: Path  # its study is the .db file beside it
    report: Path


def save(tuned: Tuned, stem: str | PathLike[str]) -> Saved:
    """Writes STEM.toml, STEM.db and STEM.html or, if any of those exists, STEM-2.toml and so on."""
    from gainsafe.report import write_report

    names = (f"{stem}{f'-{number}' * (number > 1)}" for number in count(1))
    try:
        name = next(x for x in names if not any(Path(x + suffix).exists() for suffix in _SUFFIXES))
        spec = Path(f"{name}.toml")
        with spec.open("x", encoding="utf-8") as file:
            file.write(spec_text(tuned))
    except OSError as error:
        raise GainsafeError(
            f"Cannot write {stem}.toml: {error.strerror}. Give --out a name in a writable folder."
        ) from None
    study = load(spec)
    ran = {name: tuned.ran.params[name] for name in study.spec.parameters} if tuned.ran else None
    study.add(ran, log=tuned.log, manual=not ran)
    gains = {name: tuned.params[name] for name in study.spec.parameters}
    title = f"Gains from one log: {Path(stem).name}"
    report = write_report(tuned.study, f"{name}.html", gains=gains, title=title, sections=[_section(tuned)])
    return Saved(spec, report)


def _section(tuned: Tuned) -> "Section":
    from gainsafe.report.page import Section, Table, interval
    from gainsafe.report.view import with_unit

    offers = tuned.offers.values()
    rows: list[list[object]] = [[name, *(x.params[name] for x in offers)] for name in tuned.params]
    for name in tuned.choices[tuned.chosen].predicted:
        rows.append([with_unit(name), *(interval(x.predicted[name]) for x in offers)])
    text = (
        f"The figures on this page are for the {tuned.chosen} choice. Each choice keeps its limit on peak "
        "sensitivity on every scenario of the model. Each prediction is a median, with its 95% interval."
    )
    table = Table(("", *tuned.offers), rows, figures_in=[*tuned.offers])
    return Section("Choices", text, tables=[table], notes=tuned.notes)


def spec_text(tuned: Tuned) -> str:
    """The spec in TOML. The chosen gains are its start, and their limit on peak sensitivity is its own."""
    keys, chosen = dict(tuned.spec), tuned.choices[tuned.chosen]
    parameters = {name: {**own, "start": chosen.params[name]} for name, own in keys.pop("parameters").items()}
    limits = {**keys.pop("limits", {}), PEAK_SENSITIVITY: {"max": chosen.peak_limit}}
    log, loops = keys.pop("log", {}), keys.pop("loops")
    lines = [
        f"# The start is the {tuned.chosen} choice. It comes from a model of the plant, and has not run yet.",
        "# To begin from another, put in its gains and its limit on peak sensitivity:",
        *(
            f"#   {name} (max = {offer.peak_limit}): {', '.join(_lines(offer.params))}"
            for name, offer in tuned.choices.items()
        ),
        *_lines(keys),
    ]
    for header, table in (("parameters", parameters), ("limits", limits), ("log", log)):
        lines += ["", f"[{header}]", *_lines(table)]
    for loop in loops:
        unnamed = ['# setpoint = "setpoint"  # its column in the logs to come'] * ("setpoint" not in loop)
        lines += ["", "[[loops]]", *unnamed, *_lines(loop)]
    return "\n".join(lines) + "\n"


def _lines(table: Mapping[str, Any]) -> list[str]:
    return [toml_line(*pair) for pair in table.items()]
