"""The search that needs no slopes: a small evolution strategy."""

from collections.abc import Callable, Sequence

import numpy as np

from gainsafe.log import Array

_PER_PARAMETER = 10  # candidates a round: enough that the best fifth spans every direction
_SURVIVORS = 3  # carried into the next round, so that the best is never lost
_MEMORY = 0.15  # share of the last round's spread that is kept, so that no direction collapses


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
