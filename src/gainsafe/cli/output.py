"""What every command prints with: JSON alone on standard output, or text that stays text."""

import json
import math
import re
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

import typer

JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object, and nothing else.")]

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # all but the tab and the newline


def printable(text: str) -> str:
    """Spells out control characters, so that a name in a log cannot drive the terminal."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def command_line(*words: object) -> str:
    """The words, quoted so that they can be pasted into this system's shell."""
    return (subprocess.list2cmdline if sys.platform == "win32" else shlex.join)([*map(str, words)])


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"Note: {printable(note)}")


def print_json(payload: Mapping[str, Any]) -> None:
    """Prints one JSON object. NumPy values become plain ones, and NaN and infinity become null."""
    loose = json.dumps(
        payload, default=lambda value: value.tolist() if hasattr(value, "tolist") else str(value)
    )
    print(json.dumps(json.loads(loose, parse_constant=lambda _: None)))


def print_keys(title: str, keys: Mapping[str, Any]) -> None:
    """Prints keys on one line, as a spec writes them. Those that are None are left out."""
    from gainsafe.study.template import toml_line

    shown = (toml_line(key, x) for key, x in keys.items() if x is not None)
    print(f"{title}: {', '.join(shown)}")


def cell(value: object) -> str:
    """A value as a table shows it: four digits, yes or no, and a dash for none."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.4g}" if isinstance(value, float) else printable(str(value))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for name in header:
        table.add_column(printable(name), overflow="fold")
    for row in rows:
        table.add_row(*map(cell, row))
    Console(markup=False, emoji=False, highlight=False).print(table)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int | None], None]]:
    """Yields `update(done, total)`, which draws on standard error when that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
