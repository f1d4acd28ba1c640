"""SafeOpt without a grid: the same step on a cloud around the safe trials, refined around its choice."""

import numpy as np

from gainsafe.log import Array
from gainsafe.strategies.evolution import evolve
from gainsafe.strategies.safeopt.choice import SafeChoice, choose
from gainsafe.strategies.safeopt.domains import Cloud, scatter
from gainsafe.strategies.safeopt.problem import SafeOptProblem
from gainsafe.strategies.safeopt.safe_set import safe_set

_POINTS = 1000  # they stand in for the grid, whose unsafe points the test for an expander needs
_FINEST, _WIDEST = 1e-4, 5.0  # distances from a safe trial, in length scales
_SPREAD = 0.4  # of the first choice's distance from a safe trial: about the gap between the cloud's points
_ROUNDS, _POPULATION = 3, 130  # enough to reach the safe set's edge, at less than the cloud's own cost


def choose_anywhere(problem: SafeOptProblem) -> SafeChoice | None:
    """The next trial in continuous space, or None if no point is safe."""
    inputs, space, rng = problem.inputs, problem.evidence.space, problem.evidence.rng()
    anchors = np.unique(np.clip(problem.anchors, space.low, space.high), axis=0)
    centres = anchors[rng.integers(len(anchors), size=_POINTS)]
    # Most of the cloud lies at ordinary distances; the rest serves a start that is close to a limit.
    radii = _WIDEST * (_FINEST / _WIDEST) ** rng.beta(2, 3, size=_POINTS)
    clouds = [anchors, scatter(inputs, centres, radii, rng)]
    first = choose(problem, Cloud(inputs, np.vstack(clouds)))
    if first is None:
        return None
    scales = np.array([[model.scale] for model in problem.models.values()])

    def narrowness(values: Array) -> Array:
        """Whether a point is a maximiser or an expander depends on the others, so `choose` decides that."""
        clouds.append(values)
        safe, merit = safe_set(problem, Cloud(inputs, values)), np.zeros(len(values))
        merit[safe.indices] = -(safe.sd / scales).max(axis=0)
        return merit

    distance = max(problem.distance_from_safe(first.values), _FINEST)
    evolve(
        narrowness,
        first.values[None],
        spread=_SPREAD * distance / np.sqrt(len(space.names)),
        rounds=_ROUNDS,
        rng=rng,
        decode=inputs.from_length_scales,
        encode=inputs.in_length_scales,
        population=_POPULATION,
    )
    return choose(problem, Cloud(inputs, np.vstack(clouds)))
