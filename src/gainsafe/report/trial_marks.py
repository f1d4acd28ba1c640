"""How a trial's state is shown: its label, colour and symbol, and its marker on a chart."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from gainsafe.report.chart import Chart
from gainsafe.report.page import Tone
from gainsafe.report.style import BLUE, GREEN, GREY, RED, plain
from gainsafe.report.view import View
from gainsafe.trial import State, Trial

CROWD = 60  # more trials than this are drawn smaller


@dataclass(frozen=True)
class Look:
    """How trials in one state are drawn on a chart and coloured in a table."""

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


def mark_size(view: View) -> float:
    return 9 if len(view.ran) <= CROWD else 5


def mark_trials(
    view: View,
    chart: Chart,
    place: Callable[[Trial], tuple[float, float, str]],
    *,
    faded: Collection[int] = (),
    showlegend: bool = True,
) -> None:
    """A marker for each trial that ran, by state. `place` gives its x, its y and its plain hover text."""
    groups = [
        (look, [t for t in view.ran if t.state is state], mark_size(view)) for state, look in LOOKS.items()
    ]
    if view.advice.trial:
        groups.append((Look("Recommended", GREEN, "star", "good"), [view.advice.trial], 17))
    for look, trials, size in groups:
        if trials:
            x, y, details = zip(*map(place, trials), strict=True)
            text = [plain(f"Trial {t.number}: {detail}") for t, detail in zip(trials, details, strict=True)]
            chart.points(
                x,
                y,
                look.label,
                look.colour,
                symbol=look.symbol,
                size=size,
                opacity=[0.3 if trial.number in faded else 1 for trial in trials],
                hovertext=text,
                hoverinfo="text",
                cliponaxis=False,
                showlegend=showlegend,
            )
