"""Fits a predictor, by fixed-point steps on the evidence for its priors' weights and noise (MacKay, 1992)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.linalg.lapack import dtrtri

from gainsafe.identification.algebra import eliminate
from gainsafe.identification.nuisance import LOAD, Nuisance, Spreads
from gainsafe.identification.predictor import (
    NOISE_FLOOR,
    FitProblem,
    Hyperparameters,
    Predictor,
    Regressors,
)
from gainsafe.identification.prior import kernels
from gainsafe.log import Array
from gainsafe.signals.filters import autocorrelation, delayed

_STEPS = (7, 10)  # without and with each log's gain, delay and load; more move a margin by under a percent
_WARM_STEPS = (1, 3)  # and the same from a like fit's weights
_REVIVED = 0.01  # of a signal's largest weight is added to those, so that one that had died can return
_STRIDE = 1.5  # of a weight, in fixed-point steps, which always fall short
_PROBES = 32  # random directions that stand in for more, in an estimate of the noise that a fit absorbs
_SPARSITY = 0.7  # degrees of freedom that a kernel pays to stay, so that none lives on the noise alone
_FAINT = 0.05  # of one sample's noise: what an output's prior adds to all the logs, below which it is dropped
_PASSES = 3  # with them, at most; each cuts the error of the plant that they act through several times
_ONSETS = 40  # of a load, tried at once
_LOAD = 8.0  # log odds at which a load is taken in: noise does not reach them in a thousand logs
COUPLING = 0.6  # the least weight of one input, over another's: a direction that no log moved stays wide


def fit(
    problem: FitProblem, noise: float, *, rough: bool = False, like: Predictor | None = None
) -> Predictor:
    """`noise` is a first guess at the innovations' sd. A `rough` fit gives no log a gain, delay or load.

    `like` is a fit of this output or of another, whose weights save most of the search.
    """
    logs, steps = problem.logs, _WARM_STEPS if like else _STEPS
    weights = np.full((len(logs[0].signals), len(kernels(problem.basis))), 0.1)
    if like:
        known = like.hyperparameters.weights[:, kernels(like.problem.basis).optional]
        read = like.read.copy()
        for own, theirs in ((problem.output, like.problem.output), (problem.main, like.problem.main)):
            known[[own, theirs]], read[[own, theirs]] = known[[theirs, own]], read[[theirs, own]]
        weights[: len(known), : known.shape[1]] = known + _REVIVED * known.max(axis=1, keepdims=True)
        weights[np.flatnonzero(~read)] = known[~read].min(axis=1, keepdims=True)
    start = Hyperparameters(weights, np.full(len(logs), (2 * noise) ** 2 + NOISE_FLOOR**2), Spreads.unsure())
    predictor = _maximise(problem, [Nuisance.before_fit(log.valid) for log in logs], start, steps[0])
    at = predictor.hyperparameters
    if rough:
        return predictor
    unsure = start.spreads
    at = replace(at, spreads=at.spreads._replace(gain=unsure.gain, delay=unsure.delay, offset=unsure.offset))
    loaded = _refined(predictor, at, noise, steps[1], loads=True)
    if all(own.load_at is None for own in loaded.nuisances):
        return loaded
    # A load and a wrong plant can stand in together for the right plant, so the whole fits are compared.
    unloaded = _refined(predictor, at, noise, steps[1], loads=False)
    return loaded if loaded.log_evidence > unloaded.log_evidence + _LOAD else unloaded


def _refined(
    predictor: Predictor, at: Hyperparameters, noise: float, steps: int, *, loads: bool
) -> Predictor:
    for _ in range(_PASSES):
        penalty = np.minimum(noise**2, at.variances)[:, None, None] * _absorbed_noise(predictor)
        predictor = _maximise(predictor.problem, _nuisances(predictor, loads), at, steps, penalty)
        # A log's gain, delay and load act through the last fit, which they may have spoilt by their absence.
        at = predictor.hyperparameters
        if at.spreads.gain < 3 * Spreads().gain and all(own.load_at is None for own in predictor.nuisances):
            break
    return predictor


def _nuisances(predictor: Predictor, loads: bool) -> list[Nuisance]:
    problem, found = predictor.problem, []
    rows = slice(*(k * len(problem.basis) for k in (problem.inputs.start, problem.inputs.stop)))
    for k, (log, own) in enumerate(zip(problem.logs, predictor.nuisances, strict=True)):
        driven = predictor.coefficients[problem.inputs].ravel() @ log.past[rows]
        step = np.cumsum(predictor.pulse(problem.main, len(driven)))
        onset = own.load_at
        if onset is None:
            onset = _load_onset(predictor, k, step) if loads else None
        elif predictor.own_mean[k, LOAD] ** 2 < 2 * _LOAD * predictor.own_variance[k, LOAD]:
            onset = None  # it stood in for something that the fit now has
        found.append(own.after_fit(driven, step, onset, log.valid))
    return found


def _load_onset(predictor: Predictor, log: int, step: Array) -> int | None:
    """Where a step at the plant's input best explains a log, if beyond chance: coarsely, then finely."""
    low, high = 0, len(step) - 1
    while True:
        onsets = np.unique(np.linspace(low, high, _ONSETS).astype(np.intp))
        odds, _ = predictor.evidence_for({log: delayed(step, onsets)[:, None]})
        best = int(np.argmax(odds))
        if odds[best] < (_LOAD if len(onsets) > high - low else _LOAD / 4):
            return None
        if len(onsets) > high - low:
            return int(onsets[best])
        low, high = onsets[max(best - 1, 0)], onsets[min(best + 1, len(onsets) - 1)]


def _maximise(
    problem: FitProblem,
    nuisances: Sequence[Nuisance],
    start: Hyperparameters,
    steps: int,
    penalty: Array | float = 0.0,
) -> Predictor:
    pairs = zip(problem.logs, nuisances, strict=True)
    grams = np.array([_gram(log, own, problem.output) for log, own in pairs])
    first = len(nuisances[0].columns)
    grams[:, first:, first:] += penalty
    predictor = _posterior(problem, nuisances, grams, start)
    for _ in range(steps):
        predictor = _posterior(problem, nuisances, grams, _improved(predictor, grams))
    return predictor


def _absorbed_noise(predictor: Predictor) -> Array:
    """For each log: the Gram matrix of the white noise that the other signals' coefficients can absorb.

    The output's own past may amplify that noise at no cost, which lowers the rest of the spectrum and
    passes the noise for signal (Nickell's bias, 1981). Putting its energy back removes the bias.
    """
    problem, size = predictor.problem, len(predictor.problem.basis)
    signals = predictor.read & (np.arange(len(predictor.read)) != problem.output)
    others = np.flatnonzero(signals.repeat(size))
    root = eliminate(predictor.own.gram.sum(0)[others].take(others, axis=1), predictor.priors[signals]).root
    if len(root) > _PROBES:  # any root of the covariance will do, and this is one on average
        root = root @ np.random.default_rng(0).choice([-1.0, 1.0], (len(root), _PROBES)) / _PROBES**0.5
    length = problem.basis.knots[-1]
    lags = np.fft.rfft(np.vstack([problem.basis.table(length), np.eye(1, length)]), 2 * length)
    own = [*range(problem.output * size, (problem.output + 1) * size), -1]
    found = np.zeros((len(problem.logs), *predictor.own.gram.shape[1:]))
    for k, (log, variance) in enumerate(zip(problem.logs, predictor.hyperparameters.variances, strict=True)):
        mimicked = (predictor.own.slope[k][:, others] @ root).T @ predictor.nuisances[k].columns
        leverage = autocorrelation(root.T @ log.past[others] + mimicked, length) / variance
        spectrum = np.fft.hfft(np.append(leverage, 0.0))[: length + 1] * np.r_[0.5, np.ones(length - 1), 0.5]
        found[k][np.ix_(own, own)] = ((lags * spectrum) @ lags.conj().T).real / length
    found[:, -1, -1] = 0.0  # the count of degrees of freedom allows for that
    return found


def _gram(log: Regressors, own: Nuisance, output: int) -> Array:
    """Of the nuisance, the past and the output, in that order."""
    ends, first = np.vstack([own.columns, log.signals[output] * log.valid]), len(own.columns)
    gram, past = np.empty((len(ends) + len(log.past),) * 2), slice(first, -1)
    rows = np.empty((len(ends), len(gram)))
    at = [*range(first), -1]
    rows[:, past], rows[:, at] = ends @ log.past.T, ends @ ends.T
    gram[past, past], gram[at], gram[:, at] = log.gram, rows, rows.T
    return gram


def _posterior(
    problem: FitProblem, nuisances: Sequence[Nuisance], grams: Array, at: Hyperparameters
) -> Predictor:
    shapes = kernels(problem.basis).covariances
    covariances = (at.weights @ shapes.reshape(len(shapes), -1)).reshape(-1, *shapes.shape[1:])
    priors = np.asarray(np.linalg.cholesky(covariances), float)
    sd = at.spreads.priors(problem.logs, np.sqrt(at.variances))
    own = eliminate(grams / at.variances[:, None, None], sd[..., None, None])
    gram, read = own.gram.sum(0), np.ones(len(priors), bool)
    # The cost grows with the cube of the signals that are read, and most other outputs are of no use.
    for k, size in ((k, len(problem.basis)) for k in range(problem.inputs.start) if k != problem.output):
        block = slice(k * size, (k + 1) * size)
        read[k] = np.vdot(gram[block, block], covariances[k]) > _FAINT
    return Predictor(problem, at, nuisances, priors, read, own, eliminate(gram, priors, read))


def _improved(predictor: Predictor, grams: Array) -> Hyperparameters:
    problem, at, shared = predictor.problem, predictor.hyperparameters, predictor.shared
    known, (signals, size, _) = kernels(problem.basis), shared.priors.shape
    whitening = np.array([dtrtri(prior, lower=True)[0] for prior in shared.priors])
    pull = whitening.mT @ (whitening @ shared.slope[shared.free].reshape(signals, size, 1))
    blocks = shared.whitened.reshape(signals, size, -1)
    seen = np.eye(size) - blocks @ blocks.mT  # how much of each prior the logs have determined
    shapes = known.covariances.reshape(-1, size * size)
    wanted, given = np.zeros((2, *at.weights.shape))
    wanted[predictor.read] = (pull * pull.mT).reshape(signals, -1) @ shapes.T
    given[predictor.read] = (whitening.mT @ seen @ whitening).reshape(signals, -1) @ shapes.T
    fee = _SPARSITY / at.weights
    fee[problem.main] *= known.optional  # a mode is sure to stay only where it was found
    weights = at.weights * (wanted / (np.maximum(given, 0) + fee + 1e-300)).clip(0.1, 10) ** _STRIDE
    weights = np.maximum(weights, (weights[..., None] * known.floors).max(axis=1) + 1e-14)
    inputs = weights[problem.inputs]
    np.maximum(inputs, COUPLING * inputs.max(axis=0), out=inputs)

    unknowns, first = np.ones(grams.shape[:2]), predictor.own_mean.shape[1]
    unknowns[:, :first], unknowns[:, first:-1] = predictor.own_mean, shared.slope.T
    squares = np.maximum((unknowns[:, None] @ grams @ unknowns[..., None])[:, 0, 0], 0)
    counts = problem.counts * max(1 - np.einsum("kii->", seen) / problem.counts.sum(), 0.2)
    variances = (squares / counts + squares.sum() / counts.sum()) / 2 + NOISE_FLOOR**2
    priors = predictor.own.priors[..., 0, 0]
    spreads = Spreads.learned(priors, np.sqrt(at.variances), predictor.own_mean, predictor.own_variance)
    return Hyperparameters(weights, variances, spreads)
