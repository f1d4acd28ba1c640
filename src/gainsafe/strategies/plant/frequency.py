"""Stability, peak sensitivity and margins of many control laws on many plants."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gainsafe.controllers import Polynomials
from gainsafe.log import Array
from gainsafe.strategies.plant.posterior import Scenarios
from gainsafe.strategies.plant.signals import Flags, Indices

Complex = NDArray[np.complex128]


@dataclass(frozen=True)
class Spectra:
    """Each plant's two polynomials, (plants, frequencies), at angles from 0 to π radians a sample."""

    angles: Array
    poles: Complex
    pulse: Complex

    def __getitem__(self, rows: slice | Indices | Flags) -> "Spectra":
        return Spectra(self.angles, self.poles[rows], self.pulse[rows])

    def margins(self, law: Polynomials) -> Array:
        """(3, plants) for one law: gain margin upward, phase margin in radians, and delay margin in samples."""
        angles = self.angles[1:]
        controller = (evaluate(law.output, angles) / evaluate(law.input, angles)).ravel()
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
        on_input, on_output = (
            evaluate(p, self.angles).astype(np.complex64) for p in (laws.input, laws.output)
        )
        # 1 + P C has the phase of the characteristic polynomial, less that of `opened`.
        scale = 1 / (abs(self.poles).mean(0) * abs(on_input).mean((0, 1)) + 1e-30)
        scale[0] = scale[1]
        poles, pulse = ((part * scale).astype(np.complex64) for part in (self.poles, self.pulse))
        opened = on_input * poles
        closed = opened + on_output * pulse
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            peak = (abs(opened) / abs(closed)).max(-1)
        return np.where(_stable(closed) & np.isfinite(peak), peak, np.inf).astype(float)


def spectra(plants: Scenarios, typical_poles: Array) -> Spectra:
    """On a grid that is finest in phase where a delay turns it, and around each resonance."""
    length = plants.pulse.shape[1]
    parts = [np.zeros(1), np.geomspace(0.01 / length, 1 / length, 8), np.geomspace(1.2 / length, np.pi, 110)]
    for pole in np.roots(typical_poles):
        angle, damping = np.angle(pole), max(abs(1 - abs(pole)), 0.5 / length)
        if angle > 4 * damping:
            parts.append(np.clip(angle + damping * np.sinh(np.linspace(-2.5, 2.5, 21)), 0, np.pi))
    angles = np.unique(np.concatenate(parts))
    return Spectra(angles, evaluate(plants.poles, angles), evaluate(plants.pulse, angles))


def evaluate(polynomials: Array, angles: Array) -> Complex:
    powers = np.ones((polynomials.shape[-1], len(angles)), complex)
    powers[1:] = np.exp(-1j * angles)
    np.cumprod(powers, axis=0, out=powers)
    return (polynomials @ powers.view(float)).view(complex)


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
    with np.errstate(over="ignore", invalid="ignore"):
        turn = np.sign((before.conj() * after).imag)
    crosses_left = turn == np.where(before.imag > 0, 1, -1)
    windings = np.zeros(above.shape[:-1])
    np.add.at(windings, tuple(rows), turn * crosses_left)
    return (windings == 0) & (characteristic[..., 0].real > 0) & (characteristic[..., -1].real > 0)
