"""The file formats, and the text of a new or an edited file in each."""

import re
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from gainsafe.errors import suggest
from gainsafe.export import autopilot, betaflight, c_header, json_file, klipper, marlin, ros
from gainsafe.export.slots import ExportError, Slot

_MARK = "gainsafe: "
_OLD_BANNER = re.compile(rf"\A(?:(?:#|;|/\*) {_MARK}.*\n)+")
_BANNER_WIDTH = 80  # ArduPilot reads a defaults file 98 characters at a time, and takes the rest as a line


@dataclass(frozen=True)
class Address:
    """Whose parameters a new file holds."""

    node: str
    vehicle: int


@dataclass(frozen=True)
class Format:
    """How to write a new file of one kind, and how to find the numbers in an existing one."""

    name: str
    suffixes: tuple[str, ...]
    write: Callable[[Mapping[str, float], Address], str]
    find: Callable[[str], list[Slot]]
    comment: Callable[[str], str] | None = "# {}".format
    spell: Callable[[str], str] = str  # a gain's name in a new file
    valid_name: str = r"(?s).+"
    example_name: str = ""
    firmware: bool = False  # whose log records each gain under its name in this file
    usual_heater: str = ""  # of a printer, whose names begin with the heater's

    def new_text(self, values: Mapping[str, float], address: Address, banner: Sequence[str]) -> str:
        for name in values:
            if not re.fullmatch(self.valid_name, name):
                raise ExportError(
                    f"{name!r} is not a valid name in the format {self.name}. Give each gain the name that "
                    f"the controller knows it by, such as --name kp={self.example_name or 'gains.p'}."
                )
        return self._comments(banner) + self.write(values, address)

    def with_new_banner(self, text: str, banner: Sequence[str]) -> str:
        """Replaces the opening comment of a file that gainsafe wrote, which describes the old gains."""
        newline = "\r\n" if "\r\n" in text else "\n"
        return _OLD_BANNER.sub(lambda _: self._comments(banner).replace("\n", newline), text)

    def _comments(self, banner: Sequence[str]) -> str:
        if self.comment is None:
            return ""
        plain = (line.encode("unicode_escape").decode() for line in banner)
        wrapped = (part for line in plain for part in textwrap.wrap(line, _BANNER_WIDTH))
        return "".join(self.comment(_MARK + part) + "\n" for part in wrapped)


FORMATS = (
    Format("json", (".json",), lambda values, _: json_file.write(values), json_file.find, comment=None),
    Format(
        "c",
        (".h", ".hpp", ".c", ".cpp", ".ino"),
        lambda values, _: c_header.write(values),
        c_header.find,
        comment=c_header.comment,
        spell=c_header.identifier,
        valid_name=r"(?a)[A-Za-z_]\w*",
        example_name="MOTOR_KP",
    ),
    Format("ros2", (".yaml", ".yml"), lambda values, to: ros.write(values, to.node), ros.find),
    Format(
        "px4",
        (".params",),
        lambda values, to: autopilot.write_px4(values, to.vehicle),
        autopilot.find,
        valid_name=autopilot.NAME,
        example_name="MC_ROLLRATE_P",
        firmware=True,
    ),
    Format(
        "ardupilot",
        (".param", ".parm"),
        lambda values, _: autopilot.write_ardupilot(values),
        autopilot.find,
        valid_name=autopilot.NAME,
        example_name="ATC_RAT_RLL_P",
        firmware=True,
    ),
    Format(
        "klipper",
        (".cfg",),
        lambda values, _: klipper.write(values),
        klipper.find,
        valid_name=klipper.NAME,
        example_name="extruder.pid_Kp",
        firmware=True,
        usual_heater="extruder",
    ),
    Format(
        "marlin",
        (".gcode", ".gco"),
        lambda values, _: marlin.write(values),
        marlin.find,
        comment="; {}".format,
        valid_name=marlin.NAME,
        example_name="bed.kp",
        firmware=True,
        usual_heater="hotend",
    ),
    Format(
        "betaflight",
        (),
        lambda values, _: betaflight.write(values),
        betaflight.find,
        valid_name=betaflight.NAME,
        example_name="p_roll",
        firmware=True,
    ),
)


def choose_format(name: str | None, path: Path | None) -> Format:
    """The format of this name, else that of the file's suffix, else JSON."""
    known = {format.name: format for format in FORMATS}
    if name is not None:
        if name not in known:
            raise ExportError(
                f"{name!r} is no format for gains.{suggest(name, known)} Use: {', '.join(known)}."
            )
        return known[name]
    if path is None:
        return known["json"]
    for format in FORMATS:
        if path.suffix.lower() in format.suffixes:
            return format
    raise ExportError(f"The name {path.name!r} does not show its format. Give --format: {', '.join(known)}.")
