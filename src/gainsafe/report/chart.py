"""A figure as the plain data that Plotly's script draws.

Plotly's Python objects check every key, which would take most of a report's time. So they are built only for
a user who asks for one, and in the tests, where that check finds any wrong key.
"""

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gainsafe.log import Array
from gainsafe.report.style import BLUE, GREY, TEMPLATE, faint, plain
from gainsafe.strategies.evidence import Forecast

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


@dataclass
class Chart:
    """A figure as Plotly's `data` and `layout`. Shorthand such as `xaxis_range` does not work here.

    Every title and name is plain text. The `options` of a trace go to Plotly as they are.
    """

    data: list[dict[str, Any]]
    layout: dict[str, Any]

    @classmethod
    def empty(
        cls,
        title: str,
        *,
        x: str = "",
        y: str = "",
        log_x: bool = False,
        log_y: bool = False,
        height: int = 320,
        wide: bool = False,
    ) -> Self:
        """A chart with the axis labels `x` and `y`. A `wide` one has a row of the page to itself."""
        layout = {
            "title": {"text": plain(title)},
            "xaxis": {"title": {"text": plain(x)}, "type": "log" if log_x else "-"},
            "yaxis": {"title": {"text": plain(y)}, "type": "log" if log_y else "-"},
            "height": height,
            "meta": {"wide": wide},
        }
        return cls([], layout | {"showlegend": True, "shapes": [], "annotations": []})

    @classmethod
    def of(cls, figure: "Figure") -> Self:
        """Converts a user's own Plotly figure."""
        keys = json.loads(figure.to_json())
        return cls(keys["data"], keys["layout"])

    def line(
        self,
        x: ArrayLike,
        y: ArrayLike,
        name: str,
        colour: str = BLUE,
        *,
        width: float = 2,
        dash: str = "solid",
        held: bool = False,
        **options: Any,
    ) -> None:
        """Adds a curve. A `held` one keeps each value until the next."""
        style = {"color": colour, "width": width, "dash": dash, "shape": "hv" if held else "linear"}
        self.data.append({"x": x, "y": y, "name": plain(name), "mode": "lines", "line": style} | options)

    def points(
        self,
        x: ArrayLike,
        y: ArrayLike,
        name: str,
        colour: str = BLUE,
        *,
        symbol: str = "circle",
        size: float = 8,
        opacity: ArrayLike = 1,
        **options: Any,
    ) -> None:
        edge = {"width": 1.5, "color": colour} if "open" in symbol else {"width": 0.8, "color": "white"}
        marker = {"color": colour, "symbol": symbol, "size": size, "opacity": opacity, "line": edge}
        self.data.append({"x": x, "y": y, "name": plain(name), "mode": "markers", "marker": marker} | options)

    def band(self, x: Array, low: Array, high: Array, name: str, colour: str = BLUE, **options: Any) -> None:
        """The area between two curves, where both are finite."""
        known = np.isfinite(low) & np.isfinite(high)
        edge = np.concatenate([x[known], x[known][::-1]]), np.concatenate([low[known], high[known][::-1]])
        shade: dict[str, Any] = {"fill": "toself", "fillcolor": faint(colour, 0.22), "hoverinfo": "skip"}
        self.line(*edge, name, colour, width=0, **shade | options)

    def banded(
        self, x: Array, curve: Forecast, name: str, colour: str, shaded: bool = True, **options: Any
    ) -> None:
        """The median and, if `shaded`, its band."""
        axis = options.setdefault("yaxis", "y")
        if shaded:
            self.band(x, curve.low, curve.high, "95% band", colour, showlegend=False, yaxis=axis)
        self.line(x, curve.mean, name, colour, width=2 if shaded else 1.5, **options)

    def swatch(self, name: str, colour: str) -> None:
        """A legend entry for a shaded area."""
        self.points([np.nan], [np.nan], name, colour, symbol="square", size=14)

    def level(self, height: float, axis: str = "y") -> None:
        """A grey line across the plot."""
        ends = {"x0": 0, "x1": 1, "xref": "paper", "y0": height, "y1": height, "yref": axis}
        line = {"type": "line", "line": {"color": GREY, "width": 1}, "layer": "below"}
        self.layout["shapes"].append(line | ends)

    def shade(self, axis: str, first: float, last: float, colour: str, *, layer: str = "below") -> None:
        """A stripe across the plot, between two values on the axis "x" or "y"."""
        other = "y" if axis == "x" else "x"
        ends = {f"{axis}0": first, f"{axis}1": last, f"{other}0": 0, f"{other}1": 1, f"{other}ref": "paper"}
        stripe = {"type": "rect", "fillcolor": colour, "line": {"width": 0}, "layer": layer}
        self.layout["shapes"].append(stripe | ends)

    def axis(self, name: str, **keys: Any) -> Self:
        """Sets Plotly's `keys` on the axis of this `name`, such as "yaxis2"."""
        if "range" in keys:
            keys["range"] = np.array(keys["range"], float).tolist()
        self.layout.setdefault(name, {}).update(keys)
        return self

    def updated(self, **layout: Any) -> Self:
        self.layout |= layout
        return self

    def figure(self) -> "Figure":
        from plotly.graph_objects import Figure

        return Figure(self.data, self.layout | {"template": TEMPLATE})
