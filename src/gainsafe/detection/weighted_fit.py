"""Solves the regression robustly, inside a search over the filters' times."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gainsafe.closed_loop.replay.swings import regress
from gainsafe.detection.regression import ARITHMETIC, TERMS, LinearPid, Regression
from gainsafe.log import Array

_LONGEST = 0.1  # of the log; through a slower filter, any term looks like the next lower one
_OUTLIER = 4.0  # standard deviations, beyond which a swing is put down to a limit or a glitch
_NUDGE = 1e-5  # of log(1 + a filter's time), for a finite difference
_STEPS = 8  # of Gauss-Newton, which mostly needs two or three
_SETTLED = 1e-3  # a step that lowers the squared error by less than this share is the last


@dataclass(frozen=True, eq=False)
class WeightedFit:
    """The least-squares gains for given filters, with a weight on each swing."""

    regression: Regression
    lags: dict[str, float]
    weights: Array | float = 1.0
    known: tuple[Array, Array] | None = None  # `_terms`, from another fit with the same lags

    @cached_property
    def _terms(self) -> tuple[Array, Array]:
        """The terms and their swings."""
        return self.known or (terms := self.regression.terms(self.lags), self.regression.swings(terms))

    @cached_property
    def _solution(self) -> tuple[Array, Array]:
        """The gains, and the weighted errors."""
        return regress(self.regression.target * self.weights, self._terms[1] * self.weights)

    @property
    def errors(self) -> Array:
        """Of each swing, unweighted."""
        return self._solution[1] / self.weights

    @property
    def cost(self) -> float:
        """The sum of the weighted errors' squares."""
        return float(self._solution[1] @ self._solution[1])

    @cached_property
    def size(self) -> float:
        """A typical error as a share of the input's swings, which a few outliers change little."""
        return float(np.mean(abs(self.errors) ** 0.5) ** 2 / np.std(self.regression.target))

    @property
    def rms(self) -> float:
        """The errors' spread as a share of the input's swings, outliers and all."""
        return float(np.std(self.errors) / np.std(self.regression.target))

    def refined(self) -> "WeightedFit":
        """With robust weights, and the filters' times that fit best under them."""
        fit = self._reweighted()
        for _ in range(2 * bool(self.lags)):
            fit = fit._searched()._reweighted()
        return fit if self.lags else fit._reweighted()

    @cached_property
    def pid(self) -> LinearPid:
        """The gains in seconds, with their doubts."""
        given, (gains, left) = self.regression, self._solution
        columns = np.vstack([self._terms[1], self._slopes]) * self.weights
        size = np.linalg.norm(left) + ARITHMETIC * np.linalg.norm(given.target * self.weights)
        # Four standard errors, as if only the narrowest swings were independent.
        chance = 4 * (given.clock.rows_per_tick / len(given.scales[0])) ** 0.5
        doubts = []
        for k, value in enumerate(gains[: len(TERMS)]):
            most = size / (np.linalg.norm(regress(columns[k], np.delete(columns, k, axis=0))[1]) or np.nan)
            bias = min(most / abs(value or 1e-300), 1) / 2  # from noise in the term itself
            doubts.append(float(np.nan_to_num(most * (chance + bias), nan=np.inf)))
        found, doubted = dict(zip(TERMS, gains.tolist(), strict=False)), dict(zip(TERMS, doubts, strict=True))
        others = np.array([found[term] * (term != "ki") for term in TERMS]) @ self._terms[0][: len(TERMS)]
        if given.derivative_weight is not None:
            found["on_setpoint_rate"] = given.derivative_weight * found["kd"]
            doubted["on_setpoint_rate"] = 0.0
        lags = {place: lag * given.clock.dt for place, lag in self.lags.items()}
        return LinearPid(
            given.clock.dt, found, doubted, lags, given.delay, (given.input - others)[given.usable]
        )

    @property
    def _slopes(self) -> Array:
        """How the fitted swings change with log(1 + each filter's time)."""
        if not self.lags:
            return self._terms[1][:0]
        nudged = (self.lags | {place: lag + _NUDGE * (1 + lag)} for place, lag in self.lags.items())
        changes = [self._solution[0] @ (self.regression.terms(lags) - self._terms[0]) for lags in nudged]
        return self.regression.swings(np.array(changes) / _NUDGE)

    def _reweighted(self) -> "WeightedFit":
        """Each time scale by its own error, and outliers by next to nothing."""
        fit = self
        for _ in range(4):
            spreads = self.regression.spreads(errors := fit.errors)
            weights = 1 / spreads / np.sqrt(1 + (errors / (_OUTLIER * spreads)) ** 2)
            fit = replace(self, weights=weights, known=self._terms)
        return fit

    def _searched(self) -> "WeightedFit":
        """Gauss-Newton steps in log(1 + time), with the gains projected out."""
        fit, most = self, np.log1p(_LONGEST * len(self.regression.clock.rows))
        for _ in range(_STEPS):
            columns = np.vstack([fit._slopes, fit._terms[1]]) * self.weights
            weights, left = regress(fit._solution[1], columns)
            if fit.cost - left @ left <= _SETTLED * fit.cost:
                break
            start, step = np.log1p([*fit.lags.values()]), weights[: len(fit.lags)]
            step = step / max(1.0, abs(step).max())
            times = (np.expm1(np.clip(start + share * step, 1e-3, most)).tolist() for share in (1, 0.3, 0.1))
            tried = (replace(self, lags=dict(zip(fit.lags, x, strict=True)), known=None) for x in times)
            if (better := next((x for x in tried if x.cost < (1 - _SETTLED) * fit.cost), None)) is None:
                break
            fit = better
        return fit
