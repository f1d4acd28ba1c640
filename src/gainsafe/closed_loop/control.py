"""A wiring's control laws on the model's clock, for a batch of candidates."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from gainsafe.controllers import Law
from gainsafe.controllers.laws import outside
from gainsafe.controllers.multivariable import Equations, MultivariableLaw
from gainsafe.controllers.wiring import Block, Wiring
from gainsafe.identification.resampling import SAME_RATE
from gainsafe.log import Array, Indices, Mask
from gainsafe.signals.filters import AtPoints, Complex, Rows

_NOTCH = 0.25  # zeros with less damping than this are there to block a frequency
_NEAR_NYQUIST = 0.95 * np.pi  # every low-pass that is sampled by Tustin's rule has zeros beyond this

Spectra = dict[str, Any]  # by signal; one that is absent is zero
UNIT = 1.0  # the spectrum of a pulse, which nothing needs to be multiplied by


@dataclass(frozen=True)
class Stage:
    """One block's laws, as a batch (candidates, 1)."""

    block: Block
    law: Law | MultivariableLaw
    hold: int  # the model's samples in one of a slower controller's; holding its input acts as a moving mean
    anti_windups: tuple[str, ...]  # the kinds that it may have
    equations: Equations  # of the laws within their limits

    def __getitem__(self, rows: Rows) -> "Stage":
        equations = Equations(*(x[rows] for x in self.equations))
        return Stage(self.block, self.law.take(rows), self.hold, self.anti_windups, equations)

    @property
    def linear(self) -> bool:
        return self.law.input_limits is None if isinstance(self.law, MultivariableLaw) else self.law.linear

    def departs(self, writes: Array, reads: Sequence[Array]) -> Mask:
        """The samples of a linear solution at which the real law would act otherwise."""
        if isinstance(self.law, MultivariableLaw):
            return np.logical_or.reduce(outside(writes, self.law.input_limits))
        return self.law.departs(writes[0], *reads)


@dataclass(frozen=True)
class Tuning:
    """How the declared controllers really act, by the input that they write."""

    factors: Mapping[str, float] = field(default_factory=dict)  # how strongly the stated gains act
    anti_windups: Mapping[str, frozenset[str] | None] = field(default_factory=dict)  # that the logs allow
    dt: float | None = None  # the sample time of one that declares none; default: the model's


@dataclass(frozen=True)
class Control:
    wiring: Wiring
    stages: tuple[Stage, ...]
    limited: bool = True  # false: the laws act as if they had no limits

    @classmethod
    def of(cls, wiring: Wiring, params: Mapping[str, Array], dt: float, tuning: Tuning) -> Self:
        """For arrays of parameters, at the model's sample time."""
        columns, stages = {name: x[:, None] for name, x in params.items()}, []
        for block in wiring.blocks:
            law = block.controller.law(columns, dt=tuning.dt or dt)
            hold = round(law.dt / dt) if law.dt > SAME_RATE * dt else 1
            if not 1 / SAME_RATE < law.dt / dt < SAME_RATE:
                law = law.resampled(dt)
            kinds, allowed = (
                getattr(block.controller, "anti_windups", ()),
                tuning.anti_windups.get(block.writes[0]),
            )
            kinds = tuple(kind for kind in kinds if allowed and kind in allowed) or kinds
            if (factor := tuning.factors.get(block.writes[0], 1.0)) != 1:
                law = law.scaled(factor)
            stages.append(Stage(block, law, hold, kinds, _equations(law)))
        return cls(wiring, tuple(stages))

    def __len__(self) -> int:
        return len(self.stages[0].equations.denominator)

    def __getitem__(self, rows: Rows) -> Self:
        if isinstance(rows, slice) and rows.indices(len(self)) == (0, len(self), 1):
            return self
        return replace(self, stages=tuple(stage[rows] for stage in self.stages))

    @property
    def linear(self) -> bool:
        return not self.limited or all(stage.linear for stage in self.stages)

    def notches(self) -> Array:
        """The frequencies that the first candidate blocks, in radians a sample."""
        numerators = (stage.equations.numerators[0] for stage in self.stages)
        zeros = np.concatenate([np.roots(row) for x in numerators for row in x.reshape(-1, x.shape[-1])])
        s = np.log(zeros[zeros.imag > 0].astype(complex))
        return s.imag[(abs(s.real) < _NOTCH * abs(s)) & (s.imag < _NEAR_NYQUIST)]

    def for_draws(self, numbers: Sequence[int] | Indices) -> Self:
        """With each possible kind of anti-windup on its share of these draws, along the batch's last axis."""
        stages = []
        for stage in self.stages:
            if stage.anti_windups and not isinstance(stage.law, MultivariableLaw):
                kinds = [stage.anti_windups[number % len(stage.anti_windups)] for number in numbers]
                stage = replace(stage, law=stage.law.with_anti_windup(kinds))
            stages.append(stage)
        return replace(self, stages=tuple(stages))


def _equations(law: Law | MultivariableLaw) -> Equations:
    if isinstance(law, MultivariableLaw):
        return law.equations()
    on_input, on_setpoint, on_output, others = law.polynomials()
    return Equations(on_input, np.stack([on_setpoint, -on_output, *others], axis=-2)[..., None, :, :])


class ControlResponse:
    """The small-signal response of a Control at some points: arrays (candidates, 1, points)."""

    def __init__(self, control: Control, evaluate: AtPoints, dtype: type = complex) -> None:
        self.wiring, self.stages, self._dtype = control.wiring, control.stages, dtype
        self._shape = (len(control), 1, len(evaluate.points))
        self.denominators: list[Complex] = []
        self.gains: list[Complex] = []  # each (writes, reads, candidates, 1, points)
        for denominator, numerators in (stage.equations for stage in self.stages):
            if (denominator == denominator[0]).all():  # as it is unless a filter is tuned
                denominator = denominator[:1]
            self.denominators.append(evaluate(denominator).astype(dtype, copy=False))
            self.gains.append(evaluate(numerators.transpose(2, 3, 0, 1, 4)).astype(dtype, copy=False))
            self.gains[-1] *= np.reciprocal(self.denominators[-1])
        self._holds: list[Complex | None] = [
            evaluate(np.full(x.hold, 1 / x.hold)).astype(dtype) if x.hold > 1 else None for x in self.stages
        ]

    def __len__(self) -> int:
        return self._shape[0]

    def through(
        self, given: Spectra, added: Sequence[Complex | None] = ()
    ) -> tuple[Spectra, list[list[Any]]]:
        """`given` and all that the controllers write on reading it; and each stage's writes before its hold.

        A written signal that is given is added to. `added` holds any term in each stage's writes.
        """
        signals, writes = dict(given), []
        for k, (stage, gains, hold) in enumerate(zip(self.stages, self.gains, self._holds, strict=True)):
            reads = [(j, signals[name]) for j, name in enumerate(stage.block.reads) if name in signals]
            own: list[Any] = []
            for i, name in enumerate(stage.block.writes):
                terms = [gains[i, j] if x is UNIT else gains[i, j] * x for j, x in reads]
                terms += [term[i]] if added and (term := added[k]) is not None else []
                own.append(sum(terms[1:], terms[0]) if terms else None)
                if terms:
                    held = own[-1] if hold is None else own[-1] * hold
                    signals[name] = signals[name] + held if name in signals else held
            writes.append(own)
        return signals, writes

    def loop_gain(self, inputs: Sequence[str], outputs: Sequence[str], plant: Complex) -> Complex:
        """Minus `matrix(inputs, outputs)` times `plant`, at no cost for the many entries that are zero."""
        loop: Complex = np.zeros((len(inputs), len(inputs), len(self), *plant.shape[3:]), self._dtype)
        for i, j, path in self.paths(inputs, outputs):
            loop[i] -= path * plant[j]
        return loop

    def paths(self, rows: Sequence[str], columns: Sequence[str]) -> Iterator[tuple[int, int, Complex]]:
        """The entries of `matrix` that are not zero, each after its row and column."""
        for j, name in enumerate(columns):
            signals, _ = self.through({name: UNIT})
            yield from ((i, j, signals[row]) for i, row in enumerate(rows) if row in signals)

    def matrix(self, rows: Sequence[str], columns: Sequence[str]) -> Complex:
        """The response of each of the signals `rows` to each of `columns`, with the plant disconnected."""
        found: Complex = np.zeros((len(rows), len(columns), *self._shape), self._dtype)
        for i, j, path in self.paths(rows, columns):
            found[i, j] = path
        return found
