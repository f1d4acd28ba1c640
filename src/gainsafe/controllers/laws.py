"""Sampled control laws. Their numbers may be arrays, which broadcast against the signals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from types import ModuleType
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from gainsafe.log import Array

Value = Any  # a float, a NumPy array or a JAX array
AntiWindup = Literal["freeze", "clamp", "back_calculation", "none"]


class Polynomials(NamedTuple):
    """A law within its limits: input(q) u = setpoint(q) r - output(q) y.

    q delays by one sample. The last axis holds the coefficients of 1, q, q², and so on.
    """

    input: Array
    setpoint: Array
    output: Array

    @classmethod
    def of(cls, stacked: Array) -> "Polynomials":
        """From the three along the last two axes, scaled so that `input` starts with 1."""
        return cls(*np.moveaxis(stacked / stacked[..., :1, :1], -2, 0))


class PidState(NamedTuple):
    integral: Value  # in the input's units, with the input's rest level
    rate: Value  # the filtered derivative of `previous`
    previous: Value  # the signal that is differentiated, one sample ago


@dataclass(frozen=True, kw_only=True)
class PidLaw:
    """u = kp (b r - y) + ki sum(r - y) dt + kd d(c r - y)/dt, by backward differences."""

    kp: Value
    ki: Value
    kd: Value
    dt: float
    filter_time: Value = 0.0
    setpoint_weight: Value = 1.0  # b
    derivative_weight: Value = 0.0  # c
    input_limits: tuple[float, float] | None = None
    anti_windup: AntiWindup = "freeze"
    tracking_time: Value = 1.0

    def rest(self, setpoint: Value, output: Value, input: Value) -> PidState:
        """The state in which constant signals have these values."""
        integral = input - self.kp * (self.setpoint_weight * setpoint - output)
        return PidState(integral, 0.0 * integral, self.derivative_weight * setpoint - output)

    def step(
        self, state: PidState, setpoint: Value, output: Value, *, xp: ModuleType = np
    ) -> tuple[PidState, Value]:
        """One sample: the next state and the input. `xp` is numpy or jax.numpy."""
        signal = self.derivative_weight * setpoint - output
        rate = (self.filter_time * state.rate + signal - state.previous) / (self.filter_time + self.dt)
        integral = state.integral + self.ki * self.dt * (setpoint - output)
        if self.anti_windup == "clamp":
            integral = _limit(integral, self.input_limits, xp)
        wanted = self.kp * (self.setpoint_weight * setpoint - output) + integral + self.kd * rate
        applied = _limit(wanted, self.input_limits, xp)
        if self.anti_windup == "freeze":
            integral = xp.where(applied == wanted, integral, state.integral)
        elif self.anti_windup == "back_calculation":
            integral = integral + (applied - wanted) * self.dt / xp.maximum(self.tracking_time, self.dt)
        return PidState(integral, rate, signal), applied

    def scaled(self, factor: Value) -> Self:
        """The law whose gains all act `factor` times as strongly."""
        return replace(self, kp=self.kp * factor, ki=self.ki * factor, kd=self.kd * factor)

    def take(self, rows: Any) -> Self:
        """Some of a batch of laws, by an index into the first axis."""
        return replace(self, **{name: x[rows] for name, x in vars(self).items() if isinstance(x, np.ndarray)})

    def resampled(self, dt: float) -> Self:
        """The law at a longer sample time that acts most like this one, on slow signals.

        A backward sum leads by half a sample, and a backward difference lags by as much.
        """
        late = (dt - self.dt) / 2
        kp = self.kp - self.ki * late
        return replace(
            self,
            dt=dt,
            kp=kp,
            setpoint_weight=1 + (self.setpoint_weight - 1) * self.kp / np.where(kp == 0, 1.0, kp),
            filter_time=np.maximum(self.filter_time - late, 0.0),
        )

    def polynomials(self) -> Polynomials:
        numbers = self.kp, self.ki, self.kd, self.filter_time, self.setpoint_weight, self.derivative_weight
        kp, ki, kd, lag, b, c = (x[..., None] for x in np.broadcast_arrays(*numbers))
        pole = lag / (lag + self.dt)
        # With no integral, the factor 1 - q would stand on both sides as a pole at the edge of stability.
        summed = (ki != 0) * 1.0
        one, q, q2 = np.eye(3)
        common = one - (pole + summed) * q + pole * summed * q2
        integral = ki * self.dt * (one - pole * q)
        derivative = kd / (lag + self.dt) * (one - (1 + summed) * q + summed * q2)
        return Polynomials(
            input=common,
            setpoint=kp * b * common + integral + c * derivative,
            output=kp * common + integral + derivative,
        )


class LinearState(NamedTuple):
    memory: Array  # what past samples add to each coming input, along the last axis
    bias: Value


@dataclass(frozen=True, kw_only=True)
class LinearLaw:
    """A difference equation. Its three polynomials have one length, and `input` starts with 1."""

    equation: Polynomials
    dt: float
    input_limits: tuple[float, float] | None = None
    anti_windup: Literal["feedback", "none"] = "none"

    def rest(self, setpoint: Value, output: Value, input: Value) -> LinearState:
        """The state in which constant signals have these values."""
        on_u, on_r, on_y = self.equation
        driven = on_r * _column(setpoint) - on_y * _column(output)
        leak = on_u.sum(-1)
        integrates = abs(leak) < 1e-12
        level = np.where(integrates, 0.0, driven.sum(-1) / np.where(integrates, 1.0, leak))
        terms = driven - on_u * _column(level)
        memory = np.cumsum(terms[..., ::-1], axis=-1)[..., ::-1] - terms
        return LinearState(memory, input - level - terms.sum(-1))

    def step(self, state: LinearState, setpoint: Value, output: Value) -> tuple[LinearState, Array]:
        """One sample: the next state and the input."""
        on_u, on_r, on_y = self.equation
        sums = state.memory + 0.0 * on_u
        driven = on_r * _column(setpoint) - on_y * _column(output)
        wanted = sums[..., 0] + driven[..., 0]
        applied = _limit(wanted + state.bias, self.input_limits, np)
        remembered = applied - state.bias if self.anti_windup == "feedback" else wanted
        memory = driven - on_u * _column(remembered)
        memory[..., :-1] = memory[..., 1:] + sums[..., 1:]
        memory[..., -1] = 0.0
        return LinearState(memory, state.bias), applied

    def scaled(self, factor: Value) -> Self:
        """The law whose gains all act `factor` times as strongly."""
        on_u, on_r, on_y = self.equation
        return replace(self, equation=Polynomials(on_u, on_r * _column(factor), on_y * _column(factor)))

    def take(self, rows: Any) -> Self:
        """Some of a batch of laws, by an index into the first axis."""
        return replace(self, equation=Polynomials(*(part[rows] for part in self.equation)))

    def resampled(self, dt: float) -> Self:
        """The law at a longer sample time that acts most like this one, on slow signals.

        It goes back to continuous time and out again, both by Tustin's rule.
        """
        warp = (dt - self.dt) / (dt + self.dt)
        moved = substitute(np.stack(self.equation, axis=-2), [warp, 1.0], [1.0, warp])
        return replace(self, dt=dt, equation=Polynomials.of(moved))

    def polynomials(self) -> Polynomials:
        return self.equation


def substitute(polynomials: Array, top: Sequence[float], bottom: Sequence[float]) -> Array:
    """p(top / bottom) bottom^n for polynomials p of order n. All start with their constant term."""
    order = polynomials.shape[-1] - 1
    powers = [reduce(np.convolve, [top] * k + [bottom] * (order - k), np.ones(1)) for k in range(order + 1)]
    return polynomials @ np.array(powers)


def _limit(value: Value, limits: tuple[float, float] | None, xp: ModuleType) -> Value:
    return value if limits is None else xp.minimum(xp.maximum(value, limits[0]), limits[1])


def _column(value: Value) -> Array:
    return np.asarray(value)[..., None]
