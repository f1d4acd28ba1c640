"""A figure as plain data. Plotly's own objects check every key, which is too slow to follow a slider."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import plotly.graph_objects as go
from numpy.typing import ArrayLike

from gainsafe.log import Array
from gainsafe.report.style import GREY, TEMPLATE, as_band, as_line, axes
from gainsafe.strategies.evidence import Forecast


@dataclass
class Chart:
    """Plotly's two keys. Its shorthand with underscores, as in `xaxis_range`, does not work here."""

    data: list[dict[str, Any]]
    layout: dict[str, Any]

    @classmethod
    def empty(cls, title: str, **options: Any) -> Self:
        """With the options of `style.new_figure`."""
        return cls([], axes(title, **options) | {"showlegend": True, "shapes": [], "annotations": []})

    def line(self, x: ArrayLike, y: ArrayLike, name: str, colour: str, **options: Any) -> None:
        self.data.append(as_line(x, y, name, colour, **options))

    def banded(
        self, x: Array, curve: Forecast, name: str, colour: str, shaded: bool = True, **options: Any
    ) -> None:
        """The median and, if `shaded`, its band."""
        axis = options.setdefault("yaxis", "y")
        if shaded:
            self.data.append(
                as_band(x, curve.low, curve.high, "95% band", colour, showlegend=False, yaxis=axis)
            )
        self.line(x, curve.mean, name, colour, width=2 if shaded else 1.5, **options)

    def level(self, height: float, axis: str = "y") -> None:
        """A grey line across the plot."""
        ends = {"x0": 0, "x1": 1, "xref": "paper", "y0": height, "y1": height, "yref": axis}
        self.layout["shapes"].append(
            {"type": "line", "line": {"color": GREY, "width": 1}, "layer": "below", **ends}
        )

    def axis(self, name: str, **keys: Any) -> Self:
        if "range" in keys:
            keys["range"] = np.array(keys["range"], float).tolist()
        self.layout.setdefault(name, {}).update(keys)
        return self

    def figure(self) -> go.Figure:
        return go.Figure(self.data, self.layout | {"template": TEMPLATE})
