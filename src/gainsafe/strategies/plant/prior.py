"""The Gaussian-process priors on a plant's pulse response, as a few basis functions each.

The plant is g(q) (1 + discrepancy(q)) / A(q). A holds the few poles that the logs show plainly. The
numerator g holds all else: delay, zeros and fast lags. The discrepancy is what both leave out.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from gainsafe.gp import Constant, Kernel, Matern32
from gainsafe.log import Array
from gainsafe.strategies.plant.signals import Indices

_SPAN = 10.0  # the envelope is cut off after this many widths
_POINTS = 160
_RANK = 7
_BINS = 36
NARROWEST = 0.25  # samples


@dataclass(frozen=True)
class Envelope:
    """x exp(-x) at x = (lag - onset) / width, in samples. Arrays hold several."""

    centre: Array  # its mean lag: onset + 2 width
    width: Array

    def around(self, length: int) -> "Envelope":
        """This one envelope's neighbours: wider and narrower, earlier and later."""
        width = np.clip(self.width * np.array([[0.6], [1.0], [1.7]]), NARROWEST, length / 20)
        moves = np.array([-5, -2.5, -1.2, -0.5, 0, 0.5, 1.2, 2.5, 5]) * np.maximum(0.6 * width, 0.5)
        centre, width = np.broadcast_arrays(self.centre + moves, width)
        causal = centre >= np.maximum(1.5 * width, 0.3)
        return Envelope(centre[causal], width[causal])

    def bins(self, length: int) -> Indices:
        """Edges of bins of lags that hold this envelope and its neighbours, finest close to it."""
        last = min(float(self.centre + 12 * self.width + 8), length - 1)
        if last <= _BINS:
            return np.arange(int(last) + 1)
        scale = 4 + 3 * self.width
        first, end = np.arcsinh((np.array([0, last]) - self.centre) / scale)
        return np.unique(
            np.rint(self.centre + scale * np.sinh(np.linspace(first, end, _BINS))).astype(np.intp)
        )

    def basis(self, edges: Indices) -> Array:
        """The mass of each basis function in each bin: (envelopes, bins, functions)."""
        x = (edges - self.centre[:, None]) / self.width[:, None] + 2
        place = np.clip(x / _SPAN * _POINTS, 0, _POINTS - 1e-9)
        place[:, 0] = 0.0
        index, table = place.astype(np.intp), _cumulative_basis()
        return np.diff(table[index] + (place - index)[..., None] * (table[index + 1] - table[index]), axis=1)


def any_envelope(length: int) -> tuple[Envelope, Indices]:
    """A coarse spread of envelopes to start from, and bins that hold them all."""
    centre = np.geomspace(1, length / 3, 24)
    spread = Envelope(np.tile(centre, 2), np.maximum(np.append(centre / 3, centre / 10), NARROWEST))
    return spread, np.unique(np.rint(np.geomspace(1, length * 0.8, 48) - 1).astype(np.intp))


@cache
def discrepancy_basis(length: int) -> tuple[Indices, Array]:
    """Bins of lags from 0 on, and masses (bins, functions) whose running sum is Matérn in log time."""
    edges = np.unique(np.rint(np.geomspace(1, length, 9)).astype(np.intp)) - 1
    edges = np.append(-1, edges)
    levels = _basis(Matern32(length_scale=1.5), np.log(edges[1:] + 1.0), np.ones(len(edges) - 1), 7)
    return edges, np.diff(levels, axis=0, prepend=0.0)


@cache
def _cumulative_basis() -> Array:
    x = (np.arange(_POINTS) + 0.5) * _SPAN / _POINTS
    kernel = Constant(variance=1.0) + Matern32(variance=0.5, length_scale=0.7)
    functions = _basis(kernel, np.log1p(x), x * np.exp(-x), _RANK)
    return np.cumsum(np.vstack([np.zeros(_RANK), functions]), axis=0) * _SPAN / _POINTS


def _basis(kernel: Kernel, points: Array, envelope: Array, rank: int) -> Array:
    """The leading eigenfunctions under the envelope, scaled so that their weights have unit variance."""
    variances, vectors = np.linalg.eigh(
        envelope[:, None] * kernel(points[:, None], points[:, None]) * envelope
    )
    vectors = vectors * np.sign(vectors[0])  # LAPACK builds differ in the signs they return
    return (vectors * np.sqrt(np.maximum(variances, 0)))[:, -rank:]
