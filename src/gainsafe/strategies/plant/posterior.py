"""Learns a posterior over one loop's plant from its runs, and draws scenarios from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from gainsafe.controllers import Polynomials
from gainsafe.log import Array
from gainsafe.strategies.plant.regression import (
    LOAD,
    OFFSET,
    Data,
)
from gainsafe.strategies.plant.replay import Run
from gainsafe.strategies.plant.signals import (
    Flags,
    Indices,
    delayed,
    difference,
    divide,
    multiply,
    padded,
    pulse_of_bins,
)
from gainsafe.strategies.plant.structure import best_fit

WIDENING = 1.3  # of the posterior's spread, for what its linearisation leaves out


@dataclass(frozen=True)
class Scenarios:
    """Plants poles(q) y = pulse(q) u + forcing, a row each. The forcing replays the first run's setting."""

    poles: Array
    pulse: Array
    forcing: Array

    def __len__(self) -> int:
        return len(self.poles)

    def __getitem__(self, rows: slice | Indices | Flags) -> Self:
        return type(self)(self.poles[rows], self.pulse[rows], self.forcing[rows])


class Posterior:
    """The first run is the reference: the scenarios repeat its setting and its length."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self._length, length = len(runs[0].output), max(len(run.output) for run in runs)
        input, output, valid = (
            np.stack([padded(getattr(run, name), length) for run in runs])
            for name in ("input", "output", "valid")
        )
        self._input_scale, self._output_scale = np.ptp(input[0]) or 1.0, np.ptp(output[0]) or 1.0
        timing = max(run.timing for run in runs)
        data = Data(input / self._input_scale, output / self._output_scale, valid, timing)
        fit = best_fit(data)
        self._fit, self.estimate = fit.regression, fit.estimate

    def draw(self, rng: np.random.Generator, count: int) -> Scenarios:
        fit, spreads = self._fit, self.estimate.spreads
        bins = fit.mixture.draw(rng, count, WIDENING)
        scatter = WIDENING * rng.standard_normal((len(fit.shared.root), count))
        shared = np.vstack([fit.shared.slope @ bins + fit.shared.root @ scatter, bins])
        scatter = WIDENING * rng.standard_normal((fit.own.root.shape[1], count))
        own = fit.own.slope @ shared + fit.own.root @ scatter  # (logs, unknowns, draws)

        # The next trial's plant strays from the shared one as each logged trial's did.
        strays = WIDENING * rng.standard_normal((2, count, 1))
        pulse = padded(pulse_of_bins(bins[:-1].T, fit.edges), fit.length)
        pulse += multiply(fit.start.pulse, fit.discrepancy(shared.T))
        pulse = np.exp(spreads.gain * strays[0]) * _shifted(pulse, spreads.delay * strays[1])

        forcing = own[0].T @ fit.forcing
        if fit.start.load_at is not None:  # it meets the load of any one logged trial
            log = rng.integers(len(own), size=count)
            loads = delayed(fit.forcing[OFFSET], fit.start.load_at)
            forcing += own[log, LOAD, np.arange(count)][:, None] * loads[log]
        poles = fit.poles(shared.T)
        wander = self.estimate.colour.draw_slow(rng, count, fit.length) * self.estimate.sd.mean()
        forcing += multiply(fit.mirrored, wander - wander[:, :1])
        pulse, forcing = (x[:, : self._length] * self._output_scale for x in (pulse, forcing))
        return Scenarios(poles, pulse / self._input_scale, forcing)

    def misfit(self, index: int, law: Polynomials) -> float:
        """The largest slow error that the model leaves in that run's closed loop, as a share of its range."""
        estimate, data = self.estimate, self._fit.data
        pulse = estimate.pulse * self._output_scale / self._input_scale
        parts = np.convolve(law.input, estimate.poles), np.convolve(law.output, pulse)
        closed = sum(padded(part, max(map(len, parts))) for part in parts)
        forcing = multiply(np.convolve(law.input, self._fit.mirrored), estimate.noise[index])
        with np.errstate(all="ignore"):
            error = multiply(np.full(8, 1 / 8), divide(forcing, closed))[data.valid[index] > 0]
            return float(abs(error).max() / np.ptp(data.output[index]))


def _shifted(pulse: Array, lags: Array) -> Array:
    """Each pulse response later by its own number of samples, and never sooner than lag 1."""
    length = pulse.shape[1]
    place = np.clip(np.arange(length) - lags, 0, length - 1 - 1e-9)
    index, step = place.astype(np.intp), np.cumsum(pulse, axis=1)
    before, after = (np.take_along_axis(step, index + k, axis=1) for k in (0, 1))
    step = before + (place - index) * (after - before)
    step[:, 0] = 0.0
    return difference(step)
