"""The user's cost and constraint, batched over scenarios and differentiated."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gainsafe.errors import GainsafeError
from gainsafe.log import Array
from gainsafe.scenario.batches import length, padded, stacked
from gainsafe.scenario.compiling import compiled
from gainsafe.scenario.local import SMALL, Iterate
from gainsafe.scenario.stream import Stream


class Program:
    """The compiled cost and constraint. It takes flat parameters, and gives the user the start's shape."""

    def __init__(
        self, cost: Callable[..., Any], constraint: Callable[..., Any], start: Array, stream: Stream
    ) -> None:
        self._block = min(16 if start.size <= SMALL else 96, stream.chunk_size)
        self._chunk = stream.chunk_size

        def total(theta: Any) -> Any:
            value = _real("cost", cost(theta.reshape(start.shape)))
            if value.size != 1:
                raise GainsafeError(
                    f"The cost has {value.size} values. Return one number, such as their sum."
                )
            return value[0]

        def values(theta: Any, scenario: Any) -> tuple[Any, Any]:
            value = _real("constraint", constraint(theta.reshape(start.shape), scenario))
            return value, value

        def derivatives(theta: Any, batch: Any) -> Any:
            jacobian, value = jax.vmap(jax.jacrev(values, has_aux=True), (None, 0))(theta, batch)
            first = jnp.append(*jax.value_and_grad(total)(theta))
            rest = jnp.concatenate([value[..., None], jacobian], axis=-1).reshape(-1, theta.size + 1)
            return jnp.vstack([first, rest])  # one array is quicker to fetch than four

        def highest(theta: Any, batch: Any) -> Any:
            value = jax.vmap(values, (None, 0))(theta, batch)[0]
            return jnp.where(jnp.isnan(value), jnp.inf, value).max(axis=1)

        theta, one = start.ravel(), stacked([stream.example])
        name = "cost(theta) or constraint(theta, scenario)"
        self._derivatives = compiled(derivatives, theta, padded(one, self._block), name=name)
        self._highest = compiled(highest, theta, padded(one, self._chunk), name=name)

    def values(self, theta: Array, batch: Any) -> Array:
        """Each scenario's highest constraint; infinity where one is not a number."""
        return self._highest(theta, padded(batch, self._chunk))[: length(batch)]

    def restricted(self, scenarios: list[Any]) -> Callable[[Array], Iterate]:
        """The cost and these scenarios' constraints, with derivatives, as a function of the parameters."""
        groups = [scenarios[first : first + self._block] for first in range(0, len(scenarios), self._block)]
        with jax.enable_x64(True):
            blocks = jax.device_put([padded(stacked(group), self._block) for group in groups])
        last: list[Iterate] = []

        def at(theta: Array) -> Iterate:
            if not last or not np.array_equal(last[0].theta, theta):
                parts = [self._derivatives(theta, block) for block in blocks]
                count = len(scenarios) * (len(parts[0]) - 1) // self._block
                table = np.vstack([parts[0][:1], *(part[1:] for part in parts)])[: count + 1]
                if not np.isfinite(table).all():  # a norm has no derivative at zero; zero is a subgradient
                    table[np.isnan(table[:, 0]), 0] = np.inf
                    table[:, 1:][~np.isfinite(table[:, 1:])] = 0
                last[:] = [
                    Iterate(theta.copy(), float(table[0, 0]), table[0, 1:], table[1:, 0], table[1:, 1:])
                ]
            return last[0]

        return at


def _real(name: str, value: Any) -> Any:
    array = jnp.ravel(jnp.asarray(value))
    if array.dtype.kind not in "iuf" or not array.size:
        raise GainsafeError(
            f"The {name} gives {array.size} values of type {array.dtype}. Return real numbers: "
            "for the condition a <= b, the constraint is a - b."
        )
    return array.astype(float)
