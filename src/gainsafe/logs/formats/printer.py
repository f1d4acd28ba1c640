"""What Klipper's and Marlin's logs share: reports of each heater, in runs that each have their own gains."""

from array import array
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from gainsafe.errors import LogError
from gainsafe.log import Array
from gainsafe.logs.options import LogOptions
from gainsafe.logs.table import Channel, Table, by_position, chosen_run

_OFF = "A heater whose target is 0 is off; that time is not scored."


@dataclass
class Reports:
    """Gathers a printer's temperature reports, and the gains of each run, as its log is read."""

    count: int = 0
    columns: dict[str, tuple["array[int]", "array[float]"]] = field(default_factory=dict)  # rows, values
    firsts: list[int] = field(default_factory=lambda: [0])  # each run's first report
    gains: list[dict[str, Channel]] = field(default_factory=lambda: [{}])  # each run's

    def add(self, values: dict[str, float]) -> None:
        for name, value in values.items():
            if name not in self.columns:
                self.columns[name] = array("q"), array("d")
            self.columns[name][0].append(self.count)
            self.columns[name][1].append(value)
        self.count += 1

    def begin_run(self, gains: dict[str, Channel]) -> None:
        self.firsts.append(self.count)
        self.gains.append(gains)

    def table(self, source: str, time: Array, options: LogOptions) -> Table:
        """Every report is a sample, but targets hold only in one run: by default the last that heats."""
        if not self.count:
            raise LogError(f"{source} holds no temperature reports. Heat the printer, and give its log then.")
        run_of = np.searchsorted(self.firsts, np.arange(self.count), side="right") - 1
        heated = np.zeros(self.count, dtype=bool)
        for name, (rows, values) in self.columns.items():
            heated[rows] |= name.endswith(".target") & (np.array(values) > 0)
        runs = np.unique(run_of[heated] if heated.any() else run_of)
        number, source = chosen_run(source, len(runs), options)
        run = int(runs[number - 1])

        def channel(name: str) -> Channel:
            rows, values = map(np.array, self.columns[name])
            if not name.endswith(".target"):
                return Channel(values, time[rows])
            off = (values == 0) & (run_of[rows] == run)
            scored = np.where(off | (run_of[rows] != run), np.nan, values)
            return Channel(scored, time[rows], notes=(_OFF,) * bool(off.any()))

        loaders = {name: partial(channel, name) for name in self.columns}
        return Table(
            source=source,
            names=tuple(loaders),
            load=by_position(loaders),
            notes=(f"Scored {source}. For another, give --run, or `run` under [log].",) * (len(runs) > 1),
            start=float(np.nanmin(time)),
            parameters=self.gains[run],
            controllers=frozenset(
                name.removesuffix(".target") for name in loaders if name.endswith(".target")
            ),
        )
