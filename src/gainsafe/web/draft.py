"""A first log and the form that describes it: its clock, the part to use and its columns."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from gainsafe.detection import detect
from gainsafe.logs import Columns, LogOptions, Table, read_table
from gainsafe.logs.names import find
from gainsafe.logs.options import Column
from gainsafe.study import Spec
from gainsafe.web import uploads
from gainsafe.web.bench import Bench
from gainsafe.web.fields import FieldError, Fields, blamed_on
from gainsafe.web.loops import MAX_LOOPS, ROLES


class Draft:
    """A first log with its form. Columns are numbers from 1, and a loop's fields are like "output 0"."""

    def __init__(self, bench: Bench, fields: Fields) -> None:
        self.bench, self.fields = bench, fields
        self.path: Path = uploads.path_of(bench, fields["upload"])
        self.numbers = range(min(max(round(fields.number("loops") or 1), 1), MAX_LOOPS))
        self.manual = fields["mode"] == "manual"

    @cached_property
    def table(self) -> Table:
        with blamed_on("reading"):
            key = self.path, self.fields["reading"]
            return self.bench.cached("table", key, lambda: read_table(self.path, self._reading))

    @cached_property
    def options(self) -> LogOptions:
        """The options that the spec keeps for every log, and so with no window."""
        time, unit = self.column("time"), cast(Any, self.fields["time_unit"] or None)
        with blamed_on("dt"):
            return replace(
                self._reading, time=time, time_unit=unit, dt=None if time else self.fields.number("dt")
            )

    @property
    def window(self) -> tuple[float, float] | None:
        return self.fields.span("from", "to")

    @property
    def windowed(self) -> LogOptions:
        return replace(self.options, window=self.window)

    def column(self, key: str) -> Column | None:
        """The column chosen in a field: its name, or its number if the name is missing or repeated."""
        if not self.fields[key]:
            return None
        number, names = self.fields.whole(key), self.table.names
        if not 1 <= number <= len(names):
            raise FieldError(key, "Choose one of the log's columns.")
        name = names[number - 1]
        return number if name == f"column {number}" or names.count(name) > 1 else name

    def columns(self, loop: int) -> Columns:
        return Columns(*(self.column(f"{role} {loop}") for role in ROLES))

    def name(self, loop: int) -> str:
        return (self.fields[f"name {loop}"].strip() or f"loop{loop + 1}") if self.numbers[1:] else ""

    def guessed(self) -> dict[str, str]:
        """The fields as the log suggests them."""
        found = detect(self.table, options=self._reading)
        columns = {
            "time": found.options.time,
            **{f"{role} 0": getattr(found.columns, role) for role in ROLES},
        }
        fields = {key: str(find(self.table, x, key) + 1) for key, x in columns.items() if x is not None}
        return fields | {"mode": "manual" if found.columns.setpoint is None else "closed"}

    @property
    def _reading(self) -> LogOptions:
        """The field "reading" as options, checked as a spec's [log] is."""
        with blamed_on("reading"):
            return Spec(parameters={"any": {}}, log=self.fields.settings("reading")).log
