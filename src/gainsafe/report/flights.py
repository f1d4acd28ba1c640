"""Trials whose set-point follows a path, each as its equivalent step response."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from gainsafe.controllers.wiring import Loop
from gainsafe.report.chart import Chart
from gainsafe.report.deconvolution import equivalent_step
from gainsafe.report.loop_plots import Case, ComparedGains, prefix
from gainsafe.report.style import GREY, RED
from gainsafe.report.view import View
from gainsafe.trial import State

_LATEST = 8  # flights are drawn, besides those that are picked out
_TITLE = "Equivalent step response"
_WHY = "Where the set-point follows a path, traces cannot be compared by eye. So each trial is shown by"

Looks = Mapping[int, tuple[str, str]]  # a label and a colour, by trial number


class Flights(NamedTuple):
    """The charts of equivalent steps, with the paragraph that explains them."""

    figures: list[Chart]
    loops: Collection[str]  # whose traces they replace
    text: str


def equivalent_steps(view: View, picked: Looks) -> Flights:
    """Charts for the loops that follow a path: from the plant model or, with none, from each log."""
    loops = [loop for loop in view.evidence.wiring.outermost if loop.name in view.path_loops]
    others = [trial for trial in view.ran[-_LATEST:] if trial.number not in picked]
    looks = {t.number: (f"Trial {t.number}", GREY if t.state is State.DONE else RED) for t in others}
    looks.update(picked)
    if loops and view.plant and view.couplings:
        params = {trial.number: trial.params for trial in view.ran}
        cases = [Case.of(*look, view.plant.diagnose(params[k], quick=True)) for k, look in looks.items()]
        charts = (
            ComparedGains(view.evidence, cases).step(loop, _TITLE, wide=not loops[1:]) for loop in loops
        )
        figures = [chart for chart in charts if chart]
        text = "the step response that its gains give on the model. Gains that it calls unstable have none."
        return Flights(figures, view.path_loops if figures else (), f"{_WHY} {text}")
    found = {
        x.name: chart for x in loops if (chart := _from_logs(view, x, looks, picked, wide=not loops[1:]))
    }
    text = "the step response that best explains its log, unless the log is too vague for that."
    return Flights([*found.values()], found.keys(), f"{_WHY} {text}")


def _from_logs(view: View, loop: Loop, looks: Looks, picked: Looks, *, wide: bool) -> Chart | None:
    """A chart of deconvolved steps, or None unless every trial that is picked out has one."""
    title = prefix(loop) + _TITLE
    chart = Chart.empty(title, x="Time from the step (s)", y="Share of the step", height=380, wide=wide)
    for number, look in looks.items():
        log = view.study.logs(number).get(loop.name)
        if step := log and equivalent_step(log):
            chart.banded(*step, *look, shaded=number in picked)
        elif number in picked:
            return None
    chart.level(1)
    return chart if chart.data else None
