"""The goal, the limits and the ranges in plain words: a spec as the fields of a form, and back."""

from collections.abc import Iterator
from typing import NamedTuple

import tomlkit

from gainsafe.controllers.wiring import Wiring
from gainsafe.metrics.names import split_key
from gainsafe.report.units import unit_of
from gainsafe.study import Spec
from gainsafe.web.fields import FieldError, Fields
from gainsafe.web.spec_text import TomlTable, inline, tidy

GOALS = {
    "balanced": "Follow the set-point and reject loads alike",
    "iae": "Follow the set-point closely",
    "load_iae": "Reject loads",
    "settling_time": "Settle soon after a step",
    "rise_time": "Rise quickly after a step",
}
# Each metric's name and unit, in which y stands for the output's and u for the input's.
_WORDS = {
    "overshoot": ("Overshoot", "%"),
    "settling_time": ("Settling time", "s"),
    "rise_time": ("Rise time", "s"),
    "iae": ("Tracking error", "y·s"),
    "load_iae": ("Error after a load", "y·s/u"),
    "max_error": ("Largest error", "y"),
    "peak_sensitivity": ("Peak sensitivity", ""),
    "input_noise": ("Noise at the actuator", "u"),
    "input_travel": ("Actuator travel", "u"),
    "saturation_time": ("Time at an input limit", "s"),
    "gain_margin": ("Gain margin", "×"),
    "phase_margin": ("Phase margin", "°"),
    "delay_margin": ("Delay margin", "s"),
    "bandwidth": ("Bandwidth", "Hz"),
    "balanced": ("Tracking and loads together", ""),
}
_OFFERED = (
    "overshoot max",
    "settling_time max",
    "iae max_ratio",
    "peak_sensitivity max",
    "input_noise max",
    "phase_margin min",
)
_TRACKING = "limit iae max_ratio"
DEFAULTS = {"goal": "balanced", "max_factor": "3", "limit overshoot max": "25", _TRACKING: "1.5"}
_RANGE = ("start", "low", "high")


class LimitField(NamedTuple):
    key: str
    label: str
    unit: str


def in_words(metric: str, wiring: Wiring) -> tuple[str, str]:
    """A metric's label and unit. One in the log's units is blank unless the columns' names give it."""
    name, own = split_key(metric)
    label, unit = _WORDS.get(own, (own, ""))
    loops = [loop for loop in wiring.loops if loop.name == name or not name]
    units = {"y": {unit_of(x.output) for x in loops}, "u": {unit_of(x.input) for x in loops}}
    known = {letter: [*found][0] if len(found) == 1 else "" for letter, found in units.items()}
    if any(letter in unit and not known[letter] for letter in known):
        unit = ""
    return f"{label} of {name}" if name else label, unit.translate(str.maketrans(known))


def limit_fields(fields: Fields, wiring: Wiring) -> Iterator[LimitField]:
    """The usual limits, and any other that the form holds."""
    keys = [*(f"limit {offer}" for offer in _OFFERED), *(key for key in fields if key.startswith("limit "))]
    for key in dict.fromkeys(keys):
        metric, _, kind = key.removeprefix("limit ").rpartition(" ")
        label, unit = in_words(metric, wiring)
        bound = "at most" if kind.startswith("max") else "at least"
        yield LimitField(key, f"{label} {bound}", "× the start's" if kind.endswith("ratio") else unit)


def fields_of(spec: Spec) -> Fields:
    values = {"max_factor": spec.max_factor}
    for metric, limit in spec.limits.items():
        values |= {f"limit {metric} {kind}": x for kind, x in limit.model_dump(exclude_none=True).items()}
    for name, own in spec.parameters.items():
        values |= {f"{key} {name}": x for key in _RANGE if (x := getattr(own, key)) is not None}
    return Fields({key: str(tidy(x)) for key, x in values.items()}, goal=spec.goal)


def of_draft(fields: Fields, spec: Spec) -> Fields:
    """A draft's fields for the goal and the limits, with the limit on tracking put on each outer loop."""
    found = Fields({key: x for key, x in fields.items() if key in DEFAULTS or key.startswith("limit ")})
    ratio, found[_TRACKING] = found[_TRACKING], ""
    return Fields(found | {f"limit {name} max_ratio": ratio for name in spec.outer_names("iae")})


def edit(document: TomlTable, fields: Fields) -> None:
    """Writes the form's goal, limits and ranges into a spec, changing only the values that differ."""
    minimized = document.get("minimize", None if "maximize" in document else "balanced")
    if fields["goal"] not in ("", minimized, document.get("maximize")):
        if fields["goal"] not in GOALS:
            raise FieldError("goal", "Choose one of the goals in the list.")
        document.pop("maximize", None)
        document["minimize"] = fields["goal"]
    if "max_factor" in fields and fields["max_factor"] != "inf":
        factor = fields.required("max_factor")
        if factor <= 1:
            raise FieldError("max_factor", "Give a factor above 1, or no gain could change.")
        if factor != document.get("max_factor", Spec.model_fields["max_factor"].default):
            document["max_factor"] = tidy(factor)
    for key in fields:
        kind, _, rest = key.partition(" ")
        if kind == "limit":
            metric, _, bound = rest.rpartition(" ")
            _put(document, "limits", metric, bound, fields.number(key))
        elif kind in _RANGE:
            _put(document, "parameters", rest, kind, fields.number(key))


def _put(document: TomlTable, table: str, name: str, key: str, value: float | None) -> None:
    """Sets one key of a limit or a parameter. None removes it, and a limit goes with its last key."""
    holder = document.get(table, {})
    while "." in name and name not in holder and name.partition(".")[0] in holder:  # as in x.iae = {...}
        outer, _, name = name.partition(".")
        holder = holder[outer]
    if value == holder.get(name, {}).get(key):
        return
    if value is None:
        del holder[name][key]
        if table == "limits" and not holder[name]:
            del holder[name]
    elif name in holder:
        holder[name][key] = tidy(value)
    else:
        holder = holder if table in document else document.setdefault(table, tomlkit.table())
        holder[name] = inline({key: tidy(value)})
