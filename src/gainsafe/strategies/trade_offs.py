"""Optimal gains along two axes: how robust the loop is, and how much loads count against the set-point."""

from dataclasses import dataclass

import numpy as np

from gainsafe.log import Array
from gainsafe.space import Params, Space

PEAKS = (
    1.2,
    1.4,
    1.7,
    2.0,
    2.6,
)  # of the sensitivity: from sluggish to ringing, with the usual three between
LOAD_SHARES = (0.0, 0.5, 1.0)  # the cost is iae to the power of one minus this, times load_iae to this power


@dataclass(frozen=True)
class TradeOffs:
    """They are optimal on the likeliest plant, and no proposal: they ignore the cap and all doubt."""

    space: Space
    optima: Array  # (PEAKS, LOAD_SHARES, parameters)

    def at(self, peak: float, load_share: float) -> Params:
        """Between the optima, in search coordinates. Gains are nearly linear in 1 / peak."""
        along = _weights(-1 / peak, -1 / np.array(PEAKS)), _weights(load_share, np.array(LOAD_SHARES))
        place = np.einsum("i,j,ijk->k", *along, self.space.encode(self.optima))
        return self.space.params(self.space.bounded(self.space.decode(place)))


def _weights(value: float, knots: Array) -> Array:
    return np.array([np.interp(value, knots, one) for one in np.eye(len(knots))])
