"""What a logged input shows by itself: where it may be clipped, and how long each value is held."""

import numpy as np

from gainsafe.closed_loop.replay.causes import stuck_or_switched
from gainsafe.closed_loop.replay.swings import resolution
from gainsafe.detection.keys import rounded
from gainsafe.log import Array, Mask

_FASTEST = 0.98  # of the input's largest move: rounding makes moves at a slew limit differ a little
_FEW_COUNTS = 4  # a coarse input often repeats a largest move as small as this
_CLIPPED = 8.0  # times the median change of the excess in one row: about five standard deviations
_FEWEST_CHANGES = 10  # fewer show no period


def possible_limits(input: Array) -> tuple[float, float]:
    """Each extreme of the input where it stays for a while, or that is a number someone would choose."""
    held = len(input) / max(1, int(np.count_nonzero(np.diff(input)))) - 1
    step = resolution(input)

    def likely(end: float) -> bool:
        digits = 2 if abs(end) >= 100 * step else 1  # or every value that is logged would be round
        chosen = end == rounded(end, digits) or (abs(end) > 1 and np.log2(abs(end) + 1) % 1 == 0)
        return bool(chosen or np.count_nonzero(input == end) > 2.5 + min(held, 8))

    low, high = float(input.min()), float(input.max())
    return low if likely(low) else -np.inf, high if likely(high) else np.inf


def clips(input: Array, end: float, excess: Array) -> bool:
    """Whether a controller asks for clearly more than `end`, one of the input's extremes, while it is there.

    `excess` is what the linear law asks for beyond the input, toward that side. Its level is of no account,
    since each spell at a limit changes the integral.
    """
    at_end = input == end
    if not at_end.any() or (free := ~(at_end[1:] | at_end[:-1])).sum() < 2:
        return bool(at_end.any())
    before = np.maximum.accumulate(np.where(at_end, 0, np.arange(len(input))))  # the row before each spell
    noise = _CLIPPED * np.median(abs(np.diff(excess)[free])) + resolution(input)
    return bool((excess - excess[before]).max() > noise)


def at_top_speed(input: Array) -> Mask:
    """The rows that the input reaches by its largest move, as it would at a slew limit."""
    moves = abs(np.diff(input, prepend=input[0]))
    return (moves > _FASTEST * moves.max()) & (moves > _FEW_COUNTS * resolution(input))


def unsaturated(input: Array) -> Mask:
    """False where the input may be at a limit, and where it keeps moving at its highest rate."""
    free, fastest = ~np.isin(input, possible_limits(input)), at_top_speed(input)
    return free & ~fastest if np.count_nonzero(fastest[1:] & fastest[:-1]) else free


def why_never_free(input: Array) -> str:
    """In words, with the next step, why an input has too few samples between its limits."""
    if cause := stuck_or_switched(input):
        return cause
    if (share := 1 - unsaturated(input).mean()) > 0.5:
        return (
            f"The input is at a limit for {share:.0%} of it, so the set-point may be out of the actuator's "
            "reach. Log a smaller step, or declare the controller yourself."
        )
    return "It has too few whole rows. Log a longer run, or declare the controller yourself."


def rows_held(positions: Array, input: Array) -> float:
    """The rows for which each value of the input is held, in a log that is faster than its controller."""
    gaps = np.diff(positions[1:][np.diff(input) != 0])
    if len(gaps) < _FEWEST_CHANGES or (shortest := np.quantile(gaps, 0.05)) < 1.5:
        return 1.0
    period = gaps[gaps < shortest + 1.5].mean()
    whole = np.maximum(np.rint(gaps / period), 1)
    # An input that is only rounded coarsely changes after any number of rows.
    return float(gaps.sum() / whole.sum()) if np.mean(abs(gaps - whole * period) < 1) > 0.8 else 1.0
