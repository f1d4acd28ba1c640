"""What differs between logs: level, drift, initial state, a load, and the plant's gain and delay."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import hypot
from typing import NamedTuple, Protocol, Self

import numpy as np

from gainsafe.log import Array
from gainsafe.signals.filters import delayed

# A log's own unknowns, in order. Those from INITIAL on are the decays that an unknown past leaves.
LEVEL, DRIFT, GAIN, DELAY, OFFSET, LOAD, INITIAL = range(7)
_DECAYS = 6  # from half a sample to a quarter of the log
_RESTED = 0.005  # of an input's range: how well a quiet start shows its level


class LogTraits(Protocol):
    @property
    def at_rest(self) -> bool: ...
    @property
    def timing(self) -> float: ...


@dataclass(frozen=True)
class Nuisance:
    """One log's columns in an output's equation, zero where a sample is not valid."""

    columns: Array
    load_at: int | None = None  # the sample of its load step

    @classmethod
    def before_fit(cls, valid: Array) -> Self:
        time = np.arange(len(valid))
        columns = np.zeros((INITIAL + _DECAYS, len(time)))
        columns[LEVEL], columns[DRIFT] = 1.0, time / len(time)
        columns[INITIAL:] = np.exp(-time / np.geomspace(0.5, min(len(time), 2000) / 4, _DECAYS)[:, None])
        return cls(columns * valid)

    def after_fit(self, driven: Array, step: Array, load_at: int | None, valid: Array) -> Self:
        """With the columns that need a plant: the inputs' part of the equation, and the main one's step."""
        columns = self.columns.copy()
        columns[GAIN], columns[DELAY], columns[OFFSET] = -driven, np.diff(driven, prepend=0.0), step
        columns[LOAD] = 0.0 if load_at is None else delayed(step, np.array([load_at]))[0]
        return type(self)(columns * valid, load_at)


class Spreads(NamedTuple):
    """Prior standard deviations, learned from the logs. Each default is where it tends without evidence."""

    level: float = 0.1  # in innovations, as are the next two: about what a log's first samples leave open
    drift: float = 0.05
    initial: float = 0.2
    gain: float = 0.015  # between trials, as a share: a machine warms up
    delay: float = 0.1  # between trials, in samples
    offset: float = 0.001  # of the input before the log, in input ranges

    @classmethod
    def unsure(cls) -> "Spreads":
        """Wide enough for the evidence to move them."""
        return cls(level=1.0, drift=0.3, initial=3.0, gain=0.1, delay=0.5, offset=0.05)

    def priors(self, logs: Sequence[LogTraits], noise: Array) -> Array:
        """(logs, unknowns), for each log's standard deviation of the innovations."""
        rows = []
        for log, sd in zip(logs, noise.tolist(), strict=True):
            if log.at_rest:  # there is no past to speak of, and a free one could mimic the first step
                level, initial, offset = self.level, min(self.initial, 1.0), min(self.offset, _RESTED)
            else:  # a plant that was moving had no level to begin from, so that is one more decay
                level, initial, offset = hypot(self.level, self.initial), self.initial, self.offset
            own = level * sd, self.drift * sd, self.gain, hypot(self.delay, log.timing), offset
            rows.append([*own, 1.0, *[initial * sd] * _DECAYS])
        return np.array(rows)

    @classmethod
    def learned(cls, priors: Array, noise: Array, mean: Array, variance: Array) -> "Spreads":
        """MacKay's update of each width, with its default counted as some observations."""
        seen = (1 - variance / priors**2).sum(axis=0) @ _FIELDS
        # What all logs share of a gain or a delay is no difference between them.
        mean = np.where(_IN_INNOVATIONS, mean / noise[:, None], mean - _BETWEEN * mean.sum(0) / len(mean))
        squares = (mean**2).sum(axis=0) @ _FIELDS + _USUAL
        return cls(*np.minimum(np.sqrt(squares / (np.maximum(seen, 0) + _TRUST)), _WIDEST).tolist())


_UNKNOWNS = np.minimum(np.arange(INITIAL + _DECAYS), INITIAL)
_FIELDS = 1.0 * (_UNKNOWNS[:, None] == [LEVEL, DRIFT, INITIAL, GAIN, DELAY, OFFSET])  # (unknowns, spreads)
_IN_INNOVATIONS, _BETWEEN = np.isin(_UNKNOWNS, [LEVEL, DRIFT, INITIAL]), np.isin(_UNKNOWNS, [GAIN, DELAY])
_TRUST = 0.4  # observations that a default counts as: one log that shows otherwise outweighs it
_USUAL = _TRUST * np.square(Spreads())
# Any wider, and one could stand in for the plant.
_WIDEST = np.array(Spreads(1e4, 1e3, 1e4, gain=0.5, delay=5.0, offset=2.0))
