"""The model of a whole study: each loop's forecaster, and which metrics they can speak for."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Literal

import numpy as np

from gainsafe.errors import LogError
from gainsafe.log import Array
from gainsafe.metrics import combine
from gainsafe.strategies.evidence import PEAK_SENSITIVITY, Evidence, Limit, Observation
from gainsafe.strategies.plant.checks import Verdict, learn_and_judge
from gainsafe.strategies.plant.forecaster import Forecaster
from gainsafe.strategies.plant.loop import EVERY, Logged
from gainsafe.strategies.plant.sampling import MIN_ROWS, survey
from gainsafe.strategies.plant.signals import Rows

DEFAULT_PEAK_SENSITIVITY = 2.0
MAX_LOGS = 5  # the reference and the latest
SAME_CONDITIONS = 0.05  # of each condition's declared range


class Model:
    """Only trials under the conditions of this ask count: elsewhere the plant may be another."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self.space = evidence, evidence.space
        self.history = familiar = [seen for seen in evidence.history if self._familiar(seen)]
        self.loops: list[Forecaster] = []
        self.verdicts: dict[str, Verdict] = {}
        for loop in evidence.wiring.loops:
            if loop.controller is None or not (trials := _logged(familiar, loop.name)):
                where = " under these conditions" if evidence.conditions else ""
                self.verdicts[loop.name] = Verdict(f"No finished trial has a log{where}.")
                continue
            model, verdict = learn_and_judge(loop.controller, trials, evidence.seed)
            # Gains that may not have been the ones run prove nothing, but a failure still warns.
            self.history = [s for s in self.history if not (s.safe and s.number in verdict.set_aside)]
            explained = [seen for seen in familiar if seen.number not in verdict.set_aside]
            self.loops.append(Forecaster(loop.name, model, self.space, explained))
            self.verdicts[loop.name] = verdict

    @property
    def usable(self) -> bool:
        return bool(self.loops) and not self.reasons("refusal")

    def reasons(self, kind: Literal["refusal", "veto_only", "doubt"]) -> list[str]:
        """That part of each loop's verdict."""
        return [
            _of(name, text) for name, verdict in self.verdicts.items() if (text := getattr(verdict, kind))
        ]

    @property
    def notes(self) -> list[str]:
        return [_of(name, text) for name, verdict in self.verdicts.items() for text in verdict.notes]

    @cached_property
    def predictable(self) -> tuple[str, ...]:
        """The study's names of the metrics that follow from the logs. One that a user tells is their own."""
        told = {name for seen in self.history if len(seen.logs) for name in seen.told}
        names = combine({loop.name: dict.fromkeys(loop.predictable, 0.0) for loop in self.loops})
        return tuple(name for name in names if name not in told)

    @cached_property
    def limits(self) -> tuple[Limit, ...]:
        """Those that the scenarios judge, besides peak sensitivity."""
        return tuple(limit for limit in self.evidence.limits if limit.metric in self.predictable)

    @cached_property
    def other_limits(self) -> tuple[Limit, ...]:
        known = (*self.predictable, PEAK_SENSITIVITY)
        return tuple(limit for limit in self.evidence.limits if limit.metric not in known)

    @cached_property
    def peak_limit(self) -> float | None:
        """The spec's own limit on peak sensitivity."""
        limits = self.evidence.limits
        return next(
            (limit.bound for limit in limits if limit.metric == PEAK_SENSITIVITY and limit.upper), None
        )

    def draws(
        self, values: Array, names: Iterable[str], rows: Rows = EVERY, *, cycles: bool = False
    ) -> dict[str, Array]:
        """Peak sensitivity and these metrics at least, each (values, draws), under the study's names."""
        names, per_loop = list(names), {}
        for loop in self.loops:
            _, distinct, back = np.unique(
                values[:, loop.columns], axis=0, return_index=True, return_inverse=True
            )
            laws = loop.laws(values[distinct])
            peaks = loop.model.peaks(laws, rows)
            found = {PEAK_SENSITIVITY: peaks}
            if wanted := needed_from(loop, names):
                found |= loop.metrics(values[distinct], laws, peaks, wanted, rows, cycles=cycles)
            per_loop[loop.name] = {name: x[back.ravel()] for name, x in found.items()}
        return combine(per_loop)

    def _familiar(self, seen: Observation) -> bool:
        here = self.evidence.context
        return all(
            abs(seen.context.get(name, np.nan) - here[name]) <= SAME_CONDITIONS * (high - low)
            for name, (low, high) in self.evidence.conditions.items()
            if name in here
        )


def needed_from(loop: Forecaster, names: Sequence[str]) -> list[str]:
    """The metrics of this loop that these names of the study's depend on."""
    return [name for name in loop.predictable if name in names or loop.key(name) in names]


def _logged(history: Sequence[Observation], loop: str) -> tuple[Logged, ...]:
    """The reference, which is the first finished log, and then the latest others."""
    logged = [seen for seen in history if loop in seen.logs]
    reference = next((seen for seen in logged if seen.metrics), None)
    if reference is None:
        return ()
    latest: list[Observation] = []
    for seen in reversed(logged):
        if len(latest) < MAX_LOGS - 1 and seen is not reference and _readable(seen, loop):
            latest.insert(0, seen)
    return tuple(
        Logged(seen.number, tuple(seen.params.items()), seen.logs[loop], seen.safe)
        for seen in (reference, *latest)
    )


def _readable(seen: Observation, loop: str) -> bool:
    """An aborted trial may leave a stump of a log."""
    try:
        return len(survey(seen.logs[loop]).log.time) >= MIN_ROWS
    except LogError:
        return False


def _of(loop: str, text: str) -> str:
    return f"Loop {loop}: {text}" if loop else text
