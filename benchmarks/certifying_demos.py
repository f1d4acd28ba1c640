"""Each seed of `demo gain` or `demo arm`: its verdict, its error on the true plant and its time.

    python benchmarks/certifying_demos.py gain|arm [--first 0] [--count 20]

The time is the CPU seconds of learning and certifying. Seeds share one process, so the first compiles
most. For one gain, a batch of other rollouts is run on ever lower gains, 5% apart, until it fails.
"""

import argparse
import time

import numpy as np

from gainsafe.certification import ClosedLoop, certify
from gainsafe.certification.rollouts import roll, rollouts_needed
from gainsafe.demos.certified_systems import arm_example, gain_example

STEP = 1.05


def lowest_passing(loop, certificate):
    """Passing is taken to be monotonic near the certified gain, which may itself fail this batch."""
    limit, least = 0.99 * loop.problem.error_bound, certificate.bounds["gain"][0]
    rng, count = np.random.default_rng([certificate.seed, 15]), rollouts_needed(0.01, 1e-9)
    gain, substeps = np.array(certificate.theta), certificate.rollouts.substeps
    hardest = roll(loop, gain, rng, count, substeps, whole=True)[1]

    def passes(gain):
        return loop.rollouts(hardest, gain, substeps).severity(loop.problem.error_bound).max() <= limit

    while not passes(gain):
        gain = gain * STEP
    while gain / STEP >= least and passes(gain / STEP):
        gain = gain / STEP
    return gain[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("demo", choices=["gain", "arm"])
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--count", type=int, default=20)
    options = parser.parse_args()
    single = options.demo == "gain"
    columns = [
        "Seed",
        "Certified",
        "True error",
        "Time (s)",
        *(["Gain", "Over the lowest"] if single else ["Radius"]),
    ]
    print("| " + " | ".join(columns) + " |\n" + "| --- " * len(columns) + "|")
    for seed in range(options.first, options.first + options.count):
        start = time.process_time()
        example = (gain_example if single else arm_example)(seed)
        certificate = certify(example.problem, seed=seed, suggestions=0)
        seconds, loop = time.process_time() - start, ClosedLoop(example.problem)
        error = loop.simulate(certificate.theta, example.plant, seed=seed).error.max()
        rest = f"{certificate.design.radius:.3f}"
        if single:
            gain = certificate.theta[0]
            lowest = lowest_passing(loop, certificate) if certificate.certified else np.nan
            rest = f"{gain:.3g} | {gain / lowest:.2f}"
        print(f"| {seed} | {certificate.certified} | {error:.3f} | {seconds:.1f} | {rest} |", flush=True)


if __name__ == "__main__":
    main()
