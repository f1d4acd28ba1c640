"""What the plant model cannot see, and the score GP or plain distance must keep a proposal away from."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from gainsafe.log import Array
from gainsafe.strategies.evidence import Evidence
from gainsafe.strategies.plant.model import Model

if TYPE_CHECKING:
    from gainsafe.strategies.scores import ScoresModel

_RISK = 0.005  # of breaking a limit on a told metric
_CLIFF_RISK = 0.1
_APART = 0.12  # from a pending trial, in search coordinates


class Guard:
    """Called on rows of values, it gives how far each is from being allowed: zero if it is."""

    def __init__(self, model: Model, anchor: Array) -> None:
        evidence, self._space = model.evidence, model.space
        self._cliffs = _scores(evidence) if not all(seen.safe for seen in evidence.history) else None
        self._told = _scores(replace(evidence, limits=model.other_limits)) if model.other_limits else None
        self._allowed = max(_RISK, 2 * float(self.told_risk(anchor[None])[0]))
        self._pending = [self._space.encode(self._space.vector(params)) for params in evidence.pending]

    def __call__(self, values: Array) -> Array:
        excess = 0.1 * np.log(np.maximum(self.told_risk(values) / self._allowed, 1))
        excess += np.maximum(self.cliff_risk(values) - _CLIFF_RISK, 0)
        for point in self._pending:
            excess += np.maximum(_APART - np.linalg.norm(self._space.encode(values) - point, axis=1), 0)
        return excess

    def told_risk(self, values: Array) -> Array:
        if self._told is None:
            return np.zeros(len(values))
        return self._told.risk(values)

    def cliff_risk(self, values: Array) -> Array:
        """The chance of meeting what stopped an aborted trial."""
        if self._cliffs is None:
            return np.zeros(len(values))
        return self._cliffs.failure_risk(values)


def _scores(evidence: Evidence) -> "ScoresModel":
    from gainsafe.strategies.scores import STRATEGY  # slow to import, and seldom needed

    return STRATEGY.fit(evidence)
