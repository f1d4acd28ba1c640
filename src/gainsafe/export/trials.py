"""The trials as CSV."""

import csv
import io
from os import PathLike
from pathlib import Path

from gainsafe.export import files
from gainsafe.study import Study

_STARTS_A_FORMULA = ("=", "+", "-", "@")


def export_trials(study: Study, path: str | PathLike[str] | None = None) -> str:
    """One row a trial, as text and in `path`. A copy of an older file there is kept."""
    rows = study.rows()
    columns = list(dict.fromkeys(name for row in rows for name in row))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_inert, columns))
    writer.writerows([_inert(row.get(name)) for name in columns] for row in rows)
    if path is not None:
        files.replace(Path(path), text.getvalue())
    return text.getvalue()


def _inert(cell: object) -> object:
    """An apostrophe keeps a spreadsheet from running text as a formula. Numbers are left as numbers."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(_STARTS_A_FORMULA) else cell
