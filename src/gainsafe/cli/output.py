"""What every command prints with: JSON alone on standard output, or text that stays text."""

import json
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

import typer

JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object, and nothing else.")]


def print_json(payload: Mapping[str, Any]) -> None:
    """NumPy values become plain ones; NaN and infinity, which JSON lacks, become null."""
    loose = json.dumps(
        payload, default=lambda value: value.tolist() if hasattr(value, "tolist") else str(value)
    )
    print(json.dumps(json.loads(loose, parse_constant=lambda _: None)))


def print_keys(title: str, keys: Mapping[str, Any]) -> None:
    """On one line, as a spec has them, without those that are None."""
    from gainsafe.study.template import toml_line

    shown = (toml_line(key, x) for key, x in keys.items() if x is not None)
    print(f"{title}: {', '.join(shown)}")


def cell(value: object) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], *, title: str | None = None) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(title=title, title_justify="left", box=box.SIMPLE_HEAD, show_edge=False)
    for name in header:
        table.add_column(name, overflow="fold")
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
