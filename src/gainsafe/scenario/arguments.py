"""Checks of the numbers that a caller gives."""

import math
from numbers import Real

from gainsafe.errors import GainsafeError


def check_probability(name: str, value: object) -> None:
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise GainsafeError(f"{name} is {value!r}. Give a probability above 0 and below 1.")


def whole(name: str, value: object, least: int) -> int:
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not (number.is_integer() and number >= least):
        raise GainsafeError(f"{name} is {value!r}. Give a whole number, {least} or more.")
    return int(value) if isinstance(value, int) else int(number)
