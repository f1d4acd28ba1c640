"""What the plant model cannot see, and the scores or plain distance must keep a proposal away from."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from gainsafe.log import Array
from gainsafe.strategies.evidence import Evidence
from gainsafe.strategies.plant.machine import Machine

if TYPE_CHECKING:
    from gainsafe.strategies.scores import ScoresModel

_RISK = 0.005  # of breaking a limit on a told metric: about one of the scenarios
_FAILURE_RISK = 0.1  # of meeting what stopped a trial; the failure model is broad, and the plant's judges too
_APART = 0.12  # from a pending trial, in search coordinates: nearer, it would show nothing new


class Veto:
    """Called on rows of values, it gives how far each is from being allowed: zero if it is."""

    def __init__(self, machine: Machine, anchor: Array) -> None:
        evidence, self._space = machine.evidence, machine.space
        fitted = self._space.scaled and any(seen.safe for seen in evidence.history)
        self._failures = (
            scores_model(evidence) if fitted and not all(x.safe for x in evidence.history) else None
        )
        self._told = (
            scores_model(replace(evidence, limits=machine.other_limits))
            if fitted and machine.other_limits
            else None
        )
        self._allowed = max(_RISK, 2 * float(self._told_risk(anchor[None])[0]))
        self._pending = [self._space.encode(self._space.vector(params)) for params in evidence.pending]

    def __call__(self, values: Array) -> Array:
        violation = 0.1 * np.log(np.maximum(self._told_risk(values) / self._allowed, 1))
        violation += np.maximum(self._failure_risk(values) - _FAILURE_RISK, 0)
        for point in self._pending:
            violation += np.maximum(_APART - np.linalg.norm(self._space.encode(values) - point, axis=1), 0)
        return violation

    def risk(self, values: Array) -> Array:
        """The chance of breaking a limit on a told metric, or of meeting what stopped an aborted trial."""
        return np.maximum(self._told_risk(values), self._failure_risk(values))

    def _told_risk(self, values: Array) -> Array:
        return np.zeros(len(values)) if self._told is None else self._told.limit_risk(values)

    def _failure_risk(self, values: Array) -> Array:
        return np.zeros(len(values)) if self._failures is None else self._failures.failure_risk(values)


def scores_model(evidence: Evidence) -> "ScoresModel":
    from gainsafe.strategies.scores import STRATEGY  # slow to import, and seldom needed

    return STRATEGY.fit(evidence)
