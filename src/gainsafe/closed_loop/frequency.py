"""Many controllers closed round many plants, in the frequency domain. Results are (candidates, plants)."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gainsafe.closed_loop.control import Control, ControlResponse
from gainsafe.closed_loop.nyquist import Contour, fine_angles, is_stable, nearest_approach, where_it_turns
from gainsafe.controllers.wiring import Loop
from gainsafe.identification.resonance import HiddenModes
from gainsafe.log import Array, Mask
from gainsafe.signals.filters import AtPoints, Complex, Rows
from gainsafe.signals.matrices import add_identity, inverse, product
from gainsafe.signals.systems import Plants

_BAND = 6  # angles, which span about a factor of 1.5: too few to hold two peaks


@dataclass(frozen=True)
class PlantResponse:
    """Plants along a contour, in single precision, which halves the time."""

    plants: Plants
    contour: Contour
    gain: Complex  # (outputs, inputs, 1, plants, points)
    phase: Complex  # of det A, as a unit number

    @classmethod
    def of(cls, plants: Plants, contour: Contour) -> Self:
        functions = plants.basis.at(contour.evaluate)
        shape = len(plants.outputs), len(plants.inputs), 1, len(plants), functions.shape[1]
        gain, phase = np.empty(shape, np.complex64), np.empty(shape[3:], np.complex64)
        for first in range(0, len(plants), batch := plants.batch(functions)):
            rows = slice(first, first + batch)
            gain[:, :, 0, rows], characteristic = plants[rows].transfer(functions)
            phase[rows] = characteristic * (1 / abs(characteristic))
        return cls(plants, contour, gain, phase)

    def __getitem__(self, rows: Rows) -> Self:
        return replace(self, plants=self.plants[rows], gain=self.gain[:, :, :, rows], phase=self.phase[rows])


class Margins(NamedTuple):
    """Each is infinite where the loop has no such crossing, and zero where the whole is unstable."""

    gain_margin: Array  # the factor by which the gain may grow or shrink
    phase_margin: Array  # degrees
    delay_margin: Array  # seconds


class LoopResponse:
    """The sensitivity at an input is what remains of a signal that is added there, with every loop closed."""

    def __init__(self, plant: PlantResponse, control: Control) -> None:
        self._plants, self._wiring, self._axis = plant.plants, control.wiring, plant.contour.axis
        self._contour, self.angles = plant.contour, plant.contour.angles
        self._control = ControlResponse(control, plant.contour.evaluate, np.complex64)
        self._gain = plant.gain
        with np.errstate(all="ignore"):
            loop = self._control.loop_gain(self._plants.inputs, self._plants.outputs, plant.gain)
            self._inverse, characteristic = inverse(add_identity(loop))
            characteristic *= plant.phase
            for denominator in self._control.denominators:
                characteristic *= denominator * (1 / abs(denominator))
            self.stable: Mask = is_stable(characteristic)

    def sensitivity(self, input: str) -> Complex:
        """(candidates, plants, angles)."""
        if input in self._plants.inputs:
            k = self._plants.inputs.index(input)
            return self._inverse[k, k, ..., self._axis]
        back = product(self._control.matrix([input], self._plants.outputs), self._outputs_for(input))
        return 1 + back[0, 0, ..., self._axis]

    @cached_property
    def peaks(self) -> dict[str, Array]:
        """The peak sensitivity at each input: infinite where the whole is unstable."""
        with np.errstate(all="ignore"):
            peaks = 1 / nearest_approach(np.array([*map(self.sensitivity, self._wiring.written)]))
        return dict(
            zip(self._wiring.written, np.where(self.stable & (peaks < np.inf), peaks, np.inf), strict=True)
        )

    def band_peaks(self) -> Array:
        """(inputs, candidates, plants, bands): the same in each band, where it is smooth in the gains."""
        sizes = [abs(self.sensitivity(name)) for name in self._wiring.written]
        return np.maximum.reduceat(sizes, np.arange(0, len(self.angles), _BAND), axis=-1)

    @property
    def peak(self) -> Array:
        """The highest at any input."""
        return np.max([*self.peaks.values()], axis=0)

    def first(self) -> "LoopResponse":
        """The same on the first plant alone."""
        first = LoopResponse.__new__(LoopResponse)
        vars(first).update(
            {name: x for name, x in vars(self).items() if name not in ("peaks", "_from_noise")}
        )
        first._gain, first._inverse, first.stable = (
            self._gain[..., :1, :],
            self._inverse[..., :1, :],
            self.stable[:, :1],
        )
        return first

    def transfer(self, signal: str, output: str) -> Complex:
        """(candidates, plants, angles): to an output from a reference, or from what is added to an input."""
        return self._outputs_for(signal)[self._plants.outputs.index(output), 0, ..., self._axis]

    def open_loop(self, input: str) -> Complex:
        """The loop's gain when it is broken at this input alone."""
        return 1 / self.sensitivity(input).astype(complex) - 1

    def gain_margin(self, input: str) -> Array:
        """The factor by which the gain at this input may grow or shrink."""
        with np.errstate(all="ignore"):
            loop = self.open_loop(input)
            loop[..., -1] = loop[..., -1].real
            real, crosses = _crossings(loop.real, loop.imag)
            least = np.where(crosses & (real < 0), abs(np.log(abs(real))), np.inf).min(axis=-1)
        return np.where(self.stable, np.exp(least), 0.0)

    def margins(self, input: str) -> Margins:
        with np.errstate(all="ignore"):
            loop = self.open_loop(input)
            size = np.log(abs(loop))
            on_circle, crosses = _crossings(loop, size)
            lag = np.where(crosses, np.angle(-on_circle), np.nan)
            delay = lag % (2 * np.pi) / _crossings(self.angles, size)[0] * self._plants.dt
        least = np.nan_to_num([np.degrees(abs(lag)), delay], nan=np.inf, posinf=np.inf).min(axis=-1)
        return Margins(self.gain_margin(input), *np.where(self.stable, least, 0.0))

    def tracking(self, loop: Loop) -> Complex:
        """(candidates, plants, angles): from a loop's set-point to its output, with outer loops open."""
        response = self.transfer(loop.setpoint, loop.output)
        return (
            response / self.sensitivity(loop.setpoint) if loop.setpoint in self._wiring.written else response
        )

    def bandwidth(self, loop: Loop) -> Array:
        """In Hz: where the set-point response first falls 3 dB below its level at the lowest frequency."""
        with np.errstate(all="ignore"):
            size = abs(self.tracking(loop))
            at, crosses = _crossings(self.angles, np.log(2**0.5 * size / np.minimum(size[..., :1], 1.0)))
        return np.where(crosses, at, np.pi).min(axis=-1) * self.stable / (2 * np.pi * self._plants.dt)

    def noise_response(self, input: str) -> Complex:
        """(outputs, candidates, plants, angles): from each sensor's noise to an input."""
        if input in self._plants.inputs:
            return self._from_noise[self._plants.inputs.index(input), ..., self._axis]
        seen = add_identity(product(self._gain, self._from_noise))
        return product(self._control.matrix([input], self._plants.outputs), seen)[0, ..., self._axis]

    def input_noise(self, input: str, sensors: Mapping[str, float]) -> Array:
        """The standard deviation that white noise of these standard deviations causes."""
        with np.errstate(all="ignore"):
            levels = np.square([sensors[name] for name in self._plants.outputs])
            power = np.square(abs(self.noise_response(input)), dtype=float) @ self._contour.shares
            return np.where(self.stable, np.sqrt(power.T @ levels).T, np.inf)

    def peaks_with(self, modes: HiddenModes) -> Array:
        """(candidates, modes): the peak sensitivity near each mode, were it added to the first plant.

        Near its frequency a mode draws a circle in the Nyquist plot, whose diameter is its peak.
        """
        at = np.searchsorted(self.angles[:-1], modes.angle)
        loop = self.noise_response(modes.input)[self._plants.outputs.index(modes.output), :, 0]
        radius = loop.take(at, axis=1) * (modes.peak / -2).astype(np.complex64)
        size = abs(self.sensitivity(modes.input)[:, 0]).take(at, axis=1)
        with np.errstate(all="ignore"):
            return size / np.maximum(abs(1 + radius) - abs(radius), 0)

    @cached_property
    def _from_noise(self) -> Complex:
        inputs, outputs = self._plants.inputs, self._plants.outputs
        found: Complex = np.zeros((len(inputs), len(outputs), *self._inverse.shape[2:]), self._inverse.dtype)
        for i, j, path in self._control.paths(inputs, outputs):
            found[:, j] += self._inverse[:, i] * path
        return found

    def _outputs_for(self, signal: str) -> Complex:
        """(outputs, 1, ...): their response to a reference, or to a signal that is added to an input."""
        return product(
            self._gain, product(self._inverse, self._control.matrix(self._plants.inputs, [signal]))
        )


def extra_angles(plant: Plants, control: Control | None, length: int) -> Array:
    """Where the loops' curves turn too fast for the plain contour, for gains of about this size."""
    angles = fine_angles(length)
    points = AtPoints(1j * angles)
    gain = plant.transfer(plant.basis.at(points)).gain[:, :, 0]
    if control is None:  # any loop's gain is about 1 somewhere in the band that a log shows
        return where_it_turns(
            angles, (gain / np.median(abs(gain), axis=-1, keepdims=True)).reshape(-1, len(angles)) / 10
        )
    feedback = ControlResponse(control[-1:], points).matrix(plant.inputs, plant.outputs)[:, :, 0, 0]
    return where_it_turns(angles, np.einsum("ijf,jif->if", feedback, gain))


def _crossings(values: NDArray, signal: NDArray[np.floating]) -> tuple[NDArray, Mask]:
    """`values` where `signal` would be zero between each pair of neighbours, and whether it is."""
    before, after = signal[..., :-1], signal[..., 1:]
    return values[..., :-1] + np.diff(values) * before / (before - after), before * after <= 0
