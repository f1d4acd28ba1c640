"""Checks the numbers that a user gives: gains, conditions and metrics."""

import math
from collections.abc import Collection, Mapping
from typing import Any

from gainsafe.errors import StudyError, suggest
from gainsafe.space import Params
from gainsafe.study.spec import Spec

Values = Mapping[str, float]


def checked_params(spec: Spec, given: Mapping[str, Any]) -> Params:
    params = _exactly(given, spec.parameters, "parameter")
    for name, value in params.items():
        if spec.parameters[name].integer and not value.is_integer():
            raise StudyError(
                f"{name} is {value:g}, but the spec declares it an integer. Give a whole number."
            )
    return spec.space.params(spec.space.vector(params))


def checked_context(spec: Spec, given: Mapping[str, Any] | None) -> dict[str, float]:
    context = _exactly(given or {}, spec.context, "condition")
    for name, value in context.items():
        low, high = spec.context[name].low, spec.context[name].high
        if not low <= value <= high:
            raise StudyError(
                f"{name} is {value:g}, outside its declared range of {low:g} to {high:g}. "
                "Check the value, or widen the range in [context]."
            )
    return context


def _exactly(given: Mapping[str, Any], declared: Collection[str], kind: str) -> dict[str, float]:
    values = finite(given, kind, "Give a finite number.")
    for name in values:
        if name not in declared:
            raise StudyError(
                f"The spec has no {kind} {name!r}.{suggest(name, declared)} It has {list(declared)}."
            )
    for name in declared:
        if name not in values:
            raise StudyError(f"The {kind} {name!r} has no value. Give one for each of {list(declared)}.")
    return {name: values[name] for name in declared}


def finite(given: Mapping[str, Any], kind: str, advice: str) -> dict[str, float]:
    if not hasattr(given, "items"):
        raise StudyError(f"Got {given!r:.60} in place of {kind} values. Give a dict from names to numbers.")
    values = {}
    for name, value in given.items():
        try:
            values[str(name)] = float(value)
        except (TypeError, ValueError, OverflowError):
            values[str(name)] = math.nan
        if not math.isfinite(values[str(name)]):
            raise StudyError(f"The {kind} {name!r} is {value!s:.60}. {advice}")
    return values
