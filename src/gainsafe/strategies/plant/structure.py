"""Chooses how many poles the plant's model has, by adding them while the evidence grows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from gainsafe.log import Array
from gainsafe.strategies.plant.colour import Colour
from gainsafe.strategies.plant.regression import NOISE_FLOOR, Data, Estimate, Regression, Spreads
from gainsafe.strategies.plant.signals import divide, from_roots, multiply, roots

MAX_POLES = 5
_MAX_LAGS = 2  # enough for a double integrator or a pendulum; the numerator takes the faster ones
_POLE_COST = 3.0  # in log evidence: the trust region understates a new pole's freedom
_RESONANCE = 20.0  # chi-squared, on two degrees of freedom, at which a ripple is worth a fit
_FASTEST_GROWTH = 0.5  # a sample
_WANDERS = 25.0  # the noise's gain at zero frequency
_MAX_STEPS = 7
_UNSURE = Spreads(drift=0.02, offset=0.1, unrest=0.1)


@dataclass(frozen=True)
class Fit:
    regression: Regression
    estimate: Estimate  # its mode
    score: float  # log evidence, less the cost of its poles
    bar: float  # what it might score if refined further


def ranked_fits(data: Data, guide: Estimate | None = None) -> list[Fit]:
    """Each fit that was the best for a time, the best first."""
    if guide is None:
        fits = [_refine(data, _blank(data, 1), rough_steps=3)]
    else:
        unsure = {name: max(getattr(guide.spreads, name), 0.02) for name in ("drift", "offset", "unrest")}
        first = replace(
            guide, noise=np.zeros_like(data.input), sd=guide.sd.repeat(len(data.input)), load_at=None
        )
        fits = [_refine(data, replace(first, spreads=replace(guide.spreads, **unsure)), rough_steps=1)]

    def improves(start: Estimate, rough_steps: int) -> bool:
        try:
            challenger = _refine(data, start, rough_steps=rough_steps, bar=fits[0].bar)
        except np.linalg.LinAlgError:  # the steps ran away, so this structure does not suit the logs
            return False
        if better := challenger.score > fits[0].bar:
            fits.insert(0, challenger)
        return better

    best = fits[0].estimate
    if len(best.poles) < 3 and best.colour.zero.sum() > _WANDERS * abs(best.colour.poles.sum()):
        improves(_blank(data, 2), 3)  # noise that wanders this far may be standing in for an integrator
    while any(improves(*challenge) for challenge in _challenges(fits[0], data)):
        pass
    return fits


def _challenges(fit: Fit, data: Data) -> Iterator[tuple[Estimate, int]]:
    """Starts for other structures than this fit's, each with the rough steps that it needs."""
    best, order = fit.estimate, len(fit.estimate.poles) - 1
    if order + 2 <= MAX_POLES and (pair := _resonance(best, data)) is not None:
        # The noise's colour may have taken the ringing for its own, so it starts afresh.
        sd = np.maximum(best.sd, best.noise.std(axis=1))
        yield replace(_extended(best, pair), colour=Colour(), sd=sd, spreads=_UNSURE), 2
    if order == 1 and abs(best.pulse.sum()) < 0.5 * abs(best.pulse).sum():
        whole = divide(best.pulse, fit.regression.mirrored)  # a zero cancels the pole, as in a pure delay
        yield replace(best, poles=np.ones(1), pulse=whole, amplitude=float(abs(whole).sum())), 0
    ringing = 2 * np.count_nonzero(roots(best.poles).imag > 20 / data.input.shape[1])
    if order - ringing < _MAX_LAGS and order < MAX_POLES:
        yield _extended(best, _lag(best)), 1


def _refine(data: Data, estimate: Estimate, *, rough_steps: int, bar: float = -np.inf) -> Fit:
    """Steps until the score stops rising, or rises too slowly to reach `bar`.

    A step's score counts only as far as the next step, linearised afresh, bears it out.
    """
    for _ in range(rough_steps):
        estimate = Regression(data, estimate, rough=True).improved()
    fits: list[Fit] = []
    previous = -np.inf
    for _ in range(_MAX_STEPS):
        regression = Regression(data, estimate)
        estimate = regression.improved()
        score = regression.log_evidence - _cost(estimate.poles)
        fits.append(Fit(regression, estimate, min(previous, score), max(previous, score) + 1))
        if score < previous + 2 or score + 3 * (score - previous) < bar:
            break
        previous = score
    top = max(fit.score for fit in fits)
    return next(fit for fit in reversed(fits) if fit.score >= top - 1)


def _blank(data: Data, order: int) -> Estimate:
    """Slow poles with a gain of about 1, to start from."""
    rate = 20 / order**2 / data.input.shape[1]
    poles, pulse = from_roots(np.full(order, np.exp(-rate))), np.array([0.0, rate**order])
    sd = np.full(len(data.input), 0.02)
    return Estimate(poles, pulse, np.zeros_like(data.input), sd, amplitude=rate**order, spreads=_UNSURE)


def _cost(poles: Array) -> float:
    """No loop holds a mode that grows quickly, or rings as it grows: such a pole is fitting the noise."""
    modes = roots(poles)
    wild = (abs(modes) > 1) & (abs(1 - modes) > _FASTEST_GROWTH)
    return float(_POLE_COST * (len(modes) + np.count_nonzero(modes.imag > 0)) + 1e3 * wild.sum())


def _lag(estimate: Estimate) -> Array:
    """A pole as slow as the numerator is wide."""
    assert estimate.envelope is not None
    return np.array([1.0, -np.exp(-1 / max(1.5 * float(estimate.envelope.width), 1.0))])


def _resonance(estimate: Estimate, data: Data) -> Array | None:
    """The pair of poles whose ringing best matches the residual, if that is beyond chance.

    The residual is whitened to first order only: the full colour could notch the ringing out.
    """
    length, noise = data.input.shape[1], estimate.noise * data.valid
    whitening = np.array([1.0, -np.vdot(noise[:, 1:], noise[:, :-1]) / (np.vdot(noise, noise) + 1e-300)])
    kicks = multiply(np.array([0.0, 1.0, -1.0]), data.input)
    kicks, noise = multiply(whitening, np.stack([kicks, estimate.noise])) * data.valid
    sd = np.sqrt((noise**2).sum(axis=1) / data.valid.sum(axis=1) + NOISE_FLOOR**2)[:, None]
    kicks, residual = np.fft.rfft(np.stack([kicks, noise]) / sd, 2 * length)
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
        load_at=None,
    )
