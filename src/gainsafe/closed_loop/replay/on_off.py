"""An input that is switched on for a share of each period, and the duty that its controller asked for."""

import numpy as np

from gainsafe.closed_loop.replay.part import Part
from gainsafe.log import Array, Indices, Mask

_FEWEST_ROWS = 5  # in a period; with fewer, the share of rows that are on says next to nothing of the duty
_FEWEST_PULSES = 5  # fewer could be fitted by the rest level alone
_NOISE = 3.0  # standard deviations of one pulse's error, which is 4.5 of a median of three
_LEVELS, _ROUNDS = 21, 3  # of the search for the rest level; each round is ten times as fine


def as_duty(time: Array, logged: Array, part: Part, period: float) -> Array:
    """An on/off input as a duty, for a controller with this PWM `period`. Any other input is unchanged.

    It is the controller's own duty if the pulses agree with that, and otherwise the share that is on.
    """
    known, rows = np.isfinite(logged), round(period / float(np.median(np.diff(time))))
    if len(np.unique(logged[known])) != 2 or rows < _FEWEST_ROWS:
        return logged
    on = np.interp(time, time[known], logged[known] > logged[known].min()) > 0.5
    if len(periods := _periods(on, rows)) < _FEWEST_PULSES:
        return logged

    low, high = part.limits
    shares, rest, reach = on[periods].mean(-1), (low + high) / 2, high - low
    for _ in range(_ROUNDS):
        rests = rest + reach * np.linspace(-1, 1, _LEVELS)
        duties = part.inputs(np.ones(_LEVELS), rests, ())
        errors = _pulses((duties[:, periods] - low) / (high - low)) - shares
        kind, best = np.unravel_index(np.argmin(abs(errors).sum(-1)), errors.shape[:2])
        rest, reach = rests[best], 2 * reach / (_LEVELS - 1)

    # An error counts if two pulses of three show it, and neither a row's rounding nor noise explains it.
    error = errors[kind, best]
    lasting = abs(np.median([error[:-2], error[1:-1], error[2:]], axis=0)).max()
    noise = np.median(abs(np.diff(error)))  # of white noise, about the standard deviation
    if lasting <= max(1 / rows, min(_NOISE * noise, 2 * shares.std())):
        return duties[best]
    return low + (high - low) * np.convolve(on, np.ones(rows) / rows, "same")


def _periods(on: Mask, rows: int) -> Indices:
    """The rows of each whole period that begins with a rising edge. Chatter within one begins none."""
    starts: list[int] = []
    for edge in (np.flatnonzero(on[1:] & ~on[:-1]) + 1).tolist():
        if (not starts or edge >= starts[-1] + rows - 1) and edge + rows <= len(on):
            starts.append(edge)
    return np.array(starts, dtype=np.intp)[:, None] + np.arange(rows)


def _pulses(duties: Array) -> Array:
    """The share of each period that is on, from the duties in its rows, under both kinds of firmware.

    One reads the duty as the period begins. The other compares it with a ramp throughout.
    """
    ramp = (np.arange(duties.shape[-1]) + 0.5) / duties.shape[-1]
    return np.stack([duties[..., 0], (duties > ramp).mean(-1)])
