"""The page on a multicopter's next gains: each axis beside how it last flew."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from gainsafe.report.loop_plots import Case, ComparedGains
from gainsafe.report.page import Section, TextTable, write_page
from gainsafe.report.style import BLUE, PURPLE
from gainsafe.tuning.flight_axis import TunedAxis

_READING = (
    "The charts come from a model of each axis, learned from its flights, and shading is a 95% band. The "
    "equivalent step response is the attitude's, with no feedforward from the sticks. The peak sensitivity "
    "is the most that a loop amplifies a disturbance; up to 2 is robust."
)


def write_flight_report(file: Path, log: str, axes: Mapping[str, TunedAxis], notes: Sequence[str]) -> Path:
    """Writes the page beside the parameter `file`, and under its name. `log` names the last flight."""
    rows = [
        (name, one.flown.get(name), x, x / one.flown[name] if name in one.flown else None)
        for one in axes.values()
        for name, x in one.params.items()
    ]
    text = f"Load {file.name} on the ground, and hover low before you move the sticks.\n\n{_READING}"
    gains = Section(
        "Gains", text, tables=[TextTable(("", "As it flew", "Next", "Factor"), rows)], notes=notes
    )
    sections = [gains, *filter(None, (_section(*pair) for pair in axes.items()))]
    return write_page(
        file.with_suffix(".html"), "Gains for the next flight", sections, subtitle=f"After {log}"
    )


def _section(axis: str, one: TunedAxis) -> Section | None:
    if not (model := one.model):
        return None
    gains = ("As it flew", PURPLE, dict.fromkeys(one.params, 0.0) | one.flown), ("Next", BLUE, one.params)
    cases = [Case.of(label, colour, model.diagnose(x, quick=True)) for label, colour, x in gains]
    compared = ComparedGains(model.evidence, cases)
    attitude, rate = compared.wiring.loops
    load = compared.load(attitude)
    charts = (
        compared.step(attitude, "Equivalent step response"),
        load and load.axis("yaxis", title={"text": "rad/s per unit of torque"}),
        compared.sensitivities(attitude),
        compared.sensitivities(rate),
    )
    return Section(axis.title(), figures=[*filter(None, charts)], tables=[compared.margins()])
