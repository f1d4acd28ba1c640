"""Numbers in the text of a file: where each stands, and how to change some and nothing else."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from gainsafe.errors import GainsafeError, suggest

NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"


class ExportError(GainsafeError):
    """The gains cannot be written as asked. No file was changed."""


@dataclass(frozen=True)
class Slot:
    """A named number at text[start:end]. Nested names are joined with dots."""

    name: str
    start: int
    end: int
    whole: bool = False  # the file declares it an integer
    real: bool = False  # it is read as a real however it is written
    typed: bool = False  # its reader takes the type from how it is written, and an array has one type


@dataclass(frozen=True)
class Change:
    """One number that an export changed: its `name` in the file, and its `old` and `new` values."""

    name: str
    old: float
    new: float


def literal(value: float) -> str:
    """A number with every digit and no exponent. A real keeps its point, which C and ROS 2 go by."""
    return str(value) if isinstance(value, int) else np.format_float_positional(value, trim="0")


def fill(
    text: str, slots: Sequence[Slot], values: Mapping[str, float]
) -> tuple[str, list[Change], list[str]]:
    """The text with `values` in their slots, what changed, and what the user should check."""
    chosen: dict[Slot, float] = {}
    for name, value in values.items():
        slot = _find(text, slots, name)
        if slot in chosen:
            raise ExportError(f"Two gains would both replace {slot.name!r}. Give each its own --name.")
        if slot.whole and value != round(value):
            raise ExportError(
                f"The file declares {slot.name!r} an integer, which cannot hold {value:g}. "
                "Make it a real there, or tune it with integer = true."
            )
        chosen[slot] = value

    written: dict[Slot, str] = {}
    changes, notes = [], []
    for slot, value in sorted(chosen.items(), key=lambda item: item[0].start):
        old = text[slot.start : slot.end]
        whole = value == round(value) and not (slot.typed and isinstance(value, float))
        retyped = _is_whole(old) and not whole and not slot.real
        if retyped:
            notes.append(f"{slot.name} was the whole number {old}. Check that it is read as a real.")
        if float(old) != value or retyped:
            written[slot] = literal(
                round(value) if whole and (slot.whole or _is_whole(old)) else float(value)
            )
            changes.append(Change(slot.name, float(old), value))
    arrays = {_array(slot) for slot, new in written.items() if slot.typed and not _is_whole(new)} - {None}
    for slot in slots:
        if _array(slot) in arrays and _is_whole(new := written.get(slot, text[slot.start : slot.end])):
            written[slot] = new + ".0"
    for slot in sorted(written, key=lambda slot: -slot.start):
        text = text[: slot.start] + written[slot] + text[slot.end :]
    return text, changes, notes


def _is_whole(digits: str) -> bool:
    return digits.lstrip("+-").isdigit()


def _array(slot: Slot) -> str | None:
    array, _, index = slot.name.rpartition(".")
    return array if index.isdigit() else None


def named(slots: Sequence[Slot], name: str) -> list[Slot]:
    """The slots with this name, or with this ending; letter case counts only to break a tie."""
    ending = f".{name}".lower()
    found = [slot for slot in slots if f".{slot.name}".lower().endswith(ending)]
    found = [slot for slot in found if f".{slot.name}".endswith(f".{name}")] or found
    return [slot for slot in found if slot.name == name] or found


def _find(text: str, slots: Sequence[Slot], name: str) -> Slot:
    found = named(slots, name)
    if not found:
        known = {slot.name.lower(): slot.name for slot in slots}
        hint = suggest(name, known)
        listed = ", ".join(list(known.values())[:12]) + (", ..." if len(known) > 12 else "")
        raise ExportError(
            f"The file has no number named {name!r}.{hint} It holds: {listed or 'none'}. "
            "Give the file's name for each gain with --name GAIN=NAME."
        )
    if len(found) > 1:
        places = ", ".join(f"{slot.name} on line {_line(text, slot)}" for slot in found[:12])
        raise ExportError(
            f"{name!r} stands more than once in the file: {places}. "
            "Give a longer name with --name GAIN=NAME, or leave one of them in the file."
        )
    return found[0]


def _line(text: str, slot: Slot) -> int:
    return text.count("\n", 0, slot.start) + 1
