"""Strategy `plant` on whole machines, with the coverage of its intervals.

python benchmarks/plant_machines.py --seeds 0 1 2            # the 57 machines of rigs/, by group
python benchmarks/plant_machines.py --only servo arm
python benchmarks/plant_machines.py --others                 # kinds that are not among them, and a MuJoCo arm
"""

import argparse
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).with_name("rigs")))
from kinds import load
from machines import FRAGILE, Machine
from other_machines import OTHERS, DirectDriveArm, with_best
from tune_machines import spec

import gainsafe as gs

TRIALS = 8
HEADER = (
    "| Machines | Proposals | Unsafe | Fragile | Median trials to 90% | Got there "
    "| First proposal's progress | Ms covered | IAE covered | Ask, s |\n" + "| --- " * 10 + "|"
)


@dataclass
class Outcome:
    verdicts: list[tuple[bool, bool, float]] = field(default_factory=list)  # unsafe, fragile, progress
    peaks: list[bool] = field(default_factory=list)  # whether each interval held the true value
    errors: list[bool] = field(default_factory=list)  # and the measured one, on a repeat of the first test
    seconds: list[float] = field(default_factory=list)  # of the processor, for each proposal

    @property
    def needed(self) -> float:
        return next((n for n, (_, _, progress) in enumerate(self.verdicts, 1) if progress >= 0.9), np.inf)


def tune(machine: Machine, seed: int, trials: int = TRIALS) -> Outcome:
    """As rigs/tune_machines.py does."""
    rng, outcome = np.random.default_rng(seed + 1), Outcome()
    study = gs.Study.create(spec(machine) | {"seed": seed})
    if machine.job == "bump":
        study.add(log=machine.bump(rng), manual=True)
    if machine.job == "rescue":
        study.add(machine.ringing, log=machine.run(machine.ringing, rng))
    outcome.verdicts += [(False, False, 0.0)] * (machine.job in ("bump", "rescue"))
    first, setpoint = None, machine.loops[0].setpoint
    while len(outcome.verdicts) < trials:
        began = time.process_time()
        trial = study.ask()
        outcome.seconds += [time.process_time() - began] * bool(outcome.verdicts)
        outcome.verdicts.append(machine.judge(trial.params))
        log = machine.run(trial.params, rng)
        told = study.tell(trial, log=log, aborted=len(log["time"]) < len(machine.reference[setpoint]))
        first = log[setpoint] if first is None else first
        if peak := trial.predicted.get("peak_sensitivity"):
            outcome.peaks.append(peak.low <= machine.peak(trial.params)[0] <= peak.high)
        name = study.spec.objective
        if (
            machine.job == "track"
            and name in trial.predicted
            and name in told.metrics
            and np.array_equal(log[setpoint], first)
        ):
            outcome.errors.append(
                trial.predicted[name].low <= told.metrics[name] <= trial.predicted[name].high
            )
    return outcome


def row(name: str, outcomes: list[Outcome]) -> str:
    unsafe, fragile, _ = np.sum([x for one in outcomes for x in one.verdicts], axis=0)
    needed = [one.needed for one in outcomes]
    covered = ([x for one in outcomes for x in getattr(one, part)] for part in ("peaks", "errors"))
    cells = [
        name,
        sum(len(one.verdicts) - 1 for one in outcomes),
        int(unsafe),
        int(fragile),
        f"{np.median(needed):g}",
        f"{np.isfinite(needed).mean():.0%}",
        f"{np.median([one.verdicts[1][2] for one in outcomes]):.2f}",
        *(f"{np.mean(x):.0%}" if x else "" for x in covered),
        f"{np.median([x for one in outcomes for x in one.seconds]):.2f}",
    ]
    return f"| {' | '.join(map(str, cells))} |"


def mujoco_arm(seed: int, trials: int = TRIALS) -> tuple[list[float], float]:
    """The true peak sensitivity of each proposal, and the best IAE as a share of the start's."""
    arm, rng = DirectDriveArm(), np.random.default_rng(seed)
    study = gs.Study.create(arm.spec() | {"seed": seed})
    for _ in range(trials):
        trial = study.ask()
        study.tell(trial, log=arm.run(trial.params, rng))
    start, *proposals = study.trials
    return [arm.peak(x.params) for x in proposals], study.best().metrics["iae"] / start.metrics["iae"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--only", nargs="+", default=[""], help="beginnings of names")
    parser.add_argument("--others", action="store_true")
    options = parser.parse_args()
    groups: dict[str, list[Machine]] = {}
    if options.others:
        groups = {machine.name: [machine] for machine in (with_best(kind()) for kind in OTHERS)}
    for machine in () if options.others else load():
        if machine.name.startswith(tuple(options.only)):
            groups.setdefault(machine.name.split()[0], []).append(machine)
    print(HEADER)
    several = []
    for name, machines in groups.items():
        outcomes = [tune(machine, seed) for machine in machines for seed in options.seeds]
        several += outcomes if len(machines[0].loops) > 1 else []
        print(row(name, outcomes), flush=True)
    if several:
        print(row("All with several loops", several))
    for seed in options.seeds if options.others else ():
        peaks, share = mujoco_arm(seed)
        unstable, fragile = np.isinf(peaks).sum(), np.greater(peaks, FRAGILE).sum()
        print(
            f"MuJoCo arm, seed {seed}: {unstable} unstable, {fragile} fragile, "
            f"highest Ms {max(peaks):.2f}, IAE {share:.0%} of the start's"
        )


if __name__ == "__main__":
    main()
