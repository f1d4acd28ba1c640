"""One step of SafeOpt on a finite domain: the widest of the maximisers and the expanders."""

from dataclasses import dataclass

import numpy as np

from gainsafe.log import Array
from gainsafe.strategies.safeopt.domains import Domain, Indices, Mask, in_blocks
from gainsafe.strategies.safeopt.guards import Guard
from gainsafe.strategies.safeopt.problem import Problem

BLOCK = 2**15  # covariances at once: more would leave the processor's cache
NEIGHBOURS, FRINGE = 64, 1000  # unsafe points tried first for the widest candidate, and for the others
BATCHES = (128, 2048)  # candidates tested together: the widest, then the rest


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

    block = _block(len(problem.evidence.history))
    nearby = domain.narrow(may_be_safe, block)
    outside = np.ones(domain.size, dtype=bool)
    kept, found = [np.empty(0, dtype=np.intp)], [np.empty((2, len(problem.models), 0))]
    for indices in in_blocks(nearby, block):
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
        kept.append(indices[alive])
        found.append(moments[..., alive])
    indices = np.concatenate(kept)
    permitted = np.ones(len(indices), dtype=bool)
    for part in in_blocks(np.arange(len(indices)), 8 * block):
        permitted[part] = problem.permitted(domain.values(indices[part]))
    mean, sd = np.concatenate(found, axis=-1)[..., permitted]
    return SafeSet(indices[permitted], mean, sd, outside, nearby[outside[nearby]])


def _first_expander(guards: list[Guard], domain: Domain, safe: SafeSet, candidates: Indices) -> int | None:
    """Position of the first candidate that could, for every limit, lift some unsafe point over it."""
    if not guards or not len(candidates) or not safe.outside.any():
        return None
    # A nearby point usually proves an expander. Only a candidate that fails there needs the whole domain.
    widest, fringe = domain.points(candidates[:1]), domain.points(_thinned(safe.fringe, 10 * FRINGE))
    near = fringe[np.argsort(((fringe - widest) ** 2).sum(axis=1))[:NEIGHBOURS]]
    if all((guard.clearance_after(widest, near) >= 0).any() for guard in guards):
        return 0
    close, rest = _thinned(safe.fringe, FRINGE), safe.outside.copy()
    rest[close] = False
    first, later = np.split(np.arange(len(candidates)), [BATCHES[0]])
    for batch in [first, *in_blocks(later, BATCHES[1])]:
        trials = domain.points(candidates[batch])
        lifts = np.array([_lifts(guard, trials, domain, close) for guard in guards])
        earlier = np.cumsum(lifts.all(axis=0)) == 0
        for guard, lifted in zip(guards, lifts, strict=True):
            doubtful = earlier & ~lifted
            if doubtful.any():
                targets = _within_lift(guard, trials[doubtful], domain, rest)
                lifted[doubtful] = _lifts(guard, trials[doubtful], domain, targets)
            earlier &= lifted
        if lifts.all(axis=0).any():
            return int(batch[lifts.all(axis=0).argmax()])
    return None


def _lifts(guard: Guard, trials: Array, domain: Domain, targets: Indices) -> Mask:
    lifts = np.zeros(len(trials), dtype=bool)
    for indices in in_blocks(targets, _block(max(len(trials), len(guard.model.y)))):
        lifts[~lifts] = (guard.clearance_after(trials[~lifts], domain.points(indices)) >= 0).any(axis=1)
        if lifts.all():
            break
    return lifts


def _within_lift(guard: Guard, trials: Array, domain: Domain, among: Mask) -> Indices:
    def may_be_lifted(centres: Array, extent: Array) -> Mask:
        return np.asarray((guard.clearance_after(trials, centres, extent) >= 0).any(axis=0))

    return domain.narrow(may_be_lifted, _block(max(len(trials), len(guard.model.y))), among)


def _thinned(indices: Indices, most: int) -> Indices:
    return indices[:: len(indices) // most + 1]


def _block(columns: int) -> int:
    return max(BLOCK // max(columns, 8), 128)
