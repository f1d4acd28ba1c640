"""The look that every figure shares, and the few shapes that figures are built from."""

import html
from collections.abc import Callable, Iterable
from typing import Any, ParamSpec

import numpy as np
import plotly.graph_objects as go
from numpy.typing import ArrayLike

from gainsafe.log import Array

# Okabe and Ito's colours, which stay apart under colour blindness.
BLUE, GREEN, RED, ORANGE, PURPLE, SKY = "#0072b2", "#009e73", "#d55e00", "#e69f00", "#cc79a7", "#56b4e9"
INK, GREY, GRID = "#1c2430", "#8893a2", "#e8ebf0"
SERIES = (BLUE, ORANGE, GREEN, PURPLE, SKY, RED)

_P = ParamSpec("_P")
_AXIS = {
    "gridcolor": GRID,
    "linecolor": GREY,
    "zeroline": False,
    "automargin": True,
    "ticklabelstandoff": 4,
    "title": {"standoff": 8},
    "exponentformat": "SI",
    "minorloglabels": "complete",
}
TEMPLATE = {
    "layout": {
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
        "colorway": SERIES,
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "margin": {"l": 10, "r": 16, "t": 28, "b": 10},
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "bgcolor": "rgba(0,0,0,0)"},
        "hoverlabel": {"namelength": -1},
        "hovermode": "closest",
        "xaxis": _AXIS,
        "yaxis": _AXIS,
    }
}


def plain(text: object) -> str:
    """Text that Plotly draws as written: it reads tags in any label, and %{...} in hover text."""
    return html.escape(str(text), quote=False).replace("%{", "&#37;{")


def axes(
    title: str,
    *,
    x: str = "",
    y: str = "",
    log_x: bool = False,
    log_y: bool = False,
    height: int = 320,
    wide: bool = False,
) -> dict[str, Any]:
    """A layout; the three labels are plain text. A `wide` figure has a row of the page to itself."""
    return {
        "title": {"text": plain(title)},
        "xaxis": {"title": {"text": plain(x)}, "type": "log" if log_x else "-"},
        "yaxis": {"title": {"text": plain(y)}, "type": "log" if log_y else "-"},
        "height": height,
        "meta": {"wide": wide},
    }


def new_figure(title: str, **options: Any) -> go.Figure:
    """Empty `axes`."""
    return go.Figure(layout=axes(title, **options) | {"template": TEMPLATE})


def faint(colour: str, opacity: float = 0.18) -> str:
    red, green, blue = bytes.fromhex(colour.removeprefix("#"))
    return f"rgba({red},{green},{blue},{opacity})"


def as_line(
    x: ArrayLike,
    y: ArrayLike,
    name: str,
    colour: str = BLUE,
    *,
    width: float = 2,
    dash: str = "solid",
    **options: Any,
) -> dict[str, Any]:
    """`name` is plain text; `options` go to Plotly as they are."""
    style = {"color": colour, "width": width, "dash": dash}
    return dict(x=x, y=y, name=plain(name), mode="lines", line=style, **options)


def as_points(
    x: ArrayLike,
    y: ArrayLike,
    name: str,
    colour: str = BLUE,
    *,
    symbol: str = "circle",
    size: float = 8,
    **options: Any,
) -> dict[str, Any]:
    edge = {"width": 1.5, "color": colour} if "open" in symbol else {"width": 0.8, "color": "white"}
    marker = {"color": colour, "symbol": symbol, "size": size, "line": edge}
    return dict(x=x, y=y, name=plain(name), mode="markers", marker=marker, **options)


def as_band(
    x: Array, low: Array, high: Array, name: str, colour: str = BLUE, **options: Any
) -> dict[str, Any]:
    """The shaded area between two curves, where both are finite."""
    known = np.isfinite(low) & np.isfinite(high)
    return dict(
        x=np.concatenate([x[known], x[known][::-1]]),
        y=np.concatenate([low[known], high[known][::-1]]),
        name=plain(name),
        mode="lines",
        line={"width": 0},
        fill="toself",
        fillcolor=faint(colour, 0.22),
        hoverinfo="skip",
        **options,
    )


def _checked(build: Callable[_P, dict[str, Any]]) -> Callable[_P, go.Scatter]:
    return lambda *args, **options: go.Scatter(**build(*args, **options))


line, points, band = _checked(as_line), _checked(as_points), _checked(as_band)  # as Plotly's objects


def swatch(name: str, colour: str) -> go.Scatter:
    """A legend entry for a shaded area."""
    return points([np.nan], [np.nan], name, colour, symbol="square", size=14)


def joined(curves: Iterable[tuple[ArrayLike, ArrayLike]]) -> tuple[Array, Array]:
    """Many curves as one with gaps, which a browser draws much faster."""
    pieces = [np.append(np.array(curve, dtype=float), [[np.nan], [np.nan]], axis=1) for curve in curves]
    x, y = np.concatenate(pieces, axis=1)
    return x, y


def padded(values: ArrayLike, share: float = 0.06) -> tuple[float, float]:
    """An axis range that holds the finite values, with room at both ends."""
    finite = np.extract(np.isfinite(values), values)
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 1.0)
    room = share * (high - low or abs(high) or 1.0)
    return low - room, high + room


def thin(x: Array, y: Array, most: int = 2000) -> tuple[Array, Array]:
    """At most `most` samples that draw the same line: the ends, and each stretch's lowest and highest."""
    if len(y) <= most:
        return x, y
    width = -(-len(y) // (most // 2 - 1))
    stretches = np.pad(y, (0, -len(y) % width), mode="edge").reshape(-1, width)
    first, missing = np.arange(len(stretches)) * width, np.isnan(stretches)
    lowest = first + np.where(missing, np.inf, stretches).argmin(axis=1)
    highest = first + np.where(missing, -np.inf, stretches).argmax(axis=1)
    kept = np.unique(np.concatenate([[0, len(y) - 1], lowest, highest]))
    return x[kept], y[kept]
