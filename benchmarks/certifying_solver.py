"""The arm's scenario solve, beside the paper's algorithm written plainly with SLSQP and finite differences.

    python benchmarks/certifying_solver.py [--ratio 20]

Both solve the paper's problem (uniform states, risk 0.01, beta 1e-9) from the same start, in the same
log coordinates. The baseline is stopped once it has taken `--ratio` times as long. Times are CPU seconds,
and ours includes compilation. It also shows what the paper's certificate leaves open, and times ten
million scenarios.
"""

import argparse
import resource
import time

import numpy as np
from scipy.optimize import minimize

from gainsafe.certification import ClosedLoop
from gainsafe.certification.decrease import Decrease
from gainsafe.certification.rollouts import check
from gainsafe.demos.certified_systems import arm_example
from gainsafe.plants.arm import Arm
from gainsafe.scenario import risk_bound, solve
from gainsafe.scenario.compiling import batched

RISK, BETA, COUPLING, LOGS = 0.01, 1e-9, 0.1, 80


class Baseline:
    """Algorithms 1 and 2 in NumPy, vectorised over scenarios. They are drawn beforehand, and not timed."""

    def __init__(self, decrease, scenarios):
        parameters = decrease.problem.law.parameters
        table = np.array([(p.start, p.low, p.high) for p in parameters])
        table[:LOGS] = np.log(table[:LOGS])
        self.start, self.bounds = table[:, 0], table[:, 1:]
        self.state, self.error = scenarios.state, scenarios.state - scenarios.reference
        self.torque = scenarios.deviation[..., 0]
        matrices = batched(
            lambda x: (Arm().inertia(x[:2]), Arm().coriolis(x[:2], x[2:])), self.state[0], name="arm"
        )
        self.inertia, self.coriolis = matrices(self.state)
        self.drawn = self.solves = 0

    def rates(self, theta, rows):
        amplitude, length = np.exp(theta[:LOGS]).reshape(2, 4, 10)
        distance = np.sum((self.state[rows, :, None, None] - theta[LOGS:].reshape(4, 4, 10)) ** 2, axis=1)
        kp, kd = np.hsplit(np.sum(amplitude * np.exp(-distance / length), axis=2) ** 2 + 0.1, 2)
        e, speed = np.hsplit(self.error[rows], 2)
        pull = np.einsum("nij,nj->ni", self.inertia[rows], speed) + np.einsum(
            "nij,nj->ni", self.coriolis[rows], e
        )
        nominal = COUPLING * (speed * (pull - kd * e) - kp * e**2) - kd * speed**2
        return np.sum(nominal + (speed + COUPLING * e) * self.torque[rows], axis=1) / np.sum(
            e**2 + speed**2, axis=1
        )

    def optimize(self, deadline):
        """Every solve begins at the start: from the last solution, SLSQP stalls on faded amplitudes."""
        theta, picks = self.start, []

        def cost(theta):
            if time.process_time() > deadline:
                raise TimeoutError
            return np.sum(np.exp(2 * theta[:LOGS]))

        while (values := self.rates(theta, slice(self.drawn))).max() >= 0 or not picks:
            if values.argmax() in picks:  # SLSQP failed; to its advantage, the baseline moves on
                break
            picks.append(values.argmax())
            self.solves += 1
            constraint = {"type": "ineq", "fun": lambda theta: -self.rates(theta, picks) - 1e-5}
            theta = minimize(cost, self.start, method="SLSQP", bounds=self.bounds, constraints=constraint).x
        return theta, len(picks)

    def run(self, seconds):
        """Whether it finished."""
        deadline, theta, support = time.process_time() + seconds, self.start, 0
        try:
            while not self.drawn or risk_bound(self.drawn, support, BETA, "classic") > RISK:
                self.drawn += 1
                if self.drawn == 1 or self.rates(theta, [self.drawn - 1])[0] >= 0:
                    theta, support = self.optimize(deadline)
        except TimeoutError:
            return False
        return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ratio", type=float, default=20)
    ratio = parser.parse_args().ratio
    problem = arm_example(0).problem
    decrease = Decrease(problem, near=0.0)

    start = time.process_time()
    ours = decrease.solve(problem.error_bound, risk=RISK, beta=BETA)
    seconds = time.process_time() - start
    print("| Solve | Time (s) | Outcome |\n| --- | --- | --- |")
    print(f"| Arm, gainsafe | {seconds:.1f} | {ours.reason} |", flush=True)
    rolled = check(ClosedLoop(problem), ours.theta, 0, 128, 1)
    print(
        f"| Its rollouts | | {rolled.failed.sum()} of 128 fail; the largest error is "
        f"{rolled.outcomes.peak.max():.2f} |"
    )

    start = time.process_time()
    large = solve(
        lambda t: t[0], lambda t, s: s - t[0], lambda rng, n: rng.normal(size=n), [0], scenarios=10**7
    )
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"| One level | {time.process_time() - start:.1f} | {large.reason} Peak so far {memory:.0f} MB |",
        flush=True,
    )

    baseline = Baseline(
        decrease, decrease.sample(np.random.default_rng(0), 100_000, radius=problem.error_bound)
    )
    start = time.process_time()
    outcome = "Finished" if baseline.run(ratio * seconds) else "Stopped"
    outcome += f" in solve {baseline.solves},"
    print(
        f"| Arm, baseline | {time.process_time() - start:.1f} | {outcome} after {baseline.drawn:,} scenarios "
        "|"
    )


if __name__ == "__main__":
    main()
