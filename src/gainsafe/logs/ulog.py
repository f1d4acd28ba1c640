"""Reads PX4's ULog, through pyulog. A channel is "topic.field", or "topic[1].field" for a second instance."""

import io
from contextlib import redirect_stdout
from pathlib import Path

from gainsafe.errors import import_extra
from gainsafe.logs.options import LogOptions
from gainsafe.logs.table import Channel, Table, settings_in_time


def read_ulog(path: Path, options: LogOptions) -> Table:
    pyulog = import_extra("pyulog", "px4")
    with redirect_stdout(io.StringIO()):  # pyulog prints its warnings
        ulog = pyulog.ULog(str(path))
    fields = {
        f"{topic.name}{f'[{topic.multi_id}]' if topic.multi_id else ''}.{field}": (topic.data, field)
        for topic in ulog.data_list
        for field in topic.data
        if field != "timestamp"
    }
    names = tuple(fields)

    def channel(name: str) -> Channel:
        data, field = fields[name]
        return Channel(data[field].astype(float), data["timestamp"] * 1e-6)

    airborne = None
    if "vehicle_land_detected.landed" in fields:
        landed = channel("vehicle_land_detected.landed")
        airborne = Channel(1 - landed.values, landed.clock)

    notes = []
    if ulog.file_corruption:
        notes.append("Part of the file is damaged and was skipped.")
    if ulog.dropouts:
        lost = sum(dropout.duration for dropout in ulog.dropouts) / 1000
        notes.append(f"The logger dropped {lost:.3g} s of data in {len(ulog.dropouts)} gap(s).")
    start = ulog.start_timestamp * 1e-6
    return Table(
        source=path.name,
        names=names,
        load=lambda position: channel(names[position]),
        notes=tuple(notes),
        start=start,
        parameters=settings_in_time(
            [(start, name, value) for name, value in ulog.initial_parameters.items()]
            + [(time * 1e-6, name, value) for time, name, value in ulog.changed_parameters]
        ),
        airborne=airborne,
    )
