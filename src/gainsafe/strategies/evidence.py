"""What a strategy is given, and what it returns."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from gainsafe.controllers.wiring import Wiring
from gainsafe.log import Array
from gainsafe.signals import Recording
from gainsafe.space import Params, Space
from gainsafe.strategies.safeopt_options import SafeOptOptions
from gainsafe.trial import Interval, Progress

PEAK_SENSITIVITY = "peak_sensitivity"  # a limit that the plant model judges, since no log shows it
DEFAULT_PEAK_SENSITIVITY = 2.0  # the usual robustness bound: a gain margin of 2 and a phase margin of 29°
FRAGILE = 1.15  # times a limit on peak sensitivity: past it by more than a model's usual error


@dataclass(frozen=True)
class Limit:
    """One bound in the metric's own units; a ratio is already multiplied by the start's value."""

    metric: str
    bound: float
    upper: bool

    def margin(self, value: float | Array) -> float | Array:
        """Distance from the bound; zero or more keeps the limit."""
        return self.bound - value if self.upper else value - self.bound


@dataclass(frozen=True)
class Observation:
    """A trial that was run. An aborted or unstable one is not safe, and has no metrics."""

    number: int
    params: Params
    safe: bool  # it kept every limit
    metrics: Mapping[str, float] = field(default_factory=dict)  # finite; one with no value is absent
    noise: Mapping[str, float] = field(default_factory=dict)  # a metric's sd, where its log shows it
    told: frozenset[str] = frozenset()  # metrics given as numbers, not measured from the log
    recording: Callable[[], Recording] | None = None  # reads it; each call gives the same object
    incomplete: frozenset[str] = frozenset()  # metrics that its log bounds only from below
    predicted: Mapping[str, Interval] = field(default_factory=dict)
    origin: str = "added"
    context: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Evidence:
    """Only a strategy that models the plant is asked to propose with no safe trial, or no scaled space."""

    space: Space
    objective: str
    maximize: bool
    limits: tuple[Limit, ...]
    history: tuple[Observation, ...]  # in order of number, without discarded trials
    seed: int = 0
    pending: tuple[Params, ...] = ()  # running elsewhere: not worth repeating, and no proof of safety
    wiring: Wiring = Wiring()
    # Recordings that support no gains, but still show the plant: manual tests, and runs with other gains.
    tests: tuple[Callable[[], Recording], ...] = ()
    conditions: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # declared (low, high)
    context: Mapping[str, float] = field(default_factory=dict)  # the conditions of this ask
    prior: tuple[Observation, ...] = ()  # from a simulation: a guide, and no proof of safety
    safeopt: SafeOptOptions | None = None

    def rng(self) -> np.random.Generator:
        """The same stream whenever the record is the same."""
        return np.random.default_rng([self.seed, len(self.history), len(self.pending)])


@dataclass(frozen=True)
class Proposal:
    """`params` lie within `space.reach` of a safe observation."""

    params: Params
    strategy: str  # the one that chose them, after any hand-over
    predicted: Mapping[str, Interval] = field(default_factory=dict)
    progress: Progress = "searching"
    notes: tuple[str, ...] = ()
    test: Recording | None = None  # set-points that would show what the logs have not, if that holds it back


@dataclass(frozen=True)
class Forecast:
    """One metric at many points, with its central 95% interval."""

    mean: Array
    low: Array
    high: Array

    def at(self, index: int) -> Interval:
        return Interval(float(self.mean[index]), float(self.low[index]), float(self.high[index]))


@dataclass(frozen=True)
class Overview:
    """A model of the plant's quick look at many points."""

    risk: Array  # of instability, or of breaking a limit that the spec states
    objective: Array
    peak_sensitivity: Array


@dataclass(frozen=True)
class Verification:
    """Gains checked on plants that were drawn afresh, and so played no part in choosing them."""

    scenarios: int
    failures: int  # the scenarios on which the gains were unstable or broke a limit
    risk_bound: float  # the chance of such a failure is at most this
    confidence: float  # in that bound
