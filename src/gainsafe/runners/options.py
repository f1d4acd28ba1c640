"""The options of `Study.run`."""

from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any, Self

from gainsafe.errors import suggest
from gainsafe.runners.outcome import RunError
from gainsafe.space import Params
from gainsafe.trial import Trial


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    trials: int = 30  # the study's budget over all its runs, without added and discarded trials
    timeout: float | None = None  # seconds for one call of the experiment, or of the restore step
    restore: Callable[[Params], object] | None = None  # puts the last good gains back on the rig
    keep_going: bool = False  # spend the budget even after the study has converged or stalled
    max_unsafe: int = 3  # in a row, before the run stops
    max_faults: int = 3  # in a row, before the run stops
    executor: Executor | str | None = None  # for simulations; a string is a Dask scheduler's address
    batch: int = 1  # trials that run at once on the executor
    worker: str | None = None  # this rig's name, where several share the study
    context: Mapping[str, float] | None = None
    on_trial: Callable[[Trial], object] | None = None  # called with each trial once it is recorded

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
        """Also true for the places of an earlier, larger batch."""
        return worker == self.worker or (worker or "").startswith(self._batch_prefix)

    @property
    def _batch_prefix(self) -> str:
        return f"{self.worker or ''}#"
