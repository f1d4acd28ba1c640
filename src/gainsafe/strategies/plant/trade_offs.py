"""Searches the optimum at each peak sensitivity, and at each weighting of loads against the set-point."""

from collections.abc import Callable, Mapping

import numpy as np

from gainsafe.log import Array
from gainsafe.metrics.names import metric_key
from gainsafe.space import Params
from gainsafe.strategies.plant.first_gains import around
from gainsafe.strategies.plant.machine import Machine
from gainsafe.strategies.plant.objective import Objective, objectives
from gainsafe.strategies.plant.selection import optimum_of
from gainsafe.strategies.plant.subsystem import ALL
from gainsafe.strategies.trade_offs import LOAD_SHARES, PEAKS, TradeOffs

_LEAST_SHARE = 0.02  # that either side keeps, or a gain that only the other depends on would wander


class _Weighted(Objective):
    """Under the spec's limits, but for the one on peak sensitivity."""

    def __init__(self, group: Objective, peak: float, load_share: float) -> None:
        super().__init__(group.machine, group.subsystems, [np.full(len(ALL), peak)] * len(group.subsystems))
        outer = [loop.name for one in self.subsystems for loop in one.wiring.outermost]
        share = float(np.clip(load_share, _LEAST_SHARE, 1 - _LEAST_SHARE))
        self._terms = [
            (weight, [metric_key(name, metric) for name in outer])
            for weight, metric in ((1 - share, "iae"), (share, "load_iae"))
        ]
        self._names = {*self._names, *(key for _, keys in self._terms for key in keys)}

    def _cost(self, metrics: Mapping[str, Array]) -> Array:
        sums = [
            (weight, np.sum([metrics[key][:, 0] for key in keys], axis=0)) for weight, keys in self._terms
        ]
        return np.sum([weight * np.log(np.clip(x, 1e-300, 1e300)) for weight, x in sums], axis=0)


def trade_offs(machine: Machine, origin: Params, progress: Callable[[float], None]) -> TradeOffs:
    """Each search starts from its neighbour's optimum, so that they lie in one valley where they can."""
    space = machine.space if machine.space.scaled else around(machine.space, machine.space.vector(origin))
    groups, rng = objectives(machine), machine.evidence.rng()
    optima = np.empty((len(PEAKS), len(LOAD_SHARES), len(space.names)))
    balanced, done = space.vector(origin), 0
    for i in reversed(range(len(PEAKS))):  # a bolder optimum scaled down is a good guess; the reverse is not
        for j in np.argsort(abs(np.array(LOAD_SHARES) - 0.5), kind="stable"):
            weighted = [_Weighted(group, PEAKS[i], LOAD_SHARES[j]) for group in groups]
            optima[i, j] = optimum_of(weighted, space, balanced, rng)
            balanced = optima[i, j] if LOAD_SHARES[j] == 0.5 else balanced
            progress((done := done + 1) / optima[..., 0].size)
    return TradeOffs(space, optima)
