"""Finds the first of many candidates that could enlarge the safe set."""

import numpy as np

from gainsafe.log import Array, Indices, Mask
from gainsafe.strategies.safeopt.constraints import Constraint
from gainsafe.strategies.safeopt.domains import Domain, block_size, in_blocks
from gainsafe.strategies.safeopt.safe_set import SafeSet

NEIGHBOURS, FRINGE = 64, 1000  # unsafe points tried first for the widest candidate, and for the others
BATCHES = (128, 2048)  # candidates tested together: the widest, then the rest


def first_expander(
    constraints: list[Constraint], domain: Domain, safe: SafeSet, candidates: Indices
) -> int | None:
    """Position of the first candidate that could, for every limit, lift some unsafe point over it."""
    if not constraints or not len(candidates) or not safe.outside.any():
        return None
    # A nearby point usually proves an expander. Only a candidate that fails there needs the whole domain.
    widest, fringe = domain.points(candidates[:1]), domain.points(_thinned(safe.fringe, 10 * FRINGE))
    near = fringe[np.argsort(((fringe - widest) ** 2).sum(axis=1))[:NEIGHBOURS]]
    if all((constraint.clearance_after(widest, near) >= 0).any() for constraint in constraints):
        return 0
    close, rest = _thinned(safe.fringe, FRINGE), safe.outside.copy()
    rest[close] = False
    first, later = np.split(np.arange(len(candidates)), [BATCHES[0]])
    for batch in [first, *in_blocks(later, BATCHES[1])]:
        trials = domain.points(candidates[batch])
        lifts = np.array([_lifts(constraint, trials, domain, close) for constraint in constraints])
        earlier = np.cumsum(lifts.all(axis=0)) == 0
        for constraint, lifted in zip(constraints, lifts, strict=True):
            doubtful = earlier & ~lifted
            if doubtful.any():
                targets = _within_lift(constraint, trials[doubtful], domain, rest)
                lifted[doubtful] = _lifts(constraint, trials[doubtful], domain, targets)
            earlier &= lifted
        if lifts.all(axis=0).any():
            return int(batch[lifts.all(axis=0).argmax()])
    return None


def _lifts(constraint: Constraint, trials: Array, domain: Domain, targets: Indices) -> Mask:
    lifts = np.zeros(len(trials), dtype=bool)
    for indices in in_blocks(targets, block_size(max(len(trials), len(constraint.model.y)))):
        lifts[~lifts] = (constraint.clearance_after(trials[~lifts], domain.points(indices)) >= 0).any(axis=1)
        if lifts.all():
            break
    return lifts


def _within_lift(constraint: Constraint, trials: Array, domain: Domain, among: Mask) -> Indices:
    def may_be_lifted(centres: Array, extent: Array) -> Mask:
        return np.asarray((constraint.clearance_after(trials, centres, extent) >= 0).any(axis=0))

    return domain.narrow(may_be_lifted, block_size(max(len(trials), len(constraint.model.y))), among)


def _thinned(indices: Indices, most: int) -> Indices:
    return indices[:: len(indices) // most + 1]
