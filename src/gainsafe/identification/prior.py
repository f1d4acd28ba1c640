"""The Gaussian-process prior on each pulse response of the predictor: a sum of kernels with learned weights.

Each is Matérn 5/2 (rough) or Gaussian (smooth) in log lag, under a bump. So the evidence can find where a
response begins and ends, and how rough it is there (Chen, Andersen, Ljung, Chiuso and Pillonetto, 2014).
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from gainsafe.log import Array, Mask
from gainsafe.signals.lags import RINGING, LagBasis

_SPACING = 1.2  # of the knots: a delay is then resolved to a tenth of itself, or 10° at the usual crossover
_DENSE = 8  # up to this lag that spacing puts a knot at every sample
_DETUNED = 0.3  # a mode's second kernel over its first: the bank finds its pole only to about half its decay
_EDGE = 4  # samples either side of a sharp edge that get a knot each
_SHORTEST = 12  # lags, however short the log
_LONGEST = 600  # lags; slower modes come from the outputs' own past
_BUMPS = 6  # about one for each factor of three in lag; more only slow the fit
_ROUGH, _SMOOTH = (0.35, 0.55), (1.1, 1.1)  # the length scale in log lag, and the bump's width in spacings
# The evidence drops what it cannot see, so each kernel keeps this share of any other's weight: in its sum,
# or, where that is less, as it is for an early kernel, in its height.
_UNSEEN_SUM, _UNSEEN_HEIGHT = 3e-4, 3e-3


@dataclass(frozen=True)
class Kernels:
    covariances: Array  # (kernels, functions, functions), of the coefficients; each has a sum of about 1
    floors: Array  # (kernels, kernels): the least weight of the second, as a share of the first's
    optional: Mask  # false for those that were added on evidence, as a mode's are

    def __len__(self) -> int:
        return len(self.covariances)


def lag_basis(memory: int, poles: tuple[complex, ...] = (), edges: tuple[int, ...] = ()) -> LagBasis:
    """Up to about this lag. The knots are every lag at first, and then spread out, but for
    those around the lags `edges`."""
    knots = [0, 1]
    while knots[-1] < min(max(memory, _SHORTEST), _LONGEST):
        knots.append(max(knots[-1] + 1, round(knots[-1] * _SPACING)))
    near = {lag for edge in edges for lag in range(max(edge - _EDGE, 0), min(edge + _EDGE + 1, knots[-1]))}
    return _shared(LagBasis(tuple(sorted(near.union(knots))), poles))


@lru_cache(maxsize=8)
def _shared(basis: LagBasis) -> LagBasis:
    """The first of several equal bases, whose tables are then worked out once."""
    return basis


@lru_cache(maxsize=8)
def kernels(basis: LagBasis) -> Kernels:
    knots, hats = np.array(basis.knots), len(basis.ramps)
    lags, extent = knots[1:-1], (knots[2:] - knots[:-2]) / 2
    place = np.log1p(lags)
    centres, spacing = np.linspace(place[0], place[-1], _BUMPS, retstep=True)

    apart = abs(place[:, None] - place)
    rough, smooth = 5**0.5 * apart / _ROUGH[0], apart / _SMOOTH[0]
    correlations = (1 + rough + rough**2 / 3) * np.exp(-rough), np.exp(-(smooth**2) / 2)
    found = []
    for correlation, (_, width) in zip(correlations, (_ROUGH, _SMOOTH), strict=True):
        bumps = extent / (1 + lags) * np.exp(-0.5 * ((place - centres[:, None]) / (width * spacing)) ** 2)
        found += list(bumps[:, :, None] * correlation * bumps[:, None])
    if (edges := (extent == 1) & (lags > _DENSE)).any():
        found.append(np.diag(edges / edges.sum()))
    covariances = np.zeros((len(found) + 2 * len(basis.poles), len(basis), len(basis)))
    covariances[: len(found), :hats, :hats] = found
    for k in range(RINGING * len(basis.poles)):  # a sine and its cosine share a weight
        covariances[len(found) + k // 2, hats + k, hats + k] = 1.0
    covariances *= 1 + 1e-9 * np.eye(len(basis))  # so that every sum of them has a root

    heights = np.ones(len(covariances))
    heights[: len(found)] = (np.diagonal(np.array(found), axis1=1, axis2=2) / extent**2).max(axis=1)
    heights[len(found) :] = np.repeat([(1 - abs(pole)) ** 2 for pole in basis.poles], 2)
    floors = np.minimum(_UNSEEN_SUM, _UNSEEN_HEIGHT * heights[:, None] / heights)
    for k in range(len(found), len(covariances), 2):
        floors[k, k + 1] = _DETUNED
    return Kernels(covariances, floors, np.arange(len(covariances)) < 2 * _BUMPS)
