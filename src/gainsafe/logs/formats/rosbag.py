"""Reads ROS 2 bags, through rosbags. A channel is "/topic.field.inner" or "/topic.field[joint]"."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from gainsafe.errors import import_extra
from gainsafe.log import Array
from gainsafe.logs.formats.ros_messages import Topic, leaves, stamp, tabulate
from gainsafe.logs.formats.ros_types import decoder
from gainsafe.logs.options import LogOptions
from gainsafe.logs.table import Channel, Table, by_position, check_rows, settings_in_time

_INTEGER, _DOUBLE = 2, 3  # rcl_interfaces/msg/ParameterType
_PARAMETER_EVENTS, _SIMULATED_TIME = "/parameter_events", "/clock"
_SAME_CLOCK = 1.0  # seconds; stamps further than this from the bag's clock come from another
_OVERTAKEN = 0.2  # seconds by which one publisher's messages may lag another's

Timing = Callable[[Array], Array]  # from the time of arrival to the machine's own


class _Bag:
    """Opens the file for each reading and closes it again, so that it can be deleted at any time."""

    def __init__(self, path: Path) -> None:
        self._reader, self._parts = import_extra("rosbags.rosbag2", "ros").Reader, _parts(path)
        self.first: dict[str, Any] = {}  # each topic's first message
        self.counts: Counter[str] = Counter()
        self.unreadable: dict[str, str] = {}  # topic -> its type
        self._decoders: dict[str, Callable[[bytes], Any]] = {}
        self.topic = cache(lambda name: tabulate(self.messages(name)))
        starts = []
        for part in self._parts:
            with self._reader(part) as bag:
                starts += [bag.start_time] if bag.message_count else []
                for link in sorted(bag.connections, key=lambda link: link.topic):
                    self.counts[link.topic] += link.msgcount
                    if link.msgcount and link.topic not in self.first:
                        self._meet(bag, link)
        self._start = min(starts, default=0)

    def _meet(self, bag: Any, link: Any) -> None:
        try:
            data = next(bag.messages(connections=[link]))[2]
            self._decoders[link.topic] = decoder(link, data)
        except Exception:  # a definition can be missing, unparsable or of another version
            self.unreadable[link.topic] = link.msgtype
        else:
            self.first[link.topic] = self._decoders[link.topic](data)

    def messages(self, topic: str) -> Iterator[tuple[float, Any]]:
        """A damaged message is a missing sample."""
        check_rows(topic, self.counts[topic])
        for part in self._parts:
            with self._reader(part) as bag:
                links = [link for link in bag.connections if link.topic == topic]
                for _, time, data in bag.messages(connections=links) if links else ():
                    try:
                        message = self._decoders[topic](data)
                    except Exception:
                        continue
                    yield (time - self._start) * 1e-9, message


def _parts(path: Path) -> list[Path]:
    """A folder's files, in order. Its metadata.yaml may be absent or stale, and is only for zstd."""
    index = path / "metadata.yaml"
    if not path.is_dir() or (index.exists() and b"zstd" in index.read_bytes()):
        return [path]
    files = [file for file in path.iterdir() if file.suffix in (".mcap", ".db3")]
    return sorted(files, key=lambda file: (len(file.name), file.name))


def read_bag(path: Path, options: LogOptions) -> Table:
    bag = _Bag(path)
    timing, zero = _own_time(bag)

    def channel(topic: str, field: str) -> Channel:
        columns = bag.topic(topic)
        rows, values = columns.fields[field]
        clock, stamps = timing(columns.arrivals[rows]), columns.stamps[rows] - zero
        if _advance(stamps) and np.median(np.abs(stamps - clock)) < _SAME_CLOCK:
            clock = stamps
        return Channel(np.array(values), clock)

    loaders: dict[str, Callable[[], Channel]] = {}
    aliases: dict[str, str] = {}
    for topic, message in bag.first.items():
        paths = [] if topic == _PARAMETER_EVENTS else list(leaves(message))
        fields = [name for name, _, _ in paths]
        if any(name != numbered for name, numbered, _ in paths):  # later messages may name other joints
            fields = list(bag.topic(topic).fields)
            aliases |= _numbered(topic, bag.topic(topic))
        loaders |= {topic + field: partial(channel, topic, field) for field in fields}
    unreadable = ", ".join(f"{topic} ({kind})" for topic, kind in bag.unreadable.items())
    skipped = f"Skipped the topics that cannot be decoded: {unreadable}."
    return Table(
        source=path.name,
        names=tuple(loaders),
        load=by_position(loaders),
        aliases=aliases,
        notes=(f"{skipped} A bag recorded with `-s mcap` holds their definitions.",) * bool(bag.unreadable),
        start=0.0,
        parameters=settings_in_time(_parameters(bag, timing)),
        controllers=frozenset(
            topic.rpartition("/")[0]
            for topic, message in bag.first.items()
            if message.__msgtype__.startswith("control_msgs/") and topic.count("/") > 1
        ),
    )


def _numbered(topic: str, columns: Topic) -> dict[str, str]:
    """A position stands for a joint only if no other joint ever stood there."""
    return {
        topic + number: topic + min(names) for number, names in columns.numbered.items() if len(names) == 1
    }


def _own_time(bag: _Bag) -> tuple[Timing, float]:
    """The clock of /clock, else of the busiest stamped topic, and its reading at the start of the bag.

    A simulator that runs at half real time publishes on that clock, whenever the messages arrive.
    """
    stamped = [topic for topic, message in bag.first.items() if np.isfinite(stamp(message))]
    for topic in sorted(stamped, key=lambda topic: (topic != _SIMULATED_TIME, -bag.counts[topic])):
        arrivals, stamps = bag.topic(topic).arrivals, bag.topic(topic).stamps
        arrivals, stamps = arrivals[stamps > 0], stamps[stamps > 0]  # zero is a stamp that nobody set
        if _advance(stamps) and arrivals[-1] > arrivals[0]:
            pace = (stamps[-1] - stamps[0]) / (arrivals[-1] - arrivals[0])
            zero = stamps[0] - pace * arrivals[0]
            latest = np.maximum.accumulate(stamps)  # two publishers overtake each other; a restart stays
            stamps = np.where(latest - stamps < _OVERTAKEN, latest, stamps)
            return partial(_paced, pace, arrivals, stamps - zero), float(zero)
    return lambda time: time, np.nan


def _paced(pace: float, arrivals: Array, stamps: Array, time: Array) -> Array:
    return np.interp(time, arrivals, stamps) + pace * (time - np.clip(time, arrivals[0], arrivals[-1]))


def _advance(stamps: Array) -> bool:
    return len(stamps) > 2 and bool(stamps.max() > stamps[0])


def _parameters(bag: _Bag, timing: Timing) -> Iterator[tuple[float, str, float]]:
    """A bag records changes only. What a parameter was before its first change is NaN."""
    seen = set()
    for arrival, event in bag.messages(_PARAMETER_EVENTS) if _PARAMETER_EVENTS in bag.first else ():
        time = float(timing(np.array([arrival]))[0])
        for number, parameter in enumerate((*event.new_parameters, *event.changed_parameters)):
            name, value = f"{event.node}:{parameter.name}", parameter.value
            if value.type in (_INTEGER, _DOUBLE):
                if name not in seen and number >= len(event.new_parameters):
                    yield min(time, 0.0), name, np.nan
                seen.add(name)
                yield time, name, value.double_value if value.type == _DOUBLE else value.integer_value
