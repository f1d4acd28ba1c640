"""Settles what the regression cannot see, by replaying the whole law with each candidate."""

from collections.abc import Callable, Iterator

import numpy as np

from gainsafe.closed_loop.replay import InputCheck
from gainsafe.closed_loop.replay.swings import resolution
from gainsafe.detection.acting import rounded
from gainsafe.detection.ambiguity import Keys
from gainsafe.detection.regression import Acting
from gainsafe.errors import SpecError
from gainsafe.log import Array

Trial = Callable[[Keys], InputCheck]

BETTER = 0.5  # one more key must cut the replay's error to this share
EXACT = 1e-3  # of the input's spread: a smaller error comes from the keys' own rounding


def completed(keys: Keys, trial: Trial, input: Array, acting: Acting, known: Keys) -> tuple[Keys, InputCheck]:
    """Adds keys for as long as one makes the replay much better."""
    check = trial(keys)
    rounding = resolution(input) / 12**0.5 / np.std(input)
    while check.error > (enough := max(EXACT, 2 * rounding)):
        best: tuple[Keys, InputCheck] | None = None
        for more in _candidates(keys, input, acting):
            try:
                found = None if more.keys() & known.keys() else trial(keys | more)
            except SpecError:  # these keys do not go together
                continue
            if found and found.error < (0.8 * best[1].error if best else BETTER * check.error):
                best = keys | more, found
                if found.error <= enough:
                    break
        if best is None:
            break
        keys, check = best
    return keys, check


def without_idle_limits(keys: Keys, trial: Trial) -> Keys:
    """An extreme of the input is no limit if the replay does as well without it."""
    for side, none in enumerate((-np.inf, np.inf)):
        limits = list(keys["input_limits"])
        limits[side] = none
        check, other = trial(keys), trial(keys | {"input_limits": limits})
        if not other.mismatch and other.error <= 1.25 * check.error + EXACT / 100:
            keys = keys | {"input_limits": limits}
    return {key: x for key, x in keys.items() if key != "input_limits" or np.isfinite(x).any()}


def with_anti_windup(keys: Keys, trial: Trial) -> Keys:
    """States the kind only where no other fits, the velocity form included."""
    check = trial(keys)
    if len(kinds := check.anti_windups or ()) != 1:
        return keys
    if (
        not keys.keys() & {"integral_limits", "velocity"}
        and BETTER * trial(keys | {"velocity": True}).error < check.error
    ):
        return keys
    return keys | {"anti_windup": min(kinds)}


def _candidates(keys: Keys, input: Array, acting: Acting) -> Iterator[Keys]:
    """The plainest first."""
    if np.isfinite(keys.get("input_limits", np.inf)).any():
        yield {"velocity": True}
        yield from ({"anti_windup": kind} for kind in ("conditional", "shrink", "decay"))
        yield {"integral_limits": "input"}
    moves = abs(np.diff(input))
    if len(fastest := moves[moves > 0.98 * moves.max()]) > 2:
        yield {"slew_limit": rounded(np.median(fastest) / acting.dt, 5)}
    least, most = (rounded(x, 4) for x in np.quantile(acting.integral, [0.01, 0.99]))
    reach = max(abs(least), abs(most))
    yield from ({"integral_limits": pair} for pair in ([-np.inf, most], [least, np.inf], [-reach, reach]))
    if not acting.shows("feedforward"):  # saturation may have hidden each step
        yield from ({"setpoint_weight": weight} for weight in (0.0, 0.5))
