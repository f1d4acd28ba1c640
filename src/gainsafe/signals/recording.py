"""All the signals of one run."""

from collections.abc import Mapping
from dataclasses import dataclass

from gainsafe.log import Array, Log


@dataclass(frozen=True, eq=False)
class Recording:
    """Named signals on one clock, in seconds, strictly increasing but not always even.

    A sample that the logger missed is NaN. `notes` says what the reader set aside.
    Recordings compare by identity, so that work on one can be cached beside it.
    """

    time: Array
    signals: Mapping[str, Array]
    notes: tuple[str, ...] = ()

    def log(self, setpoint: str, output: str, input: str | None = None) -> Log:
        """One loop's view of it. The input may be a signal that was not logged."""
        logged = None if input is None else self.signals.get(input)
        return Log(self.time, self.signals[setpoint], self.signals[output], logged, self.notes)
