"""What all sampled control laws share, and the law of a difference equation.

A law's numbers may be arrays, which broadcast against the signals: a batch of laws.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from types import ModuleType
from typing import Any, NamedTuple, Self

import numpy as np

from gainsafe.log import Array, Mask

Value = Any  # a float, a NumPy array or a JAX array
Limits = tuple[float, float]


class Polynomials(NamedTuple):
    """A law within its limits: input(q⁻¹) u = setpoint(q⁻¹) r - output(q⁻¹) y + Σ others[k](q⁻¹) signal[k].

    The last axis holds the coefficients of 1, q⁻¹, q⁻² and so on. All have one shape.
    """

    input: Array
    setpoint: Array
    output: Array
    others: tuple[Array, ...] = ()  # one for each of the controller's `columns`

    @classmethod
    def of(cls, stacked: Array) -> "Polynomials":
        """From `stacked`, which has the three along its last two axes. `input` is scaled to start with 1."""
        input, setpoint, output = np.moveaxis(stacked / stacked[..., :1, :1], -2, 0)
        return cls(input, setpoint, output)

    def take(self, rows: Any) -> "Polynomials":
        """Some of a batch: `rows` is an index into the first axis."""
        others = tuple(part[rows] for part in self.others)
        return Polynomials(self.input[rows], self.setpoint[rows], self.output[rows], others)


class LinearState(NamedTuple):
    memory: Array  # what past samples add to each coming input, along the last axis
    bias: Value


@dataclass(frozen=True, kw_only=True)
class LinearLaw:
    """A difference equation with its numbers filled in.

    Attributes:
        equation: Its three polynomials, which have one length. `input` starts with 1.
        dt: Seconds between samples.
        input_limits: The lowest and the highest input.
        anti_windup: "none" or "feedback". Several lie along the batch's last axis.
    """

    equation: Polynomials
    dt: float
    input_limits: Limits | None = None
    anti_windup: str | tuple[str, ...] = "none"

    @property
    def linear(self) -> bool:
        """Whether `polynomials` is the whole law."""
        return not bounded(self.input_limits)

    def rest(self, setpoint: Value, output: Value, input: Value) -> LinearState:
        """The state after a long time at this `setpoint`, `output` and `input`."""
        on_u, on_r, on_y, _ = self.equation
        driven = on_r * column(setpoint) - on_y * column(output)
        leak = on_u.sum(-1)
        integrates = abs(leak) < 1e-12
        level = np.where(integrates, 0.0, driven.sum(-1) / np.where(integrates, 1.0, leak))
        terms = driven - on_u * column(level)
        memory = np.cumsum(terms[..., ::-1], axis=-1)[..., ::-1] - terms
        return LinearState(memory, input - level - terms.sum(-1))

    def step(
        self, state: LinearState, setpoint: Value, output: Value, *, xp: ModuleType = np
    ) -> tuple[LinearState, Array]:
        """From `state`, one sample of `setpoint` and `output`: the next state and the input.

        `xp` is the array library.
        """
        on_u, on_r, on_y, _ = self.equation
        sums = state.memory + 0.0 * on_u
        driven = on_r * column(setpoint) - on_y * column(output)
        wanted = sums[..., 0] + driven[..., 0]
        applied = limit(wanted + state.bias, self.input_limits, xp)
        remembered = np.where(is_kind(self.anti_windup, "feedback"), applied - state.bias, wanted)
        memory = driven - on_u * column(remembered)
        memory[..., :-1] = memory[..., 1:] + sums[..., 1:]
        memory[..., -1] = 0.0
        return LinearState(memory, state.bias), applied

    def departs(self, input: Array, setpoint: Array, output: Array) -> Mask:
        """Where the law would not give `input`, its linear response to `setpoint` and `output`."""
        return outside(input, self.input_limits)

    def with_anti_windup(self, kind: str | Sequence[str]) -> Self:
        """The law under one kind, or under one for each entry along the batch's last axis."""
        return replace(self, anti_windup=kind if isinstance(kind, str) else tuple(kind))

    def scaled(self, factor: Value) -> Self:
        """The law whose gains all act `factor` times as strongly."""
        on_u, on_r, on_y, _ = self.equation
        return replace(self, equation=Polynomials(on_u, on_r * column(factor), on_y * column(factor)))

    def take(self, rows: Any) -> Self:
        """Some of a batch of laws: `rows` is an index into the first axis."""
        return replace(self, equation=self.equation.take(rows))

    def resampled(self, dt: float) -> Self:
        """The law, sampled every `dt` seconds, that acts most like this one on slow signals.

        It goes back to continuous time and out again, both by Tustin's rule.
        """
        warp = (dt - self.dt) / (dt + self.dt)
        moved = substitute(np.stack(self.equation[:3], axis=-2), [warp, 1.0], [1.0, warp])
        return replace(self, dt=dt, equation=Polynomials.of(moved))

    def polynomials(self) -> Polynomials:
        """The exact law within the input's limits."""
        return self.equation


def substitute(polynomials: Array, top: Sequence[float], bottom: Sequence[float]) -> Array:
    """p(top / bottom) bottom^n for polynomials p of order n. All start with their constant term."""
    order = polynomials.shape[-1] - 1
    powers = [reduce(np.convolve, [top] * k + [bottom] * (order - k), np.ones(1)) for k in range(order + 1)]
    return polynomials @ np.array(powers)


def limit(value: Value, limits: tuple[Value, Value] | None, xp: ModuleType) -> Value:
    """`value`, clipped to any limits."""
    return value if limits is None else xp.minimum(xp.maximum(value, limits[0]), limits[1])


def outside(signal: Array, limits: tuple[Value, Value] | None) -> Mask:
    """Where `signal` is beyond any limits."""
    return np.zeros(np.shape(signal), bool) if limits is None else (signal < limits[0]) | (signal > limits[1])


def bounded(limits: Limits | None) -> bool:
    """Whether either limit is finite."""
    return limits is not None and bool(np.isfinite(limits).any())


@lru_cache(maxsize=256)
def is_kind(kinds: str | tuple[str, ...], kind: str) -> Any:
    """True or False for one kind of anti-windup; for several, a mask over the batch's last axis."""
    return kinds == kind if isinstance(kinds, str) else np.array([each == kind for each in kinds])


def ratio(top: Value, bottom: Value) -> Value:
    """top / bottom, or zero where bottom is; in plain arithmetic, so that JAX can trace it."""
    return top * (bottom != 0) / (bottom + (bottom == 0))


def column(value: Value) -> Array:
    """A batch of numbers, with a last axis for time or for coefficients."""
    return np.asarray(value)[..., None]
