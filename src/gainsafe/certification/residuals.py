"""Tests whether what a model leaves unexplained is noise, or follows a state, an input or time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc, ndtr

from gainsafe.certification.diagnostics import SIGNIFICANCE
from gainsafe.log import Array

DEGREE = 6  # of the curves that are tried: enough for a dead zone, or a saturation at both ends
POINTS_PER_TERM = 10
ROUNDING = 1e-9  # of a rate's size: a smaller residual is arithmetic
GROSS = 0.15  # of a rate's size: a larger pattern says that the model has the wrong form


@dataclass(frozen=True)
class Pattern:
    """A part of one rate's residuals that chance does not explain."""

    state: int  # whose rate it is
    follows: str  # such as "input 0"
    size: float  # root mean square, in the rate's units
    gross: bool  # it cannot stand in the rollouts as a disturbance

    def __str__(self) -> str:
        return f"what it misses of state {self.state}'s rate follows {self.follows}, by {self.size:.3g} (RMS)"


def patterns(states: Array, inputs: Array, rates: Array, predicted: Array) -> tuple[Pattern, ...]:
    """For each rate and each variable that it follows, the largest pattern."""
    residuals, scale = rates - predicted, np.sqrt(np.mean(rates**2, axis=0))
    tests = [(name, *_explained(residuals, design)) for name, design in _designs(states, inputs)]
    tests.append(("time", *_persistent(residuals)))
    level = SIGNIFICANCE / (len(tests) * len(scale))
    found: list[Pattern] = []
    for state, full in enumerate(scale):
        real = [
            Pattern(state, name, float(size[state]), bool(name != "time" and size[state] > GROSS * full))
            for name, size, chance in tests
            if chance[state] < level and size[state] > ROUNDING * full
        ]
        found += {one.follows: one for one in sorted(real, key=lambda one: one.size)}.values()
    return tuple(found)


def _designs(states: Array, inputs: Array) -> Iterator[tuple[str, Array]]:
    """Regressors to test: a line and a curve in each variable, and each input times the states."""
    count = len(states)
    degree = min(DEGREE, count // POINTS_PER_TERM)
    named = {f"state {number}": column for number, column in enumerate(states.T)}
    named |= {f"input {number}": column for number, column in enumerate(inputs.T)}
    for name, column in (named | {"time": np.arange(count)}).items():
        line = np.c_[np.ones(count), column - column.mean()]
        yield name, line
        ordered = np.sort(column)
        rank = (ordered.searchsorted(column) + ordered.searchsorted(column, "right") + 1) / 2
        yield name, np.c_[line, np.polynomial.legendre.legvander(2 * rank / count - 1, degree)]
        if name.startswith("input") and count >= POINTS_PER_TERM * states.shape[1]:
            yield name, np.c_[line, line[:, 1:] * (states - states.mean(axis=0))]


def _explained(residuals: Array, design: Array) -> tuple[Array, Array]:
    """The RMS that the design explains beyond chance, and the chance of that much from noise alone.

    The variances are White's (HC3), since the noise may be larger at some points than at others.
    """
    axes, strength, _ = np.linalg.svd(design / np.maximum(abs(design).max(axis=0), 1e-300), False)
    axes = axes[:, strength > 1e-8 * strength[0]]
    (count, terms), shares = axes.shape, axes.T @ residuals
    rest = (residuals - axes @ shares) / np.maximum(1 - np.sum(axes**2, axis=1, keepdims=True), 1e-6)
    variance = (axes**2).T @ rest**2
    ratio = np.mean(shares**2 / np.maximum(variance, 1e-12 * shares**2 + 1e-300), axis=0)
    return np.sqrt(np.maximum(np.sum(shares**2 - variance, axis=0), 0) / count), fdtrc(
        terms, count - terms, ratio
    )


def _persistent(residuals: Array) -> tuple[Array, Array]:
    """As `_explained`, for the part that lasts from row to row: a disturbance, or a hidden state."""
    products = residuals[1:] * residuals[:-1]
    score = products.sum(axis=0) / np.sqrt(np.sum(products**2, axis=0) + 1e-300)
    return np.sqrt(np.maximum(products.mean(axis=0), 0)), ndtr(-score)
