"""Parameter files of PX4 and ArduPilot, as their ground stations read them.

QGroundControl: vehicle, component, name, value and MAVLink type, split at tabs.
Mission Planner and MAVProxy: name and value, split at commas, spaces or tabs.
"""

import re
from collections.abc import Mapping

from gainsafe.export.slots import NUMBER, Slot, literal

NAME = r"[A-Z][A-Z0-9_]{0,15}"  # MAVLink carries 16 characters

_INT32, _REAL32, _REAL64 = 6, 9, 10  # MAV_PARAM_TYPE
_TYPES = {int: _INT32, float: _REAL32}
_AUTOPILOT = 1  # MAV_COMP_ID_AUTOPILOT1
_LINE = re.compile(
    r"^\ufeff?[ \t]*(?:\d+[ \t]+\d+[ \t]+)?(?P<name>\w+)[ \t,=]+"
    rf"(?P<value>{NUMBER})(?:[ \t]+(?P<type>\d+))?[ \t\r]*(?:[#@].*)?$",
    re.MULTILINE,
)


def write_px4(values: Mapping[str, float], vehicle: int) -> str:
    rows = (
        f"{vehicle}\t{_AUTOPILOT}\t{name}\t{literal(value)}\t{_TYPES[type(value)]}\n"
        for name, value in values.items()
    )
    return "# Vehicle-Id Component-Id Name Value Type\n" + "".join(rows)


def write_ardupilot(values: Mapping[str, float]) -> str:
    return "".join(f"{name},{literal(value)}\n" for name, value in values.items())


def find(text: str) -> list[Slot]:
    """The numbers in a file of either layout, since QGroundControl also saves ArduPilot's parameters."""
    return [
        Slot(m["name"], *m.span("value"), whole=int(m["type"] or _REAL32) not in (_REAL32, _REAL64))
        for m in _LINE.finditer(text)
    ]
