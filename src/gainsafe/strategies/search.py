"""The searches over candidates: a small evolution strategy, and gradients for many smooth parameters."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache

import numpy as np

from gainsafe.log import Array

_PER_PARAMETER = 10  # candidates a round: enough that the best fifth spans every direction
_SURVIVORS = 3  # carried into the next round, so that the best is never lost
_MEMORY = 0.15  # share of the last round's spread that is kept, so that no direction collapses
_DIFFERENCE = 0.005  # in search coordinates: far above the rounding of single precision
_PATIENCE = 10  # points without a better one; a descent that is under way finds one in every two or three
_ITERATIONS, _SETTLED = 20, 2e-3  # at most, and the change of cost, or violation, at which they end sooner


def evolve(
    merit: Callable[[Array], Array],
    seeds: Array,
    *,
    spread: float,
    rounds: int,
    rng: np.random.Generator,
    decode: Callable[[Array], Array],
    encode: Callable[[Array], Array] = lambda points: points,
    columns: Sequence[int] | None = None,
    population: int | None = None,
    worthwhile: float = np.inf,
    after_round: Callable[[Array], None] = lambda best: None,
) -> Array:
    """The last round's candidates as rows, from the lowest merit up. It starts around the first seed.

    `decode` turns points in search coordinates into allowed candidates, and `encode` turns them back.
    Only `columns` change. Each round spreads as the best fifth of the last one did. It goes on past
    `rounds`, to three times as many, while a round lowers the merit by more than `worthwhile`.
    """
    columns = list(range(seeds.shape[1]) if columns is None else columns)
    count = population or _PER_PARAMETER * (len(columns) + 1)
    ranked, centre, root = seeds, encode(seeds[0]), spread * np.eye(len(columns))
    weights = np.log(count // 5 + 1) - np.log(np.arange(1, count // 5 + 1))
    weights /= weights.sum()
    for number in range(1, 3 * rounds + 1):
        moves = rng.standard_normal((count // 2, len(columns))) @ root.T
        points = np.tile(centre, (2 * len(moves), 1))
        points[:, columns] += np.vstack([moves, -moves])
        pool = np.vstack([ranked[:_SURVIVORS], decode(points)])
        merits = merit(pool)
        ranked = pool[np.argsort(merits, kind="stable")]
        after_round(ranked[0])
        if number >= rounds and not merits[0] - merits.min() > worthwhile:
            break
        steps = encode(ranked[: len(weights)]) - centre
        centre = centre + weights @ steps
        covariance = steps[:, columns].T * weights @ steps[:, columns]
        root = np.linalg.cholesky((1 - _MEMORY) * covariance + _MEMORY * root @ root.T)
    return ranked


class _Stalled(Exception):
    """A descent has stopped finding better points."""


def descend(
    problem: Callable[[Array], tuple[Array, Array]], start: Array, low: Array, high: Array, *, penalty: float
) -> Array:
    """The points that SLSQP tries on its way to the least cost within these bounds, from the best down.

    `problem` gives the costs of rows of points, and their constraints, which are broken above zero. A point
    pays `penalty` for each unit of its worst violation.
    An evolution's candidates grow as the square of the parameters, and these only in proportion.
    """
    from scipy.optimize import minimize

    path: list[tuple[float, ...]] = []
    merits: list[float] = []

    def stacked(points: Array) -> Array:
        cost, constraints = problem(points)
        # Each slope of the cost is then about 1. SLSQP has one tolerance for the cost and the constraints.
        return len(start) * np.column_stack([cost, -constraints])

    @cache
    def values(*point: float) -> Array:
        if len(merits) > _PATIENCE and min(merits[:-_PATIENCE]) < min(merits) + _SETTLED:
            raise _Stalled  # SLSQP would go on searching along a line that ends at a kink
        found = stacked(np.array([point]))[0]
        path.append(point)
        merits.append((found[0] - penalty * found[1:].min(initial=0.0)) / len(start))
        return found

    @cache
    def slopes(*point: float) -> Array:
        steps = np.where(np.add(point, _DIFFERENCE) > high, -_DIFFERENCE, _DIFFERENCE)
        return np.ascontiguousarray((stacked(point + np.diag(steps)) - values(*point)).T / steps)

    with suppress(_Stalled):
        minimize(
            lambda x: values(*x)[0],
            start,
            jac=lambda x: slopes(*x)[0],
            method="SLSQP",
            bounds=np.column_stack([low, high]),
            constraints={"type": "ineq", "fun": lambda x: values(*x)[1:], "jac": lambda x: slopes(*x)[1:]},
            options={"maxiter": _ITERATIONS, "ftol": _SETTLED * len(start)},
        )
    return np.array(path)[np.argsort(merits, kind="stable")]
