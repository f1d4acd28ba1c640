"""How far the search has come, and whether it is still getting anywhere."""

from dataclasses import dataclass

import numpy as np

from gainsafe.log import Array
from gainsafe.strategies import rules
from gainsafe.strategies.scores.posterior import MetricPosterior
from gainsafe.strategies.scores.trials import FAR_OFF
from gainsafe.trial import Progress

_WORTHWHILE = 0.02  # of the gain so far
_LEAST_GAIN = 1e-4  # on the warped scale: a hundredth of a percent
_UNDER_WAY = 0.3  # of the gain so far: a search that made this much in its last window is at full pace
_PERSISTS = 3  # strides over which a slope that the next stride shows is taken to go on
_DROWNED = 0.15  # on the warped scale: so much noise may hide a gain that is well worth having
_PATIENCE = 3  # windows without a gain


@dataclass(frozen=True)
class Convergence:
    """The search's record of costs. They are fitted values, so that one lucky run does not count."""

    first: float
    bests: Array  # the lowest safe cost so far, after each trial that the study chose under these conditions
    best: float
    noise: float
    window: int  # trials in which a working search improves: a step each way in each gain, and three more

    @classmethod
    def of(cls, posterior: MetricPosterior, costs: Array, noise: float) -> "Convergence":
        chosen = np.array([seen.origin != "added" for seen in posterior.evidence.history])
        bests = np.minimum.accumulate(np.where(posterior.safe, costs, np.inf))
        counted = chosen & (posterior.unfamiliarity <= FAR_OFF / 2)
        return cls(costs[posterior.safe][0], bests[counted], bests[-1], noise, 3 + 2 * posterior.coords.size)

    @property
    def gain(self) -> float:
        return self.first - self.best

    @property
    def tolerance(self) -> float:
        """The least gain that is worth another trial, and can be told from noise."""
        return max(_WORTHWHILE * self.gain, self.noise, _LEAST_GAIN)

    @property
    def pace(self) -> float:
        """The recent rate of improvement: 1 while the search is under way, 0 once it has levelled off."""
        if self.gain <= self.tolerance or len(self.bests) <= self.window:
            return 1.0
        return min(float(self.bests[-self.window - 1] - self.best) / (_UNDER_WAY * self.gain), 1.0) ** 2

    def progress(self, *, next_gain: float, possible_gain: float, exhausted: bool = False) -> Progress:
        """The state of the search, from the gain that a safe trial promises and the most that any may.

        `exhausted`: no new trial is left to wait for.
        """
        since_best = int(np.count_nonzero(self.bests <= self.best + self.tolerance)) - 1
        noisy = self.noise > _WORTHWHILE * self.gain / 2
        if since_best < self.window * (2 if noisy else 1) and not exhausted:
            return "searching"
        if self.noise > _DROWNED and self.gain <= self.noise:
            possible_gain = np.inf
        # An objective may have any offset, so the rule's gains are scaled to what matters in this study.
        unit = self.tolerance / rules.WORTH_A_TRIAL
        return rules.progress(
            next_gain=next_gain / unit,
            possible_gain=_PERSISTS * possible_gain / unit,
            since_best=max(since_best, 0) // self.window,
            patience=0 if exhausted else _PATIENCE,
        )
