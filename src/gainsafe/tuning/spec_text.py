"""What the specs that are written from a log have in common."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from gainsafe.logs.options import LogOptions
from gainsafe.study.template import toml_line


def for_later_logs(options: LogOptions) -> LogOptions:
    """The options without the window and the run's number, which belong to one log."""
    return replace(options, window=None, run=None)


def toml_lines(keys: Mapping[str, Any]) -> list[str]:
    return [toml_line(*pair) for pair in keys.items()]


def toml_table(header: str, keys: Mapping[str, Any]) -> list[str]:
    """The lines of a table such as "[limits]", after a blank one."""
    return ["", header, *toml_lines(keys)]
