"""One of the quadrotor paper's experiments, tuned as published and with the default, over many seeds."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np

from gainsafe.demos.flying import SENSOR_NOISE, best_or_start, position_loops, tune, unsafe_trials
from gainsafe.metrics import measure
from gainsafe.plants.quadrotor import START_GAINS, Flight, Mission, fly, step
from gainsafe.space import Params
from gainsafe.study import Study

TRIALS = 30
LOWEST_SCORE = 40  # the paper's J_min. Below it, a response swings out of the settling band three times.
START_SPREAD = 0.1  # each seed moves the start's gains by up to this share
GRID = 100  # values of each gain, as in the paper
CHECK_FLIGHTS = 5  # of the final gains, on noise that no tuner saw
_CHECK_NOISE = 10_000


@dataclass(frozen=True)
class PaperExperiment:
    label: str
    axes: str = "x"
    sensor_noise: float = SENSOR_NOISE
    disturbance: float = 0.0
    score: str = "score"

    def fly(self, gains: Params, seed: Sequence[int]) -> Flight:
        reference = step(**dict.fromkeys(self.axes, 1.0))
        return fly(gains, Mission(reference, self.sensor_noise, self.disturbance), seed=seed)

    def judge(self, gains: Params, seed: Sequence[int]) -> float:
        """One flight's score, as a study measures it; zero if it crashed or was unstable."""
        flight = self.fly(gains, seed)
        if flight.crashed:
            return 0.0
        measured = [measure(flight.loops[axis]) for axis in self.axes]
        return (
            0.0 if any(m.unsafe for m in measured) else fmean(m.metrics[self.score] or 0.0 for m in measured)
        )


@dataclass(frozen=True)
class Published:
    """SafeOpt as the paper runs it. `sd` is the kernel's σ, in units of the start's score."""

    sd: float = 1.0
    length_scale: float = 1.0

    @property
    def label(self) -> str:
        return f"SafeOpt, σ = {self.sd:g}, l = {self.length_scale:g}"

    def settings(self, experiment: PaperExperiment, start_score: float) -> dict[str, Any]:
        options = {
            "kernel": "squared_exponential",
            "variance": (self.sd * start_score) ** 2,
            "length_scale": self.length_scale,
            "noise": 0.05 * start_score,
            "prior_mean": 0.0,
            "grid": GRID if len(experiment.axes) == 1 else None,
        }
        return {"strategy": "safeopt", "max_factor": math.inf, "safeopt": options}


@dataclass(frozen=True)
class Default:
    """gainsafe's default tuner. `peak_sensitivity` loosens its limit on that, which SafeOpt lacks."""

    peak_sensitivity: float | None = None

    @property
    def label(self) -> str:
        return f"Default, Ms ≤ {self.peak_sensitivity:g}" if self.peak_sensitivity else "Default"


Tuner = Published | Default


@dataclass(frozen=True)
class Tally:
    """One tuner's results on one experiment: an entry for each seed whose start was safe."""

    tuner: str
    example: Study  # the first seed's
    scores: list[list[float]]  # of each trial; zero for an unsafe one
    unsafe: list[int]
    final: list[float]


@dataclass(frozen=True)
class Comparison:
    experiment: PaperExperiment
    start_scores: dict[int, float]  # by seed
    tallies: list[Tally]  # one for each tuner; none if the start was unsafe on most seeds

    @property
    def stopped(self) -> list[int]:
        return [seed for seed, score in self.start_scores.items() if score < LOWEST_SCORE]


def compare(
    experiment: PaperExperiment, tuners: Sequence[Tuner], seeds: Sequence[int], advance: Callable[[], None]
) -> Comparison:
    """Tunes an experiment with each tuner from each seed. `advance` is called after each study."""
    start_scores = {seed: experiment.judge(_start(seed), [seed, 0]) for seed in seeds}
    safe = {seed: score for seed, score in start_scores.items() if score >= LOWEST_SCORE}
    tallies = [_tally(experiment, tuner, safe, advance) for tuner in tuners if 2 * len(safe) > len(seeds)]
    return Comparison(experiment, start_scores, tallies)


def _start(seed: int) -> Params:
    factors = 1 + np.random.default_rng(seed).uniform(-START_SPREAD, START_SPREAD, size=(3, 2))
    names = [f"{axis}_{term}" for axis in "xyz" for term in ("kp", "kd")]
    return {name: START_GAINS[name] * float(factor) for name, factor in zip(names, factors.flat, strict=True)}


def _tally(
    experiment: PaperExperiment, tuner: Tuner, starts: dict[int, float], advance: Callable[[], None]
) -> Tally:
    scores, unsafe, final = [], [], []
    examples: list[Study] = []
    for seed, start_score in starts.items():
        start = _start(seed)
        spec: dict[str, Any] = position_loops(experiment.axes, start) | {
            "maximize": experiment.score,
            "limits": {experiment.score: {"min": LOWEST_SCORE}},
            "seed": seed,
        }
        if isinstance(tuner, Published):
            spec |= tuner.settings(experiment, start_score)
        elif tuner.peak_sensitivity:
            spec["limits"]["peak_sensitivity"] = {"max": tuner.peak_sensitivity}

        def flown(gains: Params, noise: Sequence[int], start: Params = start) -> Flight:
            return experiment.fly(start | gains, noise)

        # The paper always flies 30 trials. The default stops once it has converged and confirmed its best.
        study = tune(spec, flown, trials=TRIALS, keep_going=isinstance(tuner, Published))
        best = start | best_or_start(study).params
        final.append(fmean(experiment.judge(best, [seed, _CHECK_NOISE + i]) for i in range(CHECK_FLIGHTS)))
        scores.append(
            [seen.metrics[experiment.score] if seen.safe else 0.0 for seen in study.evidence().history]
        )
        unsafe.append(unsafe_trials(study))
        examples = examples or [study]
        advance()
    return Tally(tuner.label, examples[0], scores, unsafe, final)
