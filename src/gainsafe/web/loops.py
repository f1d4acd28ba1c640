"""A spec's [log] and [[loops]] as the fields of a form, and back. A loop's fields end in its index."""

import math
from collections.abc import Mapping
from typing import Any

import tomlkit

from gainsafe.web.fields import FieldError, Fields
from gainsafe.web.spec_text import TomlTable, as_pairs, inline, tidy, update

ROLES = ("setpoint", "output", "input")
MAX_LOOPS = 12
UNDECLARED, LEAD_LAG = "other", "lead_lag"  # in place of a PID's form
_CLOCK = ("time", "time_unit", "dt")
_CONTROLLER = ("form", "preset", "period", "lowest", "highest", "more")
_OWN_FIELD = ("form", "preset", "dt", "input_limits")  # a controller's other keys share the field "more"


def controller_keys(fields: Fields, number: int) -> dict[str, Any]:
    """What the form states of one loop's controller."""
    limits = fields.span(f"lowest {number}", f"highest {number}")
    keys = {key: fields[f"{key} {number}"] for key in ("preset", "form")}
    sizes = {"dt": fields.number(f"period {number}"), "input_limits": limits and [*map(tidy, limits)]}
    stated = {key: x for key, x in (keys | sizes).items() if x not in (None, "", UNDECLARED, LEAD_LAG)}
    return stated | fields.settings(f"more {number}")


def loops_in(keys: Mapping[str, Any]) -> list[dict[str, Any]]:
    """A spec's [[loops]]. One that names none has one loop, with the default columns."""
    return keys.get("loops") or [{}]


def fields_of(keys: Mapping[str, Any]) -> Fields:
    """The form's fields for a spec, whose `keys` are as its file has them."""
    log = keys.get("log", {})
    fields = Fields({key: _column_text(log.get(key)) for key in _CLOCK})
    fields["reading"] = as_pairs({key: x for key, x in log.items() if key not in _CLOCK})
    for number, loop in enumerate(loops_in(keys)):
        kind = _kind(loop)
        law = loop.get(kind, {})
        low, high = (None if math.isinf(x) else x for x in law.get("input_limits", [math.inf] * 2))
        own = {
            **{key: loop.get(key) for key in ("name", *ROLES)},
            "form": law.get("form") if kind == "pid" else kind,
            "preset": law.get("preset"),
            "period": law.get("dt"),
            "lowest": low,
            "highest": high,
            "more": as_pairs({key: x for key, x in law.items() if key not in _OWN_FIELD}),
        }
        fields |= {f"{key} {number}": _column_text(x) for key, x in own.items()}
    return fields


def edit(document: TomlTable, fields: Fields) -> None:
    """Writes the form's log options and loops into a spec, changing only the values that differ."""
    keys = document.unwrap()  # type: ignore[attr-defined]
    was, loops = fields_of(keys), loops_in(keys)
    changed = {key for key in fields if fields[key].strip() != was[key]}
    now = Fields(was | fields)
    if changed & {*_CLOCK, "reading"}:
        old = keys.get("log", {})
        update(document.setdefault("log", tomlkit.table()), old, _log(old, now, changed))
    for number, old in enumerate([*loops, {}]):
        own = {key for key in ("name", *ROLES, *_CONTROLLER) if f"{key} {number}" in changed}
        if own - ({"form"} if number == len(loops) else set()):
            tables = document.setdefault("loops", tomlkit.aot())
            while len(tables) <= number:
                tables.append({})
            _edit_loop(tables[number], old, now, number, own)
    for number in reversed(range(len(loops))):
        if fields[f"remove {number}"]:
            del document["loops"][number]
    for name, start in fields.numbers("new gains").items():
        if name in keys["parameters"]:
            raise FieldError("new gains", f"The spec has {name} already. Change its start above.")
        document["parameters"][name] = inline({"start": tidy(start)})


def _log(old: Mapping[str, Any], fields: Fields, changed: set[str]) -> dict[str, Any]:
    others = {key: x for key, x in old.items() if key not in _CLOCK}
    clock = {"time": _column(fields, "time"), "time_unit": fields["time_unit"], "dt": fields.number("dt")}
    found = {key: x if key in changed else old.get(key) for key, x in clock.items()}
    stated = {key: x for key, x in found.items() if x not in (None, "")}
    return stated | (fields.settings("reading") if "reading" in changed else others)


def _edit_loop(
    table: TomlTable, old: Mapping[str, Any], fields: Fields, number: int, changed: set[str]
) -> None:
    new = dict(old)
    new |= {role: _column(fields, f"{role} {number}") for role in ROLES if role in changed}
    if "name" in changed:
        new["name"] = fields[f"name {number}"].strip() or None
    if changed & {*_CONTROLLER} or not old.keys() & {"pid", LEAD_LAG}:
        form = fields[f"form {number}"]
        kind, law = form if form in (UNDECLARED, LEAD_LAG) else "pid", controller_keys(fields, number)
        if kind == UNDECLARED == _kind(old) and law:
            raise FieldError(f"form {number}", "Choose the kind of controller that these settings describe.")
        if kind in old:
            update(table[kind], old[kind], law)
        else:
            new |= {"pid": None, LEAD_LAG: None, kind: None if kind == UNDECLARED else law}
    update(table, old, {key: x for key, x in new.items() if x is not None})


def _kind(loop: Mapping[str, Any]) -> str:
    return next((kind for kind in ("pid", LEAD_LAG) if kind in loop), UNDECLARED)


def _column_text(value: Any) -> str:
    return "" if value is None else as_pairs(value) if isinstance(value, dict) else str(value).strip()


def _column(fields: Fields, key: str) -> Any:
    """A name, a number from 1 or, as in "value=30", a constant set-point."""
    text = fields[key].strip()
    if text.replace(" ", "").startswith("value="):
        return fields.settings(key)
    return fields.whole(key) if text.isdecimal() else text or None
