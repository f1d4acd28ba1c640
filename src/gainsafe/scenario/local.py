"""A local minimum of the cost under a few constraints: equation (10) of the paper.

The result is a deterministic function of the arguments, which the risk bounds require.
Small problems go to SLSQP. Its steps cost O(parameters³), so large ones go to an augmented Lagrangian.
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import Bounds, minimize, nnls

from gainsafe.log import Array

SMALL = 40  # parameters
TOLERANCE_SMALL, TOLERANCE_LARGE = 1e-7, 5e-3  # converged: a restart lowers the cost by less than this share
STRIDE = 0.3  # of a large problem's parameters, in one search
SCATTERED_STARTS = 5


class Iterate(NamedTuple):
    """The cost and the constraints at one set of parameters, with their derivatives."""

    theta: Array
    cost: float
    gradient: Array
    values: Array  # of the constraints; infinity where one is not a number
    jacobian: Array

    @property
    def feasible(self) -> bool:
        return bool(np.isfinite(self.cost) and self.values.max() <= 0)


class Minimum(NamedTuple):
    point: Iterate
    converged: bool


@dataclass(frozen=True)
class Subproblem:
    """The problem with only the picked scenarios, within bounds."""

    at: Callable[[Array], Iterate]
    low: Array
    high: Array

    def clipped(self, theta: Array) -> Iterate:
        return self.at(np.clip(theta, self.low, self.high))


def minimum(problem: Subproblem, warm: Array, start: Array, iterations: int) -> Minimum:
    """Searches from `warm` and then, until a search ends feasible, from `start` and points around it.

    If none does, the result is the least violated point found.
    """
    failures = []
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Values in x were outside bounds")
        for theta in _starts(problem, warm, start):
            found = Minimum(_restored(problem, problem.at(theta)), False)
            if np.isfinite(found.point.values.max()):  # no slope leads out of a NaN
                found = (_descended if len(theta) <= SMALL else _stepped)(problem, found.point, iterations)
            if found.point.feasible:
                return found
            failures.append(found)
    return min(failures, key=lambda found: found.point.values.max())


def _starts(problem: Subproblem, warm: Array, start: Array) -> Iterator[Array]:
    yield warm
    yield start  # the last solution may sit where a constraint is flat, such as a squared amplitude of zero
    rng = np.random.default_rng(0)
    for spread in np.geomspace(0.3, 30, SCATTERED_STARTS if len(start) <= SMALL else 1):
        reach = spread * _unit(start)
        step = rng.uniform(-1, 1, len(start))
        for side in (step, -step):
            room = np.where(side > 0, problem.high - start, start - problem.low)
            yield start + side * np.minimum(reach, room)


def _descended(problem: Subproblem, first: Iterate, iterations: int) -> Minimum:
    """Two runs of SLSQP: with one scale for all parameters, then with a scale for each."""
    patience = iterations if first.feasible else min(iterations, 15)  # most such searches are hopeless
    point = _better(first, _restored(problem, _slsqp(problem, first, _unit(first.theta), patience)))
    if not point.feasible:
        return Minimum(point, False)
    own = np.maximum(abs(point.theta), 1e-4 * (abs(point.theta).max() or 1))
    point = _better(point, _restored(problem, _slsqp(problem, point, own, iterations)))
    return Minimum(point, _settled(first, point, TOLERANCE_SMALL))


def _stepped(problem: Subproblem, first: Iterate, iterations: int) -> Minimum:
    """One short augmented-Lagrangian step. With no bound on it, many parameters overfit the few picks."""
    reach = STRIDE * np.maximum(abs(first.theta), 1)
    near = replace(
        problem,
        low=np.maximum(problem.low, first.theta - reach),
        high=np.minimum(problem.high, first.theta + reach),
    )
    point = _better(first, _restored(problem, _augmented(near, first, max(iterations // 10, 1))))
    return Minimum(point, _settled(first, point, TOLERANCE_LARGE))


def _settled(before: Iterate, after: Iterate, tolerance: float) -> bool:
    """Whether a new search gained next to nothing. A solver's own verdict is unreliable at a kink."""
    size = max(abs(after.cost), 1e-3 * abs(float(after.gradient @ after.theta)))
    return before.feasible and before.cost - after.cost <= tolerance * size


def _better(a: Iterate, b: Iterate) -> Iterate:
    return min(a, b, key=lambda point: (0, point.cost) if point.feasible else (1, point.values.max()))


def _unit(theta: Array) -> float:
    return max(float(abs(theta).max()), 1.0)


def _scales(problem: Subproblem, point: Iterate, unit: float | Array) -> tuple[float, Array]:
    """How much the cost and each constraint change when the parameters move by `unit`."""
    nearby = problem.clipped(point.theta + 0.1 * unit)
    cost = max(np.linalg.norm(p.gradient * unit) for p in (point, nearby))
    rows = np.maximum(*(np.linalg.norm(p.jacobian * unit, axis=1) for p in (point, nearby)))
    return float(cost) or 1.0, np.where(rows > 0, rows, 1.0)


def _slsqp(problem: Subproblem, point: Iterate, unit: float | Array, iterations: int) -> Iterate:
    cost_scale, rows = _scales(problem, point, unit)

    def at(step: Array) -> Iterate:
        return problem.clipped(point.theta + unit * np.nan_to_num(step))

    inequalities: Any = {
        "type": "ineq",
        "fun": lambda step: -np.minimum(at(step).values / rows, 1e12),
        "jac": lambda step: -at(step).jacobian * unit / rows[:, None],
    }
    options: Any = {"maxiter": iterations, "ftol": 1e-12}

    def cost(step: Array) -> tuple[float, Array]:
        return at(step).cost / cost_scale, at(step).gradient * unit / cost_scale

    found = minimize(
        cost,
        np.zeros_like(point.theta),
        jac=True,
        method="SLSQP",
        bounds=Bounds((problem.low - point.theta) / unit, (problem.high - point.theta) / unit),
        constraints=inequalities,
        options=options,
    )
    return at(found.x)


def _augmented(problem: Subproblem, point: Iterate, iterations: int) -> Iterate:
    unit = max(float(np.median(abs(point.theta))), 1.0)
    cost_scale, rows = _scales(problem, point, unit)
    multipliers, penalty = np.zeros(len(rows)), 10.0
    if (active := point.values / rows > -0.03).any():
        normals = point.jacobian[active] / rows[active, None]
        multipliers[active] = nnls(normals.T, -point.gradient / cost_scale, maxiter=100 * len(rows))[0]

    decade = 10.0 ** np.floor(np.log10(unit))  # L-BFGS-B's first step suits variables of order one

    def lagrangian(scaled: Array) -> tuple[float, Array]:
        here = problem.at(decade * scaled)
        force = np.maximum(multipliers + penalty * np.minimum(here.values / rows, 1e12), 0)
        value = here.cost / cost_scale + force @ force / (2 * penalty)
        return value, decade * (here.gradient / cost_scale + (force / rows) @ here.jacobian)

    options: Any = {"maxiter": iterations, "ftol": 1e-7, "gtol": 0}
    bounds = Bounds(problem.low / decade, problem.high / decade)
    for _ in range(4):
        found = minimize(
            lagrangian, point.theta / decade, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        )
        point = problem.clipped(decade * found.x)
        multipliers = np.maximum(multipliers + penalty * np.minimum(point.values / rows, 1e12), 0)
        penalty *= 3
    return point


def _restored(problem: Subproblem, point: Iterate) -> Iterate:
    """Newton steps to just inside every constraint, so that rounding cannot leave one violated."""
    best = point
    for attempt in range(30):
        norms = np.linalg.norm(point.jacobian, axis=1)
        live = (norms > 0) & np.isfinite(norms) & np.isfinite(point.values)
        normals, outside = point.jacobian[live] / norms[live, None], point.values[live] / norms[live]
        margin = 1e-12 * (abs(normals) @ abs(point.theta)) + 1e-150
        if not np.any(outside > -margin):
            return _better(point, best) if not point.feasible else point
        step = _shortest_step(problem, point.theta, normals, outside + 2 * 1.5**attempt * margin)
        # Newton's step overshoots an exponential by far, so the first steps are short.
        reach = np.max(abs(step) / np.maximum(abs(point.theta), 1)) / (0.2 * 1.25**attempt)
        if not 0 < reach < np.inf:
            break
        point = problem.clipped(point.theta + step / max(reach, 1))
        best = _better(point, best)
    return best


def _shortest_step(problem: Subproblem, theta: Array, normals: Array, outside: Array) -> Array:
    """The least p with normals @ p ≤ -outside that leaves no bound it is on, by its dual; else zero."""
    identity = np.eye(len(theta))
    size = outside.max()
    near = outside > -1e6 * size
    walls = np.vstack([normals[near], -identity[theta <= problem.low], identity[theta >= problem.high]])
    matrix = np.vstack([-walls.T, np.pad(outside[near] / size, (0, len(walls) - near.sum()))])
    target = np.append(np.zeros(len(theta)), 1.0)
    residual = matrix @ nnls(matrix, target, maxiter=100 * len(walls))[0] - target
    return -size * residual[:-1] / residual[-1] if residual[-1] < -1e-10 else np.zeros(len(theta))
