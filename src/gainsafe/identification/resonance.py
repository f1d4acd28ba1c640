"""Ringing in a predictor's innovations: a mode to add, or modes that the noise may be hiding."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gainsafe.identification.predictor import Predictor
from gainsafe.log import Array, Mask
from gainsafe.signals.filters import Complex, autocorrelation, multiply

_KNOWN = 0.2  # the relative error up to which a plant's gain counts as measured
_ORDER = 8  # of the filter that whitens the input: enough for the slope and one hump of a smooth move
_LONGEST = 3000  # samples for which a mode is followed; the bank's size grows with it
_FASTEST_DECAY = 0.1  # a sample; the hats can follow any ringing that dies sooner
_WORTH_A_FIT = 22.0  # chi-squared on two degrees of freedom: noise reaches it in about one log of fifty
_DAMPING = (0.002, 0.15)  # from bare metal to a rubber coupling; a better damped mode has no peak to hide
_MIMICKED = 12.0  # radians: the hats can follow a mode's first two swings, which then leave no innovation
_PRIOR = 0.5  # the chance that a machine has such a mode somewhere
_PRIOR_WITH_SIGNS = 0.9  # a notch, or the dry friction of a drive train, few of which are rigid
SLOWEST_MODE = 1.0  # Hz. A slower one, like a crane's, is seldom faint: the chance falls as its square
_NOTCHED = 0.5  # of the prior lies under the owner's notches, if there are any
_AIM = 0.02  # in log frequency: how well a notch is centred on its mode
_SAMPLES = 600  # of the hidden modes; they favour the tall ones, and so resolve a risk of 0.01%


@dataclass(frozen=True)
class HiddenModes:
    """Draws of a mode that the logs cannot rule out, between one input and one output."""

    input: str
    output: str
    angle: Array  # its frequency, in radians a sample
    peak: Complex  # what it adds to the plant's response there, in the signals' units
    chance: Array  # that each draw stands for; together, the number of modes to expect


class Ringing:
    """A bank of matched filters, (decays, angles), from the main input's changes to the innovations.

    The changes are whitened first. Otherwise a large, slow move would leak into every filter, and pass for
    knowledge of frequencies that it never excited.
    """

    def __init__(self, predictor: Predictor, free: Sequence[Array], inputs: Sequence[Array] = ()) -> None:
        """`free` is 1 at the samples of each log at which a mode could ring. `inputs` are each log's main
        input, scaled, in place of the one that was fitted."""
        problem = predictor.problem
        length = min(max(len(log.valid) for log in problem.logs), _LONGEST)
        denominator = np.eye(1, length)[0] - predictor.pulse(problem.output, length)
        shape = multiply(np.array([0.0, 1.0, -1.0]), denominator)
        inputs = inputs or [log.signals[problem.main] for log in problem.logs]
        drives = [multiply(shape, x) * log.valid for x, log in zip(inputs, problem.logs, strict=True)]
        whitening = _whitening(np.sum([autocorrelation(drive[None], _ORDER + 1) for drive in drives], axis=0))
        correlations = np.zeros((2, 1, length))
        parts = zip(drives, free, predictor.innovations, predictor.hyperparameters.variances, strict=True)
        for drive, weight, innovations, variance in parts:
            drive = multiply(whitening, drive) * weight
            found = multiply(drive, np.array([innovations, drive])[:, ::-1])[:, ::-1][:, :length]
            correlations[:, 0, : found.shape[1]] += found / variance
        self._by_lag = correlations[0, 0] ** 2 / (correlations[1, 0, 0] + 1e-300)
        self.decays = np.geomspace(1 / length, max(_FASTEST_DECAY, 2 / length), 6)[:, None]
        faded = correlations * np.exp(-self.decays * np.arange(length))
        self.match, power = np.fft.rfft(faded, 1 << (3 * length).bit_length())[..., 1:]
        self.energy = abs(2 * power.real - correlations[1, 0, 0]) / -np.expm1(-2 * self.decays) + 1e-12
        self.angles = np.linspace(0, np.pi, self.match.shape[1] + 1)[1:]
        self._shaping = np.fft.rfft(np.convolve([0.0, 1.0, -1.0], whitening), 2 * len(self.angles))[1:]
        self._plausible = (self.decays > _DAMPING[0] * self.angles) & (
            self.decays < _DAMPING[1] * self.angles
        )

    def edge(self, knots: Sequence[int]) -> int | None:
        """The lag at which the response changes too sharply for these knots, if that is beyond chance."""
        lag = int(np.argmax(self._by_lag[: knots[-1] - 1])) + 1
        return (
            lag if self._by_lag[lag - 1] > _WORTH_A_FIT and not {lag - 1, lag, lag + 1} <= {*knots} else None
        )

    def strongest(self, highest: float) -> complex | None:
        """The pole whose ringing best matches the innovations, up to an angle, if that is beyond chance."""
        sought = (self.decays < _DAMPING[1] * self.angles) & (self.angles <= highest)
        strength = np.where(sought, 2 * abs(self.match) ** 2 / self.energy, 0)
        decay, at = np.unravel_index(np.argmax(strength), strength.shape)
        if strength[decay, at] < _WORTH_A_FIT:
            return None
        return complex(np.exp(1j * self.angles[at] - self.decays[decay, 0]))

    def hidden(
        self,
        gain: Array,
        notches: Array,
        dt: float,
        rng: np.random.Generator,
        *,
        drive_train: bool,
        with_feedback: "Ringing | None" = None,
    ) -> tuple[Array, Complex, Array]:
        """The last three fields of HiddenModes, given the plant's gain at each of `angles`, in scaled units.

        The prior is even in log frequency and log damping, except that very slow modes are rare, and that
        nobody sets a notch for nothing.
        A mode's peak is the plant's gain there over twice its damping, as for a spring in series, and its
        phase is unknown. Tall peaks are the rare and dangerous ones, so they get more draws, of less weight.

        `with_feedback` is the bank of the whole input, where the fit left out the noise that was fed back.
        That noise rings a mode too, so silence rules one out. But a match may be the controller's echo.
        """
        found = self._peaks(gain)
        if with_feedback:
            whole = with_feedback._peaks(gain)
            silent = whole[0] < np.maximum(found[0], 0)
            found = tuple(np.where(silent, *pair) for pair in zip(whole, found, strict=True))
        log_odds, mean, variance = found
        prior = self._plausible / self.angles
        prior /= prior.sum() or 1.0
        believed = _PRIOR_WITH_SIGNS if drive_train or len(notches) else _PRIOR
        aimed = prior * np.exp(-0.5 * (np.log(self.angles / notches[:, None]) / _AIM) ** 2).sum(axis=0)
        prior *= np.minimum(self.angles / (2 * np.pi * dt * SLOWEST_MODE), 1) ** 2
        if aimed.any():
            prior = (1 - _NOTCHED) * prior + _NOTCHED * aimed / aimed.sum()
        odds = believed * prior * np.exp(np.minimum(log_odds, 300))
        octave = np.log2(self.angles / self.angles[0]).astype(np.intp)
        weights = odds / (1 + np.bincount(octave, odds.sum(axis=0))[octave])  # one mode at most in each
        height = abs(mean) ** 2 + variance
        favour = 1 + height * (weights.sum() / (np.vdot(weights, height) + 1e-300))
        total = np.cumsum(weights * favour)
        drawn = np.searchsorted(total, total[-1] * (np.arange(_SAMPLES) + 0.5) / _SAMPLES)
        row, at = np.divmod(drawn, len(gain))
        scatter = rng.standard_normal((_SAMPLES, 2)).view(complex)[:, 0] * np.sqrt(variance[row, at])
        return self.angles[at], mean[row, at] + scatter, total[-1] / _SAMPLES / favour[row, at]

    def _peaks(self, gain: Array) -> tuple[Array, ...]:
        """For each filter: the log odds of its mode, and its peak's mean and the variance of either part."""
        prior = (gain * self.angles / abs(self._shaping)) ** 2 / 2 + 1e-30
        left = np.exp(-_MIMICKED * np.minimum(self.decays / self.angles, _DAMPING[1]))  # of its amplitude
        match, precision = left * self.match, 1 / prior + left**2 * self.energy / 2
        log_odds = abs(match) ** 2 / (2 * precision) - np.log(prior * precision)
        to_peak = self._shaping / (2 * -np.expm1(-self.decays))
        return log_odds, match / precision * to_peak, abs(to_peak) ** 2 / precision


def _is_measured(responses: Complex) -> Mask:
    """Where these draws of a frequency response, along the first axis, agree."""
    return responses.std(axis=0) < _KNOWN * abs(responses.mean(axis=0))


def shows_an_effect(responses: Complex) -> bool:
    """Whether these draws, (outputs, inputs, draws, angles), agree on any blend of the inputs anywhere.

    Inputs that only moved together have a known effect, though none of them has alone.
    """
    return any(map(_blend_is_measured, responses))


def _blend_is_measured(responses: Complex) -> bool:
    draws = np.ascontiguousarray(np.moveaxis(responses, -1, 0), complex)
    draws /= np.sqrt(np.mean(abs(draws) ** 2, axis=-1, keepdims=True)) + 1e-300
    mean = draws.mean(axis=-1, keepdims=True)
    covariance = (draws - mean) @ (draws - mean).conj().mT / draws.shape[-1] + 1e-12 * np.eye(mean.shape[-2])
    return bool(((mean.conj().mT @ np.linalg.solve(covariance, mean)).real > _KNOWN**-2).any())


def smooth_gain(angles: Array, responses: Complex) -> Array:
    """A plant's gain, from draws of its response, at angles that are even in their logarithm.

    Beyond the last that the logs have measured, the draws hold only noise. There the gain keeps its last
    slope, and falls at least as a single lag's does.
    """
    gain = abs(responses.mean(axis=0)) + 1e-300
    known = np.flatnonzero(_is_measured(responses))
    if len(known) < 2:
        return np.sqrt(np.mean(abs(responses) ** 2, axis=0))
    breaks = np.flatnonzero(np.diff(known) > 3)
    last = max(np.split(known, breaks + 1), key=len)[-1]
    earlier = max(last - 5, 0)
    slope = np.log(gain[last] / gain[earlier]) / np.log(angles[last] / angles[earlier] + 1e-9)
    return np.where(
        angles > angles[last], gain[last] * (angles / angles[last]) ** np.clip(slope, -2, -1), gain
    )


def _whitening(correlation: Array) -> Array:
    """The prediction-error filter of a signal with this autocorrelation."""
    lags = np.arange(len(correlation) - 1)
    toeplitz = correlation[abs(lags[:, None] - lags)] + (1e-9 * correlation[0] + 1e-300) * np.eye(len(lags))
    return np.append(1.0, -np.linalg.solve(toeplitz, correlation[1:]))
