"""Scores candidates for one group of loops, on a few scenarios or on all of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from gainsafe.log import Array
from gainsafe.metrics import METRICS, combine
from gainsafe.strategies.evidence import PEAK_SENSITIVITY, Limit
from gainsafe.strategies.plant.draws import DRAWS, TYPICAL
from gainsafe.strategies.plant.forecaster import Forecaster
from gainsafe.strategies.plant.model import DEFAULT_PEAK_SENSITIVITY, Model, needed_from
from gainsafe.strategies.plant.residuals import Scale
from gainsafe.strategies.plant.signals import Indices

ALL = np.arange(DRAWS)
_ACROSS_JUMPS = 12  # draws in the mean of an objective that leaps, so that the best keeps off the edge
_HOPELESS = 0.12  # a candidate that far past the limit on sensitivity is not simulated
_UNSIMULATED = 1e3

Draws = dict[str, dict[str, Array]]  # by loop, then by metric


@dataclass(frozen=True)
class Judgement:
    cost: Array  # the logarithm of the objective, with lower better
    fragility: Array  # (candidates, draws): how far each is past the limit on peak sensitivity, if positive
    breach: Array  # (candidates, draws): the same for the worst of the other limits
    draws: Draws

    @property
    def excess(self) -> Array:
        """Zero for a candidate that passes on every draw."""
        return np.maximum(self.fragility.max(axis=1), 0) + np.maximum(self.breach.max(axis=1), 0)


class Judge:
    """`loops` share parameters with no others, so they can be tuned while the others stand still."""

    def __init__(self, model: Model, loops: Sequence[Forecaster]) -> None:
        self.model, self.loops = model, loops
        self.columns = sorted({column for loop in loops for column in loop.columns})
        self.others: Draws = {}  # the other loops at their present parameters, on all draws
        objective = model.evidence.objective
        self._names = [objective, "iae", *(limit.metric for limit in model.limits)]
        name = objective.rpartition(".")[2]
        self.typical = ALL[: _ACROSS_JUMPS if name in METRICS and Scale.of(name, 1.0).jumps else TYPICAL]
        self._ceilings = [peak_ceiling(model, loop) for loop in loops]

    def fragility(self, values: Array, rows: Indices) -> Array:
        peaks = [loop.model.peaks(loop.laws(values), rows) for loop in self.loops]
        return self._fragility(peaks, rows)

    def __call__(self, values: Array, rows: Indices, *, screen: Indices | None = None) -> Judgement:
        """Simulates on `rows`. Sensitivity is judged on `screen` too, and spares hopeless simulations."""
        both = rows if screen is None else np.append(rows, screen)
        laws = [loop.laws(values) for loop in self.loops]
        peaks = [loop.model.peaks(law, both) for loop, law in zip(self.loops, laws, strict=True)]
        fragility = self._fragility(peaks, both)
        worst = fragility.max(axis=1)
        hopeful = np.flatnonzero(worst <= (np.inf if screen is None else max(worst.min(), 0) + _HOPELESS))
        draws = {}
        for loop, law, peak in zip(self.loops, laws, peaks, strict=True):
            peak = peak[hopeful, : len(rows)]
            found = loop.metrics(
                values[hopeful], law.take(hopeful), peak, needed_from(loop, self._names), rows
            )
            draws[loop.name] = found | {PEAK_SENSITIVITY: peak}
        cost, breach = np.full(len(values), _UNSIMULATED), np.zeros((len(values), len(rows)))
        cost[hopeful], breach[hopeful] = self._cost(combine(draws)), self._breach(draws, rows)
        return Judgement(cost, fragility, breach, draws)

    def _fragility(self, peaks: Sequence[Array], rows: Indices) -> Array:
        """1 / peak is the Nyquist curve's distance from -1. Any unstable loop ranks below any stable one."""
        pairs = zip(peaks, self._ceilings, strict=True)
        return np.max([1 / ceiling[rows] - 1 / peak + np.isinf(peak) for peak, ceiling in pairs], axis=0)

    def _cost(self, metrics: Mapping[str, Array]) -> Array:
        """A little of the IAE breaks ties, as between responses that never settle."""
        evidence, loop = self.model.evidence, self.loops[0].model
        tracking = np.log(np.clip(metrics["iae"][:, : len(self.typical)], 1e-300, 1e300)).mean(axis=1)
        if evidence.objective not in metrics or evidence.objective not in self.model.predictable:
            return np.zeros(len(tracking))
        name = evidence.objective.rpartition(".")[2]
        scale = Scale.of(name, loop.dt)
        longest = 2 * loop.time[-1] if METRICS[name].unit == "s" else 1e300
        value = np.minimum(metrics[evidence.objective][:, : len(self.typical)], longest)
        cost = np.log(value + (1.0 if scale.root else scale.shift)).mean(axis=1)
        return (-cost if evidence.maximize else cost) + 0.02 * (name != "iae") * tracking

    def _breach(self, draws: Draws, rows: Indices) -> Array | float:
        own = combine(draws)
        others = {name: {k: x[:, rows] for k, x in loop.items()} for name, loop in self.others.items()}
        whole = combine(others | draws)
        breach: Array | float = -1.0
        for limit in (limit for limit in self.model.limits if limit.metric in own):
            apart = limit.upper and METRICS[limit.metric.rpartition(".")[2]].across_loops == "worst"
            breach = np.maximum(breach, _past(limit, (own if apart else whole)[limit.metric]))
        return breach


def groups(model: Model) -> list[Judge]:
    """A judge for each set of loops that are joined by shared parameters."""
    joined: list[list[Forecaster]] = []
    for loop in model.loops:
        own = set(loop.columns)
        linked = [group for group in joined if any(own.intersection(other.columns) for other in group)]
        merged = [other for group in linked for other in group]
        joined = [*(group for group in joined if group not in linked), [*merged, loop]]
    return [Judge(model, loops) for loops in joined]


def peak_ceiling(model: Model, loop: Forecaster) -> Array:
    """The highest peak sensitivity allowed on each draw. The default yields to a start above it."""
    if model.peak_limit is not None:
        return np.full(DRAWS, model.peak_limit)
    start = loop.model.peaks(loop.laws(model.space.start[None]))[0]
    return np.where(np.isfinite(start), np.maximum(start, DEFAULT_PEAK_SENSITIVITY), DEFAULT_PEAK_SENSITIVITY)


def _past(limit: Limit, values: Array) -> Array:
    """Between -1 and 1, and above zero where the limit is broken."""
    values = np.minimum(values, 1e300)
    return -limit.margin(values) / (abs(values) + abs(limit.bound) + 1e-300)
