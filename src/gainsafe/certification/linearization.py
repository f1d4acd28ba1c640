"""Feedback linearisation of a chain of integrators: equations (14) and (15), for any order."""

from math import comb
from typing import Any

import jax.numpy as jnp
import numpy as np

from gainsafe.certification.algebra import inverse, times
from gainsafe.certification.law import ControlLaw, Lyapunov, Point
from gainsafe.errors import GainsafeError
from gainsafe.scenario.arguments import whole
from gainsafe.space import Parameter


def feedback_linearization(
    order: int, *, inputs: int = 1, bandwidth: float = 1.0, max_gain: float = 1000.0
) -> ControlLaw:
    """The law for a chain of `order` integrators, whose state is [y, ẏ, ..., y⁽ᵒʳᵈᵉʳ⁻¹⁾].

    y has one entry, and the law one gain, for each of the `inputs`. The filtered error
    r = (d/dt + bandwidth)ᵒʳᵈᵉʳ⁻¹ e obeys ṙ = -gain r + ξ, where ξ is the model's error, and V = r² / 2.
    `bandwidth`, the gains and their bound `max_gain` are in 1/s.

    >>> feedback_linearization(2, inputs=2).names
    ('gain1', 'gain2')
    """
    order, inputs = whole("order", order, 1), whole("inputs", inputs, 1)
    if not (0 < bandwidth < np.inf and 0 < max_gain < np.inf):
        raise GainsafeError(
            f"bandwidth is {bandwidth} and max_gain {max_gain}. Give finite numbers above zero."
        )
    weights = np.array([comb(order - 1, k) * bandwidth ** (order - 1 - k) for k in range(order)], float)

    def filtered(error: Any, weights: Any = weights) -> Any:
        if error.shape != (order * inputs,):
            raise GainsafeError(
                f"Feedback linearisation of order {order} with {inputs} input(s) needs {order * inputs} "
                f"states, not {error.size}. Change `order` or `inputs`."
            )
        return times(error.reshape(order, inputs).T, weights)

    def control(gain: Any, point: Point) -> Any:
        lower_rates = filtered(point.error, np.append(0.0, weights[:-1]))
        wanted = point.reference_rate[-inputs:] - lower_rates - gain * filtered(point.error)
        return times(inverse(point.input_matrix[-inputs:]), wanted - point.drift[-inputs:])

    names = ["gain"] if inputs == 1 else [f"gain{number + 1}" for number in range(inputs)]
    return ControlLaw(
        parameters=[Parameter(name, min(1.0, max_gain), 1e-6 * max_gain, max_gain) for name in names],
        control=control,
        lyapunov=Lyapunov(lambda gain, error, state: jnp.sum(filtered(error) ** 2) / 2),
        size=lambda error: jnp.linalg.norm(filtered(error)) / np.linalg.norm(weights),
    )
