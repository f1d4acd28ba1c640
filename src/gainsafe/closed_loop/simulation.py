"""The response to a test, for many controllers on many plants at once.

Within the controllers' limits the loop is linear, and one FFT solves it. Only the spells in which some loop
leaves them are stepped through; what each changes is then one more input to the linear loop.
"""

from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np

from gainsafe.closed_loop.control import Control, ControlResponse
from gainsafe.closed_loop.linear import Feedback, LinearLoop, Transforms
from gainsafe.closed_loop.stepping import Stepper, Test
from gainsafe.controllers.wiring import Loop
from gainsafe.log import Array
from gainsafe.signals.filters import AtPoints, Complex, Flags, Fourier, Indices
from gainsafe.signals.matrices import product
from gainsafe.signals.systems import Fraction, Plants, Running

_SPELLS = 6  # of saturation; beyond that the FFTs cost more than they save
_QUIET = 8  # samples within the limits, after which a law is linear again
_SKIPPED = 40  # samples between spells, from which taking them from the FFT is the quicker
_VALUES = 6_000_000  # in the spectra of one batch of plants: 100 MB
_FOR_EVER = 1e-4  # radians over a test at which a transform stands for an integral over all time


class Simulator:
    """Signals are (candidates, plants, samples), in their own units. `batch` plants at once fit in memory."""

    def __init__(self, plants: Plants, test: Test, disturbance: Array, noise: Array) -> None:
        """`disturbance`, in each output's equation, and sensor `noise` are (plants, outputs, samples)."""
        self.plants, self.test, self._disturbance, self._noise = plants, test, disturbance, noise
        self._fourier = fourier = Fourier(len(test))
        self._functions = plants.basis.at(fourier)
        self._transforms = Transforms.of(test, fourier)
        self.batch = max(_VALUES // (len(plants.outputs) * len(plants.inputs) * len(fourier.points)), 1)

    def run(
        self, control: Control, rows: Indices, names: Collection[str], stable: Flags | None
    ) -> dict[str, Array]:
        """These outputs, without the sensors' noise, and these inputs, on the plants `rows`.

        The FFT cannot follow an unstable loop. So where `stable` is false the signals are NaN, and without
        it every sample is stepped through.
        """
        with np.errstate(all="ignore"):
            if stable is None:
                signals = self._stepper(control.for_draws(rows), rows).finish(names)
            else:
                signals = self._solved(control, rows, names, stable)
                for signal in signals.values():
                    signal[~stable] = np.nan
        for k, name in enumerate(self.plants.outputs):
            if name in signals:
                signals[name] -= self._noise[rows, k]
        return signals

    def linear(self, control: Control, rows: Indices) -> LinearLoop:
        """The solution with no limits. It is valid where stable."""
        fraction = self._fraction(rows)
        disturbance, noise = (self._fourier(x[rows]).swapaxes(0, 1) for x in (self._disturbance, self._noise))
        terms = disturbance[:, None] + product(fraction.denominator, noise[:, None])
        feedback = Feedback(ControlResponse(control, self._fourier), self.plants, fraction)
        return LinearLoop(control, self.test, self._transforms, feedback, terms)

    def load_responses(self, control: Control, rows: Indices, loops: Sequence[Loop]) -> list[Array]:
        """Each loop's error after a unit step at its actuator, with no limits. It is valid where stable."""
        feedback = Feedback(ControlResponse(control, self._fourier), self.plants, self._fraction(rows))
        return [self._fourier.inverse(feedback.load_error(loop) * self._transforms.step) for loop in loops]

    def load_iae(self, control: Control, rows: Indices, loops: Sequence[Loop], samples: int) -> list[Array]:
        """Until the error has died away or, where it never does, over this many samples.

        What is left at the test's end is a slow tail of one sign, so its area is the integral's remainder.
        """
        fraction = self.plants[rows].fraction(self._slow_functions)
        with np.errstate(all="ignore"):
            slow = map(
                Feedback(ControlResponse(control, self._slowly), self.plants, fraction).load_error, loops
            )
            found = []
            for error, ending in zip(self.load_responses(control, rows, loops), slow, strict=True):
                whole = (ending / -np.expm1(-self._slowly.points)).real
                tail = abs(whole[..., 0] - error.sum(axis=-1))
                dies = abs(whole[..., 0]) < 1.5 * abs(whole[..., 1])  # a lasting error's would double
                found.append(
                    np.where(dies, abs(error).sum(axis=-1) + tail, abs(error[..., :samples]).sum(axis=-1))
                )
        return [self.plants.dt * x for x in found]

    @cached_property
    def _slowly(self) -> AtPoints:
        return AtPoints(np.array([1.0, 2.0], complex) * _FOR_EVER / len(self.test))

    @cached_property
    def _slow_functions(self) -> Complex:
        return self.plants.basis.at(self._slowly)

    def _fraction(self, rows: Indices) -> Fraction:
        return self.plants[rows].fraction(self._functions)

    def _solved(
        self, control: Control, rows: Indices, names: Collection[str], stable: Flags
    ) -> dict[str, Array]:
        linear = self.linear(control, rows)
        if all(stage.linear for stage in control.stages):
            return linear.signals(names)
        control, stepper, done = control.for_draws(rows), None, 0
        for _ in range(_SPELLS):
            beyond = np.flatnonzero(np.asarray(linear.departures(control)[stable].any(axis=0))[done:])
            if not len(beyond):
                return linear.signals(names)
            stepper = stepper or self._stepper(control, rows)
            onset = done + int(beyond[0])
            if onset - done > _SKIPPED:
                stepper.skip(onset, linear.signals(stepper.signals), linear.writes, stable)
            stepper.advance(onset + _QUIET)
            while stepper.done < len(self.test) and stepper.was_limited(stable, _QUIET):
                stepper.advance(stepper.done + 2 * _QUIET)
            if (done := stepper.done) == len(self.test):
                break
            linear.correct(stepper.residuals())
        assert stepper is not None
        return stepper.finish(names)

    def _stepper(self, control: Control, rows: Indices) -> Stepper:
        plants = self.plants[rows]
        running = Running(plants, len(control), self._disturbance[rows], self._noise[rows])
        return Stepper(control, self.test, running, plants.outputs, plants.inputs)
