"""Reads ASAM MDF files, through asammdf. A name that stands in several groups is "name[group]"."""

from collections import Counter
from functools import partial
from io import BytesIO
from pathlib import Path

import numpy as np

from gainsafe.errors import import_extra
from gainsafe.logs.options import LogOptions
from gainsafe.logs.table import Channel, Table, by_position, check_rows


def read_mdf(path: Path, options: LogOptions) -> Table:
    library = import_extra("asammdf", "mdf")
    file = library.MDF(BytesIO(path.read_bytes()))  # given a path, it would keep the file open
    groups = {n: group for n, group in enumerate(file.groups) if group.channel_group.cycles_nr}
    check_rows(path.name, max((group.channel_group.cycles_nr for group in groups.values()), default=0))
    places = [
        (signal.name, number, index)
        for number, group in groups.items()
        for index, signal in enumerate(group.channels)
        if index != file.masters_db.get(number)
    ]
    counts = Counter(name for name, _, _ in places)

    def channel(group: int, index: int) -> Channel:
        """In physical units. A state with a table of words gives its code; invalid samples are left out."""
        signal = file.get(group=group, index=index, raw=True)
        signal = signal.physical(ignore_value2text_conversions=True)
        clock = signal.timestamps.astype(float)
        if signal.samples.ndim > 1 or signal.samples.dtype.kind not in "fiub":
            return Channel(np.full(len(clock), np.nan), clock, text=["bytes or a structure"] * len(clock))
        return Channel(signal.samples.astype(float), clock)

    loaders = {
        name + f"[{group}]" * (counts[name] > 1): partial(channel, group, index)
        for name, group, index in places
    }
    return Table(
        source=path.name,
        names=tuple(loaders),
        load=by_position(loaders),
        start=min((float(file.get_master(n, record_count=1)[0]) for n in groups), default=0.0),
    )
