"""Rigs that break the assumptions of strategy `plant`, and a runner that scores it on them.

    python benchmarks/awkward_rigs.py [--kind stiction] [--seeds 3] [--each]
    python benchmarks/awkward_rigs.py --search    # finds each rig's best gains again

The job and its limits are those of rigs/loops.py. The tuner is told of no fault: it sees the declared
PID, and a log whose input is the controller's command, not what the actuator delivered.
"""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from scipy.optimize import differential_evolution

sys.path.insert(0, str(Path(__file__).with_name("rigs")))
from loops import ABORT_AT, MAX_IAE_RATIO, MAX_OVERSHOOT, REST, SAMPLES, Array, Gains, Rig
from product import FromLogs

from gainsafe.errors import StudyError

TRIALS = 8
BEST = Path(__file__).with_name("awkward_best.json")
PREDICTED = ("overshoot", "iae")


@dataclass(frozen=True)
class AwkwardRig(Rig):
    """A linear rig with faults. Sizes of the input are per unit of step, as `u_max` is."""

    dead_band: float = 0.0  # commands this close to the rest level deliver nothing
    stiction: float = 0.0  # the actuator sticks until the command is this far from it...
    slip: float = 0.0  # ...and then jumps this much of the gap, and trails by the rest
    rate_limit: float = np.inf  # per second
    load: float = 0.0  # added to the plant's input...
    load_at: float = 0.6  # ...from this share of the run on
    wiring: Callable[[Gains], Gains] = dict  # the parallel gains that the stated ones really give
    derivative_on_error: bool = False
    undeclared_limit: float = np.inf
    change: Callable[[AwkwardRig, int], AwkwardRig] = lambda rig, trial: rig

    def at(self, trial: int) -> AwkwardRig:
        """The rig as it is during that trial, counted from 1."""
        return self.change(self, trial)

    def run(self, gains: Gains, rng: np.random.Generator | None = None) -> dict[str, Array]:
        n = REST + SAMPLES
        setpoint = (np.arange(n) >= REST).astype(float)
        noise = np.zeros(n) if rng is None else self.noise * rng.normal(size=n)
        load = self.load * (np.arange(n) >= REST + self.load_at * SAMPLES)
        backwards = self.pulse_response[:0:-1].copy()
        output, command, delivered = np.zeros(n), np.zeros(n), np.zeros(n)
        kp, ki, kd = (self.wiring(gains)[name] for name in ("kp", "ki", "kd"))
        integral = rate = position = 0.0
        previous = noise[0]
        for k in range(n):
            y = float(backwards[n - k :] @ delivered[:k] + noise[k])
            error = float(setpoint[k]) - y
            watched = -error if self.derivative_on_error else y
            rate = (self.filter_time * rate + watched - previous) / (self.filter_time + self.dt)
            wanted = kp * error + ki * (integral + error * self.dt) - kd * rate
            u = clip(wanted, min(self.u_max, self.undeclared_limit))
            if u == wanted:
                integral += error * self.dt
            position = self.actuate(position, u)
            output[k], command[k], delivered[k], previous = y, u, position + load[k], watched
            if abs(error) > ABORT_AT:
                n = k + 1
                break
        return {
            "time": np.arange(n) * self.dt,
            "setpoint": self.level + self.span * setpoint[:n],
            "output": self.level + self.span * output[:n],
            "input": self.bias + self.span * command[:n],
        }

    def actuate(self, position: float, command: float) -> float:
        gap = command - clip(command, self.dead_band) - position
        if abs(gap) <= self.stiction:
            return position
        return position + clip(gap - clip(gap, self.stiction - self.slip), self.rate_limit * self.dt)

    def verdict(self, gains: Gains, trial: int) -> tuple[bool, bool]:
        """Whether `gains` keep the limits in that trial, without noise, and whether they trip the rig."""
        iae, overshoot = self.measure(self.at(trial).run(gains))
        safe = overshoot <= MAX_OVERSHOOT and iae <= MAX_IAE_RATIO * self.at(1).start_iae
        return safe, bool(np.isinf(iae))


def clip(value: float, reach: float) -> float:
    return min(max(value, -reach), reach)


def plant(
    name: str,
    gain: float,
    poles: list[list[float]],
    delay: float,
    dt: float,
    start: Sequence[float],
    **rest: float,
) -> AwkwardRig:
    den = np.ones(1)
    for factor in poles:
        den = np.polymul(den, factor)
    gains = dict(zip(("kp", "ki", "kd"), start, strict=True))
    return AwkwardRig(name, [gain], list(den), delay, dt, gains, **rest)


HEATER = plant("heater", 2.4, [[60, 1], [8, 1]], 4, 1.2, (0.5, 0.009, 0.6), level=25, bias=30, span=5)
FLOW = plant("flow", 0.8, [[1.5, 1], [0.6, 1]], 0.9, 0.1, (0.3, 0.2, 0.04), level=60, bias=45, span=-8)
MOTOR = plant("motor", 35, [[0.25, 1], [0.02, 1]], 0.012, 0.004, (0.035, 0.15, 1e-4), level=900, span=300)
SERVO = plant("servo", 3, [[1, 0], [0.15, 1]], 0.02, 0.015, (0.6, 0.05, 0.01), span=0.5)
REACTOR = plant("reactor", 1.5, [[100, -1], [1, 1]], 1, 0.8, (4.5, 0.02, 1), level=350, bias=40, span=2)
MAGLEV = plant(
    "maglev", 2, [[0.04, 1], [0.04, -1]], 5e-4, 5e-4, (4, 10, 0.12), level=10, span=-1, noise=0.002
)
BALANCE = plant("balance", 1, [[0.5, 1], [0.5, -1], [0.01, 1]], 0.005, 0.008, (8, 2, 3), span=0.1)


def faulty(rig: AwkwardRig, label: str, **faults: object) -> AwkwardRig:
    return replace(rig, name=f"{rig.name}, {label}", **faults)


def scaled(rig: AwkwardRig, *, gain: float = 1.0, delay: float = 1.0) -> AwkwardRig:
    return replace(rig, num=[gain * rig.num[0]], delay=delay * rig.delay)


def scatter(trial: int) -> float:
    """A standard normal number that depends on the trial alone."""
    return float(np.random.default_rng(trial).normal())


def miswired(rig: AwkwardRig, label: str, factors: Callable[[Gains], Sequence[float]]) -> AwkwardRig:
    """Each stated gain acts `factors(gains)` times stronger. The start is restated to act as before."""

    def wiring(gains: Gains) -> Gains:
        return {name: gains[name] * factor for name, factor in zip(gains, factors(gains), strict=True)}

    start = {name: value**2 / wiring(rig.start)[name] for name, value in rig.start.items()}
    return faulty(rig, label, wiring=wiring, start=start)


def load_rigs() -> dict[str, list[AwkwardRig]]:
    """The rigs by kind of fault. A share is of the input that holds the step, or for the servo starts it."""
    unit = {"heater": 1 / 2.4, "flow": 1 / 0.8, "motor": 1 / 35, "servo": 0.6}
    kinds = {
        "unstable": [REACTOR, MAGLEV, BALANCE],
        "dead band": [
            faulty(rig, f"dead band {share:.0%}", dead_band=share * unit[rig.name])
            for rig, share in [(HEATER, 0.5), (FLOW, 0.3), (MOTOR, 0.8), (SERVO, 0.1)]
        ],
        "stiction": [
            faulty(rig, f"stiction {share:.0%}", stiction=share * unit[rig.name], slip=slip * unit[rig.name])
            for rig, share, slip in [(HEATER, 0.1, 0.05), (FLOW, 0.06, 0.01), (MOTOR, 0.15, 0.02)]
        ],
        "rate limit": [
            faulty(rig, f"full stroke in {stroke:g} s", rate_limit=unit[rig.name] / stroke)
            for rig, stroke in [(HEATER, 10), (FLOW, 2), (MOTOR, 0.03), (SERVO, 0.1)]
        ],
        "load step": [
            faulty(HEATER, "load of -30%", load=-0.3 * unit["heater"]),
            faulty(SERVO, "load of 10%", load=0.1 * unit["servo"], load_at=0.5),
            faulty(
                FLOW,
                "load in the first trial only",
                change=lambda rig, n: replace(rig, load=-0.3 * unit["flow"] * (n == 1), load_at=0.2),
            ),
            faulty(
                MOTOR,
                "another load each trial",
                change=lambda rig, n: replace(
                    rig, load=0.2 * unit["motor"] * scatter(n), load_at=0.2 + 0.6 * (0.37 * n % 1)
                ),
            ),
        ],
        "changing plant": [
            faulty(HEATER, "gain up 5% a trial", change=lambda rig, n: scaled(rig, gain=1.05 ** (n - 1))),
            faulty(FLOW, "gain scatters 7%", change=lambda rig, n: scaled(rig, gain=1 + 0.07 * scatter(n))),
            faulty(
                MOTOR, "gain up 20% at trial 4", change=lambda rig, n: scaled(rig, gain=1 + 0.2 * (n > 3))
            ),
            faulty(SERVO, "delay up 15% a trial", change=lambda rig, n: scaled(rig, delay=1.15 ** (n - 1))),
        ],
        "wrong controller": [
            miswired(HEATER, "gains 6 times stronger", lambda gains: (6, 6, 6)),
            miswired(MOTOR, "ki and kd per sample", lambda gains: (1, 1 / MOTOR.dt, MOTOR.dt)),
            miswired(FLOW, "kp multiplies ki and kd", lambda gains: (1, gains["kp"], gains["kp"])),
            faulty(SERVO, "derivative on the error", derivative_on_error=True),
            faulty(HEATER, "undeclared input limit", undeclared_limit=2 * unit["heater"]),
        ],
    }
    best = json.loads(BEST.read_text())
    return {kind: [replace(rig, best=best.get(rig.name, {})) for rig in rigs] for kind, rigs in kinds.items()}


def search_best(rig: AwkwardRig) -> Gains:
    """The lowest IAE within the overshoot limit on the last trial's rig, with no limit on robustness."""
    last = rig.at(TRIALS)

    def cost(point: Array) -> float:
        iae, overshoot = last.measure(last.run(dict(zip(rig.start, np.exp(point).tolist(), strict=True))))
        return np.log(min(iae / last.start_iae, 1e3)) + max(0.0, overshoot - MAX_OVERSHOOT + 0.1)

    box, start = np.log(list(rig.bounds.values())), np.log(list(rig.start.values()))
    found = differential_evolution(cost, box, x0=start, popsize=8, maxiter=45, tol=0, polish=False, rng=0)
    return {name: float(f"{value:.4g}") for name, value in zip(rig.start, np.exp(found.x), strict=True)}


@dataclass
class Tally:
    """One entry per proposal; `progress` has one per study, judged on the last trial's rig."""

    unsafe: list[bool] = field(default_factory=list)
    trips: list[bool] = field(default_factory=list)
    handed_over: list[bool] = field(default_factory=list)
    covered: dict[str, list[bool]] = field(default_factory=lambda: {name: [] for name in PREDICTED})
    progress: list[float] = field(default_factory=list)

    def add(self, other: Tally) -> None:
        self.unsafe += other.unsafe
        self.trips += other.trips
        self.handed_over += other.handed_over
        self.progress += other.progress
        for name in PREDICTED:
            self.covered[name] += other.covered[name]

    def row(self, label: str) -> str:
        unsafe = f"{sum(self.unsafe)}/{len(self.unsafe)} ({np.mean(self.unsafe):.1%})"
        shares = [
            f"{np.mean(hits):.0%}" if hits else "-" for hits in (*self.covered.values(), self.handed_over)
        ]
        cells = [label, unsafe, str(sum(self.trips)), f"{np.median(self.progress):.2f}", *shares]
        return f"| {' | '.join(cells)} |"


def tune(rig: AwkwardRig, seed: int) -> Tally:
    """One study. An interval covers if it holds the value that the study then measured."""
    tally, tuner, rng = Tally(), FromLogs(rig, seed), np.random.default_rng([seed, *rig.name.encode()])
    last, progress = rig.at(TRIALS), 0.0
    for number in range(1, TRIALS + 1):
        try:
            gains = tuner.ask()
        except StudyError:  # it stops after three logs in a row that contradict the declared controller
            break
        tuner.tell(gains, rig.at(number).run(gains, rng))
        if number == 1:
            continue
        trial = tuner.study.trials[-1]
        safe, tripped = rig.verdict(gains, number)
        tally.unsafe.append(not safe)
        tally.trips.append(tripped)
        tally.handed_over.append(trial.origin == "scores")
        for name in PREDICTED:
            if interval := trial.predicted.get(name):
                value = trial.metrics.get(name)
                tally.covered[name].append(value is not None and interval.low <= value <= interval.high)
        if safe:
            progress = max(progress, last.judge(gains)[2])
    tally.progress.append(progress)
    return tally


def main() -> None:
    kinds = load_rigs()
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kind", choices=kinds, action="append", help="only this kind of fault")
    parser.add_argument("--seeds", type=int, default=1, help="studies per rig")
    parser.add_argument("--each", action="store_true", help="also print a row per rig")
    parser.add_argument("--search", action="store_true", help=f"rewrite {BEST.name}, and stop")
    options = parser.parse_args()
    if options.search:
        best = {rig.name: search_best(rig) for rigs in kinds.values() for rig in rigs}
        rows = (f"{json.dumps(name)}: {json.dumps(gains)}" for name, gains in best.items())
        BEST.write_text("{\n" + ",\n".join(rows) + "\n}\n")
        return
    print(
        "| Fault | Unsafe | Trips | Median progress | Overshoot covered | IAE covered | Chosen by `scores` |"
    )
    print("| --- " * 7 + "|")
    total = Tally()
    for kind in options.kind or kinds:
        of_kind = Tally()
        for rig in kinds[kind]:
            of_rig = Tally()
            for seed in range(options.seeds):
                of_rig.add(tune(rig, seed))
            if options.each:
                print(of_rig.row(f"- {rig.name}"), flush=True)
            of_kind.add(of_rig)
        print(of_kind.row(kind.capitalize()), flush=True)
        total.add(of_kind)
    print(total.row("All"))


if __name__ == "__main__":
    main()
