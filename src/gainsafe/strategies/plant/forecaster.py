"""One loop's metrics at any parameters: the plant's scenarios, corrected by how past trials came out."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from gainsafe.controllers import Law
from gainsafe.log import Array
from gainsafe.metrics.response import RESPONSE_METRICS, STEP_METRICS
from gainsafe.space import Space
from gainsafe.strategies.evidence import Forecast, Observation
from gainsafe.strategies.plant.draws import DRAWS, TYPICAL
from gainsafe.strategies.plant.loop import EVERY, LoopModel
from gainsafe.strategies.plant.residuals import Residual, Scale
from gainsafe.strategies.plant.signals import Rows

_PAST_TRIALS, _PAST_DRAWS = 12, slice(16)
_OTHERS = DRAWS - TYPICAL
_SCATTER = np.append(
    np.zeros(TYPICAL), ndtri((np.random.default_rng(0).permutation(_OTHERS) + 0.5) / _OTHERS)
)


class Forecaster:
    """`values` are rows of all the study's parameters, in the user's units."""

    def __init__(self, name: str, model: LoopModel, space: Space, history: Sequence[Observation]) -> None:
        self.name, self.model, self._space = name, model, space
        self.columns = [space.names.index(name) for name in model.controller.parameters(space.names)]
        self._reference = next(seen for seen in history if seen.number == model.trials[0].number)
        self._past = [seen for seen in history if seen.metrics][-_PAST_TRIALS:]
        self._residuals: dict[str, Residual] = {}

    def key(self, metric: str) -> str:
        """The study's name for this loop's metric."""
        return f"{self.name}.{metric}" if self.name else metric

    @cached_property
    def predictable(self) -> tuple[str, ...]:
        return tuple(name for name in RESPONSE_METRICS if self.model.steps or name not in STEP_METRICS)

    def laws(self, values: Array) -> Law:
        return self.model.laws({self._space.names[k]: values[:, k] for k in self.columns})

    def metrics(
        self,
        values: Array,
        laws: Law,
        peaks: Array,
        names: Iterable[str],
        rows: Rows = EVERY,
        *,
        cycles: bool = False,
    ) -> dict[str, Array]:
        """Each (values, draws), given their `laws` and their `peaks` on those draws."""
        raw, points = self._raw(laws, peaks, names, rows, cycles), self._points(values)
        self._fit_residuals([name for name in raw if name not in self._residuals])
        return {name: self._residuals[name].correct(points, x, _SCATTER[rows]) for name, x in raw.items()}

    def _raw(
        self, laws: Law, peaks: Array, names: Iterable[str], rows: Rows, cycles: bool
    ) -> dict[str, Array]:
        return {
            name: x * self._stretch(name)
            for name, x in self.model.metrics(laws, peaks, names, rows, cycles=cycles).items()
        }

    def _stretch(self, name: str) -> float:
        """Scales an integral from the model's window to the study's whole first log."""
        reference = self._reference
        if name in STEP_METRICS or self.key(name) in reference.told:
            return 1.0
        whole, window = reference.metrics.get(self.key(name)), float(self.model.reference_metrics[name])
        return whole / window if whole and window else 1.0

    def _points(self, values: Array) -> Array:
        return self._space.encode(values)[:, self.columns]

    def _fit_residuals(self, names: list[str]) -> None:
        if not names:
            return
        past = self._past or [self._reference]
        values = np.array([self._space.vector(seen.params) for seen in past])
        laws = self.laws(values)
        predicted = self._raw(laws, self.model.peaks(laws, _PAST_DRAWS), names, _PAST_DRAWS, False)
        for name in names:
            key = self.key(name)
            measured = np.array(
                [np.nan if key in seen.told else seen.metrics.get(key, np.nan) for seen in past]
            )
            noise = np.array([seen.noise.get(key, 0.0) for seen in past])
            scale = Scale.of(name, self.model.dt)
            self._residuals[name] = Residual.fit(
                scale, self._points(values), measured, noise, predicted[name]
            )


def band(draws: Array) -> Forecast:
    """The median and the central 95% of each row. Some draws may be infinite."""
    return Forecast(*np.quantile(draws, [0.5, 0.025, 0.975], axis=1, method="nearest"))
