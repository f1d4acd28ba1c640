"""Learns a posterior over one loop's plant from its runs, and draws scenarios from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from gainsafe.log import Array
from gainsafe.strategies.plant.regression import (
    DELAY,
    GAIN,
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
    multiply,
    padded,
    pulse_of_bins,
)
from gainsafe.strategies.plant.structure import Fit, ranked_fits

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


@dataclass(frozen=True)
class Posterior:
    fit: Fit
    length: int  # of the first run, whose setting the scenarios repeat
    input_scale: float
    output_scale: float

    def draw(self, rng: np.random.Generator, count: int) -> Scenarios:
        fit, spreads = self.fit.regression, self.fit.estimate.spreads
        bins = fit.mixture.draw(rng, count, WIDENING)
        scatter = WIDENING * rng.standard_normal((len(fit.shared.root), count))
        shared = np.vstack([fit.shared.slope @ bins + fit.shared.root @ scatter, bins])
        scatter = WIDENING * rng.standard_normal((fit.own.root.shape[1], count))
        own = fit.own.slope @ shared + fit.own.root @ scatter  # (logs, unknowns, draws)

        # The next trial's plant strays from the logged ones, the latest above all, as they do from each other.
        gain, delay = (own.mean(axis=0) + own[-1])[[GAIN, DELAY]] / 2
        sd = np.sqrt(1 + 1 / len(own)) * np.array([[spreads.gain], [spreads.delay]])
        strays = (sd * rng.standard_normal((2, count)))[..., None]
        pulse = padded(pulse_of_bins(bins[:-1].T, fit.edges), fit.length)
        pulse += multiply(fit.start.pulse, fit.discrepancy(shared.T))
        pulse = (1 + gain[:, None]) * np.exp(strays[0]) * _shifted(pulse, delay[:, None] + strays[1])

        forcing = own[0].T @ fit.forcing
        if fit.start.load_at is not None:  # it meets the load of any one logged trial
            log = rng.integers(len(own), size=count)
            loads = delayed(fit.forcing[OFFSET], fit.start.load_at)
            forcing += own[log, LOAD, np.arange(count)][:, None] * loads[log]
        poles = fit.poles(shared.T)
        wander = self.fit.estimate.colour.draw_slow(rng, count, fit.length) * self.fit.estimate.sd.mean()
        forcing += multiply(fit.mirrored, wander - wander[:, :1])
        pulse, forcing = (x[:, : self.length] * self.output_scale for x in (pulse, forcing))
        return Scenarios(poles, pulse / self.input_scale, forcing)

    def unexplained(self, index: int) -> Array:
        """What the model leaves of that run, as a forcing."""
        return multiply(self.fit.regression.mirrored, self.fit.estimate.noise[index]) * self.output_scale


def learn(runs: Sequence[Run]) -> list[Posterior]:
    """A posterior for each number of poles that was worth keeping, the likeliest first."""
    length = max(len(run.output) for run in runs)
    input, output, valid = (
        np.stack([padded(getattr(run, name), length) for run in runs])
        for name in ("input", "output", "valid")
    )
    scales = float(np.ptp(input[0])) or 1.0, float(np.ptp(output[0])) or 1.0
    data = Data(input / scales[0], output / scales[1], valid, max(run.timing for run in runs))
    return [Posterior(fit, len(runs[0].output), *scales) for fit in ranked_fits(data)]


def _shifted(pulse: Array, lags: Array) -> Array:
    """Each pulse response later by its own number of samples, and never sooner than lag 1."""
    length = pulse.shape[1]
    place = np.clip(np.arange(length) - lags, 0, length - 1 - 1e-9)
    index, step = place.astype(np.intp), np.cumsum(pulse, axis=1)
    before, after = (np.take_along_axis(step, index + k, axis=1) for k in (0, 1))
    step = before + (place - index) * (after - before)
    step[:, 0] = 0.0
    return difference(step)
