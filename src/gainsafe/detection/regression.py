"""A PID's gains from its signals: a robust regression on swings, inside a search over the filters' times."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gainsafe.closed_loop.replay.clock import Clock
from gainsafe.closed_loop.replay.swings import Mask, regress, swings
from gainsafe.controllers.sections import divided
from gainsafe.log import Array, Log

# In parallel form with a backward sum. The last three act on the set-point alone: through the derivative's
# filter, directly, and on its rate.
TERMS = ("kp", "ki", "kd", "on_setpoint_rate", "feedforward", "rate_feedforward")
_WIDTHS = (1, 4, 16, 48)
_EXACT = 1e-6  # of the input's swings: a smaller error is the arithmetic's
_LONGEST = 0.1  # of the log; through a slower filter, any term looks like the next lower one
_OUTLIER = 4.0  # standard deviations, beyond which a swing is put down to a limit or a glitch


@dataclass(frozen=True)
class Acting:
    dt: float
    gains: Mapping[str, float]  # by the names in TERMS
    doubts: Mapping[str, float]  # how far each may be off, in its own units
    lags: Mapping[str, float]  # each filter's time in seconds, by its place; "own" is the derivative's
    delay: int  # rows by which the input was logged late
    integral: Array  # what the other terms leave of the input, away from its limits
    needed: bool = True  # false if the log is explained as well with a filter less

    def shows(self, term: str) -> bool:
        return abs(self.gains[term]) > 2 * self.doubts[term]


@dataclass(frozen=True, eq=False)
class Regression:
    """Filter times are in samples."""

    log: Log
    input: Array
    usable: Mask
    clock: Clock
    rate_feedforward: bool
    delay: int  # rows by which `input` has been put back
    derivative_weight: float | None = None  # the set-point's, where it is held at 0 or 1
    feedforward: bool = True  # whether the set-point may act apart from the error
    weights: Array | float = 1.0  # of each swing

    @cached_property
    def widths(self) -> list[int]:
        return [round(width * max(1.0, self.clock.rows_per_tick)) for width in _WIDTHS]

    @cached_property
    def signals(self) -> Array:
        return np.array(
            [self.clock.read(x) - self.log.output[0] for x in (self.log.setpoint, self.log.output)]
        )

    @cached_property
    def targets(self) -> list[Array]:
        return [found[0] for found in swings(self.input[None], self.widths, self.usable)]

    @property
    def enough(self) -> bool:
        return len(self.targets[0]) >= 5 * len(TERMS) * self.clock.rows_per_tick and bool(
            self.targets[0].any()
        )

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
        error, ticks = setpoint - output, np.arange(len(output))
        rates = through(
            rate(np.array([-output, setpoint * (not self.rate_feedforward)])), "own", "derivative"
        )
        transients = [(lag / (1 + lag)) ** ticks for lag in lags.values()]
        if self.derivative_weight is not None:
            rates = np.array([rates[0] + self.derivative_weight * rates[1], 0 * rates[1]])
        ahead = [setpoint * self.feedforward, rate(target) * self.rate_feedforward]
        return self.clock.write(
            np.vstack([error, np.cumsum(error) * self.clock.dt, rates, *ahead, *transients])
        )

    def swings(self, signals: Array) -> Array:
        return np.hstack(swings(signals, self.widths, self.usable))

    def left(self, lags: Mapping[str, float]) -> Array:
        target = np.concatenate(self.targets) * self.weights
        return regress(target, self.swings(self.terms(lags)) * self.weights)[1] / np.linalg.norm(target)

    def errors(self, lags: Mapping[str, float]) -> Array:
        target, columns = np.concatenate(self.targets), self.swings(self.terms(lags))
        return target - regress(target * self.weights, columns * self.weights)[0] @ columns

    def spreads(self, errors: Array) -> Array:
        """For each swing, the usual error at its time scale."""
        parts = np.split(abs(errors), np.cumsum([len(x) for x in self.targets[:-1]]))
        floor = _EXACT * np.std(np.concatenate(self.targets))
        return np.concatenate([np.full(len(x), 1.5 * np.quantile(x, 0.6) + floor) for x in parts if len(x)])

    def reweighted(self, lags: Mapping[str, float]) -> "Regression":
        """Each time scale by its own error, and outliers by next to nothing."""
        target, columns = np.concatenate(self.targets), self.swings(self.terms(lags))
        weights = self.weights * np.ones(len(target))
        for _ in range(4):
            left = target - regress(target * weights, columns * weights)[0] @ columns
            spreads = self.spreads(left)
            weights = 1 / spreads / np.sqrt(1 + (left / (_OUTLIER * spreads)) ** 2)
        return replace(self, weights=weights)

    def searched(self, lags: Mapping[str, float]) -> dict[str, float]:
        from scipy.optimize import least_squares

        def named(values: Array) -> dict[str, float]:
            return dict(zip(lags, np.expm1(values).tolist(), strict=True))

        start, most = np.log1p([*lags.values()]), np.log1p(_LONGEST * len(self.clock.rows))
        found = least_squares(
            lambda x: self.left(named(x)),
            np.clip(start, 1e-3, 0.99 * most),
            bounds=(0, most),
            gtol=1e-14,
            ftol=1e-3,
            xtol=1e-5,
            max_nfev=10,
        )
        return named(found.x)

    def acting(self, lags: Mapping[str, float]) -> Acting:
        terms, target = self.terms(lags), np.concatenate(self.targets) * self.weights
        gains, left = regress(target, self.swings(terms) * self.weights)
        slopes = [gains @ (self.terms({**lags, place: lag * 1.001}) - terms) for place, lag in lags.items()]
        columns = self.swings(np.vstack([terms, *slopes])) * self.weights
        size = np.linalg.norm(left) + _EXACT * np.linalg.norm(target)
        doubts = []
        for k, value in enumerate(gains[: len(TERMS)]):
            most = size / (np.linalg.norm(regress(columns[k], np.delete(columns, k, axis=0))[1]) or np.nan)
            # Four standard errors, if one swing in four is independent; and the bias from noise in the term.
            chance = 4 * (4 * self.clock.rows_per_tick / len(left)) ** 0.5
            doubts.append(
                np.nan_to_num(most * (chance + min(most / abs(value or 1e-300), 1) / 2), nan=np.inf)
            )
        others = gains * (np.arange(len(gains)) != TERMS.index("ki")) * (np.arange(len(gains)) < len(TERMS))
        if self.derivative_weight is not None:
            held = TERMS.index("on_setpoint_rate")
            gains[held], doubts[held] = self.derivative_weight * gains[TERMS.index("kd")], 0.0
        return Acting(
            self.clock.dt,
            dict(zip(TERMS, gains.tolist(), strict=False)),
            dict(zip(TERMS, map(float, doubts), strict=True)),
            {place: lag * self.clock.dt for place, lag in lags.items()},
            self.delay,
            (self.input - others @ terms)[self.usable],
        )
