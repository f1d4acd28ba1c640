"""One output's predictor, and its posterior given all the logs.

    y[k] = Σ (h_s * s)[k] + (what is a log's own) + e[k],   over the signals s and the lags from 1

It is linear in its unknowns, so it has one optimum. It is consistent under feedback, and it holds for
unstable plants.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gainsafe.identification.algebra import Eliminated
from gainsafe.identification.nuisance import Nuisance, Spreads
from gainsafe.log import Array, Mask
from gainsafe.signals.lags import LagBasis

NOISE_FLOOR = 3e-4  # of the output's range: no linear model is better than this


@dataclass(frozen=True)
class Regressors:
    """One log's signals, scaled to a range of about 1, and their responses to the basis."""

    signals: Array  # (signals, samples): the outputs, the inputs, and then any others
    past: Array  # (signals × functions, samples), zero where a sample is not valid
    valid: Array  # 1 where the outputs were logged
    at_rest: bool
    timing: float

    @cached_property
    def gram(self) -> Array:
        return self.past @ self.past.T


@dataclass(frozen=True)
class FitProblem:
    logs: Sequence[Regressors]
    basis: LagBasis
    output: int  # which signal is predicted
    inputs: slice  # which are the inputs
    main: int  # and which of those is there to move it

    @cached_property
    def counts(self) -> Array:
        """Of each log's valid samples."""
        return np.array([log.valid.sum() for log in self.logs])


@dataclass(frozen=True)
class Hyperparameters:
    weights: Array  # (signals, kernels)
    variances: Array  # of each log's innovations
    spreads: Spreads


@dataclass(frozen=True)
class Predictor:
    """The posterior at one setting of the hyperparameters. Its unknowns are the coefficients' negatives."""

    problem: FitProblem
    hyperparameters: Hyperparameters
    nuisances: Sequence[Nuisance]
    priors: Array  # (signals, functions, functions): the root of each signal's prior covariance
    read: Mask  # the signals that it depends on
    own: Eliminated  # each log's nuisance
    shared: Eliminated  # the coefficients

    @property
    def coefficients(self) -> Array:
        """The mean, (signals, functions)."""
        return -self.shared.slope.reshape(len(self.priors), -1)

    @cached_property
    def own_mean(self) -> Array:
        return self.own.slope[..., :-1] @ self.shared.slope[:, 0] + self.own.slope[..., -1]

    @cached_property
    def own_variance(self) -> Array:
        through = self.own.slope[..., :-1]  # their doubt comes through that of the coefficients too
        shared = self.shared.variances(through.reshape(-1, through.shape[-1]))
        return (self.own.root**2).sum(-1) + shared.reshape(through.shape[:-1])

    @cached_property
    def innovations(self) -> list[Array]:
        parts = zip(self.problem.logs, self.nuisances, self.own_mean, strict=True)
        row, theta = self.problem.output, self.shared.slope[:, 0]
        return [
            log.signals[row] * log.valid + theta @ log.past + mean @ own.columns for log, own, mean in parts
        ]

    @property
    def log_evidence(self) -> float:
        """Up to a constant, which is the same for every model of the same logs."""
        misfit = self.shared.gram[0, 0] + self.problem.counts @ np.log(self.hyperparameters.variances)
        return float(-misfit / 2 - self.shared.log_volume - self.own.log_volume.sum())

    def pulse(self, signal: int, length: int) -> Array:
        return self.problem.basis.pulse(self.coefficients[signal], length)

    def evidence_for(self, columns: Mapping[int, Array], sd: Array | float = 1.0) -> tuple[Array, Array]:
        """The log odds of further unknowns with a normal prior, and their means.

        Each log that they act in gives (candidates, unknowns, samples), and each candidate is judged alone.
        The prior's `sd` may be a column of several, and then the results have a row for each.
        """
        count, size, _ = next(iter(columns.values())).shape
        gram = np.zeros((count, size, size))
        products = np.zeros(
            (len(self.nuisances), self.own.slope.shape[-2] + self.own.gram.shape[-1], count * size)
        )
        for k, new in columns.items():
            log, variance = self.problem.logs[k], self.hyperparameters.variances[k]
            valid = new if self.problem.counts[k] == len(log.valid) else new * log.valid
            flat, target = valid.reshape(count * size, -1), log.signals[self.problem.output]
            gram += valid @ new.mT / variance
            products[k] = (
                np.vstack([self.nuisances[k].columns @ flat.T, log.past @ flat.T, flat @ target]) / variance
            )
        by_own, rest = self.own.project(products)
        by_shared, match = self.shared.project(rest.sum(0))
        mimicked = np.vstack([*by_own, by_shared]).T.reshape(count, size, -1)
        sd = np.asarray(sd)[..., None, None]
        precision = np.eye(size) + sd**2 * (gram * (1 + 1e-9) - mimicked @ mimicked.mT)
        match = sd * match.reshape(count, size, 1)
        mean = np.linalg.solve(precision, match)
        return ((match * mean).sum(axis=(-2, -1)) - np.linalg.slogdet(precision)[1]) / 2, (sd * mean)[..., 0]
