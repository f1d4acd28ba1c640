"""The search for smooth problems: sequential quadratic programming in a trust region.

See Nocedal and Wright, Numerical Optimization, 2006, chapter 18. Many points cost little more to judge than
one, so each round tries several lengths of its step at once, with their finite differences.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gainsafe.log import Array
from gainsafe.strategies.least_distance import least_distance

# For rows of points: the cost in the first column, and then constraints, which are broken above zero.
SmoothProblem = Callable[[Array], Array]

_ROUNDS = 12  # and one more for each parameter
_FINALISTS = 4  # of the points that it passes through
_LENGTHS = np.array([[1.0], [0.5], [0.2], [0.06]])  # of a step. Even the least is taken, to learn from a kink
_GROWTH, _SHRINKING = 2.0, 0.4  # the most by which a round changes the reach
_DIFFERENCE = 0.007  # in search coordinates: far above the rounding of single precision
_STEEPEST = 100.0  # a steeper slope is the edge of stability
_MANY = 7  # parameters, from which only the winning length is worth its differences
_CURVATURE = 1.2  # that the cost is first taken to have, shared among the parameters
_CURVATURES = (1e-3, 1e5)  # the least and the most that it may learn; at a kink it would grow without end
_MARGIN = 0.001  # that a step aims to keep from each constraint, which is curved
_PRICES = (2.5, 60.0)  # the least and the most cost that a unit of violation is worth


class _Linearised(NamedTuple):
    point: Array
    values: Array  # the cost and the constraints
    slopes: Array  # (values, parameters)


def descend(
    problem: SmoothProblem,
    seeds: Array,
    low: Array,
    high: Array,
    *,
    reach: float,
    settled: float,
    before_round: Callable[[Array], None] = lambda point: None,
) -> Array:
    """The points that it passes through from the best seed, from the best down; then one step more.

    `reach` is the longest first move of any coordinate. It ends when a step promises less than `settled`.
    `before_round` sees where a step leads, and may have the problem append constraints.
    """
    count, price = seeds.shape[1], _PRICES[0]
    here, _ = _best_of(problem, seeds, price, high)
    curvature, path = _CURVATURE / count * np.eye(count), [here]
    for _ in range(_ROUNDS + count):
        box = np.maximum(low - here.point, -reach), np.minimum(high - here.point, reach)
        step, multipliers = _step(here, curvature, *box)
        price = max(1.3 * multipliers[1:].sum(), (price + _PRICES[0]) / 2)
        before, after = _merits(np.array([here.values, here.values + here.slopes @ step]), price)
        if before - after < settled:
            break
        before_round(here.point + step)
        there, won = _best_of(problem, here.point + _LENGTHS * step, price, high)
        reach = max(_GROWTH * _LENGTHS[won, 0] * abs(step).max(), reach * (_SHRINKING if won else 1))
        change = multipliers @ (there.slopes[: len(multipliers)] - here.slopes)
        curvature = _updated(curvature, there.point - here.point, change)
        path.append(there)
        here = there
    path.sort(key=lambda one: _merits(one.values[None], price)[0])
    return np.array([*(one.point for one in path[:_FINALISTS]), here.point + step])


def _merits(values: Array, price: float) -> Array:
    return values[:, 0] + price * values[:, 1:].max(axis=1, initial=0.0)


def _best_of(problem: SmoothProblem, points: Array, price: float, high: Array) -> tuple[_Linearised, int]:
    """The point of least merit, and its row."""
    count = points.shape[1]
    nudges = np.where(points + _DIFFERENCE > high, -_DIFFERENCE, _DIFFERENCE)
    around = points[:, None] + nudges[:, None] * np.eye(count)
    found = problem(np.concatenate([points, *around]) if count < _MANY else points)
    won = int(_merits(found[: len(points)], price).argmin())
    near = found[len(points) + won * count :][:count] if count < _MANY else problem(around[won])
    slopes = ((near - found[won]).T / nudges[won]).clip(-_STEEPEST, _STEEPEST)
    return _Linearised(points[won], found[won], slopes), won


def _step(here: _Linearised, curvature: Array, low: Array, high: Array) -> tuple[Array, Array]:
    """The best step within these bounds, and the weight of each value in the Lagrangian.

    One more unknown, s >= 0, relaxes every constraint at the highest price, so there always is a step.
    """
    most = here.values[1:] + abs(here.slopes[1:]) @ np.maximum(high, -low)
    count, near = len(low), 1 + np.flatnonzero(most > -_MARGIN)  # the constraints that a step could break
    normals = np.zeros((len(near) + 2 * count + 1, count + 1))
    normals[:-1, :-1] = np.concatenate([here.slopes[near], np.eye(count), -np.eye(count)])
    normals[: len(near), -1] = normals[-1, -1] = -1.0
    bounds = np.concatenate([-_MARGIN - here.values[near], high, -low, [0.0]])
    # With the unknowns as free + root @ z, the quadratic is half the square of z.
    root = np.zeros((count + 1, count + 1))
    root[:-1, :-1], root[-1, -1] = np.linalg.inv(np.linalg.cholesky(curvature)).T, 0.1
    free = -root @ (np.append(here.slopes[0], _PRICES[1]) @ root)
    z, weights = least_distance(normals @ root, bounds - normals @ free)
    multipliers = np.zeros(len(here.values))
    multipliers[0], multipliers[near] = 1.0, weights[: len(near)]
    return (free + root @ z)[:-1].clip(low, high), multipliers


def _updated(curvature: Array, step: Array, change: Array) -> Array:
    """BFGS, from the `change` of the slopes over a `step`, with Powell's damping to keep it positive."""
    expected = curvature @ step
    usual, seen = step @ expected + 1e-300, step @ change
    if seen < 0.2 * usual:
        change = expected + 0.8 * usual / (usual - seen) * (change - expected)
    learned = np.outer(change, change) / (step @ change + 1e-300) - np.outer(expected, expected) / usual
    values, axes = np.linalg.eigh(curvature + learned)
    return axes * values.clip(*_CURVATURES) @ axes.T
