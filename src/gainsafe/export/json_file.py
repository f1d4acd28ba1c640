"""JSON: a new flat object of gains, and the numbers at any depth of an existing file."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from gainsafe.export.slots import ExportError, Slot

_STRING_OR_NUMBER = re.compile(r'"(?:\\.|[^"\\])*"|(-?\d[\d.eE+-]*)')


def write(values: Mapping[str, float]) -> str:
    return json.dumps(dict(values), indent=2) + "\n"


def find(text: str) -> list[Slot]:
    # The parser gives no positions, but it meets the numbers in the order in which they stand.
    numbers = (match for match in _STRING_OR_NUMBER.finditer(text) if match[1])
    try:
        tree = json.loads(
            text.removeprefix("\ufeff"),
            parse_int=lambda _: next(numbers),
            parse_float=lambda _: next(numbers),
            object_pairs_hook=tuple,
        )
    except json.JSONDecodeError as error:
        raise ExportError(f"The file is not valid JSON: {error}. Mend it first.") from error
    return list(_slots(tree, ()))


def _slots(node: Any, path: tuple[str, ...]) -> Iterator[Slot]:
    if isinstance(node, re.Match):
        yield Slot(".".join(path), *node.span())
    elif isinstance(node, tuple | list):
        for key, value in node if isinstance(node, tuple) else enumerate(node):
            yield from _slots(value, (*path, str(key)))
