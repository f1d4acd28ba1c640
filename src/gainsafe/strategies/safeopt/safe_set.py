"""The safe set of a finite domain, with each model's posterior on it."""

from dataclasses import dataclass

import numpy as np

from gainsafe.log import Array, Indices, Mask
from gainsafe.strategies.safeopt.domains import Domain, block_size, in_blocks
from gainsafe.strategies.safeopt.problem import SafeOptProblem


@dataclass(frozen=True, eq=False)
class SafeSet:
    """The safe points. `mean` and `sd` have a row for each model, and a column for each of `indices`."""

    indices: Indices  # safe, and permitted by the cap
    mean: Array
    sd: Array
    outside: Mask  # over the whole domain: not safe
    fringe: Indices  # those of the outside that came close


def safe_set(problem: SafeOptProblem, domain: Domain) -> SafeSet:
    def may_be_safe(centres: Array, extent: Array) -> Mask:
        alive = np.ones(len(centres), dtype=bool)
        for constraint in problem.constraints:
            points = centres[alive]
            alive[alive] = constraint.clearance(points, constraint.model.gp.predict(points), extent) >= 0
        return alive

    block = block_size(len(problem.evidence.history))
    nearby = domain.narrow(may_be_safe, block)
    kept, found = [np.empty(0, dtype=np.intp)], [np.empty((2, len(problem.models), 0))]
    for part in in_blocks(nearby, block):
        safe, moments = _screen(problem, domain.points(part))
        kept.append(part[safe])
        found.append(moments)
    indices = np.concatenate(kept)
    outside = np.ones(domain.size, dtype=bool)
    outside[indices] = False
    permitted = np.ones(len(indices), dtype=bool)
    for part in in_blocks(np.arange(len(indices)), 8 * block):
        permitted[part] = problem.permitted(domain.values(indices[part]))
    mean, sd = np.concatenate(found, axis=-1)[..., permitted]
    return SafeSet(indices[permitted], mean, sd, outside, nearby[outside[nearby]])


def _screen(problem: SafeOptProblem, points: Array) -> tuple[Indices, Array]:
    """Which points are safe, and the mean and sd there. Each model sees only what those before it passed."""
    moments, alive = np.empty((2, len(problem.models), len(points))), np.arange(len(points))
    for row, model in reversed(list(enumerate(problem.models.values()))):  # the objective may have no limit
        posterior = model.gp.predict(points)
        moments[:, row, alive] = posterior.mean, posterior.sd
        clear = np.ones(len(alive), dtype=bool)
        for constraint in problem.constraints:
            if constraint.model is model:
                clear &= constraint.clearance(points, posterior) > 0
        alive, points = alive[clear], points[clear]
    return alive, moments[..., alive]
