"""C and C++: new headers of macros, and the numbers in existing headers and sketches."""

import re
from collections.abc import Mapping

from gainsafe.export.slots import NUMBER, Slot, literal

_VALUE = rf"\(?[ \t]*(?P<value>{NUMBER})(?P<suffix>[fFlLuU]*)[ \t]*\)?"
_MACRO = re.compile(rf"^[ \t]*#[ \t]*define[ \t]+(?P<name>\w+)[ \t]+{_VALUE}[ \t\r]*$", re.MULTILINE)
_ASSIGNMENT = re.compile(rf"(?<![\w.])\.?(?P<name>[A-Za-z_][\w.]*)\s*=\s*{_VALUE}\s*(?=[,;}}])")
_NOT_CODE = re.compile(
    r"""//(?:\\\r?\n|[^\n])*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'""", re.DOTALL
)
_DIRECTIVE = re.compile(r"^[ \t]*#.*", re.MULTILINE)
_INTEGER_TYPE = re.compile(r"\b(?:int|long(?!\s+double)|short|char|byte|unsigned|u?int\w*_t|size_t)\b")


def identifier(name: str) -> str:
    """A valid C name. Dots stay out too, so 'roll.kp' is ROLL_KP."""
    word = re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_").upper()
    return word if word[:1].isalpha() else f"GAIN_{word}"


def comment(line: str) -> str:
    """A block comment, which a final backslash cannot continue; markers inside it are broken up."""
    return "/* " + re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)", " ", line) + " */"


def write(values: Mapping[str, float]) -> str:
    macros = (f"#define {name} ({literal(value)})\n" for name, value in values.items())
    return "#pragma once\n\n" + "".join(macros)


def find(text: str) -> list[Slot]:
    """The numbers in `#define NAME 1.5f` and `name = 1.5;`, outside comments, strings and expressions."""
    code = _blank(_NOT_CODE, text)
    slots = [Slot(m["name"], *m.span("value"), _has_integer_suffix(m)) for m in _MACRO.finditer(code)]
    code = _blank(_DIRECTIVE, code)
    for statement in re.finditer(r"[^;{}]+[;{}]?", code):
        declared = _INTEGER_TYPE.search(statement[0].partition("=")[0]) is not None
        for m in _ASSIGNMENT.finditer(code, *statement.span()):
            slots.append(Slot(m["name"], *m.span("value"), declared or _has_integer_suffix(m)))
    return slots


def _has_integer_suffix(match: re.Match[str]) -> bool:
    return bool(match["suffix"]) and match["value"].lstrip("+-").isdigit()


def _blank(pattern: re.Pattern[str], text: str) -> str:
    """Spaces in place of each match, so that every position stays where it was."""
    return pattern.sub(lambda match: re.sub(r"[^\n]", " ", match[0]), text)
