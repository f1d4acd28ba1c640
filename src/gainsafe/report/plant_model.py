"""The sections on the wiring, the robustness, loads and noise, and the model of the plant itself."""

from collections.abc import Iterable, Iterator, Sequence

from gainsafe.report import frequency_plots, time_plots
from gainsafe.report.chart import Chart
from gainsafe.report.diagram import diagram_of, in_words
from gainsafe.report.loop_plots import prefix
from gainsafe.report.page import Section, TextTable, Toned, interval, show
from gainsafe.report.view import View
from gainsafe.report.wording import percent
from gainsafe.strategies.diagnosis import Coupling
from gainsafe.strategies.evidence import Verification

_MARGINS = (
    "The margins are how much more gain, phase lag or delay the loop can take before it is unstable. The "
    "peak sensitivity Ms is the most that it amplifies a disturbance; up to 2 is robust. Shading is a 95% "
    "band."
)
_RELATIVE_GAINS = (
    "A relative gain of 1 means that the other loops leave this one's gain as it is. Far from 1 they fight "
    "each other, and below 0 the pairing cannot work."
)


def wiring(view: View) -> Section | None:
    """The section with the block diagram, and how the loops act on each other."""
    joined = view.evidence.wiring
    if not joined.declared and not joined.loops[1:]:
        return None
    couplings = view.couplings or []
    diagram = diagram_of(joined, view.evidence.space.names, [one.inputs for one in couplings])
    text = [in_words(loop) for loop in joined.loops if len(joined.loops) <= 3]
    tables = [_relative_gains(one) for one in couplings if one.relative_gains]
    charts = (chart for loop in joined.loops if view.comparison for chart in view.comparison.crossed(loop))
    meaning = [*_independence(couplings), *[_RELATIVE_GAINS] * bool(tables)]
    return Section(
        "Wiring", f"{' '.join(text)}\n\n{' '.join(meaning)}", _figures(charts), tables, diagram=diagram
    )


def robustness(view: View) -> Section | None:
    if not (compared := view.comparison):
        return None
    draw = compared.open_loop, compared.sensitivities, compared.nyquist
    several = " Each input is broken in turn, with every other loop closed." * bool(compared.inputs[1:])
    return Section(
        "Robustness",
        f"{_MARGINS}{several}\n\n{_risk_in_words(view.verification) if view.verification else ''}",
        _figures(one(loop) for loop in compared.inputs for one in draw),
        [compared.margins()],
    )


def loads_and_noise(view: View) -> Section | None:
    if not (compared := view.comparison):
        return None
    joined = view.evidence.wiring
    charts = [
        *map(compared.step, [loop for loop in joined.outermost if loop.name not in view.path_loops]),
        *map(compared.load, joined.outermost),
        *(compared.noise(loop) for loop in compared.inputs if loop.input in joined.actuators),
    ]
    text = (
        "By the model, for steps too small to reach the input's limits. The noise is what the sensors pass "
        "to the actuator through the controller, and σ is its standard deviation."
    )
    figures = _figures(charts)
    return (
        Section("Steps, loads and noise", text, figures, in_threes=len(figures) % 3 == 0) if figures else None
    )


def plant_model(view: View) -> Section | None:
    if not view.plant or not (view.evidence.history or view.evidence.tests):
        return None
    joined, charts = view.evidence.wiring, list[Chart]()
    case = view.comparison.cases[-1] if view.comparison else None
    found = case.loops if case else {x.loop: x for x in view.plant.diagnose(None)}
    notes = list(dict.fromkeys(note for loop in found.values() for note in loop.notes))
    for loop in joined.loops:
        own = found[loop.name]
        if own.response:
            title = "Predicted and measured" if own.response.measured is not None else "Predicted response"
            charts.append(time_plots.repeat(prefix(loop) + title, own.response, loop.output))
        if own.bode:
            charts.append(
                frequency_plots.plant_bode(prefix(loop), own.bode, loop.output, joined.actuators_of(loop)[0])
            )
    if not charts:
        return Section("Plant model", "The logs so far give no model of the plant.", notes=notes)
    text = "The plant as learnt from the logs"
    text += f", and its response under the gains “{case.label}”." if case else "."
    if any(own.response and own.response.trial for own in found.values()):
        text += " The model may have learnt from that very log, so a close fit is no independent test."
    factors = {loop.input: x for loop in joined.loops if (x := found[loop.name].gain_factor) is not None}
    if factors:
        listed = ", ".join(f"{show(factor, 3)} at {input}" for input, factor in factors.items())
        text += f" By the logged input, the stated gains act with a factor of {listed}; 1 is as declared."
    return Section("Plant model", text, _figures(charts), notes=notes)


def _risk_in_words(checked: Verification) -> str:
    return (
        f"These gains were unstable, fragile or past a limit on {checked.failures:,} of "
        f"{checked.scenarios:,} plants drawn afresh from the model. So, if the model is right, that risk is "
        f"at most {percent(checked.risk_bound)}, with {checked.confidence:.0%} confidence."
    )


def _figures(charts: Iterable[Chart | None]) -> list[Chart]:
    return [chart for chart in charts if chart]


def _independence(couplings: Sequence[Coupling]) -> Iterator[str]:
    for one in couplings:
        if one.inputs[1:]:
            inputs = " and ".join(one.inputs)
            yield f"The logs do not show {inputs} to act apart, so their plants are one model (dashed)."
    if couplings[1:]:
        sets = "; ".join(", ".join(one.loops) for one in couplings)
        yield f"The logs show these to be independent of each other: {sets}."


def _relative_gains(one: Coupling) -> TextTable:
    rows = []
    for paired, (output, gains) in enumerate(zip(one.outputs, one.relative_gains or (), strict=True)):
        cells = map(gains.at, range(len(one.inputs)))
        toned = (Toned(interval(x), "bad" if k == paired and x.mean < 0 else "") for k, x in enumerate(cells))
        rows.append((output, *toned))
    return TextTable(("Output", *one.inputs), rows, "Relative gains: median and 95% interval", one.inputs)
