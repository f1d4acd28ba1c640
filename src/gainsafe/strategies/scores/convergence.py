"""How far the search has come, and whether it is still getting anywhere."""

from dataclasses import dataclass

import numpy as np

from gainsafe.log import Array
from gainsafe.strategies.scores.posterior import FAR_OFF, Posterior
from gainsafe.trial import Progress

WORTHWHILE = 0.02  # of the gain so far
LEAST_GAIN = 1e-4  # on the warped scale: a hundredth of a percent


@dataclass(frozen=True)
class Convergence:
    """Costs are the objective's fitted values on its warped scale, so that one lucky run does not count."""

    first: float
    bests: Array  # the lowest safe cost so far, after each trial that the study chose under these conditions
    best: float
    noise: float
    window: int  # trials in which a working search improves

    @classmethod
    def of(cls, posterior: Posterior, costs: Array, noise: float) -> "Convergence":
        chosen = np.array([seen.origin != "added" for seen in posterior.evidence.history])
        bests = np.minimum.accumulate(np.where(posterior.safe, costs, np.inf))
        counted = chosen & (posterior.unfamiliarity <= FAR_OFF / 2)
        return cls(costs[posterior.safe][0], bests[counted], bests[-1], noise, 3 + 2 * posterior.coords.size)

    @property
    def gain(self) -> float:
        return self.first - self.best

    @property
    def tolerance(self) -> float:
        """A smaller gain is not worth another trial, or cannot be told from noise."""
        return max(WORTHWHILE * self.gain, self.noise, LEAST_GAIN)

    def recent_gain(self, windows: int = 1) -> float:
        back = windows * self.window
        return float(self.bests[-back - 1] - self.best) if len(self.bests) > back else np.inf

    @property
    def pace(self) -> float:
        """From 1 while the search is under way to 0 once it has levelled off."""
        return min(self.recent_gain() / (0.3 * self.gain), 1.0) ** 2 if self.gain > self.tolerance else 1.0

    def progress(self, *, promise: float, hemmed_in: bool, barred: bool) -> Progress:
        """`promise` is the gain that a safe trial may yet bring.

        `hemmed_in`: only short steps are safe. `barred`: a failed trial closes the way to better gains.
        """
        noisy = self.noise > WORTHWHILE * self.gain / 2
        if self.recent_gain(2 if noisy else 1) > self.tolerance:
            return "searching"
        never_left = hemmed_in and self.gain <= 3 * self.tolerance
        if promise <= self.tolerance and not never_left:
            return "stalled" if barred else "converged"
        return "stalled" if self.recent_gain(2 if never_left else 3) <= self.tolerance else "searching"
