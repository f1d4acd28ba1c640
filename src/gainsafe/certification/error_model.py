"""What a probabilistic model of the prior's error must offer.

The error at a state is a matrix of shape (outputs, terms), which multiplies the regressors:
[1] where G is known, and [1, u₁, u₂, ...] where it is learned.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from gainsafe.log import Array


@dataclass(frozen=True, eq=False)
class Samples:
    """errors[i] = error(features[i]) @ regressors[i] + noise"""

    features: Array  # (n, features)
    regressors: Array  # (n, terms)
    errors: Array  # (n, outputs)
    least_noise: Array  # (outputs,): the standard deviation that the sensors alone explain
    input_effect: Array | float = 0.0  # (outputs, terms - 1): the size of the prior's G, in the errors' units

    def subset(self, rows: Any) -> "Samples":
        return replace(
            self, features=self.features[rows], regressors=self.regressors[rows], errors=self.errors[rows]
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Functions:
    """Whole error functions, each named by an array of weights."""

    evaluate: Callable[[Any, Any], Any]  # (weights, one state's features) -> (outputs, terms), in jax.numpy
    mean: Array  # the weights of the function that the controller uses
    draw: Callable[[np.random.Generator, int], Array]  # that many independent draws of the weights
    missing: float = 0.0  # the share of the model's variance that the draws lack


class ErrorModel(Protocol):
    @property
    def noise(self) -> Array:
        """Standard deviation of a measurement of each output."""

    def predict(self, features: Array) -> tuple[Array, Array]:
        """The mean, (n, outputs, terms), and the covariance of the terms, (n, outputs, terms, terms)."""

    def functions(self, features: Array) -> Functions:
        """Draws from the model. They need be right only in the region that these points fill."""
