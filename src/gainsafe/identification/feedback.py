"""Takes the feedback of noise out of a log whose controller ran faster than the model's clock.

The predictor is unbiased under feedback only if an input knows no more of the noise than the past outputs
do. A faster controller does know more, from the samples that were averaged or never logged. The fit then
reads the noise through the input, and at high frequencies finds the controller's inverse for the plant.

So there the set-points serve as instruments (Van den Hof and Schrama, 1993). Each input is split into its
response to them and a rest. The fast part of the rest is taken out, along with what it did to the outputs.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from gainsafe.identification.resampling import SAME_RATE, Segment
from gainsafe.identification.roles import Roles
from gainsafe.log import Array
from gainsafe.signals.filters import multiply
from gainsafe.signals.systems import Plants

# Feedback slower than this, in radians a sample, does not act within one, and it stays: it is all that
# shows an unstable plant between the set-point's moves. Three lags leave a thousandth at one radian.
_SLOW = 0.1
_LAGS = np.arange(round(25 / _SLOW))
_LOW_PASS = _SLOW**3 * (_LAGS + 1) * (_LAGS + 2) / 2 * (1 - _SLOW) ** _LAGS
_BAND = 0.35  # half a band's width in log frequency: half an octave
_LINEAR_BELOW = 20  # frequencies of the transform, below which the bands narrow no further
_SURE = 5.0  # the F ratio that a band's fit must reach: noise alone does so in under one band of 100


class FedBack(NamedTuple):
    """What is left out of one segment."""

    parts: Mapping[str, Array] = {}  # of its signals, by name
    highest: float = np.pi  # the angle above which nothing is left of its inputs


def faster(roles: Roles, dt: float) -> bool:
    """Whether the controllers ran faster than a model with this sample time."""
    return dt > SAME_RATE * (roles.controller_dt or dt)


def fed_back(segment: Segment, roles: Roles, dt: float) -> FedBack:
    """The fast part of each input that no set-point or logged disturbance explains.

    Empty for a test in manual mode, and where the model sees every sample of the controller.
    """
    setpoints = [(name, output) for name, output in roles.setpoints if name in segment.signals]
    if not setpoints or not faster(roles, dt):
        return FedBack()
    causes = np.array(
        [
            *(segment.signals[name] - segment.levels[output] for name, output in setpoints),
            *map(segment.change, roles.disturbances),
        ]
    )
    inputs = np.array([segment.change(name) for name in roles.inputs])
    responses, highest = _responses(inputs, causes)
    rests = inputs - responses
    return FedBack(dict(zip(roles.inputs, rests - multiply(_LOW_PASS, rests), strict=True)), highest)


def _responses(inputs: Array, causes: Array) -> tuple[Array, float]:
    """The part of each input that the causes explain beyond chance, and the highest angle in it.

    In each of some overlapping bands, the response is fitted as a straight line in log frequency.
    """
    length = inputs.shape[1]
    given, wanted = (np.fft.rfft(np.diff(x, prepend=0.0), 2 * length) for x in (causes, inputs))
    place, found = np.log(np.arange(length + 1) + _LINEAR_BELOW) / _BAND, np.zeros_like(wanted)
    for centre in range(int(place[0]), int(place[-1]) + 2):
        band = slice(*np.searchsorted(place, [centre - 1, centre + 1]))
        offset = place[band] - centre
        root = np.sqrt(1 - abs(offset))  # of the band's weight; the weights sum to 1 at every frequency
        columns, own = np.vstack([given[:, band], given[:, band] * offset]) * root, wanted[:, band] * root
        fitted = np.linalg.lstsq(columns.T, own.T)[0].T @ columns
        explained, left = ((abs(x) ** 2).sum(axis=1, keepdims=True) for x in (fitted, own - fitted))
        independent = root @ root / 2  # the padding doubles the frequencies
        found[:, band] += fitted * root * (explained * independent > _SURE * len(columns) * left)
    highest = np.pi * np.flatnonzero(found.any(axis=0)).max(initial=0) / length
    return np.cumsum(np.fft.irfft(found)[:, :length], axis=1), max(float(highest), _SLOW)


def with_effects(removed: FedBack, plant: Plants) -> FedBack:
    """With the plant's response to those parts of its inputs.

    It is the one response that stays bounded, so an integrating or unstable plant has one too.
    """
    if not (parts := removed.parts):
        return removed
    inputs = np.array([parts[name] for name in plant.inputs])
    size = 2 << inputs.shape[1].bit_length()  # so that nothing wraps round
    sums = np.fft.rfft(plant.basis.pulse(plant.coefficients[0], size), size).T
    own, driven = sums[1:, : len(plant.outputs)].mT, sums[1:, len(plant.outputs) :].mT
    terms = driven @ np.fft.rfft(inputs, size).T[1:, :, None]
    spectra = np.linalg.solve(np.eye(len(plant.outputs)) - own, terms)
    effects = np.fft.irfft(np.pad(spectra[..., 0].T, ((0, 0), (1, 0))))[:, : inputs.shape[1]]
    own_parts = zip(plant.outputs, effects - effects[:, :1], strict=True)
    return removed._replace(parts={**parts, **dict(own_parts)})
