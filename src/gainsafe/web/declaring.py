"""From a draft to the text of an ordinary spec, with each loop's controller as the log shows it."""

import tomllib
from dataclasses import dataclass, replace
from typing import Any

import tomlkit

from gainsafe.controllers import Pid
from gainsafe.detection import AmbiguityError, Detection, detect
from gainsafe.errors import GainsafeError
from gainsafe.space import Params
from gainsafe.study import Spec
from gainsafe.study.template import commented_spec
from gainsafe.tuning.spec_text import toml_table
from gainsafe.web.draft import Draft
from gainsafe.web.fields import FieldError, blamed_on
from gainsafe.web.loops import ROLES, UNDECLARED, controller_keys
from gainsafe.web.spec_text import as_pairs


class Undecided(FieldError):
    """Two controllers fit the log. `readings` has, for each, the text that chooses it in the field."""

    def __init__(self, loop: int, error: AmbiguityError) -> None:
        message = (
            "Two controllers fit this log, and would differ for other gains. Choose as its manual has it."
        )
        super().__init__(f"more {loop}", message)
        differing = {key for keys in error.readings for key in keys}
        defaults = {key: x for key in sorted(differing) if (x := getattr(Pid(), key)) is not None}
        self.readings = [as_pairs(keys or defaults) for keys in error.readings]


@dataclass(frozen=True)
class DraftSpec:
    """A draft's detected loops, and the text of the spec that they make."""

    loops: list[Detection]
    text: str  # with the template's goal and limits

    @property
    def spec(self) -> Spec:
        return Spec(**tomllib.loads(self.text))

    @property
    def ran(self) -> Params | None:
        """The gains that ran in the log, or None for a test in manual mode."""
        starts = {name: own.get("start") for loop in self.loops for name, own in loop.parameters.items()}
        return None if None in starts.values() else starts


def declared(draft: Draft) -> DraftSpec:
    loops = [_named(_loop(draft, number), draft.name(number)) for number in draft.numbers]
    parameters = {name: own for loop in loops for name, own in loop.parameters.items()}
    text = commented_spec(draft.options, loops[0].columns, parameters, loops[0].pid, loops[0].notes)
    document: Any = tomlkit.parse(text)
    for key, value in draft.fields.settings("reading").items():
        document["log"].setdefault(key, value)
    if loops[1:]:
        document["loops"][0]["name"] = draft.name(0)
    further = (
        toml_table("[[loops]]", {"name": draft.name(number), **loop.loop})
        for number, loop in enumerate(loops[1:], 1)
    )
    return DraftSpec(loops, tomlkit.dumps(document) + "".join(f"{x}\n" for lines in further for x in lines))


def _loop(draft: Draft, number: int) -> Detection:
    """Detects one loop's controller from the form and the log. The result is cached."""
    from gainsafe.tuning.found_spec import check_pid_keys, spec_for

    fields, columns = draft.fields, draft.columns(number)
    for role in ROLES[1:] if draft.manual else ROLES[:2]:
        if getattr(columns, role) is None:
            raise FieldError(f"{role} {number}", "Choose its column.")
    known, gains = controller_keys(fields, number), {} if draft.manual else fields.numbers(f"gains {number}")
    if not gains and not draft.manual:
        raise FieldError(f"gains {number}", "Give the gains that ran in this log.")
    # No one controller gives an input that several add into, so its gains are taken by their names.
    shared = [draft.columns(other).input for other in draft.numbers].count(columns.input) > 1

    def find() -> Detection:
        if gains and fields[f"form {number}"] == UNDECLARED:
            return Detection(draft.options, columns, None, {name: {"start": x} for name, x in gains.items()})
        seen = replace(columns, input=None) if shared else columns
        seen = replace(columns, setpoint=None) if draft.manual else seen
        check_pid_keys(known)
        found = detect(draft.table, gains, options=draft.windowed, columns=seen, pid=known, guess=False)
        keys, _, notes = spec_for(draft.table, found, gains, known)
        parameters = {
            x: ({"start": gains[x]} if gains else {}) | own for x, own in keys["parameters"].items()
        }
        return replace(found, pid=keys["loops"][0]["pid"], parameters=parameters, notes=tuple(notes))

    key = draft.table, gains, draft.windowed, columns, known, shared, fields[f"form {number}"]
    try:
        found = draft.bench.cached(f"loop {number}", key, find)
    except AmbiguityError as error:
        raise Undecided(number, error) from None
    except GainsafeError as error:
        raise FieldError(f"controller {number}", str(error)) from None
    setpoint = (fields[f"future {number}"].strip() or None) if draft.manual else columns.setpoint
    notes = () if shared and not draft.manual else found.notes
    return replace(found, columns=replace(columns, setpoint=setpoint), notes=notes)


def _named(loop: Detection, name: str) -> Detection:
    """The loop with its `name` before each of its parameters, as a spec of several loops needs."""
    if not name:
        return loop
    names = {old: old if old.startswith(f"{name}_") else f"{name}_{old}" for old in loop.parameters}
    pid = loop.pid
    if pid is not None:
        with blamed_on("loops"):
            pid = pid | {key: names[x] for key, x in Pid(**pid).settings(names).items() if x in names}
    return replace(loop, pid=pid, parameters={names[old]: own for old, own in loop.parameters.items()})
