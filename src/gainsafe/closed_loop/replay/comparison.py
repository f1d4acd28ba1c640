"""A logged input beside the controllers whose sum it should be."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gainsafe.closed_loop.replay.part import Part
from gainsafe.closed_loop.replay.swings import moved, moved_mask, regress, swings
from gainsafe.log import Array, Mask
from gainsafe.metrics.samples import median

OPENING = 15  # rows that show the rest level; the first few also hold the derivative's unknown past


@dataclass(frozen=True, eq=False)
class InputComparison:
    """The controllers that write one input, with that input as it was logged."""

    parts: tuple[Part, ...]
    logged: Array  # with no sample missing
    seen: Mask  # rows that were logged, away from gaps
    rebuilt: tuple[str, ...] = ()  # signals that the controllers read, and whose level is a guess

    @cached_property
    def exact(self) -> bool:
        """Whether the log has one row for each sample of every controller."""
        return all(part.clock.exact for part in self.parts)

    @cached_property
    def widths(self) -> tuple[int, ...]:
        """Time scales, in rows. Narrow ones need the very samples that the controller read."""
        if self.exact:
            return (1, 4, 16, 64)
        rows = max(1.0, max(part.clock.rows_per_tick for part in self.parts) / 4)
        return tuple(round(width * rows) for width in (6, 16, 48))

    @cached_property
    def limits(self) -> tuple[float, float]:
        return sum(part.limits[0] for part in self.parts), sum(part.limits[1] for part in self.parts)

    @cached_property
    def free(self) -> Mask:
        """The rows in which the input was seen within its limits."""
        return self.seen & self.within_limits(self.logged)

    @cached_property
    def response(self) -> Array:
        return np.sum([part.response for part in self.parts], axis=0)

    @cached_property
    def through_gains(self) -> Array:
        """The logged input, less the terms that are added past the gains."""
        return self.logged - np.sum([part.added for part in self.parts], axis=0)

    @cached_property
    def unknowns(self) -> Array:
        """Responses to what the log does not show: each rebuilt signal's level, then the state before it."""
        offsets = [
            np.sum([part.offset_response(name) for part in self.parts], axis=0) for name in self.rebuilt
        ]
        return np.vstack([*offsets, *(part.transients for part in self.parts)])

    def window(self, rows: slice) -> "InputComparison":
        """On some rows only, as if the log began there."""
        parts = tuple(part.window(rows) for part in self.parts)
        return replace(self, parts=parts, logged=self.logged[rows], seen=self.seen[rows])

    def put_back(self, rows: int) -> "InputComparison":
        """For an input that was logged this many rows late."""
        return replace(self, logged=moved(self.logged, rows), seen=moved_mask(self.seen, rows))

    def unlimited(self, factor: float) -> Array:
        """The input at this gain factor if no limit ever acted, from a rest level of zero."""
        return self.logged - self.through_gains + factor * self.response

    def within_limits(self, input: Array) -> Mask:
        low, high = self.limits
        margin = 1e-4 * (high - low) if np.isfinite(high - low) else 0.0  # a logger rounds the limit too
        return (input > low + margin) & (input < high - margin)

    def rests(self, rest: Array, factors: Array) -> list[Array]:
        """Each controller's share of a rest level: one that integrates takes all that is left."""
        holder = max(self.parts, key=lambda part: part.integrates)
        own = [factors * part.natural_rest * (part is not holder) for part in self.parts]
        return [x + (rest - sum(own)) * (part is holder) for x, part in zip(own, self.parts, strict=True)]

    def departures(self, factor: float, rest: float) -> Mask:
        """The rows in which any law would leave its linear response."""
        shares = zip(self.parts, self.rests(np.array(rest), np.array(factor)), strict=True)
        return np.sum([part.departures(factor, float(level)) for part, level in shares], axis=0) > 0

    def inputs(self, factors: Array, rests: Array, kinds: Sequence[str]) -> Array:
        """What the whole laws give, for each gain factor, rest level and anti-windup."""
        shares = zip(self.parts, self.rests(rests, factors), strict=True)
        return np.sum([part.inputs(factors, level, kinds) for part, level in shares], axis=0)

    def gain(self, target: Array, usable: Mask) -> tuple[float, float]:
        """How much of the linear response is in `target`, and the most that the remainder could add."""
        found = swings(np.vstack([target, self.response, self.unknowns]), self.widths, usable)
        if self.exact:
            return _slope(np.hstack(found))
        # Fast swings hold noise that the controller never saw, which biases a slope toward zero.
        enough = [x for x, width in zip(found, self.widths, strict=True) if x.shape[1] >= 3 * width]
        return _slope(enough[-1] if enough else found[0])

    def opening_rest(self, factor: float) -> float:
        """The rest level that the first rows imply; with no integral, all the free rows."""
        level = self.through_gains - factor * self.response
        if self.free.any() and not any(part.integrates for part in self.parts):
            return median(level[self.free])
        first = int(np.argmax(self.seen))
        count = int(np.argmin(np.append(self.free[first : first + OPENING], False)))
        return median(level[first : first + max(1, count)])


def _slope(found: Array) -> tuple[float, float]:
    """Of the first row on the second, beside the others; and the most that the remainder could add to it."""
    own = regress(found[1], found[2:])[1]
    if not np.linalg.norm(own) > 1e-6 * np.linalg.norm(found[1]):
        return 0.0, np.inf
    weights, left = regress(found[0], found[1:])
    return float(weights[0]), float(np.linalg.norm(left) / np.linalg.norm(own))
