"""The closed loop's linear response, solved point by point in the transform of its signals."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from gainsafe.closed_loop.control import UNIT, Control, ControlResponse, Spectra
from gainsafe.closed_loop.stepping import Test
from gainsafe.controllers.wiring import Loop
from gainsafe.log import Array, Mask
from gainsafe.signals.filters import Complex, Fourier
from gainsafe.signals.matrices import factorised, solved
from gainsafe.signals.systems import Fraction, Plants


@dataclass(frozen=True)
class Transforms:
    fourier: Fourier
    step: Complex  # of a unit step at the first sample
    references: Spectra  # of their changes

    @classmethod
    def of(cls, test: Test, fourier: Fourier) -> Self:
        changes = {name: fourier(x - x[0]) for name, x in test.references.items()}
        return cls(fourier, fourier(np.ones(len(test))), changes)


class Feedback:
    """The equations A y = B u + terms with u = C y, factorised for each candidate, plant and point.

    It never forms A⁻¹ B, which for many loops would cost ten times as much.
    """

    def __init__(self, control: ControlResponse, plants: Plants, fraction: Fraction) -> None:
        self.control, self.plants = control, plants
        self._numerator = fraction.numerator[:, :, None]
        matrix = np.repeat(fraction.denominator[:, :, None], len(control), axis=2)
        for i, j, path in control.paths(plants.inputs, plants.outputs):
            matrix[:, j] -= self._numerator[:, i] * path
        self._factors = factorised(matrix)

    def outputs(self, added: Spectra, terms: Complex | float = 0.0) -> Spectra:
        """With these signals added to the inputs."""
        right = np.empty_like(self._factors[:, 0])
        right[:] = terms
        for i, name in enumerate(self.plants.inputs):
            if name in added:
                right += self._numerator[:, i] * added[name]
        return dict(zip(self.plants.outputs, solved(self._factors, right[:, None])[:, 0], strict=True))

    def load_error(self, loop: Loop) -> Complex:
        """The transfer function from a load at the loop's actuator to its error."""
        wiring = self.control.wiring
        signals = self.outputs({wiring.actuators_of(loop)[0]: UNIT})
        setpoint = self.control.through(signals)[0][loop.setpoint] if loop.setpoint in wiring.written else 0.0
        return setpoint - signals[loop.output]


class LinearLoop:
    """A test under the controllers' linear laws. `terms` are the disturbance's and the noise's."""

    def __init__(
        self, control: Control, test: Test, transforms: Transforms, feedback: Feedback, terms: Complex
    ) -> None:
        self._test, self._transforms, self._rests = test, transforms, test.rests(control)
        self._feedback, self._terms = feedback, terms
        self._response = response = feedback.control
        # A controller that starts with an error reads a step at the first sample.
        self._added: list[Complex | None] = []
        for stage, gains in zip(control.stages, response.gains, strict=True):
            pairs = zip(stage.block.reads, test.origins(control.wiring, stage), strict=True)
            errors = [test.level(name) - origin for name, origin in pairs]
            starts = [gains[:, j] * (error * transforms.step) for j, error in enumerate(errors) if error]
            self._added.append(sum(starts[1:], starts[0]) if starts else None)
        self._solve()

    def correct(self, residuals: Sequence[Array], first: int) -> None:
        """Solves again with each stage's equation broken by these further terms, from this sample on."""
        for k, (stage, residual) in enumerate(zip(self._response.stages, residuals, strict=True)):
            if not stage.linear:
                late = np.zeros((*residual.shape[:-1], first + residual.shape[-1]))
                late[..., first:] = residual
                term = self._transforms.fourier(late) * np.reciprocal(self._response.denominators[k])
                self._added[k] = term if (before := self._added[k]) is None else term + before
        self._solve()

    def signals(self, names: Collection[str]) -> dict[str, Array]:
        """Of the measured outputs and the inputs."""
        return {name: self._signal(name) for name in names}

    @cached_property
    def writes(self) -> list[Array]:
        """Each stage's, as (writes, candidates, plants, samples)."""
        return [
            self._transforms.fourier.inverse(np.array(own)) + np.array(rests)[:, None, None, None]
            for own, rests in zip(self._written()[1], self._rests, strict=True)
        ]

    def departures(self, control: Control) -> Mask:
        """Where any real law would act otherwise."""
        flags = [
            stage.departs(writes, [self._signal(name) for name in stage.block.reads])
            for stage, writes in zip(control.stages, self.writes, strict=True)
            if not stage.linear
        ]
        return np.logical_or.reduce(flags)

    def _solve(self) -> None:
        asked, _ = self._response.through(self._transforms.references, self._added)
        self._spectra = self._feedback.outputs(asked, self._terms)
        vars(self).pop("writes", None)
        self._times: dict[str, Array] = {}
        self._through: tuple[Spectra, list[list[Any]]] | None = None

    def _written(self) -> tuple[Spectra, list[list[Any]]]:
        if self._through is None:
            self._through = self._response.through(self._transforms.references | self._spectra, self._added)
        return self._through

    def _signal(self, name: str) -> Array:
        if name in self._test.references:
            return self._test.references[name]
        if name not in self._times:
            spectrum = self._spectra[name] if name in self._spectra else self._written()[0][name]
            self._times[name] = self._transforms.fourier.inverse(spectrum) + self._test.levels[name]
        return self._times[name]
