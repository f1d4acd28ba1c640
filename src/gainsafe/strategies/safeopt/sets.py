"""One step of SafeOpt on a finite domain: the widest of the maximisers and the expanders."""

from dataclasses import dataclass

import numpy as np

from gainsafe.log import Array
from gainsafe.strategies.safeopt.domains import BLOCK, Domain, Indices, Mask, in_blocks
from gainsafe.strategies.safeopt.guards import Guard
from gainsafe.strategies.safeopt.problem import Problem

NEIGHBOURS = 64  # unsafe points on which the widest candidate is tried before any search
FIRST_BATCH, LARGEST_BATCH = 16, 1024  # candidates tested together


@dataclass(frozen=True, eq=False)
class SafeSet:
    """`mean` and `sd` have a row for each model, and a column for each of `indices`."""

    indices: Indices  # safe, and permitted by the cap
    mean: Array
    sd: Array
    outside: Mask  # over the whole domain: not safe
    fringe: Indices  # those of the outside that came close


@dataclass(frozen=True, eq=False)
class Choice:
    values: Array
    sd: Array  # of each model there
    expander: bool
    safe: Indices


def choose(problem: Problem, domain: Domain) -> Choice | None:
    """None if no point is safe."""
    safe = safe_set(problem, domain)
    if not len(safe.indices):
        return None
    models = list(problem.models.values())
    sd = safe.sd
    if problem.evidence.pending:
        sd = np.array([problem.expecting(model).predict(domain.points(safe.indices)).sd for model in models])
    scale, unit, threshold = np.array([(m.scale, m.unit, m.threshold) for m in models]).T[..., None]
    width = (sd / scale).max(axis=0)

    value = safe.mean[0] if problem.evidence.maximize else -safe.mean[0]
    maximisers = value + problem.beta * safe.sd[0] >= (value - problem.beta * safe.sd[0]).max()
    chosen = np.flatnonzero(maximisers)[width[maximisers].argmax()]

    # Only an expander that is wider than the maximisers can be chosen, so the widest are tested first.
    # As in safeopt 0.16, the bar is the objective's width, and the order is in the user's own units.
    wide = ~maximisers & (width > sd[0, maximisers].max() / scale[0]) & (2 * sd > threshold).any(axis=0)
    candidates = np.flatnonzero(wide)
    candidates = candidates[np.argsort(-(sd[:, candidates] / unit).max(axis=0))]
    candidates = candidates[: np.flatnonzero(width[candidates] > width[chosen]).max(initial=-1) + 1]
    first = _first_expander(problem.guards, domain, safe, safe.indices[candidates])
    expander = first is not None and bool(width[candidates[first]] > width[chosen])
    if expander:
        chosen = candidates[first]
    return Choice(domain.values(safe.indices[[chosen]])[0], sd[:, chosen], expander, safe.indices)


def safe_set(problem: Problem, domain: Domain) -> SafeSet:
    def may_be_safe(centres: Array, extent: Array) -> Mask:
        alive = np.ones(len(centres), dtype=bool)
        for guard in problem.guards:
            points = centres[alive]
            alive[alive] = guard.clearance(points, guard.model.gp.predict(points), extent) >= 0
        return alive

    nearby = domain.narrow(may_be_safe)
    outside = np.ones(domain.size, dtype=bool)
    kept, found = [np.empty(0, dtype=np.intp)], [np.empty((2, len(problem.models), 0))]
    for indices in in_blocks(nearby):
        points = domain.points(indices)
        moments = np.empty((2, len(problem.models), len(indices)))
        alive = np.arange(len(indices))
        # A model is evaluated only where those before it found no fault; one with no limit goes last.
        guarded = {guard.model for guard in problem.guards}
        for row, model in sorted(enumerate(problem.models.values()), key=lambda pair: pair[1] not in guarded):
            posterior = model.gp.predict(points)
            moments[:, row, alive] = posterior.mean, posterior.sd
            clear = np.ones(len(alive), dtype=bool)
            for guard in problem.guards:
                if guard.model is model:
                    clear &= guard.clearance(points, posterior) > 0
            alive, points = alive[clear], points[clear]
        outside[indices[alive]] = False
        alive = alive[problem.permitted(domain.values(indices[alive]))]
        kept.append(indices[alive])
        found.append(moments[..., alive])
    mean, sd = np.concatenate(found, axis=-1)
    return SafeSet(np.concatenate(kept), mean, sd, outside, nearby[outside[nearby]])


def _first_expander(guards: list[Guard], domain: Domain, safe: SafeSet, candidates: Indices) -> int | None:
    """Position of the first candidate that could, for every limit, lift some unsafe point over it."""
    if not guards or not len(candidates):
        return None
    if len(safe.fringe) > NEIGHBOURS:
        widest, fringe = (
            domain.points(candidates[:1]),
            domain.points(safe.fringe[:: -(-len(safe.fringe) // 20_000)]),
        )
        near = fringe[np.argpartition(((fringe - widest) ** 2).sum(axis=1), NEIGHBOURS)[:NEIGHBOURS]]
        if all((guard.clearance_after(widest, near) >= 0).any() for guard in guards):
            return 0
    start, size = 0, FIRST_BATCH
    while start < len(candidates):
        passed = np.arange(start, min(start + size, len(candidates)))
        for guard in guards:
            if len(passed):
                passed = passed[_expand(guard, domain, safe.outside, domain.points(candidates[passed]))]
        if len(passed):
            return int(passed[0])
        start, size = start + size, min(8 * size, LARGEST_BATCH)
    return None


def _expand(guard: Guard, domain: Domain, outside: Mask, trials: Array) -> Mask:
    rows = min(BLOCK, 16 * BLOCK // len(trials))

    def may_be_lifted(centres: Array, extent: Array) -> Mask:
        parts = in_blocks(np.arange(len(centres)), rows)
        return np.concatenate(
            [(guard.clearance_after(trials, centres[part], extent) >= 0).any(axis=0) for part in parts]
        )

    expands = np.zeros(len(trials), dtype=bool)
    for indices in in_blocks(domain.narrow(may_be_lifted, outside), rows):
        expands[~expands] = (guard.clearance_after(trials[~expands], domain.points(indices)) >= 0).any(axis=1)
        if expands.all():
            break
    return expands
