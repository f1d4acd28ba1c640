"""The likeliest plant and draws of it, and their response to a logged input."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gainsafe.identification.learning import LoggedTest, learn
from gainsafe.identification.posterior import Posterior
from gainsafe.identification.roles import Roles
from gainsafe.log import Array
from gainsafe.metrics.samples import hold
from gainsafe.signals import Recording
from gainsafe.signals.filters import AtPoints
from gainsafe.signals.systems import Plants, Running

_DRAWS = 200  # five lie beyond each side of a 95% band
_RUNAWAY = 2.0  # nepers of growth over a log
_HUGE = 1e100  # where an unstable plant's response is cut off


@dataclass(frozen=True, eq=False)
class Ensemble:
    plants: Plants  # the first is the likeliest
    posterior: Posterior
    spacing: float  # seconds between the logs' rows, which a long log's model averages down from
    seed: int

    @property
    def length(self) -> int:
        """Of the longest log, in the model's samples."""
        return max(map(len, self.posterior.segments))

    @property
    def runs_away(self) -> bool:
        """Whether the likeliest plant is unstable, by more than an integrator's estimate may be."""
        return self.unstable_poles(_RUNAWAY / self.length) > 0

    def time(self, samples: int) -> Array:
        """The times of the model's outputs, from its first input. Each may be a mean over several rows."""
        return self.plants.dt * np.arange(samples) + max(self.plants.dt - self.spacing, 0) / 2

    def held(self, recording: Recording) -> Array:
        """(inputs, samples): each input's mean over each of the model's samples, being held between rows."""
        time = recording.time - recording.time[0]
        edges = self.plants.dt * np.arange(int(time[-1] / self.plants.dt) + 3)
        time = np.append(time, edges[-1])
        areas = (np.cumsum(hold(recording.signals[name]) * np.diff(time)) for name in self.plants.inputs)
        return np.diff([np.interp(edges, time, np.append(0.0, x)) for x in areas]) / self.plants.dt

    def respond(self, inputs: Array, count: int | None = None, *, noisy: bool = False) -> Array:
        """(outputs, runs, plants, samples) from rest, for (inputs, runs, samples), on `count` of the plants.

        `noisy` adds noise and disturbances like those in the logs, on all plants but the likeliest.
        """
        plants, (_, runs, samples) = self.plants[:count], inputs.shape
        quiet = np.zeros((len(plants), len(plants.outputs), samples))
        unforeseen = quiet.copy()
        if noisy:
            rng, segments = np.random.default_rng([self.seed, 1]), range(len(self.posterior.segments))
            logged = np.hstack([self.posterior.innovations(k) for k in segments])
            logged = logged[[self.posterior.roles.outputs.index(name) for name in plants.outputs]]
            unforeseen[1:] = logged[
                :, rng.integers(logged.shape[1], size=(len(plants) - 1, samples))
            ].swapaxes(0, 1)
        running = Running(plants, runs, unforeseen, quiet)
        found = np.empty((samples, *running.outputs.shape))
        with np.errstate(all="ignore"):
            for k, sample in enumerate(np.moveaxis(inputs, -1, 0)):
                found[k] = running.outputs
                running.step(np.broadcast_to(sample[..., None], (*sample.shape, len(plants))))
        return np.moveaxis(np.clip(np.nan_to_num(found, nan=_HUGE), -_HUGE, _HUGE), 0, -1)

    def steps(self, samples: int, count: int | None = None) -> Array:
        """(outputs, inputs, plants, samples): the responses to a unit step of each input."""
        return self.respond(np.eye(len(self.plants.inputs))[..., None] * np.ones(samples), count)

    def unstable_poles(self, growth: float) -> int:
        """How many of the likeliest plant's modes grow faster than this, in nepers a sample."""
        angles = np.union1d(np.geomspace(growth / 100, np.pi, 2000), np.linspace(0, np.pi, 2000))
        functions = self.plants.basis.at(AtPoints(growth + 1j * angles))
        phase = np.unwrap(np.angle(self.plants[:1].transfer(functions).characteristic.ravel()))
        return abs(round((phase[-1] - phase[0]) / np.pi))


def fit_ensemble(
    recordings: Sequence[Recording], inputs: Sequence[str], outputs: Sequence[str], seed: int
) -> Ensemble:
    """The estimator wants an output for each input, so an input too many gets a copy of the last output."""
    copies = [f"{outputs[-1]} for {name}" for name in inputs[len(outputs) :]]
    wide = [*outputs, *copies]
    chains = [*((name,) for name in wide[: len(inputs) - 1]), tuple(wide[len(inputs) - 1 :])]
    experiments = [
        LoggedTest(replace(one, signals={**one.signals, **dict.fromkeys(copies, one.signals[outputs[-1]])}))
        for one in recordings
    ]
    (posterior,) = learn(experiments, Roles(tuple(inputs), tuple(chains), joined=(tuple(inputs),)))
    drawn = posterior.draw(np.random.default_rng(seed), _DRAWS + 1)
    drawn.coefficients[0] = posterior.mean.coefficients[0]
    signals = [*drawn.outputs, *inputs]
    rows = drawn.coefficients[:, [signals.index(name) for name in outputs]]
    rows[:, :, signals.index(outputs[-1])] += rows[:, :, [signals.index(name) for name in copies]].sum(axis=2)
    coefficients = rows[:, :, [signals.index(name) for name in (*outputs, *inputs)]]
    spacing = max(float(np.median(np.diff(one.time))) for one in recordings)
    return Ensemble(
        replace(drawn, outputs=tuple(outputs), coefficients=coefficients), posterior, spacing, seed
    )
