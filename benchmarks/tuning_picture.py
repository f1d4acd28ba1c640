"""The picture of tuning.py's results: progress against trials, and the share of unsafe trials."""

from __future__ import annotations

import shutil
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from gainsafe.report.style import BLUE, GREY, INK, ORANGE, PURPLE, SKY, TEMPLATE, line

# Of safeopt's three length scales, 1 never moves, and 2 gets as far as 1.4 with more unsafe trials.
SHOWN = {
    "plant": ("gainsafe, from logs", BLUE),
    "scores": ("gainsafe, from numbers", SKY),
    "safeopt-1.4": ("safeopt", PURPLE),
    "random": ("Random search", GREY),
    "optuna": ("Optuna", ORANGE),
}
WIDTH, HEIGHT = 860, 340


def picture(results: Mapping[str, Mapping[str, np.ndarray]]) -> go.Figure:
    rigs = len(results["plant"]["safe"])
    titles = [
        f"<b>Share of the possible improvement</b> (median of {rigs} rigs)",
        "<b>Trials that broke a limit</b>",
    ]
    figure = make_subplots(cols=2, column_widths=[0.76, 0.24], horizontal_spacing=0.28, subplot_titles=titles)
    for name, (label, colour) in SHOWN.items():
        if name not in results:
            continue
        progress = np.median(np.maximum.accumulate(results[name]["progress"], axis=1), axis=0)
        width = 3.5 if label.startswith("gainsafe") else 2
        figure.add_trace(line(np.arange(len(progress)) + 1, progress, label, colour, width=width), 1, 1)
        unsafe = 1 - results[name]["safe"][:, 1:].mean()
        tick = f'<span style="color:{colour}">━━</span> {label}'
        bar = go.Bar(
            x=[unsafe], y=[tick], text=[f"{unsafe:.1%}"], orientation="h", marker_color=colour, width=0.5
        )
        figure.add_trace(bar.update(textposition="outside", cliponaxis=False), 1, 2)
    figure.add_hline(0.9, line={"color": INK, "width": 1, "dash": "dot"}, row=1, col=1)
    figure.update_annotations(font_size=14, yshift=8)
    figure.layout.annotations[1].xshift = -50
    figure.update_xaxes(title_font_size=13)
    return figure.update_layout(
        template=TEMPLATE,
        width=WIDTH,
        height=HEIGHT,
        showlegend=False,
        font_size=13,
        margin={"l": 55, "r": 55, "t": 40, "b": 50},
        xaxis={"title": "Trials, the start included", "tickvals": [1, 5, 10, 15, 20, 25, 30]},
        yaxis={"tickformat": ".0%", "tickvals": [0, 0.25, 0.5, 0.75, 0.9, 1], "range": [-0.01, 1.04]},
        xaxis2={"visible": False},
        yaxis2={"autorange": "reversed", "showgrid": False, "ticklabelstandoff": 6},
    )


def draw(results: Mapping[str, Mapping[str, np.ndarray]], path: Path) -> None:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": WIDTH + 20, "height": HEIGHT + 20}, device_scale_factor=2)
        page.set_content(picture(results).to_html(config={"staticPlot": True}))
        page.locator(".svg-container").screenshot(path=path)
