"""The axes of a map of parameters."""

from dataclasses import dataclass

import numpy as np

from gainsafe.log import Array
from gainsafe.report.page import show
from gainsafe.space import Space


@dataclass(frozen=True)
class Axis:
    """One parameter, drawn in the search's coordinates and labelled with its own values."""

    space: Space  # of this parameter alone
    places: Array

    @property
    def name(self) -> str:
        return self.space.names[0]

    @property
    def values(self) -> Array:
        return np.clip(self.space.decode(self.places), self.space.low, self.space.high)

    def place(self, params: dict[str, float]) -> float:
        return float(self.space.encode(self.space.vector(params))[0])

    def layout(self) -> dict[str, object]:
        """Round values that lie far enough apart: zero and powers of ten first, then finer ones."""
        first, last = self.places[[0, -1]]
        low, high = self.space.decode(self.places[[0, -1]])
        decades = 10.0 ** (np.floor(np.log10(max(abs(low), abs(high)))) - np.arange(12))
        rounded = np.outer([1, -1, 3, -3, 2, -2, 5, -5], decades).ravel()
        even = [float(f"{value:.{digits}g}") for digits in (2, 3, 4) for value in np.linspace(low, high, 5)]
        ticks: dict[float, float] = {}
        for value in (0.0, *rounded, *even):
            place = float(self.space.encode(np.array([value]))[0])
            apart = all(abs(place - other) > (last - first) / 8 for other in ticks)
            if first - 1e-9 <= place <= last + 1e-9 and apart and (value not in even or len(ticks) < 3):
                ticks[place] = value
        labels = [show(value) for value in ticks.values()]
        return {"range": [first, last], "tickvals": [*ticks], "ticktext": labels, "ticks": "outside"}
