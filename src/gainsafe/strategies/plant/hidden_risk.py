"""The risk from a lightly damped mode that lies under the noise of every log so far."""

import numpy as np

from gainsafe.closed_loop.frequency import LoopResponse
from gainsafe.log import Array
from gainsafe.strategies.evidence import FRAGILE
from gainsafe.strategies.plant.subsystem import Subsystem

_UNSTABLE = 0.003  # the accepted chance that such a mode makes the loop unstable: under one of the scenarios
_FRAGILE = 0.05  # and that it takes the peak sensitivity well past the limit
_AT_THE_EDGE = 10.0  # times the limit on peak sensitivity: as good as unstable
# Every real loop has a limit on its gain. Where the model shows none within this factor, the limit is likely
# to be something that it has not seen, so the accepted chances shrink in proportion, down to a twentieth.
_USUAL_MARGIN, _MOST_CAUTION = 10.0, 20.0
_STEEPNESS = 0.2  # of the violation, for each factor of e in risk: no gain in the objective pays for that


def hidden_risks(one: Subsystem, closed: LoopResponse, ceiling: float) -> tuple[Array, Array]:
    """The chances that a mode under the noise makes the first plant unstable, and makes it fragile.

    A mode counts only where it would do worse than it did in the safe trials.
    """
    unstable = fragile = np.zeros(len(closed.stable))
    for modes, tried in zip(one.hidden_modes, one.hidden_peaks_tried, strict=True):
        peaks = closed.peaks_with(modes)
        unstable = unstable + (peaks > np.maximum(FRAGILE * tried, _AT_THE_EDGE * ceiling)) @ modes.chance
        fragile = fragile + (peaks > FRAGILE * np.maximum(tried, ceiling)) @ modes.chance
    return unstable, fragile


def resonance_violation(one: Subsystem, closed: LoopResponse, ceiling: float) -> Array:
    """For each candidate: above zero where either chance is too high, and larger the higher it is."""
    unstable, fragile = hidden_risks(one, closed, ceiling)
    excess = np.maximum(unstable / _UNSTABLE, fragile / _FRAGILE)
    if _MOST_CAUTION * excess.max() > 1:
        margin = np.min([closed.gain_margin(name)[:, 0] for name in one.wiring.actuators], axis=0)
        excess = excess * np.clip(margin / _USUAL_MARGIN, 1, _MOST_CAUTION)
    return _STEEPNESS * np.log(np.maximum(excess, 1 / _MOST_CAUTION))
