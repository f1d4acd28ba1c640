"""Translates a traced JAX function into C.

Work on known numbers is done here, and so is work that only rearranges entries. The rest is written out.
"""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.core import Literal

from gainsafe.certification.c_operations import CALLS, ELEMENTWISE, REARRANGING, REDUCTIONS
from gainsafe.certification.c_writer import Addresses, Writer
from gainsafe.errors import GainsafeError
from gainsafe.log import Array

MAX_STATEMENTS = 100_000  # more would take a compiler minutes


class Translation(Writer):
    """A Writer that translates JAX's operations."""

    def run(self, traced: Any, arguments: Sequence[Addresses]) -> list[Addresses]:
        """Writes the statements of a jaxpr, closed or not, and gives the addresses of its results."""
        jaxpr, constants = getattr(traced, "jaxpr", traced), getattr(traced, "consts", [])
        places = dict(
            zip([*jaxpr.constvars, *jaxpr.invars], [*map(self.known, constants), *arguments], strict=True)
        )

        def read(variable: Any) -> Addresses:
            return self.known(variable.val) if isinstance(variable, Literal) else np.asarray(places[variable])

        for step in _needed(jaxpr):
            places.update(zip(step.outvars, self._step(step, [*map(read, step.invars)]), strict=True))
            if len(self.statements) > MAX_STATEMENTS:
                raise GainsafeError(
                    f"The controller takes over {MAX_STATEMENTS:,} statements of C. Simplify it."
                )
        return [*map(read, jaxpr.outvars)]

    def _step(self, step: Any, operands: list[Addresses]) -> list[Addresses]:
        name, options, result = step.primitive.name, step.params, step.outvars[0].aval
        if name in CALLS:
            return self.run(options[CALLS[name]], operands)
        if all(np.all(operand < 0) for operand in operands):
            return [self.known(value) for value in _applied(step, self._values(step.invars, operands))]
        if name in REARRANGING:
            return self._rearranged(step, operands)
        if name in ("scatter", "scatter-add") and np.all(operands[1] < 0):
            return [self._scattered(step, *operands)]
        if name == "cond":
            branches = [self.run(branch, operands[1:]) for branch in options["branches"]]
            return [self._chosen(operands[0], choices) for choices in zip(*branches, strict=True)]
        if name == "scan":
            return self._scanned(options, operands)
        if name == "select_n":
            return [self._chosen(operands[0], operands[1:])]
        if name == "dot_general":
            return [self._product(*operands, *options["dimension_numbers"])]
        if name in REDUCTIONS:
            return [self._reduced(*REDUCTIONS[name], options["axes"], operands)]
        form = ELEMENTWISE.get(name)
        if (
            form is None
            or result.dtype.kind == "c"
            or (name in ("and", "or", "not") and result.dtype != bool)
        ):
            raise _unsupported(name)
        form = form.replace("POWER", str(options.get("y")))
        if result.dtype == bool and name == "convert_element_type":
            form = "{0} != 0"
        elif result.dtype.kind in "iu":
            form = f"trunc({form})"
        return [operands[0] if form == "{0}" else self._assigned(form, result.shape, operands)]

    def _values(self, variables: Sequence[Any], operands: Sequence[Addresses]) -> list[Any]:
        return [self._numbers[~x].astype(v.aval.dtype) for v, x in zip(variables, operands, strict=True)]

    def _rearranged(self, step: Any, operands: list[Addresses]) -> list[Addresses]:
        """Applies a step that only moves entries, by running it on their addresses. One index may vary."""
        data = [np.asarray(operand, float) for operand in operands[: REARRANGING[step.primitive.name]]]
        variables, indices = step.invars[len(data) :], operands[len(data) :]

        def moved(indices: Sequence[Addresses]) -> list[Addresses]:
            results = _applied(step, [*data, *self._values(variables, indices)])
            return [np.where(np.isnan(x), self.known(np.nan), x).astype(int) for x in results]

        varying = {int(address) for index in indices for address in index[index >= 0]}
        if not varying:
            return moved(indices)
        if len(varying) > 1 or step.params.get("mode") == jax.lax.GatherScatterMode.FILL_OR_DROP:
            raise _unsupported(f"{step.primitive.name} at computed indices")
        places = self.known(np.arange(max(data[0].shape)))
        choices = [moved([np.where(index >= 0, place, index) for index in indices])[0] for place in places]
        return [self._chosen(np.array(varying.pop()), choices)]

    def _scattered(self, step: Any, base: Addresses, indices: Addresses, updates: Addresses) -> Addresses:
        """`base.at[indices].set(updates)` or `.add`. Each update is followed alone to where it lands."""
        result, (where,) = base.copy(), self._values(step.invars[1:2], [indices])
        for address, marker in zip(updates.flat, np.eye(updates.size), strict=True):
            marked = [np.zeros(base.shape), where, marker.reshape(updates.shape)]
            landed = _applied(step, marked)[0] != 0
            form = "{1}" if step.primitive.name == "scatter" else "{0} + {1}"
            result[landed] = self._assigned(form, (landed.sum(),), [result[landed], np.array(address)])
        return result

    def _scanned(self, options: Any, operands: list[Addresses]) -> list[Addresses]:
        fixed, count = operands[: options["num_consts"]], options["num_carry"]
        carry, sequences = operands[len(fixed) :][:count], operands[len(fixed) + count :]
        order, outputs = slice(None, None, -1 if options["reverse"] else 1), []
        for number in range(options["length"])[order]:
            results = self.run(options["jaxpr"], [*fixed, *carry, *(x[number] for x in sequences)])
            carry = results[:count]
            outputs.append(results[count:])
        return [*carry, *map(np.stack, zip(*outputs[order], strict=True))]


def _needed(jaxpr: Any) -> list[Any]:
    """The steps that the results depend on."""
    wanted, steps = set(map(id, jaxpr.outvars)), []
    for step in reversed(jaxpr.eqns):
        if wanted.intersection(map(id, step.outvars)):
            wanted.update(map(id, step.invars))
            steps.append(step)
    return steps[::-1]


def _applied(step: Any, values: Sequence[Any]) -> list[Array]:
    results = step.primitive.bind(*map(jax.numpy.asarray, values), **step.params)
    return [np.asarray(x) for x in (results if step.primitive.multiple_results else [results])]


def _unsupported(name: str) -> GainsafeError:
    return GainsafeError(
        f"The controller uses JAX's {name}, which has no translation into C. Write the prior, the reference "
        "and the law with arithmetic, the functions of math.h, jnp.where, jnp.interp and matrix products."
    )
