"""Dry friction, dead band and a sticky valve, each as one more signal that the predictor reads."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from gainsafe.identification.resampling import Segment
from gainsafe.log import Array, Mask
from gainsafe.signals.filters import multiply

NonlinearityKind = Literal["friction", "friction on the rate", "dead band", "dead band at zero", "stiction"]

_WIDTHS = 0.128 / 2.0 ** np.arange(6)  # shares of the signal's range; a narrower one is lost in the noise
_RATE = np.array([2.0, 1.0, 0.0, -1.0, -2.0]) / 10  # the slope of a line through the last five samples


@dataclass(frozen=True)
class Nonlinearity:
    kind: NonlinearityKind
    reads: str  # an input, or for friction an output
    width: float  # half of the zone in which it acts, in that signal's units (a sample, for a rate)

    @property
    def in_actuator(self) -> bool:
        return not self.kind.startswith("friction")

    def signal(self, segment: Segment) -> Array:
        """What it takes from the input, between -1 and 1, as a change from rest. It reads only the past."""
        read, level = _read(self.kind, segment, self.reads)
        if self.kind == "stiction":
            return (read - _trailing(read, self.width)) / self.width
        if self.in_actuator:
            return np.clip(read / self.width, -1, 1) - np.clip(level / self.width, -1, 1)
        return np.tanh(read / self.width) - np.tanh(level / self.width)

    def sliding(self, segment: Segment) -> Mask:
        """The samples at which friction is a constant force. At the others it damps any mode."""
        return abs(_read(self.kind, segment, self.reads)[0]) > self.width


def candidates(input: str, chain: Sequence[str], segment: Segment) -> Iterator[Nonlinearity]:
    """For one input and its outputs, the quickest first. Zero counts only where a signal comes near it."""
    options: list[tuple[NonlinearityKind, str]] = [
        ("dead band", input),
        ("stiction", input),
        ("friction", chain[0]),
    ]
    options += [("friction on the rate", chain[0])] if len(chain) == 1 else [("friction", chain[1])]
    options += [("dead band at zero", input)] if segment.levels[input] else []
    for kind, name in options:
        read = _read(kind, segment, name)[0]
        for width in np.ptp(read) * _WIDTHS:
            if width and abs(read).min() < 2 * width:
                yield Nonlinearity(kind, name, float(width))


def _trailing(command: Array, width: float) -> Array:
    """A valve that trails its command by up to the width, as in backlash.

    Each sample clamps it to a range, and two clamps in turn are one clamp, so runs of them are doubled up.
    """
    ranges, run = command + np.array([[-width], [width]]), 1
    while run < len(command):
        ranges[:, run:] = np.minimum(np.maximum(ranges[:, :-run], ranges[0, run:]), ranges[1, run:])
        run *= 2
    return np.minimum(np.maximum(command[0], ranges[0]), ranges[1])


def _read(kind: NonlinearityKind, segment: Segment, name: str) -> tuple[Array, float]:
    """The signal that a kind acts on, and its level at rest."""
    if kind == "friction on the rate":
        return multiply(_RATE, segment.change(name)), 0.0
    if kind in ("friction", "dead band at zero"):
        return segment.signals[name], segment.levels[name]
    return segment.change(name), 0.0
