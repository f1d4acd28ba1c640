"""Bayesian least squares on Gram matrices, one group of unknowns at a time.

The residual, in standard deviations of the noise, is `unknowns @ columns`. The last unknown is 1.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dtrtri

from gainsafe.log import Array


@dataclass(frozen=True)
class Eliminated:
    """The leading unknowns, integrated out under their prior. Leading axes are a batch."""

    gram: Array  # of the unknowns that remain
    slope: Array  # their mean is slope @ (those that remain)
    root: Array  # and their covariance is root @ root.T
    whitened: Array  # the same root, in units of the prior's
    log_volume: Array  # what their freedom costs in log evidence

    def project(self, products: Array) -> tuple[Array, Array]:
        """For new columns, given the old ones' products with them: the part that the eliminated unknowns can
        mimic, and their products with the columns that remain."""
        count = self.root.shape[-1]
        own, rest = products[..., :count, :], products[..., count:, :]
        return self.root.mT @ own, rest + self.slope.mT @ own


def eliminate(gram: Array, prior: Array) -> Eliminated:
    """`prior` is the root of the leading unknowns' prior covariance."""
    count = prior.shape[-1]
    rows = prior.mT @ gram[..., :count, :]
    precision = rows[..., :count] @ prior
    factor = np.linalg.cholesky(
        precision + np.eye(count) * (1 + 1e-11 * precision)
    )  # that outweighs rounding
    inverse = dtrtri(factor, lower=True)[0] if factor.ndim == 2 else np.linalg.inv(factor)
    cross, root = inverse @ rows[..., count:], prior @ inverse.mT
    volume = np.log(np.linalg.diagonal(factor)).sum(-1)
    return Eliminated(gram[..., count:, count:] - cross.mT @ cross, -root @ cross, root, inverse.mT, volume)


def along_diagonal(blocks: Array) -> Array:
    """One matrix with these square blocks along its diagonal."""
    count, size, _ = blocks.shape
    joined = np.zeros((count, size, count, size))
    joined[np.arange(count), :, np.arange(count)] = blocks
    return joined.reshape(count * size, -1)
