"""The spec's [safeopt] table. Every setting has a default, so the table may be left out."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from gainsafe.errors import SpecError, suggest

KernelName = Literal["matern32", "matern52", "squared_exponential"]
KernelChoice = KernelName | Callable[..., Any]
ByName = float | dict[str, float]  # one value for all, or one for each metric or parameter named

DEFAULT_KERNEL: KernelName = "matern32"  # the roughest, and so the most cautious
MAX_GRID_POINTS = 2_000_000
_BY_METRIC = ("kernel", "variance", "noise", "prior_mean", "threshold", "lipschitz", "noise_bound")


@dataclass(frozen=True, kw_only=True)
class SafeOptOptions:
    __pydantic_config__: ClassVar[Any] = {"extra": "forbid"}

    grid: int | dict[str, int] | None = None  # points along each parameter; None searches continuously
    scale: Literal["linear", "log"] | None = None  # see `linear`
    kernel: KernelChoice | dict[str, KernelChoice] = DEFAULT_KERNEL  # an object brings its own settings
    length_scale: ByName | None = None  # by parameter or condition
    variance: ByName | None = None  # by metric, as are the next five
    noise: ByName | None = None  # standard deviation
    prior_mean: ByName | None = None
    threshold: ByName | None = None  # an expander's sd must exceed half of this
    lipschitz: ByName | None = None  # alone it picks expanders; with `noise_bound`, the safe set too
    noise_bound: ByName | None = None
    beta: float | Callable[[int], float] = 2.0  # a schedule is given the number of observations

    def __post_init__(self) -> None:
        for name in ("length_scale", "variance", "noise", "lipschitz", "beta"):
            self._require(name, lambda value: 0 < value < math.inf, "a number above zero")
        for name in ("threshold", "noise_bound"):
            self._require(name, lambda value: 0 <= value < math.inf, "a number of zero or more")
        self._require("prior_mean", math.isfinite, "a finite number")
        self._require("grid", lambda value: value >= 2, "at least 2 points, or leave the grid out")
        if self.noise_bound is not None and self.lipschitz is None:
            raise SpecError("safeopt.noise_bound is set without safeopt.lipschitz. Give both, or remove it.")

    def _require(self, name: str, holds: Callable[[float], bool], expected: str) -> None:
        for value in _values(getattr(self, name)):
            if not callable(value) and not holds(value):
                raise SpecError(f"safeopt.{name} is {value}. Give {expected}.")

    @property
    def linear(self) -> bool:
        """Whether distances are in the parameters' own units. They are in logs until the user sets one."""
        if self.scale is not None:
            return self.scale == "linear"
        own_kernel = any(callable(kernel) for kernel in _values(self.kernel))
        return own_kernel or self.length_scale is not None or self.lipschitz is not None

    def check(
        self, *, parameters: Sequence[str], metrics: Sequence[str], conditions: Sequence[str] = ()
    ) -> None:
        """Refuse names that the study lacks, and a grid that is too large."""
        allowed = {"grid": parameters, "length_scale": [*parameters, *conditions]}
        for setting, known in (allowed | dict.fromkeys(_BY_METRIC, metrics)).items():
            given = getattr(self, setting)
            for name in given if isinstance(given, Mapping) else ():
                if name not in known:
                    raise SpecError(
                        f"safeopt.{setting} names {name!r}, which is not one of {list(known)}."
                        f"{suggest(name, known)}"
                    )
        if self.grid is None:
            return
        counts = [pick(self.grid, name) for name in parameters]
        if None in counts:
            raise SpecError(f"safeopt.grid has no count for {parameters[counts.index(None)]!r}. Add one.")
        if math.prod(counts) > MAX_GRID_POINTS:
            raise SpecError(
                f"safeopt.grid has {math.prod(counts):,} points, and the limit is {MAX_GRID_POINTS:,}. "
                "Use fewer, or remove `grid` to search in continuous space."
            )

    def fingerprint(self, inputs: int = 1) -> list[float]:
        """Values of the Python objects here, which are not stored. Empty if there are none.

        `inputs` counts the study's parameters and conditions.
        """
        probe = np.outer([0.0, 0.01, 0.3, 2.0, 50.0], 1 + np.arange(inputs) / inputs)
        values = [float(self.beta(count)) for count in (1, 2, 10, 100)] if callable(self.beta) else []
        for kernel in filter(callable, _values(self.kernel)):
            values += np.asarray(kernel(probe, probe))[np.triu_indices(len(probe))].tolist()
        return values


def pick(setting: Any, name: str, default: Any = None) -> Any:
    """One metric's or parameter's value of a setting that may be given by name."""
    value = setting.get(name) if isinstance(setting, Mapping) else setting
    return default if value is None else value


def _values(setting: Any) -> Iterator[Any]:
    if isinstance(setting, Mapping):
        yield from (setting[name] for name in sorted(setting))
    elif setting is not None:
        yield setting
