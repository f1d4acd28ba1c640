"""The colours and the layout that every figure shares."""

import html

# Okabe and Ito's colours, which stay apart under colour blindness.
BLUE, GREEN, RED, ORANGE, PURPLE, SKY = "#0072b2", "#009e73", "#d55e00", "#e69f00", "#cc79a7", "#56b4e9"
INK, GREY, GRID = "#1c2430", "#8893a2", "#e8ebf0"
SERIES = (BLUE, ORANGE, GREEN, PURPLE, SKY, RED)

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


def faint(colour: str, opacity: float = 0.18) -> str:
    red, green, blue = bytes.fromhex(colour.removeprefix("#"))
    return f"rgba({red},{green},{blue},{opacity})"
