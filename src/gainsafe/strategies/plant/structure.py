"""Chooses how many poles the plant's model has, by adding them while the evidence grows."""

from dataclasses import dataclass, replace

import numpy as np

from gainsafe.log import Array
from gainsafe.strategies.plant.colour import Colour
from gainsafe.strategies.plant.regression import Data, Estimate, Regression, Spreads
from gainsafe.strategies.plant.signals import divide, multiply

MAX_POLES = 5
_POLE_COST = 3.0  # in log evidence: the trust region understates a new pole's freedom
_RESONANCE = 16.0  # chi-squared, on two degrees of freedom, at which a ripple is worth a fit
_MAX_STEPS = 7
_UNSURE = Spreads(drift=0.02, offset=0.1, unrest=0.1)


@dataclass(frozen=True)
class Fit:
    regression: Regression
    estimate: Estimate  # its mode
    score: float  # log evidence, less the cost of its poles


def best_fit(data: Data) -> Fit:
    rate = 20 / data.input.shape[1]
    first = Estimate(
        poles=np.array([1.0, -np.exp(-rate)]),
        pulse=np.array([0.0, rate]),
        noise=np.zeros_like(data.input),
        sd=np.full(len(data.input), 0.02),
        amplitude=rate,
    )
    best = _refine(data, first, rough_steps=3)
    pulse = best.estimate.pulse
    if abs(pulse.sum()) < 0.5 * abs(pulse).sum():  # a zero may be cancelling the pole, as in a pure delay
        whole = divide(pulse, best.regression.mirrored)
        bare = replace(best.estimate, poles=np.ones(1), pulse=whole, amplitude=float(abs(whole).sum()))
        best = max(best, _refine(data, bare, rough_steps=1), key=lambda fit: fit.score)
    while (room := MAX_POLES + 1 - len(best.estimate.poles)) > 0:
        factors = [_lag(best.estimate), _resonance(best) if room > 1 else None]
        fits = [_refine(data, _extended(best.estimate, f), rough_steps=2) for f in factors if f is not None]
        challenger = max(fits, key=lambda fit: fit.score)
        if not challenger.score > best.score:
            break
        best = challenger
    return best


def _refine(data: Data, estimate: Estimate, *, rough_steps: int) -> Fit:
    """A step's evidence counts only as far as the next step, linearised afresh, bears it out."""
    estimate = replace(estimate, spreads=_UNSURE, colour=Colour(), load_at=None)
    for _ in range(rough_steps):
        estimate = Regression(data, estimate, rough=True).improved()
    fits: list[Fit] = []
    previous = -np.inf
    for _ in range(_MAX_STEPS):
        regression = Regression(data, estimate)
        estimate, evidence = regression.improved(), regression.log_evidence
        fits.append(
            Fit(regression, estimate, min(previous, evidence) - _POLE_COST * (len(estimate.poles) - 1))
        )
        if len(fits) > 2 and evidence < previous + 2:
            break
        previous = evidence
    top = max(fit.score for fit in fits)
    return next(fit for fit in reversed(fits) if fit.score >= top - 1)


def _lag(estimate: Estimate) -> Array:
    """A pole as slow as the numerator is wide."""
    assert estimate.envelope is not None
    return np.array([1.0, -np.exp(-1 / max(1.5 * float(estimate.envelope.width), 1.0))])


def _resonance(fit: Fit) -> Array | None:
    """The pair of poles whose ringing best matches the residual, if that is beyond chance."""
    data, estimate = fit.regression.data, fit.estimate
    length = data.input.shape[1]
    kicks = multiply(np.array([0.0, 1.0, -1.0]), data.input)
    kicks, residual = np.fft.rfft(
        estimate.colour.whiten(np.stack([kicks, estimate.noise])) * data.valid / estimate.sd[:, None],
        2 * length,
    )
    correlations = np.fft.irfft(np.stack([residual * kicks.conj(), abs(kicks) ** 2]).sum(1))[:, None, :length]
    radii = np.exp(-np.array([[3.0], [10.0], [30.0]]) / length)
    match, power = np.fft.rfft(correlations * radii ** np.arange(length), 4 * length)
    energy = (2 * power.real - correlations[1, 0, 0]) / (1 - radii**2)
    angles = np.linspace(0, np.pi, match.shape[1])
    strength = np.where(angles > 3 * (1 - radii), 2 * abs(match) ** 2 / (abs(energy) + 1e-12), 0)
    decay, at = np.unravel_index(np.argmax(strength), strength.shape)
    if strength[decay, at] < _RESONANCE:
        return None
    return np.array([1.0, -2 * radii[decay, 0] * np.cos(angles[at]), radii[decay, 0] ** 2])


def _extended(estimate: Estimate, factor: Array) -> Estimate:
    """The same plant, with more poles and the zeros that cancel them."""
    return replace(
        estimate,
        poles=np.convolve(estimate.poles, factor),
        pulse=np.convolve(estimate.pulse, factor),
        envelope=None,
        amplitude=estimate.amplitude * float(factor.sum()),
        sd=np.maximum(estimate.sd, estimate.noise.std(axis=1)),
    )
