"""Metrics beside their limits, as the rows that several screens show."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from gainsafe.strategies.evidence import DEFAULT_PEAK_SENSITIVITY, PEAK_SENSITIVITY, Evidence, Limit
from gainsafe.trial import Interval
from gainsafe.web.goals import in_words


@dataclass(frozen=True)
class LimitRow:
    """A metric's prediction beside its limit. The objective may have no limit."""

    metric: str
    label: str
    unit: str
    predicted: Interval | None
    limit: Limit | None

    @property
    def margin(self) -> float | None:
        """How far the predicted median lies within the limit."""
        return float(self.limit.margin(self.predicted.mean)) if self.limit and self.predicted else None

    @property
    def tone(self) -> str:
        """Bad where the median breaks the limit, and unsure where only the interval's end does."""
        if not (self.limit and self.predicted):
            return ""
        worst = self.predicted.high if self.limit.upper else self.predicted.low
        if self.limit.margin(self.predicted.mean) < 0:
            return "bad"
        return "unsure" if self.limit.margin(worst) < 0 else "good"

    @property
    def gauge(self) -> tuple[float, float, float, float] | None:
        """The interval's low end, median and high end, and then the limit, in percent of a bar's length."""
        if not (self.limit and self.predicted) or not 0 < self.limit.bound < math.inf:
            return None
        full = self.limit.bound * (1.25 if self.limit.upper else 3)
        low, mean, high, bound = (
            round(100 * min(max(x / full, 0), 1), 1)
            for x in (self.predicted.low, self.predicted.mean, self.predicted.high, self.limit.bound)
        )
        return low, mean, high, bound


def rows(evidence: Evidence, predicted: Mapping[str, Interval]) -> list[LimitRow]:
    """The objective and then each limit, the default one on peak sensitivity included."""
    limits = list(evidence.limits)
    if PEAK_SENSITIVITY in predicted and all(limit.metric != PEAK_SENSITIVITY for limit in limits):
        limits.append(Limit(PEAK_SENSITIVITY, DEFAULT_PEAK_SENSITIVITY, upper=True))
    pairs: list[tuple[str, Limit | None]] = [(limit.metric, limit) for limit in limits]
    if all(name != evidence.objective for name, _ in pairs):
        pairs.insert(0, (evidence.objective, None))
    return [
        LimitRow(name, *in_words(name, evidence.wiring), predicted.get(name), limit) for name, limit in pairs
    ]
