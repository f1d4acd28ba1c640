"""ROS 2 parameter files: node names, then `ros__parameters`, then the values."""

import re
from collections.abc import Iterator, Mapping

import yaml

from gainsafe.export.slots import NUMBER, ExportError, Slot, literal

_PARAMETERS = "ros__parameters"


def write(values: Mapping[str, float], node: str) -> str:
    rows = (f"    {_quoted(name)}: {literal(value)}\n" for name, value in values.items())
    return f"{_quoted(node)}:\n  {_PARAMETERS}:\n" + "".join(rows)


def find(text: str) -> list[Slot]:
    """Each number as 'node.group.name'; an array's elements end in .0, .1 and so on."""
    try:
        if any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(text, yaml.SafeLoader)):
            raise ExportError("The file uses a YAML alias, which ROS 2 refuses. Write the value out.")
        return list(_numbers(yaml.compose(text, yaml.SafeLoader), ()))
    except yaml.YAMLError as error:
        raise ExportError(f"The file is not valid YAML. Mend it first.\n{error}") from error


def _numbers(node: yaml.Node | None, path: tuple[str, ...]) -> Iterator[Slot]:
    if isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            yield from _numbers(
                value, path if key.value == _PARAMETERS else (*path, str(key.value).strip("/"))
            )
    elif isinstance(node, yaml.SequenceNode):
        for index, value in enumerate(node.value):
            yield from _numbers(value, (*path, str(index)))
    elif isinstance(node, yaml.ScalarNode) and node.style is None and re.fullmatch(NUMBER, node.value):
        end = node.end_mark.index  # the start mark would take in a tag or an anchor
        yield Slot(".".join(path), end - len(node.value), end, typed=True)


def _quoted(name: str) -> str:
    if re.fullmatch(r"[A-Za-z_/][\w./*]+", name, re.ASCII) and yaml.safe_load(name) == name:
        return name
    return yaml.safe_dump(name, default_style='"', width=2**30).rstrip("\n")
