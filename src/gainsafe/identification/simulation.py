"""A model's response to a log's inputs, from the state in which that log began."""

from dataclasses import dataclass

import numpy as np

from gainsafe.errors import LogError
from gainsafe.identification.ensemble import Ensemble
from gainsafe.identification.resampling import resample
from gainsafe.identification.roles import Roles
from gainsafe.identification.survey import survey
from gainsafe.log import Array
from gainsafe.metrics.cleaning import clean_signal
from gainsafe.signals import Recording

MAX_SAMPLES = 100_000  # of the model: the draws of one output then take 160 MB, and about ten seconds


@dataclass(frozen=True, eq=False)
class Band:
    """The likeliest response at each time, in seconds, with its central 95% interval."""

    time: Array
    mean: Array
    low: Array
    high: Array

    @classmethod
    def of(cls, time: Array, draws: Array) -> "Band":
        return cls(time, *likeliest_and_band(draws))


def likeliest_and_band(draws: Array) -> tuple[Array, Array, Array]:
    """From (plants, points), of which the first plant is the likeliest."""
    low, high = np.quantile(draws, [0.025, 0.975], axis=0)
    return draws[0], np.minimum(low, draws[0]), np.maximum(high, draws[0])


def simulate(ensemble: Ensemble, recording: Recording, known: int | None = None) -> dict[str, Band]:
    """On the recording's rows. Its outputs, in the first `known` rows, serve only to find how it began.

    A log that begins at rest gives the outputs' levels. In any other, the start is fitted: the outputs'
    levels, and the inputs' before the first row. With no outputs, it begins as the first identified log did.
    """
    plants, time = ensemble.plants, recording.time - recording.time[0]
    if time[-1] > MAX_SAMPLES * plants.dt:
        raise LogError(
            f"The log lasts {time[-1]:.4g} s, and the model's limit is {MAX_SAMPLES * plants.dt:.4g} s. "
            "Check its time unit, or give a part of it."
        )
    inputs, first = ensemble.held(recording), ensemble.posterior.segments[0]
    clock = ensemble.time(inputs.shape[1])
    logged = {
        name: np.interp(clock, time, clean_signal(time, recording.signals[name])[0])
        for name in plants.outputs
        if name in recording.signals
    }
    rests = inputs[:, 0] if logged else np.array([first.levels[name] for name in plants.inputs])
    found = ensemble.respond((inputs - rests[:, None])[:, None], noisy=True)[:, 0]
    if len(logged) == len(plants.outputs):
        found += _start(
            ensemble, recording, np.array([*logged.values()])[:, None] - found, clock <= time[:known][-1]
        )
    else:
        found += np.array([logged[x][0] if x in logged else first.levels[x] for x in plants.outputs])[
            :, None, None
        ]
    return {
        name: Band(recording.time, *(np.interp(time, clock, x) for x in likeliest_and_band(draws)))
        for name, draws in zip(plants.outputs, found, strict=True)
    }


def _start(ensemble: Ensemble, recording: Recording, misses: Array, known: Array) -> Array:
    """The part of these misses, (outputs, plants, samples), that the state at the first row explains."""
    plants, count = ensemble.plants, int(known.sum())
    roles = Roles(plants.inputs, (plants.outputs,))
    stretches = survey(recording, roles)
    if not stretches:
        return misses[..., :1]
    segment = resample(stretches[0], roles, plants.dt, {}, 0)
    if segment.at_rest:
        return misses[..., : min(segment.lead_in, count)].mean(axis=-1, keepdims=True)
    steps = ensemble.steps(misses.shape[-1]).transpose(0, 2, 3, 1)
    steps = steps / (abs(steps[:, :, :count]).max(axis=2, keepdims=True) + 1e-300)
    shapes = np.concatenate([np.ones_like(steps[..., :1]), steps], axis=-1)
    return (shapes @ (np.linalg.pinv(shapes[:, :, :count], 1e-6) @ misses[..., :count, None]))[..., 0]
