"""Sections of a page about certified gains: the certificate, the closed loop and the support scenarios."""

from collections.abc import Mapping

import numpy as np

from gainsafe.certification.certificate import Certificate
from gainsafe.certification.loop import Trace
from gainsafe.log import Array
from gainsafe.report.chart import Chart
from gainsafe.report.curves import thin
from gainsafe.report.page import Section, TextTable
from gainsafe.report.style import BLUE, GREEN, GREY, INK, ORANGE, RED, SERIES

TRACE_COLOURS = (BLUE, GREY, ORANGE)


def certificate_section(certificate: Certificate) -> Section:
    design, rollouts = certificate.design, certificate.rollouts
    rows: list[tuple[str, object]] = [
        ("Radius of the scenario problem", design.radius),
        ("Scenarios", design.scenarios),
        ("Support scenarios", design.support),
    ]
    if rollouts:
        rows += [
            ("Rollouts", rollouts.count),
            ("Rollouts that failed", rollouts.failures),
            ("Largest error in a rollout", rollouts.largest_error),
            ("Its change when the integration step is halved", rollouts.step_change),
        ]
    assumptions = TextTable(["It assumes that"], [[text] for text in certificate.assumptions])
    tables = [assumptions, TextTable(["Check", "Value"], rows)]
    return Section("The certificate", certificate.statement, tables=tables, notes=certificate.notes)


def error_figure(traces: Mapping[str, Trace], bound: float, title: str = "Tracking error") -> Chart:
    figure = Chart.empty(title, x="Time (s)", y="Norm of the error")
    for (name, trace), colour in zip(traces.items(), TRACE_COLOURS, strict=False):
        figure.line(*thin(trace.time, trace.error), name, colour)
    figure.line(trace.time[[0, -1]], [bound, bound], "Bound", RED, dash="dash")
    return figure.axis("yaxis", rangemode="tozero")


def loop_section(traces: Mapping[str, Trace], bound: float, gains: Mapping[str, Array]) -> Section:
    """`gains` holds each gain's value along the first trace."""
    effort = Chart.empty("Control effort", x="Time (s)", y="Norm of the input")
    for (name, trace), colour in zip(traces.items(), TRACE_COLOURS, strict=False):
        effort.line(*thin(trace.time, np.linalg.norm(trace.input, axis=1)), name, colour)
    along = Chart.empty("Gains along the path", x="Time (s)", y="Gain").axis("yaxis", rangemode="tozero")
    time = next(iter(traces.values())).time
    for (name, values), colour in zip(gains.items(), SERIES, strict=False):
        along.line(*thin(time, values), name, colour)
    text = "The true plant had no part in choosing the gains, except through its noisy training data."
    return Section("On the true plant", text, figures=[error_figure(traces, bound), effort, along])


def support_section(certificate: Certificate, reference: Array, names: list[str]) -> Section:
    """One figure for each pair of states."""
    support, wanted = np.array(certificate.design.support_states), np.array(certificate.informative_states)
    figures = []
    for first in range(0, len(names) - 1, 2):
        pair = slice(first, first + 2)
        figure = Chart.empty(" and ".join(names[pair]), x=names[first], y=names[first + 1], height=380)
        figure.line(reference[:, first], reference[:, first + 1], "Reference", INK, width=1)
        figure.points(support[:, first], support[:, first + 1], "Support", ORANGE, size=7)
        if len(wanted):
            figure.points(wanted[:, first], wanted[:, first + 1], "Measure here", GREEN, symbol="x")
        figures.append(figure)
    text = (
        "The support scenarios are the few states that the solver had to consider: the rest then passed. "
        "A single gain is then set by the rollouts alone. "
        "The crosses mark where more data would lower the gains most."
    )
    return Section("What sets the gains", text, figures=figures)


def ratio_figure(ratios: Mapping[str, Mapping[str, list[float]]], title: str) -> Chart:
    """Box plots of series -> measure -> each run's value over that of the fixed gains."""
    figure = Chart.empty(title, y="Relative to the fixed gains", height=380).updated(boxmode="group")
    for (name, measures), colour in zip(ratios.items(), (BLUE, ORANGE), strict=False):
        labels = [measure for measure, values in measures.items() for _ in values]
        values = np.concatenate(list(measures.values()))
        box = {"type": "box", "marker": {"color": colour}, "boxpoints": "all", "pointpos": 0}
        figure.data.append(box | {"x": labels, "y": values, "name": name})
    figure.level(1)
    return figure
