"""Klipper's printer.cfg. Each number is "section.option", as in "extruder.pid_Kp"."""

import re
from collections.abc import Mapping

from gainsafe.export.slots import NUMBER, Slot, literal

NAME = r"(?i)(extruder\d*|heater_bed|\w+\.\w+)\.pid_k[pid]"  # as in "heater_generic.chamber.pid_Kp"

_SAVED = r"(?P<saved>#\*# )?"  # the block that SAVE_CONFIG writes at the end of the file
_LINE = re.compile(
    rf"^\ufeff?{_SAVED}(?:\[(?P<section>[^\]\n]+)\]"
    rf"|(?P<option>\w+)[ \t]*[:=][ \t]*(?P<value>{NUMBER})[ \t\r]*(?:[#;].*)?$)",
    re.MULTILINE,
)


def write(values: Mapping[str, float]) -> str:
    sections: dict[str, str] = {}
    for name, value in values.items():
        section, _, option = name.rpartition(".")
        sections[section] = sections.get(section, "control: pid\n") + f"{option}: {literal(value)}\n"
    return "".join(f"\n[{section.replace('.', ' ')}]\n{options}" for section, options in sections.items())


def find(text: str) -> list[Slot]:
    """The values that Klipper uses: the later of two, and a saved one only if there is no other."""
    slots: dict[str, Slot] = {}
    section = ""
    for line in _LINE.finditer(text):
        if line["section"]:
            section = line["section"].strip().replace(" ", ".")  # so that a heater's own name finds it
        elif (name := f"{section}.{line['option'].lower()}") not in slots or not line["saved"]:
            slots[name] = Slot(name, *line.span("value"), real=True)
    return list(slots.values())
