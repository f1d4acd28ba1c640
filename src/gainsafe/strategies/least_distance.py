"""The point nearest the origin within some half-spaces, to which a convex quadratic program reduces.

It is found from non-negative least squares (Lawson and Hanson, 1974, chapter 23). SciPy has that, but
importing its optimisers takes several times as long as a whole search.
"""

import numpy as np

from gainsafe.log import Array

_ROUNDING = 1e-9


def least_distance(normals: Array, bounds: Array) -> tuple[Array, Array]:
    """The shortest z with normals @ z <= bounds, and each bound's multiplier. There must be such a z."""
    rows = np.column_stack([normals, bounds])
    sizes = np.sqrt(np.einsum("ij,ij->i", rows, rows)) + 1e-300
    rows /= sizes[:, None]
    weights = _non_negative_fit(rows, -np.eye(rows.shape[1])[-1])
    multipliers = weights / sizes / max(1 + weights @ rows[:, -1], 1e-300)
    return -multipliers @ normals, multipliers


def _non_negative_fit(rows: Array, target: Array) -> Array:
    """The weights, none below zero, whose sum of these unit rows is nearest the target."""
    used: list[int] = []
    own: Array = np.zeros(0)
    left = target
    for _ in range(10 * len(target)):
        pulls = rows @ left
        if pulls[new := int(pulls.argmax())] < _ROUNDING * (left @ left) or new in used:
            break
        used, own = [*used, new], np.append(own, 0.0)
        while True:
            some = rows[used]
            wanted = np.linalg.solve(some @ some.T + 1e-14 * np.eye(len(used)), some @ target)
            if (wanted > 0).all():
                break
            # Go toward them until a weight reaches zero, and drop its row.
            shares = np.where(wanted > 0, np.inf, own / (own - wanted + 1e-300))
            own = np.delete(own + shares.min() * (wanted - own), shares.argmin())
            del used[shares.argmin()]
        own, left = np.asarray(wanted, float), target - wanted @ some
    weights = np.zeros(len(rows))
    weights[used] = own
    return weights
