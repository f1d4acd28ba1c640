"""The Gaussian-process prior on each pulse response of the predictor: a sum of kernels with learned weights.

Each kernel is Matérn in log lag, under a bump along log lag. So the evidence can find where a response
begins and ends, and how rough it is there (Chen, Andersen, Ljung, Chiuso and Pillonetto, 2014).
"""

from functools import lru_cache

import numpy as np

from gainsafe.log import Array
from gainsafe.signals.lags import RINGING, LagBasis

_SPACING = 1.2  # of the knots: a delay is then resolved to a tenth of itself, or 10° at the usual crossover
_LONGEST = 600  # lags; slower modes come from the outputs' own past
_BUMPS = 6  # about one for each factor of three in lag; more only slow the fit
_SHAPES = ((0.3, 0.7), (1.5, 1.2))  # rough and smooth: the length scale, and the bump's width in spacings


def lag_basis(length: int, poles: tuple[complex, ...] = ()) -> LagBasis:
    """For logs of up to this many samples. The knots are every lag at first, and then spread out."""
    knots = [0, 1]
    while knots[-1] < min(0.8 * length, _LONGEST):
        knots.append(max(knots[-1] + 1, round(knots[-1] * _SPACING)))
    return _shared(LagBasis(tuple(knots), poles))


@lru_cache(maxsize=8)
def _shared(basis: LagBasis) -> LagBasis:
    """The first of several equal bases, whose tables are then worked out once."""
    return basis


@lru_cache(maxsize=8)
def kernels(basis: LagBasis) -> Array:
    """(kernels, functions, functions): covariances of the coefficients, each with a sum of about 1."""
    knots = np.array(basis.knots, dtype=float)
    place, extent = np.log1p(knots[1:-1]), (knots[2:] - knots[:-2]) / 2 / (1 + knots[1:-1])
    centres, spacing = np.linspace(place[0], place[-1], _BUMPS, retstep=True)
    found = np.zeros((len(_SHAPES) * _BUMPS + 2 * len(basis.poles), len(basis), len(basis)))
    hats = len(place)
    for k, (scale, width) in enumerate(_SHAPES):
        distance = 3**0.5 * abs(place[:, None] - place) / scale
        bumps = extent * np.exp(-0.5 * ((place - centres[:, None]) / (width * spacing)) ** 2)
        matern = (1 + distance) * np.exp(-distance)
        found[k * _BUMPS :][:_BUMPS, :hats, :hats] = bumps[:, :, None] * matern * bumps[:, None]
    for k in range(RINGING * len(basis.poles)):  # a sine and its cosine share a weight
        found[len(_SHAPES) * _BUMPS + k // 2, hats + k, hats + k] = 1.0
    return found
