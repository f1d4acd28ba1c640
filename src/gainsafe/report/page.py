"""One offline HTML file from sections of text, tables and Plotly figures. All text stays text."""

import html
import json
import math
from base64 import b64encode
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from gainsafe.errors import GainsafeError
from gainsafe.files import write_errors_explained
from gainsafe.report.chart import Chart
from gainsafe.report.diagram import Diagram
from gainsafe.report.style import TEMPLATE
from gainsafe.trial import Interval

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

Tone = Literal["", "good", "bad", "muted"]


@dataclass(frozen=True)
class Toned:
    """A table cell in colour, or with more digits."""

    value: object
    tone: Tone = ""
    digits: int = 4


@dataclass(frozen=True)
class TextTable:
    """Cells are text, numbers (shown to four digits), None (a dash), or `Toned` ones of those."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    title: str = ""
    figures_in: Collection[str] = ()  # columns of text that align as numbers do


@dataclass(frozen=True)
class Fact:
    """One headline figure."""

    label: str
    value: object
    detail: str = ""
    tone: Tone = ""


@dataclass(frozen=True)
class Section:
    """Drawn as: title, text (a blank line starts a paragraph), notes in a box, diagram, figures, tables."""

    title: str
    text: str = ""
    figures: Sequence["Chart | Figure"] = ()
    tables: Sequence[TextTable] = ()
    notes: Sequence[str] = ()
    in_threes: bool = False  # figures to a row on a wide screen; otherwise two, unless there are just three
    diagram: Diagram | None = None


def write_page(
    path: str | PathLike[str],
    title: str,
    sections: Sequence[Section],
    *,
    subtitle: str = "",
    facts: Sequence[Fact] = (),
) -> Path:
    """Write the page, making its folder if needed, and return its path."""
    path = Path(path)
    if path.suffix.lower() not in (".html", ".htm"):  # so that a slip cannot overwrite a log or a study
        raise GainsafeError(f"The page would be written to {path}. Give a file name that ends in .html.")
    assets, plotly = files("gainsafe.report") / "templates", files("plotly") / "package_data/plotly.min.js"
    page = (
        templates("gainsafe.report")
        .get_template("page.html")
        .render(
            title=title,
            subtitle=subtitle,
            facts=facts,
            sections=sections,
            style=(assets / "page.css").read_text(encoding="utf-8"),
            script=(assets / "page.js").read_text(encoding="utf-8"),
            plotly=plotly.read_text("utf-8") if any(x.figures for x in sections) else "",
        )
    )
    with write_errors_explained(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(page, encoding="utf-8")
    return path


def templates(*packages: str) -> Environment:
    """A Jinja environment with the templates of these packages. It escapes every value."""
    found = Environment(
        loader=ChoiceLoader([PackageLoader(package) for package in packages]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    found.filters.update(show=show, chart=drawn, table=_table)
    return found


def show(value: object, digits: int = 4) -> str:
    """A value as the page prints it."""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if not isinstance(value, float | np.floating):
        return "–" if value is None else str(value)
    value = float(value)
    if math.isnan(value):
        return "–"
    return (
        f"{value:.0f}" if 10**digits <= abs(value) < 1e7 else f"{value + 0.0:.{digits}g}".replace("inf", "∞")
    )


def interval(value: Interval, digits: int = 3) -> str:
    return f"{show(value.mean, digits)} ({show(value.low, digits)} to {show(value.high, digits)})"


def _table(table: TextTable) -> dict[str, Any]:
    rows = [[cell if isinstance(cell, Toned) else Toned(cell) for cell in row] for row in table.rows]
    numeric = [
        name in table.figures_in
        or any(isinstance(row[k].value, int | float | np.number | None) for row in rows)
        for k, name in enumerate(table.header)
    ]
    return {"title": table.title, "header": table.header, "rows": rows, "numeric": numeric}


def drawn(figure: "Chart | Figure") -> dict[str, Any]:
    """What the templates need of a figure. Its title moves out into the page, where a long one can wrap."""
    chart = figure if isinstance(figure, Chart) else Chart.of(figure)
    layout: dict[str, Any] = chart.layout | {"template": TEMPLATE}
    layout.pop("width", None)
    title, wide = layout.pop("title", {}).get("text", ""), layout.pop("meta", {}).get("wide", True)
    height = layout.setdefault("height", 420)
    text = json.dumps(_as_json({"data": chart.data, "layout": layout}), separators=(",", ":"))
    # With no "<", no text can end the script element that holds it.
    return {
        "title": html.unescape(title),
        "wide": wide,
        "height": height,
        "json": text.replace("<", "\\u003c"),
    }


def _as_json(value: Any) -> Any:
    """Plain values, with None for NaN. Arrays of floats go as bytes, which are quicker than digits."""
    if isinstance(value, dict):
        return {key: _as_json(x) for key, x in value.items()}
    if isinstance(value, np.ndarray) and value.dtype.kind == "f" and value.ndim == 1:
        return {"dtype": "f8", "bdata": b64encode(value.astype("<f8").tobytes()).decode()}
    if isinstance(value, np.ndarray) and value.dtype.kind in "iu":  # no NaN to look for
        return value.tolist()
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [*map(_as_json, value)]
    return None if isinstance(value, float) and not math.isfinite(value) else value
