"""Compiles a user's function, and reuses the machine code for any function that does the same sums.

`jax.jit` remembers a function by its identity. It therefore compiles each new closure again, and
keeps stale values when a closure's variables change, which would certify the wrong problem. Here
the function is traced on every request, and the arrays it closes over become arguments.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from hashlib import sha256
from typing import Any

import jax
import numpy as np

from gainsafe.errors import GainsafeError
from gainsafe.scenario.batches import joined, length, padded, rows, stacked


@dataclass(frozen=True)
class _Lowered:
    """A function that is ready to compile. Two with the same digest share their machine code."""

    digest: object
    lowered: Any = field(compare=False)


@lru_cache(maxsize=64)
def _machine_code(function: _Lowered) -> Any:
    return function.lowered.compile()


def compiled(function: Callable[..., Any], *examples: Any, name: str) -> Callable[..., Any]:
    """`function` in float64, from NumPy arrays of the examples' shapes to NumPy arrays.

    `name` says in an error which of the user's functions it calls.
    """
    with jax.enable_x64(True):
        traced, shapes = _traced(function, examples, name)
        constants = jax.device_put(traced.consts)

        def flat(constants: Any, leaves: Any) -> Any:
            return jax.core.eval_jaxpr(traced.jaxpr, constants, *leaves)

        lowered = jax.jit(flat).lower(constants, jax.tree.leaves(examples))
        text = lowered.as_text()
        # The text does not say which Python function a callback calls, so such code is never shared.
        digest = object() if "callback" in text else sha256(f"{lowered.in_avals}{text}".encode()).digest()
        code = _machine_code(_Lowered(digest, lowered))
    structure: Any = jax.tree.structure(shapes)

    def call(*arguments: Any) -> Any:
        with jax.enable_x64(True):
            return structure.unflatten(
                [np.asarray(leaf) for leaf in code(constants, jax.tree.leaves(arguments))]
            )

    return call


def batched(
    function: Callable[..., Any], example: Any, *, name: str, shared: tuple[Any, ...] = (), size: int = 1024
) -> Callable[..., Any]:
    """`function(row, *shared)` over a batch of any length, `size` rows at a time. `example` is one row."""
    mapped = jax.vmap(function, (0, *[None] * len(shared)))
    code = compiled(mapped, padded(stacked([example]), size), *shared, name=name)

    def call(batch: Any, *shared: Any) -> Any:
        count = length(batch)
        pieces = (padded(rows(batch, slice(first, first + size)), size) for first in range(0, count, size))
        return rows(joined([code(piece, *shared) for piece in pieces]), slice(count))

    return call


def _traced(function: Callable[..., Any], examples: tuple[Any, ...], name: str) -> tuple[Any, Any]:
    try:
        return jax.make_jaxpr(lambda *arguments: function(*arguments), return_shape=True)(*examples)
    except GainsafeError:
        raise
    except Exception as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise GainsafeError(
            f"JAX cannot evaluate {name}: {type(error).__name__}: {cause}. Check the arguments and shapes, "
            "and write it with jax.numpy, with jnp.where in place of `if`."
        ) from error
