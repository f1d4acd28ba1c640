"""A PID's whole law, sample by sample, with everything that limits it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from types import ModuleType
from typing import Any, NamedTuple, Self

import numpy as np

from gainsafe.controllers.laws import Limits, Value, bounded, column, is_kind, limit, outside
from gainsafe.controllers.pid_terms import PidTerms
from gainsafe.controllers.windup import Sample, corrected, distinct
from gainsafe.log import Array, Mask

_FORGOTTEN = 10  # time constants after which a filter's memory is down to a few parts in 100,000


class PidState(NamedTuple):
    integral: Value  # in the input's units, with the input's rest level
    rate: Value  # the filtered derivative of `previous`
    previous: Value  # the signal that is differentiated, one sample ago
    memory: dict[Any, Value]  # what the optional parts keep: by name, and a filter's by its position


@dataclass(frozen=True, kw_only=True)
class PidLaw(PidTerms):
    """A PID with its numbers filled in, as `Pid.law` gives it. Gains are in parallel form and seconds.

    `kp`, `ki`, `kd`, `dt`, `filter_time`, `setpoint_weight`, `derivative_weight`, `feedforward`,
    `rate_feedforward`, `filters`, `input_limits`, `integral_limits`, `tracking_time`, `measurement_term`,
    `slew_limit`, `functional_range` and `wrap` mean what they do in `Pid`.

    Attributes:
        present_share: Of this sample's error in the integral: backward 1, trapezoid ½, forward 0.
        reads_rate: The first of the other signals is dy/dt.
        reads_added: The last of them adds to the input.
        anti_windup: One kind, or several along the batch's last axis.
        decay_time: Seconds in which the integral falls by a factor of e, under "decay".

    >>> law = PidLaw(kp=2.0, ki=1.0, kd=0.0, dt=0.5)
    >>> state, input = law.step(law.rest(0.0, 0.0, 0.0), 1.0, 0.0)
    >>> float(input)
    2.5
    """

    input_limits: Limits | None = None
    anti_windup: str | tuple[str, ...] = "freeze"
    tracking_time: Value = 1.0
    decay_time: float = 1.0
    integral_limits: Limits | None = None
    measurement_term: str = "absolute"
    slew_limit: float | None = None
    functional_range: float | None = None
    wrap: float | None = None

    @property
    def linear(self) -> bool:
        """Whether `polynomials` is the whole law."""
        limited = bounded(self.input_limits) or bounded(self.integral_limits)
        return not (limited or self.slew_limit or self.functional_range or self.wrap)

    def with_anti_windup(self, kind: str | Sequence[str]) -> Self:
        """The law under one kind, or under one for each entry along the batch's last axis."""
        kinds = (kind,) if isinstance(kind, str) else tuple(kind)
        return replace(self, anti_windup=kinds[0] if len(set(kinds)) == 1 else kinds)

    def take(self, rows: Any) -> Self:
        """Some of a batch of laws: `rows` is an index into the first axis."""
        if isinstance(self.anti_windup, str) or len(self.shape) > 1:
            return super().take(rows)
        return super().take(rows).with_anti_windup(np.array(self.anti_windup)[rows].tolist())

    def rest(self, setpoint: Value, output: Value, input: Value, *others: Value) -> PidState:
        """The state after a long time at this `setpoint`, `output` and `input`, and these `others`."""
        memory: dict[Any, Value] = {}
        if self.wrap:
            setpoint, memory["angle"] = output + self._wrapped(setpoint - output), output
        rate = -others[0] if self.reads_rate else 0.0
        command = input - others[-1] if self.reads_added else input
        integral = input - self._steady(setpoint, output, *others)
        levels = {"setpoint": setpoint, "measurement": output, "derivative": rate, "command": command}
        for k, section in enumerate(self.filters):
            if section.on == "error":
                memory[k, 0], memory[k, 1] = section.rest(setpoint), section.rest(output)
            else:
                memory[k, 0] = section.rest(levels[section.on])
        kept = {
            "setpoint": (self.rate_feedforward is not None, setpoint),
            "error": (0 < self.present_share < 1, setpoint - output),
            "origin": (self.measurement_term == "relative", output),
            "input": (bool(self.slew_limit), input),
            "limited": ("shrink" in distinct(self.anti_windup), False),
        }
        memory |= {name: value for name, (needed, value) in kept.items() if needed}
        previous = self.derivative_weight * setpoint - (0.0 if self.reads_rate else output)
        return PidState(integral, rate + 0.0 * integral, previous, memory)

    def step(
        self, state: PidState, setpoint: Value, output: Value, *others: Value, xp: ModuleType = np
    ) -> tuple[PidState, Value]:
        """From `state`, one sample of `setpoint`, `output` and any `others`: the next state and the input.

        `xp` is numpy or jax.numpy.
        """
        memory = dict(state.memory)
        if self.wrap:
            output = memory["angle"] = memory["angle"] + self._wrapped(output - memory["angle"])
            setpoint = output + self._wrapped(setpoint - output)
        target = setpoint
        if self.filters:
            target = self._filtered(memory, "setpoint", setpoint)
            setpoint = self._filtered(memory, "error", target)
            output = self._filtered(memory, "error", self._filtered(memory, "measurement", output), 1)
        error = setpoint - output

        signal = self.derivative_weight * setpoint - (0.0 if self.reads_rate else output)
        before = state.previous + others[0] * self.dt if self.reads_rate else state.previous
        rate = (self.filter_time * state.rate + signal - before) / (self.filter_time + self.dt)
        change = self.ki * self.dt * (self._integrand(state.integral, error, memory, xp) if memory else error)
        integral = state.integral + change
        if self.present_share and self._integral_bounds:
            integral = self._bounded(integral, output, memory, xp)
        wanted = (
            self.kp * (self.setpoint_weight * setpoint - output if self._weighted else error)
            + (integral if self.present_share else state.integral)
            + self.kd * (self._filtered(memory, "derivative", rate) if self.filters else rate)
        )
        if self.feedforward is not None:
            wanted = wanted + self.feedforward * target
        if self.rate_feedforward is not None:
            wanted = wanted + self.rate_feedforward / self.dt * (target - memory["setpoint"])
            memory["setpoint"] = target
        if self.filters:
            wanted = self._filtered(memory, "command", wanted)
        if self.reads_added:
            wanted = wanted + others[-1]

        applied = limit(wanted, self.input_limits, xp)
        if self.functional_range and self.input_limits:
            far = abs(error) > self.functional_range
            applied = xp.where(far, xp.where(error * self.kp < 0, *self.input_limits), applied)
        if self.slew_limit:
            last, reach = memory["input"], self.slew_limit * self.dt
            applied = memory["input"] = limit(applied, (last - reach, last + reach), xp)
        limited = self.input_limits or self.slew_limit
        if self.anti_windup == "freeze" and limited:  # the usual kind, at less cost than `_corrected`
            integral = xp.where(applied == wanted, integral, state.integral)
        elif limited:
            integral = self._corrected(state.integral, integral, wanted - applied, memory, xp)
        if not self.present_share:
            integral = self._bounded(integral, output, memory, xp)
        if self.functional_range and self.input_limits:
            integral, rate = xp.where(far, 0.0, integral), xp.where(far, 0.0, rate)
        return PidState(integral, rate, signal, memory), applied

    def caught_up(self, state: PidState, inputs: Array, *reads: Array) -> tuple[PidState, Array]:
        """`state` after a long stretch within the limits, in which the law gave `inputs` for `reads`.

        Those have time first. The filters forget what came before, and the integral is what the input then
        implies. It also gives the last sample's error, which shows whether the filters had forgotten.
        """
        free = replace(self, input_limits=None, integral_limits=None, slew_limit=None, functional_range=None)
        lag = 1 + np.max(self.filter_time) / self.dt + len(self.filters)
        first = min(len(inputs), int(_FORGOTTEN * lag))
        now = free.rest(reads[0][-first], reads[1][-first], inputs[-first], *(x[-first] for x in reads[2:]))
        for k in range(1 - first, 0):
            now, given = free.step(now, *(x[k] for x in reads))
            now = now._replace(integral=now.integral + inputs[k] - given)
        kept = {"origin": state.memory.get("origin"), "input": inputs[-1]}
        memory = now.memory | {name: x for name, x in kept.items() if name in state.memory}
        return now._replace(memory=memory), inputs[-1] - given

    def departs(self, input: Array, setpoint: Array, output: Array, *others: Array) -> Mask:
        """Where the law would not give `input`, its linear response to `setpoint`, `output` and `others`.

        Signals are in absolute units, with time on the last axis, and rested at their first values.
        """
        flags = outside(input, self.input_limits)
        if self.slew_limit:
            flags = flags | (abs(np.diff(input, prepend=input[..., :1])) > self.slew_limit * self.dt)
        if self.wrap:
            flags = flags | (abs(setpoint - output) > self.wrap / 2)
        if self.functional_range or self._integral_bounds:
            seen = self._through(output, "measurement")
            error = self._through(setpoint, "setpoint") - seen
        if self.functional_range:
            flags = flags | (abs(error) > self.functional_range)
        if bounds := self._integral_bounds:
            integral = self._integral_within(input, error, setpoint, output, *others)
            if self.measurement_term != "absolute":
                since = seen if self.measurement_term == "integrated" else seen[..., :1]
                integral = integral - column(self.kp * (1 - self.setpoint_weight)) * since
            flags = flags | outside(integral, (column(bounds[0]), column(bounds[1])))
        return flags

    @cached_property
    def _weighted(self) -> bool:
        return not (isinstance(self.setpoint_weight, int | float) and self.setpoint_weight == 1)

    @cached_property
    def _integral_bounds(self) -> tuple[Value, Value] | None:
        if "clamp" not in distinct(self.anti_windup) or self.input_limits is None:
            return self.integral_limits
        own, clamped = self.integral_limits or (-np.inf, np.inf), is_kind(self.anti_windup, "clamp")
        low, high = max(own[0], self.input_limits[0]), min(own[1], self.input_limits[1])
        return np.where(clamped, low, own[0])[()], np.where(clamped, high, own[1])[()]

    def _integrand(self, before: Value, error: Value, memory: dict, xp: ModuleType) -> Value:
        if "error" in memory:
            share, last, memory["error"] = self.present_share, memory["error"], error
            error = share * error + (1 - share) * last
        if "limited" in memory:
            error = xp.where(memory["limited"] & (self.ki * error * before >= 0), 0.0, error)
        return error

    def _bounded(self, integral: Value, output: Value, memory: dict, xp: ModuleType) -> Value:
        if (bounds := self._integral_bounds) and self.measurement_term != "absolute":
            shift = self.kp * (1 - self.setpoint_weight) * memory.get("origin", output)
            bounds = bounds[0] + shift, bounds[1] + shift
        return limit(integral, bounds, xp)

    def _corrected(self, before: Value, after: Value, excess: Value, memory: dict, xp: ModuleType) -> Value:
        if "limited" in memory:
            memory["limited"] = (excess != 0) & is_kind(self.anti_windup, "shrink")
        pull = self.dt / xp.maximum(self.tracking_time, self.dt)
        leak = self.dt / max(self.decay_time, self.dt)
        return corrected(self.anti_windup, Sample(before, after, excess, pull, leak), xp)

    def _filtered(self, memory: dict, on: str, signal: Value, slot: int = 0) -> Value:
        for k, section in enumerate(self.filters):
            if section.on == on:
                memory[k, slot], signal = section.step(memory[k, slot], signal)
        return signal

    def _wrapped(self, angle: Value) -> Value:
        turn: Value = self.wrap
        return (angle + turn / 2) % turn - turn / 2
