"""Reads a study's later logs as its first was read, wherever a file leaves something open."""

from dataclasses import replace

from gainsafe.logs.names import key, split_unit
from gainsafe.logs.options import Layout
from gainsafe.logs.table import Table


def like_the_first(table: Table, first: Layout) -> Table:
    """A log with no header gets the first one's, and a column's number keeps meaning the same column."""
    if table.layout is None or not first.columns:
        return table
    if not table.layout.columns:
        if (table.layout.delimiter, len(table.names)) != (first.delimiter, len(first.columns)):
            return table
        note = "The log has no header, so its columns are named as in the study's first log."
        numbered = dict(zip(table.names, first.columns, strict=True))
        return replace(table, names=first.columns, aliases=numbered, notes=(*table.notes, note))
    moved = {
        str(number): name
        for number, name in enumerate(first.columns, 1)
        if table.names.count(name) == 1 == first.columns.count(name) and str(number) not in table.names
    }
    reordered = any(table.names.index(name) + 1 != int(number) for number, name in moved.items())
    note = "The columns are not in the order of the study's first log, which a column's number refers to."
    return replace(table, aliases=moved, notes=table.notes + (note,) * reordered)


def stated_unit(first: Layout | None, name: str) -> str:
    """The unit that the first log's header gave the column of this name."""
    stated = [split_unit(column) for column in first.columns] if first else []
    return next((unit for bare, unit in stated if key(bare) == key(name)), "")
