"""Recognises an angle or a counter that wraps, and joins it up."""

import numpy as np

from gainsafe.log import Array, Indices
from gainsafe.metrics.samples import median

_ANGLES = (2 * np.pi, 360.0)
_ROUND = (  # revolutions, half turns, hours, grads, scaled degrees and radians, and encoders' counts
    *(float(2**k) for k in range(33)),
    *(unit * 10.0**k for unit in (1, 2, 2.4, 2.5, 3.6, 4, 5, 6, 2 * np.pi) for k in range(7)),
)
_SLACK = 1e-3  # of a turn: how far rounding may put a reading past the seam


def find_turn(signal: Array, *, continuous: bool = False) -> float | None:
    """The size of one turn, if the signal leaps between the ends of [0, turn] or of [-turn/2, turn/2].

    A command may leap between its ends too, so the signal must be seen to travel on through the seam. An
    angle, or a signal that is known to be `continuous`, may also be held on it and cross by noise alone.
    """
    low, high, moves = float(signal.min()), float(signal.max()), np.diff(signal)
    leaps = np.flatnonzero(np.abs(moves) > 0.7 * (high - low))
    if not len(leaps) or np.count_nonzero(np.abs(moves) > 0.3 * (high - low)) > 1.2 * len(leaps):
        return None
    beside = moves[np.clip(leaps[:, None] + [-3, -2, -1, 1, 2, 3], 0, len(moves) - 1)]
    beside[np.abs(beside) > 0.3 * (high - low)] = 0
    sizes = np.abs(moves[leaps] - beside.mean(axis=1))  # one turn each, were the signal's pace to hold
    size, blur = median(sizes), 2 * median(np.ptp(beside, axis=1))

    def fits(turn: float) -> bool:
        slack = _SLACK * turn
        inside = any(low >= seam - slack and high <= seam + turn + slack for seam in (0, -turn / 2))
        return inside and np.mean(np.abs(sizes - turn) <= blur + 2 * slack) >= 0.7

    nearest = sorted(_ROUND, key=lambda turn: abs(turn - size))[:2]
    turn = next(filter(fits, (*_ANGLES, *nearest, max(size, high - low))), None)
    if turn is None:
        return None
    if turn in _ANGLES or (continuous and turn in _ROUND):
        resting = np.mean((signal == low) | (signal == high)) > 0.2
        return turn if not resting or 0 < turn - (high - low) < 0.003 * turn else None
    return turn if _travels(np.unwrap(signal, period=turn), leaps, -np.sign(moves[leaps]), blur) else None


def _travels(path: Array, leaps: Indices, toward: Array, blur: float) -> bool:
    """Whether the unwrapped path comes up to the seam and goes on past it, at a like pace."""
    for reach in (2, 8, 32):
        before = toward * (path[leaps] - path[np.maximum(leaps - reach, 0)])
        after = toward * (path[np.minimum(leaps + 1 + reach, len(path) - 1)] - path[leaps + 1])
        if np.any(np.minimum(before, after) > np.maximum(np.maximum(before, after) / 3, blur)):
            return True
    return False


def unwrap(signal: Array) -> Array:
    """The signal without its wraps. One that does not wrap comes back as it is."""
    turn = find_turn(signal)
    return signal if turn is None else np.unwrap(signal, period=turn)


def unwrap_loop(setpoint: Array, output: Array) -> tuple[Array, Array, float | None]:
    """Both without wraps and on the same turn, and the turn. The set-point goes the short way round."""
    turn = find_turn(output, continuous=True) or find_turn(setpoint)
    if turn is None:
        return setpoint, output, None
    setpoint, output = np.unwrap(setpoint, period=turn), np.unwrap(output, period=turn)
    return setpoint, output + turn * np.round((setpoint[0] - output[0]) / turn), turn
