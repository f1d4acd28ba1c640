"""The trials as CSV."""

import csv
import io
from os import PathLike
from pathlib import Path

from gainsafe.export import files
from gainsafe.export.slots import ExportError
from gainsafe.study import Study

_STARTS_A_FORMULA = ("=", "+", "-", "@")
_FIRST_COLUMNS = ("trial", "state")
_OPENING = ",".join(_FIRST_COLUMNS).encode()  # by which an earlier export is known


def export_trials(study: Study, path: str | PathLike[str] | None = None) -> str:
    """The trials of `study` as CSV text, with one row for each.

    It is also written to `path`, if one is given. An older export there is replaced, and a copy is kept.
    """
    rows = study.rows()
    columns = list(dict.fromkeys([*_FIRST_COLUMNS, *(name for row in rows for name in row)]))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_inert, columns))
    writer.writerows([_inert(row.get(name)) for name in columns] for row in rows)
    if path is not None:
        if Path(path).exists() and not _OPENING.startswith(files.head(Path(path), len(_OPENING))):
            raise ExportError(f"{path} exists, and is not an earlier table of trials. Give another file.")
        files.replace(Path(path), text.getvalue())
    return text.getvalue()


def _inert(cell: object) -> object:
    """An apostrophe keeps a spreadsheet from running text as a formula. Numbers are left as numbers."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(_STARTS_A_FORMULA) else cell
