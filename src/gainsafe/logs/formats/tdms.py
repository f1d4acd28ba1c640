"""Reads LabVIEW's TDMS files, through npTDMS. A channel is "group.channel"."""

import logging
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gainsafe.errors import import_extra
from gainsafe.logs.formats.memory import array_channel
from gainsafe.logs.options import LogOptions
from gainsafe.logs.table import Channel, Table, by_position, check_rows


def read_tdms(path: Path, options: LogOptions) -> Table:
    """A waveform has its own clock, unless a time column or `dt` is given."""
    library = import_extra("nptdms", "tdms")
    library.log.log_manager.set_level(logging.ERROR)
    with path.open("rb") as stream:
        file = library.TdmsFile.read(stream)
    channels = {f"{x.group_name}.{x.name}": x for group in file.groups() for x in group.channels() if len(x)}
    check_rows(path.name, max(map(len, channels.values()), default=0))
    waveforms = {name: x.properties for name, x in channels.items() if x.properties.get("wf_increment")}
    timed = any(name.rpartition(".")[2].lower().startswith("time") for name in channels)
    if (
        options.dt
        or options.time is not None
        or (timed and all(x["wf_increment"] == 1 for x in waveforms.values()))
    ):
        waveforms = {}  # LabVIEW gives plain numbers an increment of 1
    first = min((x["wf_start_time"] for x in waveforms.values() if "wf_start_time" in x), default=None)

    def begins(waveform: dict[str, Any]) -> float:
        late = (
            (waveform["wf_start_time"] - first) / np.timedelta64(1, "s") if "wf_start_time" in waveform else 0
        )
        return float(late + waveform.get("wf_start_offset", 0))

    def channel(name: str) -> Channel:
        found = array_channel(channels[name][:], name, options)
        if name not in waveforms or found.text is not None:
            return found
        steps = np.arange(len(found.values)) * waveforms[name]["wf_increment"]
        return Channel(found.values, begins(waveforms[name]) + steps)

    loaders = {name: partial(channel, name) for name in channels}
    return Table(
        source=path.name,
        names=tuple(loaders),
        load=by_position(loaders),
        start=min(map(begins, waveforms.values()), default=None),
        parameters={
            name: Channel(np.array([float(value)]))
            for holder in (file, *file.groups())
            for name, value in holder.properties.items()
            if isinstance(value, int | float)
        },
    )
