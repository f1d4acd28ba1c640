"""Writes array arithmetic as C statements.

An array is held as the addresses of its entries: n ≥ 0 is the C variable w[n], and ~n a known number.
Work on it becomes loops where the addresses are evenly spaced, and else a statement for each entry.
Every value is a double.
"""

import re
from collections.abc import Sequence
from textwrap import fill
from typing import Any

import numpy as np

from gainsafe.certification.c_operations import literal
from gainsafe.log import Indices

Addresses = Indices

UNROLLED = 4  # entries, up to which a loop would be longer than its statements


class Writer:
    """Collects the statements and the constant tables of one C function."""

    def __init__(self) -> None:
        self.statements: list[str] = []
        self.tables: list[str] = []  # declarations of constant arrays
        self.size = 0  # of w
        self._numbers = np.zeros(0)

    def variables(self, shape: tuple[int, ...]) -> Addresses:
        first, self.size = self.size, self.size + int(np.prod(shape))
        return np.arange(first, self.size).reshape(shape)

    def known(self, values: Any) -> Addresses:
        first, self._numbers = len(self._numbers), np.append(self._numbers, np.asarray(values, float))
        return np.asarray(~np.arange(first, len(self._numbers)).reshape(np.shape(values)))

    def entry(self, address: Any) -> str:
        return f"w[{address}]" if address >= 0 else literal(self._numbers[~address])

    def _chosen(self, which: Addresses, choices: Sequence[Addresses]) -> Addresses:
        form = "".join(f"{{0}} <= {number} ? {{{number + 1}}} : " for number in range(len(choices) - 1))
        return self._assigned(f"{form}{{{len(choices)}}}", choices[0].shape, [which, *choices])

    def _product(self, left: Addresses, right: Addresses, summed: Any, shared: Any) -> Addresses:
        """A tensor product, with the operands' axes put as (shared, left's own, right's own, summed)."""
        arranged = []
        for side, x in enumerate((left, right)):
            own = [axis for axis in range(x.ndim) if axis not in (*shared[side], *summed[side])]
            arranged.append(x.transpose(*shared[side], *own, *summed[side]))
        first, last = len(shared[0]), len(summed[0])
        left = np.expand_dims(
            arranged[0], tuple(range(left.ndim - last, left.ndim + right.ndim - first - 2 * last))
        )
        right = np.expand_dims(arranged[1], tuple(range(first, arranged[0].ndim - last)))
        return self._reduced("{0} + {1} * {2}", 0.0, range(left.ndim - last, left.ndim), [left, right])

    def _reduced(self, form: str, start: float, axes: Sequence[int], operands: list[Addresses]) -> Addresses:
        shape = np.broadcast_shapes(*(x.shape for x in operands))
        total = self._assigned(
            literal(start), tuple(1 if axis in axes else n for axis, n in enumerate(shape)), []
        )
        self._write("{0} = " + form, [total, *operands])
        return total.squeeze(tuple(axes))

    def _assigned(self, form: str, shape: tuple[int, ...], operands: Sequence[Addresses]) -> Addresses:
        target = self.variables(shape)
        self._write(f"{{{len(operands)}}} = {form}", [*operands, target])
        return target

    def _write(self, form: str, operands: Sequence[Addresses]) -> None:
        """The statement, for every entry of the operands."""
        arrays = [x.squeeze() for x in np.broadcast_arrays(*operands)]
        shape = arrays[0].shape
        if arrays[0].size <= UNROLLED:
            self.statements += [
                form.format(*(self.entry(x[at]) for x in arrays)) + ";" for at in np.ndindex(shape)
            ]
            return
        if not all(np.all(x < 0) or _strides(x) for x in arrays):
            shortest = int(np.argmin(shape))
            for number in range(shape[shortest]):
                self._write(form, [np.asarray(x.take(number, shortest)) for x in arrays])
            return
        loops = "".join(f"for (int i{axis} = 0; i{axis} < {n}; i{axis}++) " for axis, n in enumerate(shape))
        used = {int(number) for number in re.findall(r"\{(\d+)\}", form)}
        entries = [self._indexed(x) if number in used else "" for number, x in enumerate(arrays)]
        self.statements.append(loops + form.format(*entries) + ";")

    def _indexed(self, addresses: Addresses) -> str:
        """An entry within the loops. Known numbers become a table, less the axes that they repeat along."""
        name = "w"
        if np.all(addresses < 0):
            kept = tuple(
                slice(None if np.ptp(addresses, axis).any() else 1) for axis in range(addresses.ndim)
            )
            values, name = self._numbers[~addresses[kept]], f"table{len(self.tables)}"
            if values.size == 1:
                return literal(values.item())
            text = fill(
                ", ".join(map(literal, values.flat)),
                100,
                initial_indent="    ",
                subsequent_indent="    ",
                break_on_hyphens=False,
            )
            self.tables.append(f"static const double {name}[] = {{\n{text}\n}};")
            addresses = np.broadcast_to(np.arange(values.size).reshape(values.shape), addresses.shape)
        terms = [f"{stride} * i{axis}" for axis, stride in enumerate(_strides(addresses)) if stride]
        return f"{name}[{' + '.join([str(addresses.flat[0]), *terms])}]"


def _strides(addresses: Addresses) -> list[int]:
    """The step along each axis, if these are variables and evenly spaced; else nothing."""
    steps = [np.diff(addresses, axis=axis) for axis in range(addresses.ndim)]
    even = np.all(addresses >= 0) and not any(np.ptp(step) for step in steps)
    return [int(step.flat[0]) for step in steps] if even else []
