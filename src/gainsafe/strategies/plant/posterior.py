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
    NOISE_FLOOR,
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
_RECENCY = 1.6  # each log is this much likelier than the one before to be like the next
_CHANCE = 0.4  # the sd of how strongly what a log leaves unexplained comes again
_MAX_SHIFT = 20
_NOISES = 32  # different runs of sensor noise


@dataclass(frozen=True)
class Scenarios:
    """Plants poles(q) y = pulse(q) u + forcing, a row each. The forcing holds offsets, loads and drift."""

    poles: Array
    pulse: Array
    forcing: Array
    noise: Array  # of the sensor: the controller sees it, and the metrics do not

    def __len__(self) -> int:
        return len(self.poles)

    def __getitem__(self, rows: slice | Indices | Flags) -> Self:
        return type(self)(self.poles[rows], self.pulse[rows], self.forcing[rows], self.noise[rows])


@dataclass(frozen=True)
class Posterior:
    fit: Fit
    runs: Sequence[Run]  # the scenarios repeat the first one's set-point
    input_scale: float
    output_scale: float

    def draw(self, rng: np.random.Generator, count: int) -> Scenarios:
        """Each scenario is like one logged trial, more often a late one, in all that differs between them."""
        fit, estimate, runs = self.fit.regression, self.fit.estimate, self.runs
        bins = fit.mixture.draw(rng, count, WIDENING)
        scatter = WIDENING * rng.standard_normal((len(fit.shared.root), count))
        shared = np.vstack([fit.shared.slope @ bins + fit.shared.root @ scatter, bins])
        scatter = WIDENING * rng.standard_normal((fit.own.root.shape[1], count))
        own = fit.own.slope @ shared + fit.own.root @ scatter  # (logs, unknowns, draws)
        recency = _RECENCY ** np.arange(len(runs))
        like, each = rng.choice(len(runs), count, p=recency / recency.sum()), np.arange(count)

        strays = np.sqrt(2 / len(runs)) * rng.standard_normal((2, count))
        gain = (1 + own[like, GAIN, each]) * np.exp(estimate.spreads.gain * strays[0])
        delay = own[like, DELAY, each] + np.hypot(estimate.spreads.delay, fit.data.timing) * strays[1]
        delay += np.array([run.stale for run in runs])[like]
        discrepancy = fit.discrepancy(shared.T)
        pulse = padded(pulse_of_bins(bins[:-1].T, fit.edges), fit.length) + discrepancy
        pulse = gain[:, None] * _shifted(pulse, delay)

        like = np.array([k if _same_setpoint(run, runs[0]) else 0 for k, run in enumerate(runs)])[like]
        forcing = own[like, :, each] @ fit.forcing
        if fit.start.load_at is not None:
            forcing += own[like, LOAD, each, None] * delayed(fit.forcing[OFFSET], fit.start.load_at)[like]
        slow = multiply(fit.mirrored, estimate.colour.slow_part(estimate.noise))
        forcing += rng.normal(1, _CHANCE, (count, 1)) * slow[like]
        sensor = np.sqrt(estimate.colour.floor * (np.mean(estimate.sd**2) - NOISE_FLOOR**2).clip(0))
        noise = sensor * rng.standard_normal((_NOISES, fit.length))[each % _NOISES]
        pulse, forcing, noise = (
            x[:, : len(runs[0].output)] * self.output_scale for x in (pulse, forcing, noise)
        )
        return Scenarios(fit.poles(shared.T), pulse / self.input_scale, forcing, noise)

    def unexplained(self, index: int) -> Array:
        """What the model leaves of that run, as a forcing."""
        return multiply(self.fit.regression.mirrored, self.fit.estimate.noise[index]) * self.output_scale


def learn(runs: Sequence[Run], guide: Posterior | None = None) -> list[Posterior]:
    """A posterior for each number of poles that was worth keeping, the likeliest first.

    `guide` is a posterior from the first run alone. Starting from it is quicker, and keeps its poles.
    """
    length = max(len(run.output) for run in runs)
    input, output, valid = (
        np.stack([padded(getattr(run, name), length) for run in runs])
        for name in ("input", "output", "valid")
    )
    scales = float(np.ptp(input[0])) or 1.0, float(np.ptp(output[0])) or 1.0
    data = Data(
        input / scales[0],
        output / scales[1],
        valid,
        np.array([run.at_rest for run in runs]),
        max(run.timing for run in runs),
    )
    return [Posterior(fit, runs, *scales) for fit in ranked_fits(data, guide.fit.estimate if guide else None)]


def _same_setpoint(run: Run, reference: Run) -> bool:
    ours, theirs = run.setpoint, reference.setpoint
    tolerance = 0.1 * abs(theirs).max()
    return len(ours) >= 0.95 * len(theirs) and bool(
        (abs(ours[: len(theirs)] - theirs[: len(ours)]) <= tolerance).all()
    )


def _shifted(pulse: Array, lags: Array) -> Array:
    """Each pulse response later by its own number of samples, and never sooner than lag 1."""
    whole, part = np.divmod(np.clip(lags, -_MAX_SHIFT, _MAX_SHIFT), 1)
    shifted = np.zeros_like(pulse)
    for lag in np.unique(whole).astype(int):
        rows = whole == lag
        wide = np.pad(pulse[rows], ((0, 0), (_MAX_SHIFT + 1, _MAX_SHIFT + 1)))
        wide -= part[rows, None] * difference(wide)
        first = _MAX_SHIFT + 1 - lag
        shifted[rows, 1:] = wide[:, first + 1 : first + pulse.shape[1]]
        shifted[rows, 1] += wide[:, : first + 1].sum(axis=1)
    return shifted
