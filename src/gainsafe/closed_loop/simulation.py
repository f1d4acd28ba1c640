"""The response to a test, for many controllers on many plants at once.

Within the controllers' limits the loop is linear, and one FFT solves it. Only the spells in which some loop
leaves them are stepped through; what each changes is then one more input to the linear loop.
"""

from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gainsafe.closed_loop.control import Control, ControlResponse
from gainsafe.closed_loop.linear import Feedback, LinearLoop, Transforms
from gainsafe.closed_loop.stepping import Stepper, Test
from gainsafe.controllers.wiring import Loop
from gainsafe.log import Array, Indices, Mask
from gainsafe.signals.filters import AtPoints, Complex, Fourier
from gainsafe.signals.matrices import product
from gainsafe.signals.systems import Fraction, Plants, Running

_SPELLS = 6  # of saturation; beyond that the FFTs cost more than they save
_QUIET = 8  # samples within the limits, after which a law is linear again
_SKIPPED = 40  # samples between spells, from which taking them from the FFT is the quicker
_FOR_EVER = 1e-4  # radians over a test at which a transform stands for an integral over all time
_KEPT = 16  # plants whose spectra are kept for the next call, since a search asks for the same few


class DisturbedPlants(NamedTuple):
    """Some plants with what disturbs them, (plants, outputs, samples), and the transform of both."""

    plants: Plants
    disturbance: Array
    noise: Array
    fraction: Fraction
    terms: Complex  # that the disturbance and the noise add to A y = B u


class Simulator:
    """Runs one test on some of its plants. `batch` of them at once fit in memory."""

    def __init__(self, plants: Plants, test: Test, disturbance: Array, noise: Array) -> None:
        """`disturbance`, in each output's equation, and sensor `noise` are (runs, outputs, samples).

        Where the runs are fewer than the plants, the plants take them in turn.
        """
        self.plants, self.test, self._disturbance, self._noise = plants, test, disturbance, noise
        self._fourier = fourier = Fourier(len(test))
        self._functions, self._noise_spectra = plants.basis.at(fourier), fourier(noise).swapaxes(0, 1)
        self.transforms = Transforms.of(test, fourier)
        self.batch = plants.batch(self._functions)
        self._latest: dict[bytes, DisturbedPlants] = {}

    def __call__(self, control: Control, rows: Indices) -> "Simulation":
        if (disturbed := self._latest.get(rows.tobytes())) is None:
            disturbed = self._disturbed(rows)
            self._latest = {rows.tobytes(): disturbed} if len(rows) <= _KEPT else self._latest
        return Simulation(self, control, rows, disturbed)

    @cached_property
    def slowly(self) -> tuple[AtPoints, Complex]:
        """Two points next to zero frequency, and the plants' basis there."""
        points = AtPoints(np.array([1.0, 2.0], complex) * _FOR_EVER / len(self.test))
        return points, self.plants.basis.at(points)

    def _disturbed(self, rows: Indices) -> DisturbedPlants:
        plants, noises = self.plants[rows], rows % len(self._noise)
        disturbance, fraction = (
            self._disturbance[rows % len(self._disturbance)],
            plants.fraction(self._functions),
        )
        terms = product(fraction.denominator, self._noise_spectra[:, None, noises])
        terms += self._fourier(disturbance).swapaxes(0, 1)[:, None]
        return DisturbedPlants(plants, disturbance, self._noise[noises], fraction, terms)


class Simulation:
    """Some controllers on some plants. Signals are (candidates, plants, samples), in their own units."""

    def __init__(
        self, simulator: Simulator, control: Control, rows: Indices, disturbed: DisturbedPlants
    ) -> None:
        self._simulator, self._control, self._rows, self._disturbed = simulator, control, rows, disturbed
        self._test, self._transforms, self._plants = simulator.test, simulator.transforms, disturbed.plants

    def run(self, names: Collection[str], stable: Mask | None) -> dict[str, Array]:
        """These outputs, without the sensors' noise, and these inputs.

        The FFT cannot follow an unstable loop. So where `stable` is false the signals are NaN, and without
        it every sample is stepped through.
        """
        with np.errstate(all="ignore"):
            if stable is None:
                signals = self._stepper(self._control.for_draws(self._rows)).finish(names)
            else:
                linear = self._control.linear
                signals = self.linear().signals(names) if linear else self._within_limits(names, stable)
                for signal in signals.values():
                    signal[~stable] = np.nan
        for k, name in enumerate(self._plants.outputs):
            if name in signals:
                signals[name] -= self._disturbed.noise[:, k]
        return signals

    def linear(self) -> LinearLoop:
        """The solution with no limits. It is valid where stable."""
        return LinearLoop(self._control, self._test, self._transforms, self._feedback, self._disturbed.terms)

    def load_response(self, loop: Loop) -> Array:
        """The loop's error after a unit step at its actuator, with no limits. It is valid where stable."""
        return self._transforms.fourier.inverse(self._feedback.load_error(loop) * self._transforms.step)

    def load_iae(self, loop: Loop, samples: int) -> Array:
        """Until the error has died away or, where it never does, over this many samples.

        What is left at the test's end is a slow tail of one sign, so its area is the integral's remainder.
        """
        with np.errstate(all="ignore"):
            error = self.load_response(loop)
            whole = (self._slow_feedback.load_error(loop) / -np.expm1(-self._simulator.slowly[0].points)).real
            tail = abs(whole[..., 0] - error.sum(axis=-1))
            dies = abs(whole[..., 0]) < 1.5 * abs(whole[..., 1])  # a lasting error's would double
            area = np.where(dies, abs(error).sum(axis=-1) + tail, abs(error[..., :samples]).sum(axis=-1))
        return self._plants.dt * area

    @cached_property
    def _feedback(self) -> Feedback:
        response = ControlResponse(self._control, self._transforms.fourier)
        return Feedback(response, self._plants, self._disturbed.fraction)

    @cached_property
    def _slow_feedback(self) -> Feedback:
        points, functions = self._simulator.slowly
        return Feedback(
            ControlResponse(self._control, points), self._plants, self._plants.fraction(functions)
        )

    def _within_limits(self, names: Collection[str], stable: Mask) -> dict[str, Array]:
        linear, control, stepper, done = self.linear(), self._control.for_draws(self._rows), None, 0
        for _ in range(_SPELLS):
            beyond = np.flatnonzero(np.asarray(linear.departures(control)[stable].any(axis=0))[done:])
            if not len(beyond):
                return linear.signals(names)
            stepper = stepper or self._stepper(control)
            onset = done + int(beyond[0])
            if onset - done > _SKIPPED:
                stepper.skip(onset, linear.signals(stepper.signals), linear.writes, stable)
            first = stepper.done
            stepper.advance(onset + _QUIET)
            while stepper.done < len(self._test) and stepper.was_limited(stable, _QUIET):
                stepper.advance(stepper.done + 2 * _QUIET)
            if (done := stepper.done) == len(self._test):
                break
            linear.correct(stepper.residuals(first), first)
        assert stepper is not None
        return stepper.finish(names)

    def _stepper(self, control: Control) -> Stepper:
        running = Running(self._plants, len(control), self._disturbed.disturbance, self._disturbed.noise)
        return Stepper(control, self._test, running, self._plants.outputs, self._plants.inputs)
