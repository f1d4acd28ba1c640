"""Strategy `scores` on its own: python benchmarks/scores.py TABLE [--seeds N]

rigs       the common set of rigs/, over seeds
forms      the same, with the gains written in three ways, from weak and from strong starts
machines   the machines with several loops, from their logs, with no controller declared
bowl       12 parameters, 0.5% noise, and a limit 30% above the start's cost
quadrotor  all 18 PID gains
prior      with a good and with a badly wrong simulation
context    a load that changes from trial to trial
size       CPU time of an ask, up to 50 parameters and 1,000 trials
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from scores_forms import FORMS, too_strong, written_as
from scores_problems import BOWLS, Tuner, bowl, campaign, quadrotor

import gainsafe as gs
from gainsafe.study import Run

sys.path.insert(0, str(Path(__file__).with_name("rigs")))
import kinds
from loops import MAX_OVERSHOOT, load
from product import FromScores
from score import score
from tune_machines import summary, tune

COMMON = load()[::7] + load(Path(__file__).with_name("rigs") / "hard_batch.json")[:12]
NINETY = 4**0.1 / 4  # of the start's cost: 90% of the way down a bowl, on a log scale


def row(*cells, header=False):
    print("|", " | ".join(map(str, cells)), "|", flush=True)
    if header:
        row(*["---"] * len(cells))


def rigs(seeds):
    row("Seed", "Unsafe", "Trips", "Median trials to 90%", "Got there", "Inside 95% interval", header=True)
    inside = []

    class Checked(FromScores):
        def tell(self, gains, log):
            super().tell(gains, log)
            told = self.study.trials[-1].metrics
            inside.extend(p.low <= told[name] <= p.high for name, p in self.trial.predicted.items() if told)

    for seed in seeds:
        inside.clear()
        s = score(Checked, COMMON, 30, 100 * seed)
        shares = f"{s.reached:.0%}", f"{np.mean(inside):.0%}"
        row(100 * seed, f"{s.unsafe} of {s.proposals}", s.trips, f"{s.trials_to_90:g}", *shares)


def forms(seeds):
    row("Gains", "Start", "Unsafe", "Median trials to 90%", "Got there", header=True)
    starts = {"Weak": COMMON, "Strong": too_strong(COMMON)}
    cases = [(form, start, False) for start in starts for form in FORMS] + [("kp, ki, kd", "Weak", True)]
    for seed in seeds:
        for index, (form, start, even) in enumerate(cases):
            s = score(written_as(form, even=even), starts[start], 30, 1000 * seed + 100 * index)
            results = f"{s.unsafe} of {s.proposals}", f"{s.trials_to_90:g}", f"{s.reached:.0%}"
            row(form + ", even ranges" * even, start, *results)


def machines(seeds):
    row("Seed", "Unsafe", "Fragile", "Median progress", header=True)
    for seed in seeds:
        s = summary([tune(x, 25, seed, declared=False) for x in kinds.load() if x.job == "track"])
        row(seed, f"{s['unsafe']} of {s['proposals']}", s["fragile"], s["progress"])


def bowls(seeds):
    row("Bowl", "Median trials to 90%", "Most", "Unsafe on the way", header=True)
    for kind in BOWLS:
        problems = {seed: bowl(kind, 12, seed) for seed in seeds}
        runs = [campaign(Tuner(p, seed), p, 100, seed, until=NINETY) for seed, p in problems.items()]
        needed = [run.trials_to(NINETY) for run in runs]
        row(kind, f"{np.median(needed):g}", max(needed), sum(run.unsafe for run in runs))


def all_gains(seeds):
    problem = quadrotor(18)
    runs = [campaign(Tuner(problem, seed), problem, 100, seed) for seed in seeds]
    row("Unsafe", "Cost after 25", "After 50", "After 100", header=True)
    costs = np.median([run.best[[24, 49, 99]] for run in runs], axis=0)
    row(f"{sum(run.unsafe for run in runs)} of {99 * len(runs)}", *(f"{cost:.2f}" for cost in costs))


def bowl_simulation(seed, shift, error):
    problem = replace(bowl("rotated", 12, seed + shift, error=error), noise=0)
    tuner = Tuner(problem, seed)
    campaign(tuner, problem, 70, seed)
    return tuner.study


def guided_by(gain, delay):
    """A tuner whose prior is a study of the rig with its gain and its delay scaled, and no noise."""

    class Guided(FromScores):
        def spec(self):
            rig = self.rig
            model = replace(rig, num=[gain * n for n in rig.num], delay=delay * rig.delay)
            simulation = FromScores(model, 0)
            trials = 25 if model.measure(model.run(model.start))[1] < MAX_OVERSHOOT else 1
            for _ in range(trials):
                gains = simulation.ask()
                simulation.tell(gains, model.run(gains))
            return super().spec() | {"prior": simulation.study}

    return Guided


def prior(seeds):
    row("Problem", "Simulation", "Median trials to 90%", "Unsafe", header=True)
    for name, error in {"none": None, "10% off": (0, 0.1), "another bowl": (1000, 0)}.items():
        runs = []
        for seed in seeds:
            problem, spec = (
                bowl("rotated", 12, seed),
                {"prior": bowl_simulation(seed, *error)} if error else {},
            )
            runs.append(campaign(Tuner(problem, seed, **spec), problem, 100, seed, until=NINETY))
        needed = np.median([run.trials_to(NINETY) for run in runs])
        row("12-parameter bowl", name, f"{needed:g}", sum(run.unsafe for run in runs))
    tuners = {
        "none": FromScores,
        "5% off": guided_by(1.05, 0.95),
        "gain / 2.5, delay / 3": guided_by(0.4, 0.33),
    }
    for name, tuner in tuners.items():
        s = score(tuner, COMMON[::2], 24)
        row(f"{s.rigs} PID rigs", name, f"{s.trials_to_90:g}", s.unsafe)


def context(seeds):
    """A heavier load lowers the plant's gain, so gains that suit it make a light one overshoot."""
    row("Load", "Progress of the scheduled gains", "Unsafe among them", header=True)
    loads, judged, unsafe, trials = (1.0, 1.5, 2.0), [], 0, 50
    for seed in seeds:
        rig, rng = COMMON[1 + seed], np.random.default_rng(seed)

        def loaded(load, rig=rig):
            best = {name: load * gain for name, gain in rig.best.items()}
            return replace(rig, num=[n / load for n in rig.num], best=best)

        spec = FromScores(rig, seed).spec() | {"context": {"load": {"low": 1, "high": 2}}}
        study = gs.Study.create(spec | {"limits": {"overshoot": {"max": MAX_OVERSHOOT}}})
        for level in 1.5 - 0.5 * np.cos(np.arange(trials) / 4):
            trial, plant = study.ask(context={"load": level}), loaded(level)
            iae, overshoot = plant.measure(plant.run(trial.params, rng))
            study.tell(trial, {"iae": iae, "overshoot": overshoot})
            unsafe += plant.measure(plant.run(trial.params))[1] > MAX_OVERSHOOT
        schedule = study.schedule([{"load": load} for load in loads])
        judged.append([loaded(load).judge(gains) for load, gains in zip(loads, schedule, strict=True)])
    for level, results in zip(loads, np.swapaxes(judged, 0, 1), strict=True):
        row(level, f"{np.median(results[:, 2]):.2f}", int((results[:, 0] == 0).sum()))
    print(f"\nUnsafe while tuning: {unsafe} of {len(seeds) * trials}")


def size(_seeds):
    row("Parameters", "100 trials", "1,000 trials", header=True)
    for count in (3, 12, 50):
        problem, rng, waits = bowl("rotated", count, 0), np.random.default_rng(0), []
        for trials in (100, 1000):
            tuner = Tuner(problem, 0)
            campaign(tuner, problem, 2, 0)
            tried = [
                dict(zip(problem.start, np.exp(rng.normal(0, 0.2, count)), strict=True))
                for _ in range(trials)
            ]
            tuner.study.add_all(Run(params, problem.true(params)) for params in tried)
            waits.append(f"{1e3 * np.median(campaign(tuner, problem, 3, 0).ask_seconds):.0f} ms")
        row(count, *waits)


if __name__ == "__main__":
    tables = {
        "rigs": rigs,
        "forms": forms,
        "machines": machines,
        "bowl": bowls,
        "quadrotor": all_gains,
        "prior": prior,
        "context": context,
        "size": size,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", choices=tables)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    tables[options.table](range(options.seeds))
