"""The logged signals around one input, made whole, and the rows in which they can be believed."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gainsafe.controllers.wiring import Loop
from gainsafe.errors import LogError
from gainsafe.log import Array, Log, Mask
from gainsafe.metrics.cleaning import clean
from gainsafe.metrics.samples import bounded, hold, median

MIN_ROWS = 12  # a shorter stump of an aborted trial shows nothing of its controller
_GAP = 5  # missing samples in a row, across which nothing is compared
_RUNAWAY = 4.0  # set-point ranges of error; the rest of such a run would swamp the comparison


@dataclass(frozen=True, eq=False)
class LoggedSignals:
    """An input, where it was logged, and the signals that its controllers read."""

    time: Array
    signals: Mapping[str, Array]
    loops: tuple[Loop, ...]  # those whose set-point and output are both among the signals
    input: str

    def filled(self, name: str) -> Array:
        """A missing output lies between its neighbours, and any other signal holds its last value."""
        signal = self.signals[name]
        if not (known := np.isfinite(signal)).all():
            measured = any(loop.output == name for loop in self.loops)
            signal = np.interp(self.time, self.time[known], signal[known]) if measured else hold(signal)
        return bounded(signal)

    @cached_property
    def seen(self) -> Mask:
        """The rows with every signal, not just after a gap, and before any runaway."""
        intervals = np.diff(self.time)
        seen = np.append(False, intervals < _GAP * median(intervals))  # a derivative needs an earlier row
        for signal in self.signals.values():
            seen &= np.isfinite(signal)
        for loop in self.loops:
            setpoint, output = self.filled(loop.setpoint), self.filled(loop.output)
            beyond = abs(setpoint - output) > _RUNAWAY * abs(setpoint - output[0]).max()
            if np.ptp(setpoint) > 0 and beyond[-_GAP:].any() and np.ptp(output) > 10 * np.ptp(setpoint):
                seen[max(int(np.argmax(beyond)), 2 * MIN_ROWS) :] = False
        return seen

    def without_spikes(self) -> "LoggedSignals | None":
        """With each spike and glitch that measuring sets aside as missing; None if there are none."""
        signals = dict(self.signals)
        for loop in self.loops:
            try:
                cleaned = clean(Log(self.time, signals[loop.setpoint], signals[loop.output]))
            except LogError:  # too short to tell a spike
                continue
            for name, tidy in ((loop.setpoint, cleaned.log.setpoint), (loop.output, cleaned.log.output)):
                raw = signals[name][cleaned.rows]
                if len(wrong := cleaned.rows[np.isfinite(raw) & (raw != tidy)]):
                    signals[name] = signals[name].copy()
                    signals[name][wrong] = np.nan
        same = all(signals[name] is self.signals[name] for name in signals)
        return None if same else replace(self, signals=signals)
