"""Measure where the certificate asks, and the gain falls. Run: python examples/certify_rounds.py

The scenario paper's example 1, beside the same number of new points at random states.
"""

from dataclasses import replace
from itertools import product

import numpy as np

from gainsafe.certification import certify, learn
from gainsafe.demos.certified_systems import PAPER_MODEL, PAPER_OFFSET, gain_example, measure


def gains_by_round(guided, rounds=3, points=20, seed=0, **options):
    example, rng = gain_example(seed, PAPER_OFFSET), np.random.default_rng(seed)
    prior = example.problem.dynamics.prior
    data = [measure(prior, example.plant, np.array(list(product(np.linspace(-1, 1, 21), repeat=2))), rng)]
    for _ in range(rounds + 1):
        dynamics = learn(
            prior, *(np.concatenate(column) for column in zip(*data, strict=True)), **PAPER_MODEL
        )
        certificate = certify(replace(example.problem, dynamics=dynamics), suggestions=points, **options)
        yield certificate.parameters["gain"] if certificate.certified else np.nan
        states = np.array(certificate.informative_states) if guided else rng.uniform(-1.2, 1.2, (points, 2))
        data.append(measure(prior, example.plant, states, rng))


if __name__ == "__main__":
    print("| Rounds of 20 points | Gain, at the named states | Gain, at random states |\n| --- | --- | --- |")
    for number, gains in enumerate(zip(gains_by_round(True), gains_by_round(False), strict=True)):
        print(f"| {number} | {gains[0]:.2f} | {gains[1]:.2f} |")
