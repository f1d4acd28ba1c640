"""Recognises an angle or a counter that wraps, and joins it up."""

import numpy as np

from gainsafe.log import Array

_ANGLES = (2 * np.pi, 360.0)
_OTHER_TURNS = (  # revolutions, half turns, hours, grads, scaled degrees and radians, and encoders' counts
    *(float(2**k) for k in range(33)),
    *(unit * 10.0**k for unit in (1, 2, 2.4, 2.5, 3.6, 4, 5, 6, 2 * np.pi) for k in range(7)),
)
_SLACK = 1e-3  # of a turn: how far rounding may put a reading past the seam


def find_turn(signal: Array) -> float | None:
    """The size of one turn, if the signal leaps between the ends of [0, turn] or of [-turn/2, turn/2].

    An on/off signal leaps between its ends too, but it rests on them and does not travel on through them.
    """
    low, high, moves = float(signal.min()), float(signal.max()), np.abs(np.diff(signal))
    width = high - low
    leaps = np.flatnonzero(moves > 0.7 * width)
    if not len(leaps) or np.count_nonzero(moves > 0.3 * width) > 1.2 * len(leaps):
        return None
    for turn in sorted({*_ANGLES, *_OTHER_TURNS}, key=lambda turn: (turn not in _ANGLES, turn)):
        slack = _SLACK * turn
        inside = any(low >= seam - slack and high <= seam + turn + slack for seam in (0, -turn / 2))
        if inside and width > 0.7 * turn and _wraps(signal, moves, leaps, turn):
            return turn
    return None


def _wraps(signal: Array, moves: Array, leaps: np.ndarray, turn: float) -> bool:
    joined = np.minimum(moves, np.abs(turn - moves))
    beside = np.clip(leaps[:, None] + [-3, -2, -1, 1, 2, 3], 0, len(moves) - 1)
    pace = joined[beside].max(axis=1)
    if np.mean(joined[leaps] <= 3 * pace + _SLACK * turn) < 0.8:
        return False
    resting = np.mean((signal == signal.min()) | (signal == signal.max()))
    if turn in _ANGLES:  # an angle may be held on the seam, where noise alone takes it across
        return bool(resting < 0.2 or 0 < np.median(joined[leaps]) < 0.005 * turn)
    path = np.unwrap(signal, period=turn)
    for reach in (2, 8, 32):
        toward = np.sign(signal[leaps] - signal[leaps + 1])
        before = toward * (path[leaps] - path[np.maximum(leaps - reach, 0)])
        after = toward * (path[np.minimum(leaps + 1 + reach, len(path) - 1)] - path[leaps + 1])
        least = np.minimum(before, after)
        if np.any((least > np.maximum(before, after) / 3) & (least > 1.5 * pace)):
            return bool(np.mean(joined[leaps] == 0) < 0.5)
    return False


def unwrap(signal: Array) -> Array:
    """The signal without its wraps. One that does not wrap comes back as it is."""
    turn = find_turn(signal)
    return signal if turn is None else np.unwrap(signal, period=turn)


def unwrap_loop(setpoint: Array, output: Array) -> tuple[Array, Array, float | None]:
    """Both without wraps and on the same turn, and the turn. The set-point goes the short way round."""
    turn = find_turn(output) or find_turn(setpoint)
    if turn is None:
        return setpoint, output, None
    setpoint, output = np.unwrap(setpoint, period=turn), np.unwrap(output, period=turn)
    return setpoint, output + turn * np.round((setpoint[0] - output[0]) / turn), turn
