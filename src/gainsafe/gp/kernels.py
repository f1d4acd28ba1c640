"""Covariance functions. They add and multiply, and evaluate on NumPy or JAX arrays.

Points are rows: `a` is (n, inputs), `b` is (m, inputs), and `kernel(a, b)` is (n, m).
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from gainsafe.errors import GainsafeError
from gainsafe.log import Array


class Kernel(ABC):
    @abstractmethod
    def __call__(self, a: Any, b: Any) -> Any:
        """Covariance between each row of `a` and each row of `b`."""

    @abstractmethod
    def diagonal(self, a: Any) -> Any:
        """Variance at each row of `a`."""

    @property
    @abstractmethod
    def log_parameters(self) -> Array:
        """Logarithms of the standard deviation and length scales, as `fit` adjusts them."""

    @abstractmethod
    def with_log_parameters(self, values: Array) -> Self:
        """The same kind of kernel with other `log_parameters`."""

    @abstractmethod
    def gradient(self, a: Array, weights: Array) -> Array:
        """Gradient of `sum(weights * self(a, a))` in `log_parameters`, for symmetric weights."""

    def __add__(self, other: "Kernel") -> "Kernel":
        return Sum(self, other)

    def __mul__(self, other: "Kernel") -> "Kernel":
        return Product(self, other)


def _namespace(*arrays: Any) -> Any:
    """JAX's array functions if any argument is a JAX array, else NumPy's."""
    return next((a.__array_namespace__() for a in arrays if not isinstance(a, np.ndarray)), np)


def _check_positive(name: str, value: Any) -> None:
    if not np.all(np.isfinite(value) & (np.asarray(value) > 0)):
        raise GainsafeError(f"The kernel's {name} is {value}. Give a finite number above zero.")


@dataclass(frozen=True, kw_only=True)
class Constant(Kernel):
    """An unknown offset."""

    variance: float = 1.0

    def __post_init__(self) -> None:
        _check_positive("variance", self.variance)

    def __call__(self, a: Any, b: Any) -> Any:
        return _namespace(a, b).full((len(a), len(b)), self.variance)

    def diagonal(self, a: Any) -> Any:
        return _namespace(a).full(len(a), self.variance)

    @property
    def log_parameters(self) -> Array:
        return np.log([self.variance]) / 2

    def with_log_parameters(self, values: Array) -> Self:
        return replace(self, variance=float(np.exp(2 * values[0])))

    def gradient(self, a: Array, weights: Array) -> Array:
        return np.array([2 * self.variance * weights.sum()])


@dataclass(frozen=True, kw_only=True)
class _Scaled(Kernel):
    """`length_scale` is one number or one per input; `columns` picks the inputs that it reads."""

    variance: float = 1.0
    length_scale: float | Sequence[float] | Array = 1.0
    columns: Sequence[int] | None = None

    def __post_init__(self) -> None:
        _check_positive("variance", self.variance)
        _check_positive("length_scale", self.length_scale)
        if np.ndim(self.length_scale):
            object.__setattr__(self, "length_scale", tuple(np.asarray(self.length_scale, float).tolist()))
        if self.columns is not None:
            object.__setattr__(self, "columns", tuple(int(column) for column in self.columns))

    def _scaled(self, a: Any) -> Any:
        if self.columns is not None:
            if max(self.columns) >= a.shape[1]:
                raise GainsafeError(
                    f"The kernel reads columns {self.columns} of {a.shape[1]} inputs. Count them from 0."
                )
            a = a[:, np.array(self.columns)]
        scale = np.asarray(self.length_scale)
        if scale.size not in (1, a.shape[1]):
            raise GainsafeError(
                f"The kernel has {scale.size} length scales for {a.shape[1]} inputs. "
                "Give one, or one per input."
            )
        return a / scale

    @property
    def log_parameters(self) -> Array:
        return np.log(np.append(np.sqrt(self.variance), self.length_scale))

    def with_log_parameters(self, values: Array) -> Self:
        scale = np.exp(values[1:]) if np.ndim(self.length_scale) else float(np.exp(values[1]))
        return replace(self, variance=float(np.exp(2 * values[0])), length_scale=scale)

    def _joined(self, in_sd: float, in_scales: Array) -> Array:
        return np.append(in_sd, in_scales if np.size(self.length_scale) > 1 else in_scales.sum())


class Linear(_Scaled):
    """A plane through the origin: variance · Σ aᵢ bᵢ / length_scaleᵢ²."""

    def __call__(self, a: Any, b: Any) -> Any:
        return self.variance * self._scaled(a) @ self._scaled(b).T

    def diagonal(self, a: Any) -> Any:
        return self.variance * (self._scaled(a) ** 2).sum(axis=1)

    def gradient(self, a: Array, weights: Array) -> Array:
        scaled = self._scaled(a)
        per_input = 2 * self.variance * (scaled * (weights @ scaled)).sum(axis=0)
        return self._joined(per_input.sum(), -per_input)


class _Stationary(_Scaled):
    """A function of r, the distance in length scales."""

    @abstractmethod
    def _correlation(self, r2: Any, xp: Any) -> Any: ...

    @abstractmethod
    def _decline(self, r2: Array) -> Array:
        """-2 times the correlation's derivative in r²."""

    def _squared_distance(self, a: Any, b: Any) -> Any:
        # |a - b|² as one matrix product. Centring keeps its rounding error small far from the origin.
        xp = _namespace(a, b)
        a, b = self._scaled(a), self._scaled(b)
        centre = b.sum(axis=0) / max(len(b), 1)
        a, b = a - centre, b - centre
        left = xp.column_stack([a, (a * a).sum(axis=1), xp.ones(len(a))])
        right = xp.column_stack([-2 * b, xp.ones(len(b)), (b * b).sum(axis=1)])
        return xp.maximum(left @ right.T, 1e-30)  # not zero, where the square root has no derivative

    def __call__(self, a: Any, b: Any) -> Any:
        return self.variance * self._correlation(self._squared_distance(a, b), _namespace(a, b))

    def diagonal(self, a: Any) -> Any:
        return _namespace(a).full(len(a), self.variance)

    def gradient(self, a: Array, weights: Array) -> Array:
        r2 = self._squared_distance(a, a)
        scaled = self._scaled(a - a.mean(axis=0))
        pull = weights * self._decline(r2)
        per_input = pull.sum(axis=0) @ scaled**2 - (scaled * (pull @ scaled)).sum(axis=0)
        return 2 * self.variance * self._joined(float(np.vdot(weights, self._correlation(r2, np))), per_input)


class SquaredExponential(_Stationary):
    """variance · exp(-r² / 2)"""

    def _correlation(self, r2: Any, xp: Any) -> Any:
        return xp.exp(-0.5 * r2)

    def _decline(self, r2: Array) -> Array:
        return np.exp(-0.5 * r2)


class Matern32(_Stationary):
    """variance · (1 + s) exp(-s), with s = √3 r"""

    def _correlation(self, r2: Any, xp: Any) -> Any:
        s = xp.sqrt(3 * r2)
        return (1 + s) * xp.exp(-s)

    def _decline(self, r2: Array) -> Array:
        return 3 * np.exp(-np.sqrt(3 * r2))


class Matern52(_Stationary):
    """variance · (1 + s + s² / 3) exp(-s), with s = √5 r"""

    def _correlation(self, r2: Any, xp: Any) -> Any:
        s = xp.sqrt(5 * r2)
        return (1 + s + 5 / 3 * r2) * xp.exp(-s)

    def _decline(self, r2: Array) -> Array:
        s = np.sqrt(5 * r2)
        return 5 / 3 * (1 + s) * np.exp(-s)


@dataclass(frozen=True)
class _Pair(Kernel):
    left: Kernel
    right: Kernel

    @property
    def log_parameters(self) -> Array:
        return np.append(self.left.log_parameters, self.right.log_parameters)

    def with_log_parameters(self, values: Array) -> Self:
        left, right = np.split(values, [len(self.left.log_parameters)])
        return type(self)(self.left.with_log_parameters(left), self.right.with_log_parameters(right))


class Sum(_Pair):
    def __call__(self, a: Any, b: Any) -> Any:
        return self.left(a, b) + self.right(a, b)

    def diagonal(self, a: Any) -> Any:
        return self.left.diagonal(a) + self.right.diagonal(a)

    def gradient(self, a: Array, weights: Array) -> Array:
        return np.append(self.left.gradient(a, weights), self.right.gradient(a, weights))


class Product(_Pair):
    def __call__(self, a: Any, b: Any) -> Any:
        return self.left(a, b) * self.right(a, b)

    def diagonal(self, a: Any) -> Any:
        return self.left.diagonal(a) * self.right.diagonal(a)

    def gradient(self, a: Array, weights: Array) -> Array:
        return np.append(
            self.left.gradient(a, weights * self.right(a, a)),
            self.right.gradient(a, weights * self.left(a, a)),
        )
