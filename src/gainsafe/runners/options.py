"""The options of `Study.run`."""

from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any, Self, TypedDict

from gainsafe.errors import suggest
from gainsafe.runners.outcome import RunError
from gainsafe.space import Params
from gainsafe.trial import Trial


class RunKeywords(TypedDict, total=False):
    """The fields of RunOptions, as an editor and a type checker need them for `Study.run`."""

    trials: int
    timeout: float | None
    restore: Callable[[Params], object] | None
    keep_going: bool
    max_unsafe: int
    max_faults: int
    executor: Executor | str | None
    batch: int
    worker: str | None
    context: Mapping[str, float] | None
    on_trial: Callable[[Trial], object] | None


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """The options of `Study.run`, which describes them, with their defaults and their checks."""

    trials: int = 30
    timeout: float | None = None
    restore: Callable[[Params], object] | None = None
    keep_going: bool = False
    max_unsafe: int = 3
    max_faults: int = 3
    executor: Executor | str | None = None
    batch: int = 1
    worker: str | None = None
    context: Mapping[str, float] | None = None
    on_trial: Callable[[Trial], object] | None = None

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        known = [field.name for field in fields(cls)]
        for name in options.keys() - known:
            raise RunError(f"A run has no option {name!r}.{suggest(name, known)} It has: {', '.join(known)}.")
        return cls(**options)

    def __post_init__(self) -> None:
        for name in ("trials", "max_unsafe", "max_faults", "batch"):
            if not isinstance(value := getattr(self, name), Integral) or value < 1:
                raise RunError(f"{name} is {value!r}. Give a whole number, 1 or more.")
        if self.timeout is not None and not 0 < self.timeout < 1e8:
            raise RunError(
                f"timeout is {self.timeout}. Give the seconds that one trial may take, or leave it out."
            )
        if self.batch > 1 and self.executor is None:
            raise RunError(
                f"batch is {self.batch}, but there is no executor to run trials side by side. Give one."
            )
        if self.restore is not None and self.executor is not None:
            raise RunError(
                "A restore step is for one rig, and an executor is for simulations. Give only one."
            )

    def workers(self) -> list[str | None]:
        """One name for each place in the batch, since the study keeps one pending trial a name."""
        return [self.worker, *(f"{self._batch_prefix}{place}" for place in range(2, self.batch + 1))]

    def owns(self, worker: str | None) -> bool:
        """Whether a worker's name is this run's, or that of a place in any of its batches."""
        return worker == self.worker or (worker or "").startswith(self._batch_prefix)

    @property
    def _batch_prefix(self) -> str:
        return f"{self.worker or ''}#"
