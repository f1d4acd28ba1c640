"""Marlin's G-code for a heater's PID. Each number is "heater.kp", "heater.ki" or "heater.kd"."""

import re
from collections.abc import Mapping

from gainsafe.export.slots import Slot, literal

NAME = r"(?i)(hotend\d?|bed|chamber)\.k[pid]"

_CODES = {"hotend": "M301", "bed": "M304", "chamber": "M309"}
_COMMAND = re.compile(rf"^\ufeff?[ \t]*({'|'.join(_CODES.values())})(?!\d)([^;\n]*)", re.MULTILINE)
_WORD = re.compile(r"([EPID])([-+]?(?:\d+\.?\d*|\.\d+))")  # an E after digits is a word, and no exponent


def write(values: Mapping[str, float]) -> str:
    commands: dict[str, str] = {}
    for name, value in values.items():
        heater, _, gain = name.lower().partition(".")
        kind = heater.rstrip("0123456789")
        opening = _CODES[kind] + f" E{heater[-1]}" * (heater != kind)
        commands[heater] = commands.get(heater, opening) + f" {gain[1].upper()}{literal(value)}"
    return "".join(f"{command}\n" for command in commands.values()) + "; M500 keeps them after a restart\n"


def find(text: str) -> list[Slot]:
    slots = []
    for command in _COMMAND.finditer(text):
        words = {word[1]: word for word in _WORD.finditer(text, *command.span(2))}
        heater = next(name for name, code in _CODES.items() if code == command[1])
        heater += words.pop("E")[2].removeprefix("0") if "E" in words else ""
        slots += [
            Slot(f"{heater}.k{letter.lower()}", *word.span(2), real=True) for letter, word in words.items()
        ]
    return slots
