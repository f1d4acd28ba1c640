"""Certifies random plants with the default settings, and runs each certificate on the true plant.

    python benchmarks/certifying_plants.py [--first 0] [--count 100] [--lowest]

The prior is a free unit mass. The truth has another mass, a spring that may harden, and viscous, square
and dry friction. The noise, the amount of data and their cover of states and inputs vary too. Every
third problem has a delay and sensor noise. SciPy's adaptive Runge-Kutta method integrates the true
plant, from no initial error and from three on the rim of their ball. `--lowest` also finds the lowest gain
that passes another batch of rollouts. Times are CPU seconds.
"""

import argparse
import time
from collections import Counter
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from certifying_demos import lowest_passing
from scipy.integrate import solve_ivp

from gainsafe.certification import ClosedLoop, Prior, Problem, certify, feedback_linearization, learn

PRIOR = Prior(drift=lambda x: jnp.array([x[1], 0]), input_matrix=lambda x: jnp.array([0, 1]), uncertain=[1])
CAUSES = {
    "leaves the data": "The reference leaves the data",
    "needs input": "Its inputs leave the data",
    "do not show": "The data do not show the input's effect",
    "overconfident": "The model is overconfident",
    "does not fit": "The residuals have a pattern",
    "too rough": "The model is too rough to draw",
    "rollouts": "No gain passes the rollouts",
}


@dataclass(frozen=True)
class Plant:
    mass: float = 1.0
    spring: float = 0.0
    hardening: float = 0.0
    viscous: float = 0.0
    drag: float = 0.0
    dry: float = 0.0

    def acceleration(self, x, v, u):
        friction = self.viscous * v + self.drag * v * abs(v) + self.dry * np.tanh(v / 0.02)
        return (u - self.spring * x - self.hardening * x**3 - friction) / self.mass


def problem_for(plant, rng, *, points=200, span=1.2, push=1.0, noise=0.1, **conditions):
    states, inputs = rng.uniform(-1, 1, (points, 2)) * span, rng.uniform(-push, push, points)
    rates = np.c_[states[:, 1], plant.acceleration(*states.T, inputs) + rng.normal(0, noise, points)]
    return Problem(
        dynamics=learn(PRIOR, states, inputs, rates),
        law=feedback_linearization(order=2),
        reference=lambda t: jnp.array([jnp.sin(t), jnp.cos(t)]),
        **{"error_bound": 0.1, "horizon": 7, "rate": 50, "box": [(-1.2, 1.2)] * 2} | conditions,
    )


def random_case(seed):
    rng = np.random.default_rng([seed, 11])

    def spread(low, high):
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    terms = rng.uniform(0, [2, 1, 1, 0.5, 0.3]) * (rng.random(5) < 0.6)
    plant = Plant(spread(0.5, 2), *terms.tolist())
    span = rng.uniform(0.4, 1.1, 2) if rng.random() < 0.25 else rng.uniform(1.0, 1.6, 2)
    data = {"points": int(spread(30, 600)), "span": span, "push": spread(0.5, 4), "noise": spread(0.01, 0.3)}
    late = {"delay": 0.03, "sensor_noise": 0.003} if seed % 3 == 2 else {}
    return plant, problem_for(plant, rng, **data, **late)


def true_error(plant, problem, control, rng, starts=4):
    """The largest error over several runs, which are integrated side by side."""
    angle = rng.uniform(0, 2 * np.pi) + np.linspace(0, 2 * np.pi, starts - 1, endpoint=False)
    state = np.c_[[0, 0], problem.initial_radius * np.array([np.cos(angle), np.sin(angle)])] + [[0], [1]]
    samples = np.arange(problem.steps + 1) / problem.rate
    events = np.unique(np.round(np.append(samples, samples + problem.delay), 9))
    events = events[events <= samples[-1] + 1e-9]
    sent, largest = [], 0.0
    for start, end in zip(events, events[1:], strict=False):
        if start >= samples[len(sent)] - 1e-9:
            sent.append(np.array([control(start, x + rng.normal(0, problem.noise, 2))[0] for x in state.T]))
        arrived = int(np.floor((start - problem.delay) * problem.rate + 1e-6))
        u = sent[arrived] if arrived >= 0 else plant.mass * -plant.acceleration(0, 1, 0)

        def rate(_, flat, u=u):
            return np.append(flat[starts:], plant.acceleration(flat[:starts], flat[starts:], u))

        run = solve_ivp(rate, (start, end), state.ravel(), rtol=1e-7, atol=1e-9, first_step=(end - start) / 2)
        errors = np.hypot(run.y[:starts] - np.sin(run.t), run.y[starts:] - np.cos(run.t))
        state, largest = run.y[:, -1].reshape(2, -1), max(largest, errors.max())
    return float(largest)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--lowest", action="store_true")
    options = parser.parse_args()
    counts, errors, ratios = Counter(), [0.0], []
    for seed in range(options.first, options.first + options.count):
        start = time.process_time()
        plant, problem = random_case(seed)
        certificate = certify(problem, seed=seed, suggestions=0)
        line, (gain,) = f"{seed:3} {time.process_time() - start:4.1f} s ", certificate.theta
        if certificate.certified:
            loop = ClosedLoop(problem)
            control = loop.controller(certificate.theta)
            errors.append(true_error(plant, problem, control, np.random.default_rng(seed)))
            outcome = "Certified, and " + ("true" if errors[-1] <= problem.error_bound else "FALSE")
            line += f"gain {gain:.3g}, true error {errors[-1]:.3f}: "
            if options.lowest:
                ratios.append(gain / lowest_passing(loop, certificate))
                line += f"{ratios[-1]:.2f} times the lowest: "
        else:
            outcome = next((CAUSES[key] for key in CAUSES if key in certificate.statement), "Other")
        counts[outcome] += 1
        print(line + outcome, flush=True)
    print("\n| Outcome | Plants |\n| --- | --- |")
    for outcome, count in counts.most_common():
        print(f"| {outcome} | {count} |")
    print(f"\nThe largest true error under a certificate is {max(errors):.3f}.")
    if ratios:
        within = sum(ratio <= 1.5 for ratio in ratios)
        print(
            f"The median gain is {np.median(ratios):.2f} times the lowest, and {within} are within 1.5 times."
        )


if __name__ == "__main__":
    main()
