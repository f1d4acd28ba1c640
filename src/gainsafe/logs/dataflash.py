"""Reads ArduPilot's DataFlash logs, through pymavlink. A channel is "TYPE.Field" or "TYPE[0].Field"."""

import io
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from gainsafe.errors import import_extra
from gainsafe.logs.options import LogOptions
from gainsafe.logs.table import Channel, Table, settings_in_time

_NOT_LANDED, _LAND_COMPLETE = 28, 18  # LogEvent in ArduPilot's AP_Logger.h
_NOT_NUMBERS = "nNZa"  # format characters of strings and arrays
_NOT_SIGNALS = ("FMT", "FMTU", "UNIT", "MULT", "PARM", "MSG", "FILE")


def read_dataflash(path: Path, options: LogOptions) -> Table:
    library = import_extra("pymavlink.DFReader", "ardupilot")
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):  # it prints a line for each bad byte
        reader = library.DFReader_binary(str(path), zero_time_base=True)
    reader.filehandle.close()  # the reader works from its memory map
    formats = {
        form.name: form
        for kind, form in reader.formats.items()
        if reader.counts[kind] and "TimeUS" in form.columns
    }

    @cache
    def messages(kind: str) -> dict[str, Any]:
        """Each field's values. Only the types that are asked for are decoded."""
        columns: dict[str, list[Any]] = {field: [] for field in formats[kind].columns}
        reader.rewind()
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            while (message := reader.recv_match(type=kind)) is not None:
                for field, values in columns.items():
                    values.append(getattr(message, field))
        return {field: np.array(values) for field, values in columns.items()}

    def channel(kind: str, instance: Any, field: str) -> Channel:
        data = messages(kind)
        rows = slice(None) if instance is None else data[formats[kind].instance_field] == instance
        return Channel(data[field][rows].astype(float), data["TimeUS"][rows] * 1e-6)

    def instances(kind: str) -> list[Any]:
        """The reader's index has met each instance, and files its messages under "TYPE[instance]"."""
        field = formats[kind].instance_field
        return sorted({getattr(message, field) for name, message in seen if name.startswith(f"{kind}[")}) or [
            None
        ]

    seen = list(reader.messages.items())
    fields = {
        f"{kind}{'' if instance is None else f'[{instance}]'}.{field}": (kind, instance, field)
        for kind, form in formats.items()
        if kind not in _NOT_SIGNALS
        for instance in instances(kind)
        for field, code in zip(form.columns, form.format, strict=False)
        if code not in _NOT_NUMBERS and field not in ("TimeUS", form.instance_field)
    }
    names = tuple(fields)
    settings = (
        messages("PARM") if "PARM" in formats else dict.fromkeys(("TimeUS", "Name", "Value"), np.empty(0))
    )
    start = _first_time(reader)

    airborne = None
    if "STAT.isFlying" in fields:
        airborne = channel("STAT", None, "isFlying")
    elif "EV.Id" in fields:
        events = messages("EV")
        verdicts = np.isin(events["Id"], (_NOT_LANDED, _LAND_COMPLETE))
        aloft = (events["Id"][verdicts] == _NOT_LANDED).astype(float)
        if len(aloft):  # before its first event, the vehicle was in the other state
            airborne = Channel(np.r_[1 - aloft[0], aloft], np.r_[start, events["TimeUS"][verdicts] * 1e-6])
    return Table(
        source=path.name,
        names=names,
        load=lambda position: channel(*fields[names[position]]),
        start=start,
        parameters=settings_in_time(
            zip(settings["TimeUS"] * 1e-6, map(str, settings["Name"]), settings["Value"], strict=True)
        ),
        airborne=airborne,
    )


def _first_time(reader: Any) -> float:
    reader.rewind()
    while (message := reader.recv_msg()) is not None:
        if getattr(message, "TimeUS", 0):
            return float(message.TimeUS) * 1e-6
    return 0.0
