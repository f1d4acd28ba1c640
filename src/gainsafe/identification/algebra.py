"""Bayesian least squares on Gram matrices, one group of unknowns at a time.

The residual, in standard deviations of the noise, is `unknowns @ columns`. The last unknown is 1.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from gainsafe.log import Array, Mask
from gainsafe.signals.filters import Rows


@dataclass(frozen=True)
class Eliminated:
    """The leading unknowns, integrated out under their prior. Leading axes are a batch."""

    gram: Array  # of the unknowns that remain
    slope: Array  # their mean is slope @ (those that remain)
    free: Rows  # those of them that are not held at zero; the next two are of these alone
    priors: Array  # the roots of their prior covariance, by blocks
    whitened: Array  # the root of their posterior covariance, in units of the prior's

    @cached_property
    def root(self) -> Array:
        """Their covariance is root @ root.T."""
        root = np.zeros((*self.slope.shape[:-1], self.whitened.shape[-1]))
        root[..., self.free, :] = _by_blocks(self.priors, self.whitened)
        return root

    @property
    def log_volume(self) -> Array:
        """What their freedom costs in log evidence."""
        return -np.log(np.linalg.diagonal(self.whitened)).sum(-1)

    def variances(self, rows: Array) -> Array:
        """Of the sums that these rows make of them."""
        whitened = self.whitened.mT @ _by_blocks(self.priors.mT, rows[..., self.free].mT)
        return (whitened * whitened).sum(-2)

    def project(self, products: Array) -> tuple[Array, Array]:
        """For new columns, given the old ones' products with them: the part that the eliminated unknowns can
        mimic, and their products with the columns that remain."""
        count = self.slope.shape[-2]
        own, rest = products[..., :count, :], products[..., count:, :]
        return self.root.mT @ own, rest + self.slope.mT @ own


def eliminate(gram: Array, priors: Array, blocks: Mask | None = None) -> Eliminated:
    """`priors`, (..., blocks, size, size), are the roots of the leading unknowns' prior covariance, which
    is zero outside those blocks on its diagonal. Where `blocks` is false, they are held at zero."""
    count = priors.shape[-3] * priors.shape[-1]
    if blocks is not None and not blocks.all():
        free = np.flatnonzero(blocks.repeat(priors.shape[-1]))
        kept = np.concatenate([free, np.arange(count, len(gram))])
        part = eliminate(gram[kept].take(kept, axis=1), priors[blocks])
        slope = np.zeros((count, len(gram) - count))
        slope[free] = part.slope
        return replace(part, slope=slope, free=free)
    rows = _by_blocks(priors.mT, gram[..., :count, :])
    precision = _by_blocks(priors.mT, rows[..., :count].mT)
    diagonal = np.einsum("...ii->...i", precision)
    diagonal += 1 + 1e-11 * diagonal  # that outweighs rounding
    if precision.ndim == 2:
        factor, failed = dpotrf(precision.T, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError("The posterior's precision is not positive definite.")
        whitened = dtrtri(factor, overwrite_c=True)[0]
    else:
        whitened = np.linalg.inv(np.linalg.cholesky(precision, upper=True))
    cross = whitened.mT @ rows[..., count:]
    slope = -_by_blocks(priors, whitened @ cross)
    return Eliminated(gram[..., count:, count:] - cross.mT @ cross, slope, slice(None), priors, whitened)


def _by_blocks(blocks: Array, matrix: Array) -> Array:
    """The product of a block-diagonal matrix and another."""
    if blocks.shape[-1] == 1:
        return np.multiply(blocks[..., 0], matrix, order="C")
    return (blocks @ matrix.reshape(*blocks.shape[:-1], -1)).reshape(matrix.shape)
