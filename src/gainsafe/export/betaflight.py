"""Betaflight's command line: `set` commands, as its `diff` and `dump` print them."""

import re
from collections.abc import Mapping

from gainsafe.export.slots import ExportError, Slot

NAME = r"[a-z][a-z0-9]*(_[a-z0-9]+)+"

_LINE = re.compile(
    r"^(?:(?P<kind>(?:rate)?profile) (?P<number>\d+)|set (?P<name>\w+) ?= ?(?P<value>-?\d+)[ \t\r]*$)",
    re.MULTILINE,
)


def write(values: Mapping[str, float]) -> str:
    """Commands for the profile that is selected. They end with `save`, without which they are lost."""
    for name, value in values.items():
        if value != round(value):
            raise ExportError(
                f"Betaflight takes whole numbers, and {name} is {value:g}. Tune it with integer = true."
            )
    return "".join(f"set {name} = {round(value)}\n" for name, value in values.items()) + "save\n"


def find(text: str) -> list[Slot]:
    """The numbers of the `set` commands. One in a profile is named like "profile0.p_roll"."""
    slots, profile = [], ""
    for line in _LINE.finditer(text):
        if line["kind"]:
            profile = f"{line['kind']}{line['number']}."
        else:
            slots.append(Slot(profile + line["name"], *line.span("value"), whole=True))
    return slots
