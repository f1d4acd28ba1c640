"""Sampled linear plants between named signals, many at once."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from gainsafe.log import Array
from gainsafe.signals.filters import AtPoints, Complex, Rows, padded
from gainsafe.signals.lags import LagBasis, LagFilter
from gainsafe.signals.matrices import add_identity, determinant, factorised, solved

_ENTRIES = 500_000  # 8 MB, so that a batch stays in the cache
_FEWEST = 3  # plants in a batch; with fewer, setting up the controllers for each takes over


class Fraction(NamedTuple):
    """A and B at some points, with the plants and then the points along the last two axes."""

    denominator: Complex
    numerator: Complex


class Transfer(NamedTuple):
    """At some points, as a Fraction is."""

    gain: Complex  # A⁻¹ B, from the inputs to the outputs
    characteristic: Complex  # a positive multiple of det A


@dataclass(frozen=True)
class Plants:
    """A(q⁻¹) y = B(q⁻¹) u + disturbance: each output as a sum over the past of every output and input.

    Outputs that share a mode, such as a speed and its position, read each other, so the mode stands once.
    """

    outputs: tuple[str, ...]
    inputs: tuple[str, ...]
    basis: LagBasis
    coefficients: Array  # (plants, outputs, outputs and then inputs, functions)
    dt: float

    def __len__(self) -> int:
        return len(self.coefficients)

    def __getitem__(self, rows: Rows) -> Self:
        return replace(self, coefficients=self.coefficients[rows])

    def batch(self, functions: Complex) -> int:
        """How many plants' fractions to hold at once, at the points where the basis has these values."""
        _, outputs, signals, _ = self.coefficients.shape
        return max(_ENTRIES // (outputs * signals * functions.shape[1]), _FEWEST)

    def fraction(self, functions: Complex) -> Fraction:
        """At the points where the basis has the values `functions`."""
        ordered, count = self.coefficients.transpose(1, 2, 0, 3).copy(), len(self.outputs)
        ordered[:, :count] *= -1
        sums = (ordered.reshape(-1, len(functions)) @ functions.view(float)).view(complex)
        sums = sums.reshape(*ordered.shape[:-1], -1)
        return Fraction(add_identity(sums[:, :count]), sums[:, count:])

    def transfer(self, functions: Complex) -> Transfer:
        """At the points where the basis has the values `functions`."""
        denominator, numerator = self.fraction(functions)
        factors = factorised(denominator)
        return Transfer(solved(factors, numerator), determinant(factors))

    def frequency_response(self, frequency: Array) -> Complex:
        """(outputs, inputs, plants, frequencies), at these frequencies in Hz."""
        return self.transfer(self.basis.at(AtPoints(2j * np.pi * frequency * self.dt))).gain

    def disturbance(self, outputs: Array, inputs: Array) -> Array:
        """(plants, outputs, samples): what makes each plant give these outputs under these inputs."""
        past = self.basis.responses(np.vstack([outputs, inputs])).reshape(-1, outputs.shape[-1])
        return outputs - (self.coefficients.reshape(-1, len(past)) @ past).reshape(len(self), *outputs.shape)


class Running:
    """Plants that run sample by sample. Signals are (names, runs, plants), as changes from rest."""

    def __init__(self, plants: Plants, runs: int, disturbance: Array, noise: Array) -> None:
        """`disturbance` and the sensors' `noise` are (plants, outputs, samples)."""
        signals = len(plants.outputs) + len(plants.inputs)
        weights = LagFilter.weights(plants.basis, plants.coefficients)
        self._weights = np.ascontiguousarray(weights.swapaxes(2, 3)).reshape(
            len(plants), len(plants.outputs), -1
        )
        self._past = LagFilter(plants.basis, (signals, len(plants), runs), disturbance.shape[-1])
        self._disturbance, self._noise = (
            padded(x, x.shape[-1] + 1).T[:, :, None].copy() for x in (disturbance, noise)
        )
        self._now, self._true = 0, np.repeat(self._disturbance[0], runs, axis=1)
        self.outputs = self._true + self._noise[0]

    def step(self, inputs: Array) -> None:
        """Moves `outputs` on by one sample."""
        past = self._past.push(np.concatenate([self._true, inputs]).swapaxes(1, 2))
        sums = self._weights @ past.reshape(-1, *past.shape[2:]).swapaxes(0, 1)
        self._now += 1
        self._true = sums.transpose(1, 2, 0) + self._disturbance[self._now]
        self.outputs = self._true + self._noise[self._now]

    def skip(self, outputs: Array, inputs: Array) -> None:
        """Moves on past samples whose signals are known. They have time first, from the present sample."""
        true = outputs - self._noise[self._now : self._now + len(outputs)]
        self._past.skip(np.concatenate([true, inputs], axis=1)[:-1].swapaxes(2, 3))
        self._now, self._true = self._now + len(outputs) - 1, true[-1]
        self.step(inputs[-1])
