"""Edits the text of a spec in place, so that its order, its spacing and its comments stay."""

import re
from collections.abc import Mapping, MutableMapping
from difflib import SequenceMatcher
from typing import Any

import tomlkit

from gainsafe.study.template import toml_line

TomlTable = MutableMapping[str, Any]

_COMMENTED = re.compile(r"""(?:[^#"']|"(?:[^"\\]|\\.)*"|'[^']*')*(#.*)""")  # a # outside every string


def update(table: TomlTable, old: Mapping[str, Any], new: Mapping[str, Any]) -> None:
    """Writes the keys in which `new` differs from `old`, and takes out those that it lacks."""
    for key in old.keys() - new.keys():
        del table[key]
    for key, value in new.items():
        if key not in old or old[key] != value:
            table[key] = inline(value)


def inline(value: Any) -> Any:
    """A value as a TOML item that is written on one line."""
    return tomlkit.parse(toml_line("value", value) + "\n")["value"]


def as_pairs(keys: Mapping[str, Any]) -> str:
    """Keys as the text that `Fields.settings` reads: form="series" dt=0.1"""
    return " ".join(toml_line(*pair).replace(" = ", "=", 1) for pair in keys.items())


def tidy(value: float) -> float:
    """A whole number as an int, so that it is written with no decimal point."""
    return int(value) if float(value).is_integer() and abs(value) < 1e15 else value


def with_comments(before: str, after: str) -> str:
    """`after`, with any line of `before` whose comment was lost put back as a comment."""
    old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    lines: list[str] = []
    for _, first, last, start, stop in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        kept = [*map(_comment, new[start:stop])]
        lost = [line for line in old[first:last] if _comment(line) not in ("", *kept)]
        if lost and lines and not lines[-1].endswith("\n"):
            lines.append("\n")
        for line in lost:
            lines.append(f"{'' if line.lstrip().startswith('#') else '# '}{line}")
            lines += ["\n"] * (not line.endswith("\n"))
        lines += new[start:stop]
    return "".join(lines)


def _comment(line: str) -> str:
    found = _COMMENTED.match(line)
    return found[1].strip() if found else ""
