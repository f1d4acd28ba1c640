"""Chooses the reader for a source."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from gainsafe.errors import GainsafeError, LogError
from gainsafe.logs.body_axes import with_body_axes
from gainsafe.logs.formats.memory import read_columns
from gainsafe.logs.layout import like_the_first
from gainsafe.logs.numbers import is_value, parse_numbers, proven_mark
from gainsafe.logs.options import LogOptions
from gainsafe.logs.table import Table
from gainsafe.logs.tags import by_tag

# Suffixes -> the format's name, its reader, and the largest file in MB. Any other file is text.
_TEXT = ("a table of text", "text:read_text", 500)
_FORMATS = {
    (".xlsx", ".xlsm", ".xls", ".ods"): ("a workbook", "workbook:read_workbook", 50),
    (".mat",): ("a MATLAB file", "matlab:read_matlab", 500),
    (".parquet", ".pq"): ("Parquet", "arrow:read_parquet", 2000),
    (".ulg",): ("a PX4 ULog", "ulog:read_ulog", 1000),
    (".bin",): ("an ArduPilot DataFlash log", "dataflash:read_dataflash", 1000),
    (".mcap", ".db3"): ("a ROS 2 bag", "rosbag:read_bag", 2000),
    (".bbl", ".bfl"): ("a Betaflight blackbox log", "blackbox:read_blackbox", 50),
    (".wpilog",): ("a WPILib data log", "wpilog:read_wpilog", 500),
    (".tdms",): ("a TDMS file", "tdms:read_tdms", 1000),
    (".mf4", ".mdf"): ("an MDF file", "mdf:read_mdf", 1000),
}
_BLACKBOX = b"H Product:Blackbox"  # a serial logger names these files .TXT


def read_table(source: Any, options: LogOptions | None = None) -> Table:
    """`source` is a path, a dict of columns or a DataFrame. A ROS 2 bag may be given as its folder."""
    options = options or LogOptions()
    if not isinstance(source, str | os.PathLike):
        return by_tag(read_columns(source, options), options)
    path = Path(source)
    suffix = _suffix(path)
    kind, reader, megabytes = _format(suffix)
    _check_size(path, kind, megabytes, folder=suffix == ".mcap")
    module, function = reader.split(":")
    read = getattr(import_module(f"gainsafe.logs.formats.{module}"), function)
    with _damage_explained(path, kind):
        table: Table = read(path, options)
    if not table.names:
        cure = " ".join(table.notes) or "Check that the run was logged, and give that file."
        raise LogError(f"{path.name} holds no signals. {cure}")
    table = with_body_axes(table)
    table = replace(table, load=_damage_explained(path, kind)(table.load))
    return by_tag(like_the_first(table, options.layout) if options.layout else table, options)


def check_upload(name: str, size: int, head: bytes = b"") -> None:
    """Refuses a file of this name, size and first bytes as its reader would, before it is stored."""
    kind, _, megabytes = _format(".bbl" if head.startswith(_BLACKBOX) else Path(name).suffix.lower())
    _check_bytes(name, size, kind, megabytes)


def _format(suffix: str) -> tuple[str, str, int]:
    return next((entry for ends, entry in _FORMATS.items() if suffix in ends), _TEXT)


def _suffix(path: Path) -> str:
    try:
        if path.is_dir():
            return ".mcap" * any(file.suffix in (".mcap", ".db3", ".zstd") for file in path.iterdir())
        with path.open("rb") as file:
            return ".bbl" if file.read(len(_BLACKBOX)) == _BLACKBOX else path.suffix.lower()
    except PermissionError as error:  # as Windows answers while another program is writing the file
        raise LogError(
            f"Cannot open {path}: {error.strerror}. Close the program that holds it, or give a copy."
        ) from error
    except OSError as error:
        raise LogError(f"Cannot open {path}: {error.strerror}. Check the path.") from error


@contextmanager
def _damage_explained(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except GainsafeError:
        raise
    except Exception as error:  # each library has its own ways to say that a file is damaged
        raise LogError(
            f"{path.name} cannot be read as {kind} ({str(error) or type(error).__name__}). "
            "Check that the file is whole and that its suffix fits its format."
        ) from error


def read_rows(path: str | os.PathLike[str]) -> list[dict[str, float | str | None]]:
    """A small table with a header, such as a list of runs: numbers parsed, text kept, blanks None."""
    from gainsafe.logs.formats.delimited import read_cells

    path = Path(path)
    _check_size(path, _TEXT[0], 10)
    with _damage_explained(path, _TEXT[0]):
        rows = [row for row in read_cells(path) if len(row) > 1]  # a lone cell is a title or a footer
    width = max((sum(bool(cell.strip()) for cell in row) for row in rows), default=0)
    while rows and sum(bool(cell.strip()) for cell in rows[0]) < width:
        rows.pop(0)  # titles
    if len(rows) < 2:
        raise LogError(f"{path.name} has no rows below a header. Give a header, then one row for each run.")
    rows[1:] = [row for row in rows[1:] if any(map(is_value, row))]  # not units, nor a repeated header
    usual = proven_mark(cell for row in rows[1:] for cell in row)
    records: list[dict[str, float | str | None]] = [{} for _ in rows[1:]]
    for position, name in enumerate(rows[0]):
        if name.strip():
            cells = [row[position].strip() if position < len(row) else "" for row in rows[1:]]
            channel = parse_numbers(cells, name=name, decimal=None, usual=usual)
            values = np.full(len(cells), np.nan) if channel.unit else channel.values  # "2.csv" is text
            for record, cell, value in zip(records, cells, values, strict=True):
                record[name.strip()] = (cell or None) if np.isnan(value) else float(value)
    return records


def _check_size(path: Path, kind: str, megabytes: int, *, folder: bool = False) -> None:
    if path.is_dir() and not folder:
        raise LogError(f"{path} is a folder. Give one log in it.")
    try:
        size = sum(file.stat().st_size for file in (path.iterdir() if path.is_dir() else [path]))
    except OSError as error:
        raise LogError(f"Cannot open {path}: {error.strerror}. Check the path.") from error
    _check_bytes(path.name, size, kind, megabytes)


def _check_bytes(name: str, size: int, kind: str, megabytes: int) -> None:
    if size == 0:
        raise LogError(f"{name} is empty. Check that the run was logged, and give that file.")
    if size > megabytes * 1e6:
        raise LogError(
            f"{name} is {size / 1e6:,.0f} MB, and the limit for {kind} is {megabytes:,} MB. "
            "Save one run, or only the loop's signals, to a file."
        )
