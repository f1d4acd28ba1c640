"""The Nyquist contour, and stability from the winding of the characteristic function along it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from gainsafe.log import Array, Mask
from gainsafe.signals.filters import AtPoints, Complex

_ARC = 7  # points on the quarter circle: each of up to six integrators then turns by under 90° a step
_RATIO = 1.075  # between neighbouring frequencies, which follows a loop's curve to within 1%
_COARSE_RATIO = 2.0  # below the frequencies that a log shows, where only slow poles turn the phase
_OUTPUTS = 6  # for which those three do. Each output adds its own turn of phase, so more need finer steps
_WIDEST = 0.5  # radians between angles, times the outputs: a pole at -0.8 for each then turns by under 180°
_STRIDE = 0.2  # the most that the loop's curve may move between points, as a share of its size
_MAX_EXTRA = 250  # points that a long delay or a resonance may add
_NEIGHBOURS = np.array([[0], [-1], [1]])
SLOWEST = 0.3  # radians over a log: any slower, and neither the log nor a trial shows a swing


@dataclass(frozen=True)
class Contour:
    """The upper half, in s for q = exp(s): a quarter circle round zero, then up to π radians a sample.

    A closed-loop pole within the circle does not count as unstable.
    """

    evaluate: AtPoints
    axis: slice  # the points at which sensitivities count

    @classmethod
    def of(cls, length: int, radius: float, extra: Array, outputs: int) -> Self:
        """For logs of this length, with the radius in radians over a log, and with these angles too."""
        slowest, step = max(SLOWEST, radius) / length, min(_OUTPUTS / outputs, 1.0)
        below = _spread(radius / length, slowest, _COARSE_RATIO**step)[:-1]
        arc = radius / length * np.exp(1j * np.linspace(0, np.pi / 2, round(_ARC / step))[:-1])
        knee = float(np.clip(_WIDEST / outputs / (_RATIO**step - 1), slowest, np.pi))
        even = np.linspace(knee, np.pi, int(np.ceil((np.pi - knee) * outputs / _WIDEST)) + 1)
        angles = np.unique(
            np.concatenate([_spread(slowest, knee, _RATIO**step), even, extra[extra > slowest]])
        )
        return cls(
            AtPoints(np.concatenate([arc, 1j * below, 1j * angles])), slice(len(arc) + len(below), None)
        )

    @cached_property
    def angles(self) -> Array:
        return np.asarray(self.evaluate.points[self.axis].imag, float)

    @cached_property
    def shares(self) -> Array:
        """Of the band from zero to π, that each angle stands for by the trapezoid rule."""
        return np.convolve(np.diff(self.angles), [0.5, 0.5]) / np.pi


def fine_angles(length: int) -> Array:
    """Fine enough for any resonance that a log of this length resolves."""
    return np.union1d(_spread(SLOWEST / length, np.pi, 1.02), np.linspace(0.3, np.pi, 600))


def where_it_turns(angles: Array, loops: Complex) -> Array:
    """Those of these angles that follow the curves, (loops, angles), where the plain grid misses them.

    A curve near zero is far from -1, even at several times its gain, and needs none.
    """
    moves = (abs(np.diff(loops)) / (0.1 + np.minimum(abs(loops[:, 1:]), abs(loops[:, :-1])))).max(
        axis=0
    ) / _STRIDE
    needed = np.cumsum(np.minimum(moves, 1) * (moves > np.diff(np.log(angles)) / np.log(_RATIO)))
    needed *= min(1.0, _MAX_EXTRA / (needed[-1] + 1))
    return angles[1:][np.diff(np.floor(needed), prepend=0.0) > 0]


def is_stable(characteristic: Complex) -> Mask:
    """A function of q⁻¹ that is 1 at zero has no root inside the contour if it never winds round zero.

    Several roots just inside the stable region, between two points, count as unstable.
    """
    curves = characteristic.reshape(-1, characteristic.shape[-1])
    above = curves.imag > 0
    above[:, 0], above[:, -1] = above[:, 1], above[:, -2]  # both ends lie on the real axis
    row, at = np.divmod(np.flatnonzero(above[:, 1:] != above[:, :-1]), curves.shape[1] - 1)
    before, after = curves[row, at], curves[row, at + 1]
    turn = np.sign((before.conj().astype(complex) * after).imag)
    windings = np.bincount(row, turn * (turn == np.where(before.imag > 0, 1, -1)), len(curves))
    stable = (windings == 0) & (curves[:, 0].real > 0) & (curves[:, -1].real > 0)
    return stable.reshape(characteristic.shape[:-1])


def nearest_approach(sensitivity: Complex) -> Array:
    """A loop's least distance from -1, which is 1 / |S|, on the chords either side of the nearest point."""
    curves = sensitivity.reshape(-1, sensitivity.shape[-1])
    at = np.minimum(np.maximum(abs(curves).argmax(axis=1) + _NEIGHBOURS, 0), curves.shape[1] - 1)
    points = np.reciprocal(curves[np.arange(len(curves)), at], dtype=complex)
    chords = points[1:] - points[0]
    along = np.fmin(np.fmax(-(points[0] / chords).real, 0), 1)
    return np.fmin(*abs(points[0] + along * chords)).reshape(sensitivity.shape[:-1])


def _spread(low: float, high: float, ratio: float) -> Array:
    return np.geomspace(low, high, int(np.ceil(np.log(high / low) / np.log(ratio))) + 1)
