"""Finds the gain factor, rest level and anti-windup with which the controllers give a logged input."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

import numpy as np

from gainsafe.closed_loop.replay.comparison import OPENING, InputComparison
from gainsafe.closed_loop.replay.swings import regress, swings, unexplained
from gainsafe.log import Array, Mask
from gainsafe.metrics.samples import median, runs

_MISMATCH = 0.12  # of the input's movement may stay unexplained; twice that if samples are missing
_LEVELS = 41  # rest levels tried at once; a second round among the nearest finds it to 0.1% of the range
_MATCHED = 0.005  # of the input's spread: an error this small is a logger's rounding
_SAME_FACTOR = 5e-4  # a smaller correction of the factor is not worth a second round
_FREE_TICKS = 400  # after a limit first acts: enough to show the factor and the anti-windup
_MOST_TICKS = 4000  # that are stepped with a batch of candidates, however long the input stays at its limit
_AS_GOOD = 2.0  # a kind of anti-windup stays possible if its error is within this factor of the least


@dataclass(frozen=True, eq=False)
class Fit:
    """The controllers' input at one gain factor and rest level, beside the logged one."""

    comparison: InputComparison
    factor: float
    rest: float
    replayed: Array
    anti_windups: frozenset[str] | None = None

    @cached_property
    def free(self) -> Mask:
        """The rows in which neither input is at a limit."""
        return self.comparison.free & self.comparison.within_limits(self.replayed)

    @cached_property
    def unknowns(self) -> Array:
        """The weight of each of the comparison's unknown responses."""
        given = self.comparison
        found = np.hstack(
            swings(np.vstack([given.logged - self.replayed, given.unknowns]), given.widths, self.free)
        )
        return regress(found[0], found[1:])[0]

    @cached_property
    def error(self) -> Array:
        """What is left of the logged input. Saturation hides the unknown responses, and may end them."""
        given = self.comparison
        error = given.logged - self.replayed
        less = error - self.unknowns @ given.unknowns
        less = np.where(self.free, less - median(less[self.free]), error) if self.free.any() else error
        return min(error, less, key=lambda one: float(np.var(one[given.seen])))

    @cached_property
    def size(self) -> float:
        """The error's standard deviation."""
        return float(np.std(self.error[self.comparison.seen]))

    @property
    def least_size(self) -> float:
        """The same with the factor at its least-squares value, so that laws can be compared closely."""
        seen = self.comparison.seen
        moved = self.free * (self.replayed - self.rest)
        return float(np.std(regress(self.error[seen], np.stack([moved[seen], np.ones(seen.sum())]))[1]))

    @cached_property
    def gain(self) -> tuple[float, float]:
        """What the error adds to the factor, and the doubt of that."""
        return self.comparison.gain(self.comparison.logged - self.replayed, self.free)

    @property
    def close(self) -> bool:
        """Whether little enough is left for the declaration to stand."""
        return self.unexplained <= _MISMATCH * (1 if self.comparison.exact else 2)

    @cached_property
    def unexplained(self) -> float:
        """The share of the input's movement that is missed, beyond noise and rounding."""
        given = self.comparison
        return unexplained(given.logged, self.error - self._slips, given.widths, given.seen)

    @property
    def _slips(self) -> Array | float:
        """The part of the error that is excused: a shift of the integral by one sample's worth a spell.

        Rounding may decide whether a spell of saturation lasts one sample more.
        """
        most = abs(self.factor) * sum(part.increment for part in self.comparison.parts)
        starts, _ = runs(self.free)
        if len(starts) < 2 or not most:
            return 0.0
        levels = np.add.reduceat(self.error * self.free, starts) / np.add.reduceat(1.0 * self.free, starts)
        slips = list(accumulate(levels.tolist(), lambda last, x: min(max(x, last - most), last + most)))
        slips[0] = 0.0 if abs(slips[0]) > most else slips[0]
        return self.free * np.repeat([0.0, *slips], np.diff([0, *starts, len(self.free)]))


def linear_fit(given: InputComparison) -> Fit:
    """The fit as if no limit ever acted."""
    factor, doubt = given.gain(given.through_gains, given.free)
    if not abs(factor) > doubt:
        factor = 1.0
    rest = given.opening_rest(factor)
    return Fit(given, factor, rest, rest + given.unlimited(factor))


def whole_fit(given: InputComparison) -> Fit:
    """The best fit of the whole laws. A long log is searched where a limit first acts, and then run once."""
    fit = linear_fit(given)
    nonlinear = given.departures(fit.factor, fit.rest) | (given.seen & ~given.free)
    if not nonlinear.any():
        return fit
    rows = _window(given, int(np.argmax(nonlinear)))
    if rows.stop - rows.start > len(given.seen) / 2:
        return _stepped_fit(given, fit.factor)
    found = _stepped_fit(given.window(rows), fit.factor)
    kinds, rest = sorted(found.anti_windups or [""]), fit.rest if rows.start else found.rest
    return _best_kinds({kind: _run(given, found.factor, rest, kind) for kind in kinds})


def _window(given: InputComparison, onset: int) -> slice:
    """From just before the row `onset`, until the input has been free for a while."""
    rows_per_tick = min(part.clock.rows_per_tick for part in given.parts)
    wanted, most = int(_FREE_TICKS * rows_per_tick), int(_MOST_TICKS * rows_per_tick)
    free = np.cumsum(given.free)
    stop = min(int(np.searchsorted(free, free[onset] + wanted)), onset + most)
    return slice(max(0, min(onset - wanted // 8, stop - wanted)), stop)


def _run(given: InputComparison, factor: float, rest: float, kind: str) -> Fit:
    """The whole laws over all of a log, in one case."""
    shares = zip(given.parts, given.rests(np.array(rest), np.array(factor)), strict=True)
    return Fit(
        given, factor, rest, np.sum([part.input(float(x), factor, kind) for part, x in shares], axis=0)
    )


def _stepped_fit(given: InputComparison, factor: float) -> Fit:
    """The best fit of the whole laws, and the kinds of anti-windup that do about as well.

    Saturation biases the linear fit's factor and may hide its rest level, so both are searched for.
    """
    kinds = tuple(dict.fromkeys(kind for part in given.parts for kind in part.anti_windups)) or ("",)
    reach = np.ptp(given.logged) + abs(factor * given.response).max()
    low, high = np.clip(given.limits, given.logged.min() - reach, given.logged.max() + reach)
    natural = np.clip(sum(part.natural_rest for part in given.parts), *given.limits)
    hidden = not given.free[given.seen][:OPENING].all()
    grid = np.linspace(low, high, _LEVELS * hidden)
    levels = np.append(natural, grid[np.argsort(abs(grid - natural))])
    fits = _best(given, {kind: ([1.0, factor], levels) for kind in kinds})
    best = min(fits.values(), key=lambda fit: fit.size)
    improvable = hidden or abs(best.gain[0]) > _SAME_FACTOR * abs(best.factor)
    if (improvable and best.size > _MATCHED / 10 * np.std(given.logged)) or (hidden and kinds[1:]):
        nearby = np.append(0.0, np.linspace(-1, 1, _LEVELS * hidden)) * (high - low) / (_LEVELS - 1)
        fits = _best(
            given, {kind: ([x.factor, x.factor + x.gain[0]], x.rest + nearby) for kind, x in fits.items()}
        )
    return _best_kinds(fits)


def _best_kinds(fits: dict[str, Fit]) -> Fit:
    """The best of a fit for each anti-windup, with the kinds that do about as well."""
    best = min(fits.values(), key=lambda fit: fit.size)
    allowed = _AS_GOOD * best.size + _MATCHED * np.std(best.comparison.logged)
    return replace(
        best, anti_windups=frozenset(k for k, x in fits.items() if k and x.size <= allowed) or None
    )


def _best(given: InputComparison, tried: dict[str, tuple[list[float], Array]]) -> dict[str, Fit]:
    """For each anti-windup, the best of its factors and levels: of equals the first, and plainest."""
    rows = [
        (kind, factor, rest)
        for kind, (factors, levels) in tried.items()
        for factor in dict.fromkeys(round(x, 9) for x in factors)
        for rest in (levels[0], given.opening_rest(factor), *levels[1:])
    ]
    kinds, factors, rests = map(np.array, zip(*rows, strict=True))
    replayed = given.inputs(factors, rests, kinds.tolist())
    costs = np.nan_to_num((replayed - given.logged) ** 2 @ given.seen, nan=np.inf)
    fits = {}
    for kind in tried:
        least = costs[kinds == kind].min() * (1 + 1e-6) + 1e-18 * (given.logged @ given.logged)
        best = int(np.argmax((kinds == kind) & (costs <= least)))
        fits[kind] = Fit(given, float(factors[best]), float(rests[best]), replayed[best])
    return fits
