"""A study's report. A section that has nothing to show is left out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from gainsafe.report import plant_model, summary
from gainsafe.report.page import Section, write_page
from gainsafe.report.progress import margins, progress
from gainsafe.report.responses import responses
from gainsafe.report.safe_map import safe_map
from gainsafe.report.trial_table import trial_table
from gainsafe.report.view import View
from gainsafe.report.wording import counted
from gainsafe.study import Study

_SECTIONS = (  # after the recommendation
    summary.schedule,
    plant_model.wiring,
    responses,
    plant_model.robustness,
    plant_model.loads_and_noise,
    progress,
    margins,
    plant_model.plant_model,
    safe_map,
    trial_table,
)


def write_report(
    study: Study,
    path: str | PathLike[str],
    *,
    context: Mapping[str, float] | None = None,
    gains: Mapping[str, float] | None = None,
    title: str | None = None,
    sections: Sequence[Section] = (),
    opening: Section | None = None,
) -> Path:
    """Write the report of `study` as one offline HTML file at `path`, and return that path.

    Args:
        context: the conditions to recommend for; by default, the latest trial's.
        gains: gains to show in place of the best trial's. They need not have run.
        title: the page's heading.
        sections: your own `gainsafe.report.page.Section` values, which follow the recommendation.
        opening: a section to begin with, in place of the recommendation.

    >>> study = Study.create({"minimize": "cost", "parameters": {"kp": {"start": 1}}})
    >>> write_report(study, "report.html", sections=[Section("Set-up", "Door closed.")]).name
    'report.html'
    """
    view, spec = View.of(study, context, gains), study.spec
    aim = f"{'Maximise' if spec.maximizes else 'Minimise'} {spec.objective}"
    limits = counted(len(spec.limits), "limit")
    return write_page(
        path,
        title or (f"Tuning report: {study.path.stem}" if study.path else "Tuning report"),
        [opening or summary.recommendation(view), *sections, *_sections(view)],
        subtitle=f"{aim} · {counted(len(spec.parameters), 'parameter')} · {limits}",
        facts=list(summary.facts(view)),
    )


def report_sections(
    study: Study, *, context: Mapping[str, float] | None = None, gains: Mapping[str, float] | None = None
) -> dict[str, Section]:
    """The sections of the report of `study`, by title. Their `figures` are Plotly's, which a notebook shows.

    `context` and `gains` are as in `write_report`.
    """
    view = View.of(study, context, gains)
    return {
        section.title: replace(section, figures=[chart.figure() for chart in section.figures])
        for section in (summary.recommendation(view), *_sections(view))
    }


def _sections(view: View) -> list[Section]:
    return [section for build in _SECTIONS if (section := build(view))]
