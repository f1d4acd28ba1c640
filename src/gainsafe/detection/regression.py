"""A PID's input as a linear regression on the swings of its terms."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gainsafe.closed_loop.replay.clock import Clock
from gainsafe.closed_loop.replay.swings import resolution, swings
from gainsafe.controllers.sections import divided
from gainsafe.log import Array, Log, Mask

# In parallel form with a backward sum. The last three act on the set-point alone: through the derivative's
# filter, directly, and on its rate.
TERMS = ("kp", "ki", "kd", "on_setpoint_rate", "feedforward", "rate_feedforward")
_WIDTHS = (1, 4, 16, 48)  # of the swings, in samples
_PER_WIDTH = 1000  # of the wider swings, which overlap, so that more would add only time
ARITHMETIC = 1e-6  # of the input's swings: a smaller error is the arithmetic's


@dataclass(frozen=True, eq=False)
class LinearPid:
    """A PID as the log shows it to act, in parallel form and seconds, whatever its gains are called."""

    dt: float
    gains: Mapping[str, float]  # by the names in TERMS
    doubts: Mapping[str, float]  # how far each may be off, in its own units
    lags: Mapping[str, float]  # each filter's time in seconds, by its place; "own" is the derivative's
    delay: int  # rows by which the input was logged late
    integral: Array  # what the other terms leave of the input, away from its limits
    needed: bool = True  # false if the log is explained as well with a filter less

    def shows(self, term: str) -> bool:
        """Whether this term's gain is clearly not zero."""
        return abs(self.gains[term]) > 2 * self.doubts[term]


@dataclass(frozen=True, eq=False)
class Regression:
    """The input's swings, and those of each term of a PID. Filter times are in samples."""

    log: Log
    input: Array
    usable: Mask
    clock: Clock
    rate_feedforward: bool
    delay: int  # rows by which `input` has been put back
    derivative_weight: float | None = None  # the set-point's, where it is held at 0 or 1
    feedforward: bool = True  # whether the set-point may act apart from the error

    @cached_property
    def signals(self) -> Array:
        """The set-point and the output at the controller's ticks, from the output's first value."""
        return np.array(
            [self.clock.read(x) - self.log.output[0] for x in (self.log.setpoint, self.log.output)]
        )

    @cached_property
    def scales(self) -> list[Array]:
        """The input's swings at each time scale."""
        return [found[0] for found in self._swings(self.input[None])]

    @cached_property
    def target(self) -> Array:
        return np.concatenate(self.scales)

    @property
    def enough(self) -> bool:
        """Whether the input moves freely for five samples a term."""
        return len(self.scales[0]) >= 5 * len(TERMS) * self.clock.rows_per_tick and bool(self.scales[0].any())

    def terms(self, lags: Mapping[str, float]) -> Array:
        """A row for each of TERMS, then the transients of what the filters held before the log began."""

        def through(signal: Array, *places: str) -> Array:
            for lag in (lags[place] for place in places if lags.get(place)):
                signal = divided(signal / (1 + lag), [1.0, -lag / (1 + lag)])
            return signal

        def rate(signal: Array) -> Array:
            return np.diff(signal, prepend=0.0) / self.clock.dt

        target = through(self.signals[0], "setpoint")
        setpoint, output = through(target, "error"), through(self.signals[1], "measurement", "error")
        error = setpoint - output
        rates = through(
            rate(np.array([-output, setpoint * (not self.rate_feedforward)])), "own", "derivative"
        )
        if self.derivative_weight is not None:
            rates = np.array([rates[0] + self.derivative_weight * rates[1], 0 * rates[1]])
        ahead = [setpoint * self.feedforward, rate(target) * self.rate_feedforward]
        transients = [_decay(lag, len(error)) for lag in lags.values()]
        return self.clock.write(
            np.vstack([error, np.cumsum(error) * self.clock.dt, rates, *ahead, *transients])
        )

    def swings(self, signals: Array) -> Array:
        """Of each row, in the order of `target`."""
        return np.hstack(self._swings(signals))

    def spreads(self, errors: Array) -> Array:
        """For each swing, the standard deviation of the errors at its time scale, outliers aside."""
        parts = np.split(abs(errors), np.cumsum([len(x) for x in self.scales[:-1]]))
        typical = [1.5 * np.partition(x, k := int(0.6 * len(x)))[k] if len(x) else 0.0 for x in parts]
        return np.repeat(np.maximum(typical, self._rounding), [len(x) for x in parts])

    @cached_property
    def _rounding(self) -> Array:
        """The least spread at each time scale. Most swings of a coarse input are exactly zero, by chance."""
        return resolution(self.input) / 6**0.5 / np.array(self._widths) + ARITHMETIC * np.std(self.target)

    @cached_property
    def _widths(self) -> list[int]:
        return [round(width * max(1.0, self.clock.rows_per_tick)) for width in _WIDTHS]

    def _swings(self, signals: Array) -> list[Array]:
        return swings(signals, self._widths, self.usable, most=_PER_WIDTH)


def _decay(lag: float, length: int) -> Array:
    """What is left of a filter's first state. It ends at 1e-16, since denormal numbers are slow."""
    result = np.zeros(length)
    count = min(length, 1 + int(36 * (lag + 0.5)))
    result[:count] = (lag / (1 + lag)) ** np.arange(count)
    return result
