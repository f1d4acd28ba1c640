"""Weighs how well a reading of the gains replays against how much it assumes."""

from gainsafe.closed_loop.replay import InputCheck
from gainsafe.detection.conventions import COMMON_SCALE, Reading
from gainsafe.detection.excerpt import Excerpt
from gainsafe.detection.keys import Keys
from gainsafe.detection.limiting import BETTER, EXACT

_TRIED = 20  # readings that are replayed, the plainest first
_CLEARLY = 0.75  # one more filter or weight must cut the error to this share
_ALIKE = 1.1  # two readings fit alike if their errors are within this factor


def plainest(readings: list[Reading]) -> list[Reading]:
    """The first reading of each linear PID, by rank. It stands for the others, which differ little."""
    firsts = {one.linear: one for one in reversed(readings)}
    return sorted(firsts.values(), key=lambda one: one.rank)[:_TRIED]


def best_readings(pool: list[Reading], more: Keys, excerpt: Excerpt) -> list[Reading]:
    """The readings that fit alike, of the lowest rank that no other clearly beats. The best comes first.

    `pool` is in order of rank, and each is replayed with the keys in `more`.
    """
    tried: list[tuple[Reading, InputCheck]] = []
    for reading in pool[:_TRIED]:
        if any(check.error < EXACT and one.rank < reading.rank for one, check in tried):
            break
        tried.append((reading, excerpt.check(reading.keys | more)))
    tried = [pair for pair in tried if not pair[1].mismatch and pair[1].factor == 1] or tried

    def beaten(one: Reading, error: float) -> bool:
        return any(_beats(other, check.error, one, error) for other, check in tried)

    rank = min(one.rank for one, check in tried if not beaten(one, check.error))
    own = sorted((pair for pair in tried if pair[0].rank == rank), key=lambda pair: pair[1].error)
    alike = [one for one, check in own if check.error <= _ALIKE * own[0][1].error + EXACT / 2]
    # Where saturation hides every kick, the derivative is taken to be on the measurement, as it mostly is.
    return sorted(alike, key=lambda one: one.keys.get("derivative_on") == "error")


def _beats(other: Reading, its_error: float, one: Reading, error: float) -> bool:
    """Whether `other` replays so much better than `one` that what it assumes besides must be real."""
    if other.rank >= one.rank + COMMON_SCALE:
        # Scales fit anything a little better, such as a gain's rounding.
        return its_error + EXACT / 2 < BETTER * error
    if other.linear.needed and [*other.linear.lags] == ["own"] and not one.linear.lags:
        # The regression has shown the derivative's filter already. In the replay, noise dilutes its effect.
        return its_error * _ALIKE < error
    return its_error + EXACT / 2 < _CLEARLY * error
