"""Optuna's side of benchmarks/speed.py, run in the peers' environment.

speed_optuna.py fill|round|calls FILE [TRIALS PARAMETERS]
"""

import json
import math
import sys
import time

import optuna

optuna.logging.set_verbosity(optuna.logging.ERROR)


def one_round(study, names):
    trial = study.ask({name: optuna.distributions.FloatDistribution(0.05, 40, log=True) for name in names})
    study.tell(trial, 1 + sum(math.log(value / 3) ** 2 for value in trial.params.values()))


def main(job, path, trials="0", parameters="0"):
    storage = f"sqlite:///{path}"
    if job == "fill":
        study = optuna.create_study(storage=storage, study_name="s", sampler=optuna.samplers.RandomSampler(0))
        for _ in range(int(trials)):
            one_round(study, [f"k{i}" for i in range(int(parameters))])
        return
    study = optuna.load_study(storage=storage, study_name="s", sampler=optuna.samplers.GPSampler(seed=0))
    names = list(study.best_params)
    one_round(study, names)
    if job == "calls":
        jobs = {
            "round": lambda: one_round(study, names),
            "open": lambda: optuna.load_study(storage=storage, study_name="s").trials,
        }
        times = {}
        for name, call in jobs.items():
            began = time.perf_counter()
            call()
            times[name] = time.perf_counter() - began
        print(json.dumps(times))


if __name__ == "__main__":
    main(*sys.argv[1:])
