"""SafeOpt without a grid: the same step on a cloud around the safe trials, refined around its choice."""

import numpy as np

from gainsafe.strategies.safeopt.choice import Choice, choose
from gainsafe.strategies.safeopt.domains import Cloud, scatter
from gainsafe.strategies.safeopt.problem import Problem

POINTS = 1000
FINEST, WIDEST = 1e-4, 5.0  # distances from a safe trial, in length scales
REFINEMENTS = (0.5, 0.15)  # as shares of the last choice's distance from the nearest safe trial
REFINING_POINTS = 200


def choose_anywhere(problem: Problem) -> Choice | None:
    inputs, space, rng = problem.inputs, problem.evidence.space, problem.evidence.rng()
    anchors = np.unique(np.clip(problem.anchors, space.low, space.high), axis=0)
    centres = anchors[rng.integers(len(anchors), size=POINTS)]
    # Most of the cloud lies at ordinary distances; the rest serves a start that is close to a limit.
    radii = WIDEST * (FINEST / WIDEST) ** rng.beta(2, 3, size=POINTS)
    rows = np.vstack([anchors, scatter(inputs, centres, radii, rng)])
    choice = choose(problem, Cloud(inputs, rows))
    for share in REFINEMENTS:
        if choice is None:
            break
        radii = share * problem.distance_from_safe(choice.values) * rng.uniform(0.2, 1.5, REFINING_POINTS)
        rows = np.vstack([rows, scatter(inputs, np.tile(choice.values, (REFINING_POINTS, 1)), radii, rng)])
        choice = choose(problem, Cloud(inputs, rows))
    return choice
