"""Whether a known firmware's law gives the logged input."""

from collections.abc import Iterator

import numpy as np

from gainsafe.controllers import Pid
from gainsafe.controllers.presets import PRESETS
from gainsafe.detection.ambiguity import AmbiguityError, differ
from gainsafe.detection.excerpt import Excerpt
from gainsafe.detection.keys import Keys
from gainsafe.detection.limiting import BETTER, EXACT, completed
from gainsafe.detection.naming import Stated
from gainsafe.detection.regression import LinearPid
from gainsafe.errors import SpecError
from gainsafe.identification.resampling import SAME_RATE

# The general keys find the laws of the others.
_SPECIAL = [name for name, x in PRESETS.items() if x.scale or "functional_range" in x.keys]
_OTHER_RATE = 0.002  # a sample time that differs from the preset's by more than this share is written out
_NEAR = 4.0  # a firmware that nobody named is tried if its kp is within this factor of the log's


def find_firmware(excerpt: Excerpt, linear: LinearPid, stated: Stated, bound: float) -> Keys | None:
    """The keys of the preset that replays best, if its error is within `bound`."""
    tried = (keys for name in stated.presets or _SPECIAL for keys in _declared(name, excerpt, linear, stated))
    checks = [(keys, excerpt.check(keys)) for keys in tried]
    fits = [(keys, x.error) for keys, x in checks if not x.mismatch and x.factor == 1 and x.error <= bound]
    if not fits:
        return None
    least = min(error for _, error in fits)
    best, *others = (keys for keys, error in fits if BETTER * error <= least + EXACT / 2)
    rate = {"dt": linear.dt}
    for other in others:
        if other["preset"] != best["preset"] and differ(rate | best, rate | other, stated.gains):
            raise AmbiguityError(best, other)
    return best


def _declared(preset: str, excerpt: Excerpt, linear: LinearPid, stated: Stated) -> Iterator[Keys]:
    """The preset as it is, and with the sample time and the limits that the log shows."""
    own = Pid(preset=preset)
    rates: list[Keys] = [{}] if own.dt and own.dt < SAME_RATE * linear.dt else []
    rates += [{"dt": linear.dt}] if abs((own.dt or 0) / linear.dt - 1) > _OTHER_RATE else []
    for rate in rates:
        keys = {"preset": preset, **stated.usual, **rate, **stated.known}
        try:
            if set((pid := Pid(**keys)).parameters(stated.gains)) != set(stated.gains):
                continue
        except SpecError:  # it has other gains
            continue
        if not stated.presets:
            if not linear.shows("kp") or 1 / _NEAR < pid.law(stated.gains).kp / linear.gains["kp"] < _NEAR:
                yield keys
            continue
        yield keys
        if excerpt.check(keys).error > EXACT:
            if "input_limits" not in stated.known:
                shown = excerpt.possible_limits if own.functional_range else excerpt.clipping(keys)
                ends = zip(shown, own.input_limits or shown, strict=True)
                yield keys | {"input_limits": [x if np.isfinite(x) else usual for x, usual in ends]}
            yield completed(keys, excerpt, linear, stated.known)
