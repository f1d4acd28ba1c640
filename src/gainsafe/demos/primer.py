"""The quadrotor paper's Figures 1 to 3: what a Gaussian process is, and what its two settings do."""

from pathlib import Path
from typing import Any

import numpy as np

from gainsafe.demos.registry import OnProgress
from gainsafe.errors import GainsafeError
from gainsafe.gp import GP, SquaredExponential
from gainsafe.log import Array
from gainsafe.report.chart import Chart
from gainsafe.report.curves import joined
from gainsafe.report.page import Section, write_page
from gainsafe.report.style import BLUE, GREY, INK, RED

NOISE = 0.02
LINE = np.linspace(-5, 5, 201)
MEASURED_AT = np.array([0.4, -4.2, -3.0, -2.1, -0.9, 1.8, 2.7, 4.3])

# title -> (text, and each panel's measurements, sd and length scale)
FIGURES = {
    "Prior and posterior": (
        "Before any measurement, the process is a spread of functions around zero. Each measurement keeps "
        "only the functions that pass close to it. With eight, the mean follows the true function.",
        [(0, 1.0, 1.0), (1, 1.0, 1.0), (8, 1.0, 1.0)],
    ),
    "Variance": (
        "σ sets how far the function may stray from zero, and so the width of the band between measurements. "
        "It barely moves the mean.",
        [(8, 0.5, 1.0), (8, 1.3, 1.0)],
    ),
    "Length scale": (
        "The length scale l sets how far a measurement's influence reaches. Too short, and nothing is known "
        "between measurements. Too long, and the band is narrow and wrong, which is how a safe optimiser "
        "comes to break a limit.",
        [(8, 1.0, 0.3), (8, 1.0, 4.0)],
    ),
}


def truth(x: Array) -> Array:
    return np.sin(0.9 * x) + 0.45 * np.cos(1.9 * x)


def run(*, out: Path, seed: int, repeats: int | None, progress: OnProgress) -> dict[str, Any]:
    if repeats not in (None, 1):
        raise GainsafeError(
            "The primer draws one set of figures. Leave out --repeats; --seed gives another set."
        )
    rng = np.random.default_rng(seed)
    measured = truth(MEASURED_AT) + NOISE * rng.standard_normal(len(MEASURED_AT))
    sections, rows = [], []
    for title, (text, panels) in FIGURES.items():
        figures = []
        for count, sd, length_scale in panels:
            gp = GP(SquaredExponential(variance=sd**2, length_scale=length_scale), noise=NOISE)
            gp = gp.condition(MEASURED_AT[:count, None], measured[:count]) if count else gp
            posterior = gp.predict(LINE[:, None])
            covered = float(np.mean(abs(truth(LINE) - posterior.mean) <= 2 * posterior.sd))
            rows.append(
                {"measurements": count, "sd": sd, "length_scale": length_scale}
                | {"mean_band_width": float(4 * posterior.sd.mean()), "truth_covered": covered}
            )
            name = f"n = {count}, σ = {sd:g}, l = {length_scale:g}: {covered:.0%} of the truth in the band"
            figures.append(_panel(name, gp, measured[:count], rng))
        sections.append(Section(title, text, figures))
    subtitle = "The squared-exponential kernel, σ² exp(-(x - x')² / 2l²), on one input"
    report = write_page(out / "gp-primer.html", "A Gaussian process", sections, subtitle=subtitle)
    return {"panels": rows, "report": str(report)}


def _panel(title: str, gp: GP, measured: Array, rng: np.random.Generator) -> Chart:
    posterior = gp.predict(LINE[:, None])
    draws = joined((LINE, draw) for draw in gp.draw(LINE[:, None], 3, rng))
    chart, spread = Chart.empty(title, x="x", y="f(x)"), 2 * posterior.sd
    chart.band(LINE, posterior.mean - spread, posterior.mean + spread, "± 2 sd", GREY)
    chart.line(*draws, "Draws", RED, width=1, dash="dash")
    chart.line(LINE, posterior.mean, "Mean", INK, width=1.5)
    chart.line(LINE, truth(LINE), "Truth", BLUE)
    chart.points(MEASURED_AT[: len(measured)], measured, "Measured", INK)
    return chart.axis("yaxis", range=[-3, 3])
