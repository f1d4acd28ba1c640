"""What becomes of one mode: whether it keeps oscillating, runs away, or only follows a periodic reference.

`tolerance` is always the amplitude of a harmless ripple, in the signal's units.
"""

from collections.abc import Sequence

import numpy as np

from gainsafe.log import Array
from gainsafe.metrics.modes import Mode
from gainsafe.metrics.samples import median, runs

MIN_CYCLES = 2.5  # fewer cannot be told from one slow swing
_UNDAMPED = 0.06  # a mode whose damping ratio may be above this, within its standard error, is a transient
_DYING = 0.42  # time constants: a mode that loses a third of its size over the samples dies away
_STEADY = 0.72  # of its highest so far; ringing that noise drives is below half of it much of the time
_LARGE = 10  # tolerances, a fifth of the step: an oscillation that stays above this is unsafe, steady or not
_HARMONICS = 9  # a square wave's higher ones are below the harmless ripple


def large_cycles(mode: Mode, tolerance: float) -> float:
    """How many of its cycles exceed the tolerance, both by the fit and in the samples themselves."""
    if mode.cycles < MIN_CYCLES or mode.envelope.max() <= tolerance:
        return 0.0
    return mode.cycles * float(min(np.mean(mode.envelope > tolerance), np.mean(mode.swing > 0.9 * tolerance)))


def is_sustained(mode: Mode, tolerance: float) -> bool:
    """Several large cycles of an undamped mode, which hold their size or grow."""
    least_decay, most_decay = -mode.pole.real - mode.error, -mode.pole.real + mode.error
    if most_decay > _UNDAMPED * abs(mode.pole) or not large_cycles(mode, tolerance):
        return False
    # Of a mode that has grown large, the small beginnings count too. A load's bump grows, but has a top.
    grown = _grows(mode) and mode.envelope[-1] > 3 * tolerance and mode.swing[-1] > 0.9 * mode.swing.max()
    cycles = large_cycles(mode, tolerance / 4 if grown else tolerance)
    if cycles >= 3 * MIN_CYCLES:
        return any(_holds(size, mode, tolerance) for size in (mode.envelope, mode.swing))
    # Over a few cycles the swing is too smooth to show anything, and the pole must confirm a decay.
    return cycles >= MIN_CYCLES and _holds(mode.envelope, mode, tolerance, least_decay * mode.duration)


def _holds(amplitude: Array, mode: Mode, tolerance: float, confirmed: float = np.inf) -> bool:
    """Whether the amplitude neither dies away, nor comes and goes like ringing that noise drives.

    A fall counts only up to the `confirmed` number of time constants.
    """
    width = len(amplitude) // 24 + 1
    amplitude = np.convolve(amplitude, np.ones(width) / width, "valid")
    along = np.arange(len(amplitude)) / len(mode.fit.samples)
    fall = -np.polyfit(along, np.log(amplitude + 1e-3 * tolerance), 1)[0]
    if min(fall, confirmed) > _DYING:
        return False
    level = amplitude * np.exp(max(fall, 0) * along)
    highest = np.maximum.accumulate(level)
    kept = (level > np.minimum(_STEADY * highest, _LARGE * tolerance)) | (highest <= tolerance)
    return bool(kept.all() and amplitude[-1] > tolerance)


def runs_away(mode: Mode, signal: Array, interval: float, far: float) -> bool:
    """Whether it grows without swinging, and takes the signal ever faster to an end over `far` away."""
    if mode.pole.imag or not _grows(mode):
        return False
    width = max(round(0.5 / mode.pole.real / interval), 1)  # it grows by 65% in so many samples
    ending = signal[-4 * width :].reshape(4, width).mean(axis=1)
    moves = np.diff(ending) * np.sign(ending[-1] - ending[0])
    accelerates = moves[-1] > 1.2 * moves[-2] > 1.2**2 * abs(moves[-3])
    return bool(accelerates and abs(signal[-1] - median(mode.fit.samples)) > far)


def _grows(mode: Mode) -> bool:
    """Whether it grows tenfold over its samples, by two standard errors."""
    return bool((mode.pole.real - 2 * mode.error) * mode.duration > np.log(10))


def is_harmonic(mode: Mode, references: Sequence[Array], interval: float) -> bool:
    """Whether its frequency is a multiple of a periodic reference's, as friction and saturation cause."""
    for reference in references:
        rises = runs(reference > reference.mean())[0]
        periods = np.diff(rises[rises > 0])
        if len(periods) and periods.std() < 0.1 * periods.mean():
            multiple = periods.mean() * interval / mode.period
            if 0.5 < multiple < _HARMONICS + 0.5 and abs(multiple - round(multiple)) < 0.05:
                return True
    return False
