"""The simulated quadrotor of the demos: all six axes, and the paper's hardest conditions."""

import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from statistics import fmean

from benchmarks.section import Options, Table
from gainsafe.demos.comparison import Default, PaperExperiment, Published, compare
from gainsafe.demos.registry import run_demo

CONDITIONS = (
    PaperExperiment("Noise, 10 mm", sensor_noise=0.01),
    PaperExperiment("Noise, 40 mm", sensor_noise=0.04),
    PaperExperiment("Pushes, 3 mm", disturbance=0.003, score="gentle_score"),
    PaperExperiment("Neither"),
)


def six_axes(options: Options) -> Iterator[Table]:
    seeds = options.seed_range(10)
    with tempfile.TemporaryDirectory() as folder:
        results = run_demo("six-axes", out=Path(folder), repeats=len(seeds))
    runs = results.get("seeds", [results])
    row = {
        "Most trials": max(run["trials"] for run in runs),
        "Unsafe": f"{sum(run['unsafe'] for run in runs)}/{sum(run['trials'] - 1 for run in runs)}",
        "Worst cost/optimum": f"{max(run['cost_over_optimum'] for run in runs):.2f}",
        "Highest Ms": f"{max(run['true_peak_sensitivity'] for run in runs):.2f}",
    }
    yield Table("six-axes", [row], seeds)


def condition(experiment: PaperExperiment, seeds: range) -> dict[str, str]:
    """The score is the mean of five fresh flights with each study's best gains."""
    tuners = {"Default": Default(), "With Ms 3": Default(3.0), "SafeOpt": Published()}
    outcomes = compare(experiment, [*tuners.values()], seeds, lambda: None).tallies
    row = {"Condition": experiment.label}
    for name, outcome in zip(tuners, outcomes, strict=True):
        unsafe = f"{sum(outcome.unsafe)}/{sum(len(x) - 1 for x in outcome.scores)}"
        row[name] = f"{fmean(outcome.final):.0f} ({unsafe})"
    return row


def paper(options: Options) -> Iterator[Table]:
    seeds, conditions = options.seed_range(10), CONDITIONS[: 1 if options.quick else None]
    yield Table("paper", options.map(condition, product(conditions, [seeds])), seeds)
