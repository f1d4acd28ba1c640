"""Reads logs as people save them. Each format's library is imported only when a file needs it."""

from gainsafe.logs.extraction import extract
from gainsafe.logs.gains import check_gains
from gainsafe.logs.options import Columns, LogOptions
from gainsafe.logs.reading import read_rows, read_table
from gainsafe.logs.suggestion import suggest_columns
from gainsafe.logs.table import Table

__all__ = [
    "Columns",
    "LogOptions",
    "Table",
    "check_gains",
    "extract",
    "read_rows",
    "read_table",
    "suggest_columns",
]
