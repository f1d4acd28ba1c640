"""One offline HTML file from sections of text, tables and Plotly figures. All text stays text."""

import html
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
import plotly.graph_objects as go
from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.io import to_json
from plotly.offline import get_plotlyjs

from gainsafe.errors import GainsafeError
from gainsafe.report.style import TEMPLATE

Tone = Literal["", "good", "bad", "muted"]


@dataclass(frozen=True)
class Toned:
    """A table cell in colour, or with more digits."""

    value: object
    tone: Tone = ""
    digits: int = 4


@dataclass(frozen=True)
class Table:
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
    """Drawn as: title, text (a blank line starts a paragraph), notes in a box, figures, tables."""

    title: str
    text: str = ""
    figures: Sequence[go.Figure] = ()
    tables: Sequence[Table] = ()
    notes: Sequence[str] = ()
    in_threes: bool = False  # figures to a row on a wide screen; otherwise two, unless there are just three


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
    templates = Environment(
        loader=PackageLoader("gainsafe.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(show=show, chart=_chart, table=_table)
    assets = files("gainsafe.report") / "templates"
    page = templates.get_template("page.html").render(
        title=title,
        subtitle=subtitle,
        facts=facts,
        sections=sections,
        style=(assets / "page.css").read_text(encoding="utf-8"),
        script=(assets / "page.js").read_text(encoding="utf-8"),
        plotly=get_plotlyjs() if any(section.figures for section in sections) else "",
    )
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise GainsafeError(f"Cannot write {path}: {error.strerror}. Choose another path.") from error
    return path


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


def _table(table: Table) -> dict[str, Any]:
    rows = [[cell if isinstance(cell, Toned) else Toned(cell) for cell in row] for row in table.rows]
    numeric = [
        name in table.figures_in
        or any(isinstance(row[k].value, int | float | np.number | None) for row in rows)
        for k, name in enumerate(table.header)
    ]
    return {"title": table.title, "header": table.header, "rows": rows, "numeric": numeric}


def _chart(figure: go.Figure) -> dict[str, Any]:
    """The title moves out into the page, where a long one can wrap."""
    spec = figure.to_dict()
    layout = spec["layout"]
    layout["template"] = TEMPLATE.to_plotly_json()
    layout.pop("width", None)
    return {
        "title": html.unescape(layout.pop("title", {}).get("text", "")),
        "wide": layout.pop("meta", {}).get("wide", True),
        "height": layout.setdefault("height", 420),
        "json": to_json(spec, validate=False),  # escapes <, > and /, so no text can end its script element
    }
