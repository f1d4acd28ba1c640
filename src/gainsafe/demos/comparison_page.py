"""A comparison's results as rows, notes and a page. Each study's own figures are those of its report."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, median
from typing import Any

import numpy as np

from gainsafe.demos.comparison import CHECK_FLIGHTS, LOWEST_SCORE, TRIALS, Comparison, Default, Tally
from gainsafe.report.chart import Chart
from gainsafe.report.page import Fact, Section, TextTable, write_page
from gainsafe.report.responses import responses
from gainsafe.report.safe_map import safe_map
from gainsafe.report.style import BLUE, GREEN, GREY, ORANGE, PURPLE, plain
from gainsafe.report.view import View

HEADER = ("Experiment", "Tuner", "Seeds", "Trials", "Unsafe", "Start score", "Final score", "Lowest final")
RULES = (
    "Both tuners get the same starts, ranges and limit: a trial is unsafe if it scores under "
    f"{LOWEST_SCORE}, oscillates without end or crashes. SafeOpt sees each flight's score and flies {TRIALS} "
    "trials. The default sees each flight's log, and stops earlier if it converges or stalls. Trials and "
    f"unsafe trials are totals over the seeds. The final score is the mean of {CHECK_FLIGHTS} fresh flights "
    "with each study's best gains."
)


def rows(comparisons: Sequence[Comparison]) -> list[dict[str, Any]]:
    return [
        {
            "experiment": comparison.experiment.label,
            "tuner": tally.tuner,
            "seeds": len(tally.final),
            "trials": sum(map(len, tally.scores)),
            "unsafe": sum(tally.unsafe),
            "start_score": fmean(scores[0] for scores in tally.scores),
            "final_score": fmean(tally.final),
            "lowest_final": min(tally.final),
        }
        for comparison in comparisons
        for tally in comparison.tallies
    ]


def notes(comparisons: Sequence[Comparison]) -> list[str]:
    return [
        f"At {c.experiment.label} the start itself is unsafe on {len(c.stopped)} of {len(c.start_scores)} "
        f"seeds (its median score is {median(c.start_scores.values()):.0f}, against {LOWEST_SCORE}), so "
        + ("those seeds are not tuned." if c.tallies else "the demo stops here.")
        for c in comparisons
        if c.stopped
    ]


def write_comparisons(path: Path, title: str, about: str, comparisons: Sequence[Comparison]) -> Path:
    results = rows(comparisons)
    table = TextTable(HEADER, [list(row.values()) for row in results])
    tuned = [comparison for comparison in comparisons if comparison.tallies]
    sections = [
        Section("Results", f"{about}\n\n{RULES}", list(map(_progress, tuned)), [table], notes(comparisons))
    ]
    for comparison in tuned:
        text = "Every flight of the first seed."
        if len(comparison.experiment.axes) == 1:
            text += " The maps show each model's risk as shading, and its predicted score as thin lines."
        sections.append(Section(f"Flights: {comparison.experiment.label}", text, _flights(comparison)))
    facts = []
    for tuner in dict.fromkeys(row["tuner"] for row in results):
        unsafe, trials = (
            sum(row[key] for row in results if row["tuner"] == tuner) for key in ("unsafe", "trials")
        )
        facts.append(Fact(tuner, f"{unsafe} unsafe", f"of {trials} trials", "bad" if unsafe else "good"))
    return write_page(
        path, title, sections, subtitle="SafeOpt as published, beside gainsafe's default", facts=facts
    )


def _progress(comparison: Comparison) -> Chart:
    title = f"{comparison.experiment.label}: best safe score so far, median and range over the seeds"
    figure, numbers = Chart.empty(title, x="Trial", y="Score"), np.arange(1.0, TRIALS + 1)
    others = iter((BLUE, ORANGE, PURPLE, GREY))
    for tally in comparison.tallies:
        colour = GREEN if tally.tuner == Default().label else next(others)
        best = np.maximum.accumulate([np.pad(s, (0, TRIALS - len(s))) for s in tally.scores], axis=1)
        shared: dict[str, Any] = {"name": tally.tuner, "colour": colour, "legendgroup": tally.tuner}
        figure.band(numbers, best.min(axis=0), best.max(axis=0), showlegend=False, **shared)
        figure.line(numbers, np.median(best, axis=0), **shared)
    return figure


def _flights(comparison: Comparison) -> list[Chart]:
    """The first seed's charts: a row for each tuner if one axis is tuned, and else for each axis."""
    by_tuner = [_study_figures(tally, comparison.experiment.axes) for tally in comparison.tallies]
    grouped = by_tuner if len(comparison.experiment.axes) == 1 else zip(*by_tuner, strict=True)
    return [figure for row in grouped for figure in row]


def _study_figures(tally: Tally, axes: str) -> list[Chart]:
    view = View.of(tally.example, None)
    flown, mapped = responses(view), safe_map(view) if len(axes) == 1 else None
    titled = [
        (f"{axis} (m)", figure)
        for axis, figure in zip(axes, flown.figures[::2] if flown else (), strict=False)
    ]
    titled += [("gains tried", figure) for figure in (mapped.figures if mapped else ())]
    return [
        figure.updated(title={"text": plain(f"{tally.tuner}: {title}")}, meta={"wide": False}, height=360)
        for title, figure in titled
    ]
