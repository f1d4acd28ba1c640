"""Bayesian least squares on Gram matrices, one group of unknowns at a time.

The whitened residual is `unknowns @ columns`, where the last unknown is the constant 1.
"""

from dataclasses import dataclass

import numpy as np

from gainsafe.log import Array

_AMPLITUDES = 2.0 ** np.arange(-8, 9)


@dataclass(frozen=True)
class Eliminated:
    """The leading unknowns, integrated out under independent priors. Leading axes are a batch."""

    gram: Array  # of the unknowns that remain
    log_volume: float  # what the freedom of the eliminated ones costs in log evidence
    slope: Array  # their mean is slope @ (those that remain)
    root: Array  # and their covariance is root @ root.T

    def variance(self, rest_root: Array) -> Array:
        """Their variances, if the covariance of the others is rest_root @ rest_root.T."""
        return (self.root**2).sum(-1) + ((self.slope @ rest_root) ** 2).sum(-1)


def eliminate(gram: Array, prior_sd: Array) -> Eliminated:
    count = prior_sd.shape[-1]
    rows = prior_sd[..., None] * gram[..., :count, :]
    precision = rows[..., :count] * prior_sd[..., None, :]
    precision = precision + np.eye(count) * (1 + 1e-12 * precision)  # the last term outweighs rounding
    factor = np.linalg.cholesky(precision)
    inverse = np.linalg.inv(factor)
    cross = inverse @ rows[..., count:]
    root = prior_sd[..., None] * inverse.mT
    log_volume = float(np.log(np.linalg.diagonal(factor)).sum())
    return Eliminated(gram[..., count:, count:] - cross.mT @ cross, log_volume, -root @ cross, root)


class Mixture:
    """The posterior of all unknowns but the constant, under each basis at each of many amplitudes."""

    def __init__(self, gram: Array, bases: Array, amplitude: float) -> None:
        strengths, rotation = np.linalg.eigh(bases.mT @ gram[:-1, :-1] @ bases)
        self.amplitudes = amplitude * _AMPLITUDES
        self._bases = bases @ rotation
        pull = -(gram[-1, :-1] @ self._bases)[:, None]
        self._precision = np.maximum(strengths, 0)[:, None] + self.amplitudes[:, None] ** -2
        self._mean = pull / self._precision
        volume = np.log(self._precision * self.amplitudes[:, None] ** 2)
        self.log_evidence = ((pull * self._mean - volume).sum(-1) - gram[-1, -1]) / 2  # (bases, amplitudes)
        basis, level = np.unravel_index(np.argmax(self.log_evidence), self.log_evidence.shape)
        self.best = int(basis), int(level)

    def mode(self) -> tuple[Array, Array]:
        """The likeliest member's mean and the root of its covariance, each with the constant's row."""
        basis = self._bases[self.best[0]]
        root = basis / np.sqrt(self._precision[self.best])
        return np.append(basis @ self._mean[self.best], 1.0), np.vstack([root, np.zeros(root.shape[1])])

    def draw(self, rng: np.random.Generator, count: int, widening: float) -> Array:
        """(unknowns, count), as if the noise were `widening` times as large."""
        weights = np.exp((self.log_evidence - self.log_evidence.max()) / widening**2)
        basis, level = np.divmod(
            rng.choice(weights.size, count, p=weights.ravel() / weights.sum()), weights.shape[1]
        )
        scatter = widening * rng.standard_normal((count, self._mean.shape[-1]))
        weights = self._mean[basis, level] + scatter / np.sqrt(self._precision[basis, level])
        return np.vstack([(self._bases[basis] @ weights[..., None])[..., 0].T, np.ones(count)])
