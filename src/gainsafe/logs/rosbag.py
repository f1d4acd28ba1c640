"""Reads ROS 2 bags, through rosbags. A channel is "/topic.field.inner", on the bag's clock of arrival."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from gainsafe.errors import import_extra
from gainsafe.logs.options import LogOptions
from gainsafe.logs.table import Channel, Table, settings_in_time

_MAX_ARRAY = 64  # longer arrays are images and scans
_INTEGER, _DOUBLE = 2, 3  # rcl_interfaces/msg/ParameterType
_PARAMETER_EVENTS = "/parameter_events"


def read_bag(path: Path, options: LogOptions) -> Table:
    highlevel, typesys = import_extra("rosbags.highlevel", "ros"), import_extra("rosbags.typesys", "ros")
    standard = typesys.get_typestore(typesys.Stores.LATEST)  # for bags that do not define their types

    def open_bag() -> Any:
        return highlevel.AnyReader([path], default_typestore=standard)

    with open_bag() as bag:
        start = bag.start_time
        topics = sorted(
            {
                link.topic
                for link in bag.connections
                if link.msgcount and link.msgtype in bag.typestore.fielddefs
            }
        )
        paths = [
            (topic, field)
            for topic in topics
            if topic != _PARAMETER_EVENTS
            for field, _ in _leaves("", next(_messages(bag, topic))[1])
        ]
        changes = [
            (
                (time - start) * 1e-9,
                parameter.name,
                parameter.value.double_value or parameter.value.integer_value,
            )
            for time, event in (_messages(bag, _PARAMETER_EVENTS) if _PARAMETER_EVENTS in topics else ())
            for parameter in (*event.new_parameters, *event.changed_parameters)
            if parameter.value.type in (_INTEGER, _DOUBLE)
        ]

    @cache
    def decode(topic: str) -> dict[str, Channel]:
        columns: dict[str, list[float]] = {field: [] for name, field in paths if name == topic}
        times = []
        with open_bag() as bag:
            for time, message in _messages(bag, topic):
                times.append((time - start) * 1e-9)
                leaves = dict(_leaves("", message))
                for field, values in columns.items():
                    values.append(leaves.get(field, np.nan))
        return {
            field: Channel(np.array(values, dtype=float), np.array(times))
            for field, values in columns.items()
        }

    return Table(
        source=path.name,
        names=tuple(topic + field for topic, field in paths),
        load=lambda position: decode(paths[position][0])[paths[position][1]],
        start=0.0,
        parameters=settings_in_time(changes),
    )


def _messages(bag: Any, topic: str) -> Iterator[tuple[int, Any]]:
    for link, time, data in bag.messages(
        connections=[link for link in bag.connections if link.topic == topic]
    ):
        yield time, bag.deserialize(data, link.msgtype)


def _leaves(name: str, value: Any) -> Iterator[tuple[str, float]]:
    if isinstance(value, int | float | np.number):
        yield name, float(value)
    elif is_dataclass(value):
        for field in fields(value):
            if field.name not in ("header", "layout", "__msgtype__") and not field.name.isupper():
                yield from _leaves(f"{name}.{field.name}", getattr(value, field.name))
    elif isinstance(value, list | np.ndarray) and len(value) <= _MAX_ARRAY:
        for index, inner in enumerate(value):
            yield from _leaves(f"{name}[{index}]", inner)
