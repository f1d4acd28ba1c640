"""What one log says of the controllers that write an input, and what several logs say together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

Key = TypeVar("Key")


@dataclass(frozen=True)
class InputCheck:
    """What a recording says of the controllers that write one input."""

    logged: bool  # if not, the input was rebuilt from the declaration, and nothing was checked
    factor: float | None = None  # how strongly the stated gains act; None where the log cannot show it
    tolerance: float = 0.0  # the share by which two logs' factors may differ by chance
    mismatch: str | None = None  # in words and with a hint, if no factor explains the logged input
    rest: float = 0.0  # the input before any error: the integral's or the bias's level at the first sample
    anti_windups: frozenset[str] | None = None  # the kinds that explain it; None if the log cannot tell
    unexplained: float = 0.0  # the share of the input's movement that the replay misses
    error: float = 0.0  # the replay's rms error, noise included, as a share of the input's spread
    delay: int = 0  # rows by which the input was logged late


def typical_factor(checks: Sequence[InputCheck]) -> float:
    """The gain factor that most of one input's logs agree on. A tie goes to 1, then to the earliest."""
    shown = [(check.factor, check.tolerance) for check in checks if check.factor and not check.mismatch]
    widest = {factor: 0.0 for factor, _ in shown} | dict(sorted(shown))  # most logs share a factor exactly
    groups = [[other for other in shown if _agree(*one, *other)] for one in widest.items()]
    largest = max(groups, key=lambda group: (len(group), any(f == 1 for f, _ in group)), default=[(1.0, 0.0)])
    sharpest = min(tolerance for _, tolerance in largest)
    factors = sorted(factor for factor, tolerance in largest if tolerance <= 2 * sharpest)
    return factors[len(factors) // 2]


def disagreements(checks: Mapping[Key, InputCheck]) -> dict[Key, str]:
    """The logs of one input that are no evidence for their stated gains, each with its reason.

    A reason continues "The declared controller does not match the logged input: ".
    """
    typical = typical_factor(list(checks.values()))
    spread = min((c.tolerance for c in checks.values() if c.factor == typical), default=0.0)
    reasons = {}
    for key, check in checks.items():
        if check.mismatch:
            reasons[key] = check.mismatch
        elif check.factor and not _agree(check.factor, check.tolerance, typical, spread):
            reasons[key] = (
                f"its gains act {check.factor:.3g} times as strongly as stated, against {typical:.3g} in "
                "other trials. Check which gains ran, and the controller's form."
            )
    return reasons


def possible_anti_windups(checks: Sequence[InputCheck]) -> frozenset[str] | None:
    """The kinds that explain every log of one input, or failing that any; None if no log can tell."""
    shown = [check.anti_windups for check in checks if check.anti_windups and not check.mismatch]
    return (frozenset.intersection(*shown) or frozenset.union(*shown)) if shown else None


def factor_note(factor: float, input: str = "") -> str | None:
    """What to tell the user of a gain factor other than 1. Name the input where there are several."""
    if factor == 1:
        return None
    sign = ", with the opposite sign" if factor < 0 else ""
    return (
        f"The logged {input or 'input'} shows that the gains act {abs(factor):.4g} times as strongly as "
        f"stated{sign}. Predictions include this gain factor; keep giving the gains as you state them."
    )


def _agree(factor: float, tolerance: float, other: float, its_tolerance: float) -> bool:
    return abs(factor - other) <= tolerance * abs(factor) + its_tolerance * abs(other)
