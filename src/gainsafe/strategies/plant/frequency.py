"""Stability, peak sensitivity and margins of many control laws on many plants."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gainsafe.controllers import Polynomials
from gainsafe.log import Array
from gainsafe.strategies.plant.posterior import Scenarios
from gainsafe.strategies.plant.signals import Complex, Flags, Rows

_MAX_FINE = 400


@dataclass(frozen=True)
class Spectra:
    """Each plant's two polynomials, (plants, frequencies), at angles from 0 to π radians a sample.

    Both are divided by the typical size of `poles`, which keeps them within single precision.
    """

    angles: Array
    delays: Complex  # 1, q, q², and so on, at each angle
    poles: NDArray[np.complex64]
    pulse: NDArray[np.complex64]

    @classmethod
    def at(cls, plants: Scenarios, angles: Array) -> "Spectra":
        delays = np.ones((max(plants.pulse.shape[1], 32), len(angles)), complex)
        delays[1:] = np.exp(-1j * angles)
        np.cumprod(delays, axis=0, out=delays)
        poles, pulse = _evaluate(plants.poles, delays), _evaluate(plants.pulse, delays)
        scale = 1 / (abs(poles).mean(axis=0) + 1e-30)
        return cls(angles, delays, (poles * scale).astype(np.complex64), (pulse * scale).astype(np.complex64))

    def __getitem__(self, rows: Rows) -> "Spectra":
        return Spectra(self.angles, self.delays, self.poles[rows], self.pulse[rows])

    def off_centre(self, law: Polynomials) -> Array:
        """How far each plant's sensitivity under one law is from the mean of all."""
        opened, closed = self._loops(law)
        sensitivity = np.nan_to_num(opened[0] / closed[0])
        return np.linalg.norm(sensitivity - sensitivity.mean(axis=0), axis=1)

    def margins(self, law: Polynomials) -> Array:
        """(3, plants) for one law: the margins in gain (upward), phase (radians) and delay (samples)."""
        angles = self.angles[1:]
        controller = (
            _evaluate(law.output, self.delays).ravel()[1:] / _evaluate(law.input, self.delays).ravel()[1:]
        )
        loop = controller * self.pulse[:, 1:] / self.poles[:, 1:]
        loop[:, -1] = loop[:, -1].real
        with np.errstate(all="ignore"):
            on_axis, crosses = _crossings(loop, loop.imag)
            gain = np.where(crosses & (on_axis.real < 0) & (on_axis.real > -1), -1 / on_axis.real, np.inf)
            on_circle, crosses = _crossings(loop, np.log(abs(loop)))
            lag = np.where(crosses, np.angle(-on_circle), np.nan)
            delay = lag % (2 * np.pi) / _crossings(angles, np.log(abs(loop)))[0]
        return np.nan_to_num([gain, abs(lag), delay], nan=np.inf, posinf=np.inf).min(axis=-1)

    def peak_sensitivity(self, laws: Polynomials) -> Array:
        """(laws, plants) for a batch (laws, 1): the largest |1 / (1 + P C)|, or infinity if unstable."""
        with np.errstate(all="ignore"):
            opened, closed = self._loops(laws)
            peak = (abs(opened) / abs(closed)).max(-1)
            return np.where(_stable(closed) & np.isfinite(peak), peak, np.inf).astype(float)

    def _loops(self, laws: Polynomials) -> tuple[NDArray[np.complex64], NDArray[np.complex64]]:
        """The characteristic polynomials of the open and the closed loop. Their ratio is the sensitivity."""
        on_input, on_output = (
            _evaluate(p, self.delays).astype(np.complex64) for p in (laws.input, laws.output)
        )
        opened = on_input * self.poles
        return opened, opened + on_output * self.pulse


def spectra(plants: Scenarios, typical_poles: Array) -> Spectra:
    """On a geometric grid, made finer at each resonance and where a delay spins a gain that stays high."""
    length = plants.pulse.shape[1]
    parts = [np.zeros(1), np.geomspace(0.01 / length, 1 / length, 8), np.geomspace(1.2 / length, np.pi, 110)]
    for pole in np.roots(typical_poles):
        angle, damping = np.angle(pole), max(abs(1 - abs(pole)), 0.5 / length)
        if angle > 4 * damping:
            parts.append(np.clip(angle + damping * np.sinh(np.linspace(-2.5, 2.5, 21)), 0, np.pi))
    pulse = plants.pulse.mean(axis=0)
    delay = int(np.argmax(abs(pulse))) + 1
    fine = np.linspace(0, np.pi, min(10 * delay, _MAX_FINE) + 1)[1:]
    q = np.exp(-1j * fine)
    gain = abs(np.polyval(pulse[2 * delay + 8 :: -1], q)) / (abs(np.polyval(typical_poles[::-1], q)) + 1e-30)
    turning = fine * delay > 6  # from here on the geometric grid is too coarse for the delay's phase
    parts.append(fine[turning & (gain > 0.2 * np.median(gain[:10]))])
    return Spectra.at(plants, np.unique(np.concatenate(parts)))


def _evaluate(polynomials: Array, delays: Complex) -> Complex:
    count = polynomials.shape[-1]
    rows = polynomials.reshape(-1, count) @ delays[:count].view(float)
    return rows.view(complex).reshape(*polynomials.shape[:-1], -1)


def _crossings(values: NDArray, signal: Array) -> tuple[NDArray, Flags]:
    """`values` where `signal` would be zero between each pair of neighbours, and whether it is."""
    before, after = signal[..., :-1], signal[..., 1:]
    return values[..., :-1] + np.diff(values) * before / (before - after), before * after <= 0


def _stable(characteristic: NDArray[np.complex64]) -> Flags:
    """A polynomial that starts with 1 has no root inside the unit circle if it never winds round zero."""
    above = characteristic.imag > 0
    above[..., 0], above[..., -1] = above[..., 1], above[..., -2]  # both ends lie on the real axis
    *rows, at = np.nonzero(above[..., 1:] != above[..., :-1])
    before, after = characteristic[(*rows, at)], characteristic[(*rows, at + 1)]
    turn = np.sign((before.conj().astype(complex) * after).imag)
    crosses_left = turn == np.where(before.imag > 0, 1, -1)
    windings = np.zeros(above.shape[:-1])
    np.add.at(windings, tuple(rows), turn * crosses_left)
    return (windings == 0) & (characteristic[..., 0].real > 0) & (characteristic[..., -1].real > 0)
