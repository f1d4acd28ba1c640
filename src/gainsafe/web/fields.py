"""A form's fields. Each error names its field, so that the page can show it there."""

import math
import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from gainsafe.errors import GainsafeError

_PAIR = re.compile(r"""([^\s=,;]+)\s*=\s*(\[[^\]]*\]|\{[^}]*\}|"[^"]*"|[^\s;]*[^\s;,])[\s,;]*""")
_LONGEST = 2000  # letters in a list of pairs

Reply = dict[str, Any] | None  # of an action: the `screen` and the `study` to go to, and what is `said`


class FieldError(GainsafeError):
    """An error that the page shows beside the field of this name."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


@contextmanager
def blamed_on(field: str) -> Iterator[None]:
    """Assigns this field to any error in the block that names none."""
    try:
        yield
    except FieldError:
        raise
    except GainsafeError as error:
        raise FieldError(field, str(error)) from error


class Fields(dict[str, str]):
    """The texts of a form, by name. One that was not sent is blank."""

    def __missing__(self, key: str) -> str:
        return ""

    def number(self, key: str) -> float | None:
        return _number(key, self[key]) if self[key].strip() else None

    def required(self, key: str) -> float:
        if (value := self.number(key)) is None:
            raise FieldError(key, "Give a number.")
        return value

    def whole(self, key: str) -> int:
        return round(self.required(key))

    def span(self, low: str, high: str) -> tuple[float, float] | None:
        """The range between two fields, with a blank end open; or None if both are blank."""
        first, last = self.number(low), self.number(high)
        if first is not None and last is not None and not first < last:
            raise FieldError(high, f"This must be above {first:g}.")
        if first is None and last is None:
            return None
        return -math.inf if first is None else first, math.inf if last is None else last

    def pairs(self, key: str) -> dict[str, str]:
        """Parses a field such as "kp=2 ki=0.1" into texts by name."""
        text = self[key].strip()
        if len(text) > _LONGEST or _PAIR.sub("", text):
            raise FieldError(key, "Write each as name=value, with spaces between: kp=2 ki=0.1")
        names = [name for name, _ in _PAIR.findall(text)]
        for name in (name for name in names if names.count(name) > 1):
            raise FieldError(key, f"{name} is given twice. Keep one value.")
        return dict(_PAIR.findall(text))

    def numbers(self, key: str) -> dict[str, float]:
        return {name: _number(key, text) for name, text in self.pairs(key).items()}

    def settings(self, key: str) -> dict[str, Any]:
        """Parses name=value pairs, with values as in a spec, though a word needs no quotes."""
        return {name: _setting(text) for name, text in self.pairs(key).items()}


def _number(key: str, text: str) -> float:
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise FieldError(key, f"{text[:40]!r} is no number. Write it like 1.5.")


def _setting(text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (tomllib.TOMLDecodeError, RecursionError):
        return text
