"""Runs in a process of its own, so that it may fork, be killed and lose its rights: faults.py NAME FOLDER"""

import contextlib
import json
import os
import random
import resource
import signal
import sys
import time
from pathlib import Path

import numpy as np

import gainsafe as gs

SPEC = {"minimize": "cost", "parameters": {"kp": {"start": 1, "low": 0.1, "high": 10}}}
TIME = np.arange(500) / 50


def outcome(params):
    response = 1 - np.exp(-params["kp"] * np.maximum(TIME - 1, 0))
    log = {"time": TIME, "setpoint": 1.0 * (TIME >= 1), "output": response}
    return {"metrics": {"cost": 1 + np.log(params["kp"] / 3) ** 2}, "log": log}


def step(study, worker=None):
    trial = study.ask(worker=worker)
    return study.tell(trial, **outcome(trial.params))


def in_child(work):
    """Forks. Returns the child's id, and a pipe with one JSON line for each `say` in it."""
    reading, writing = os.pipe()
    if child := os.fork():
        os.close(writing)
        return child, os.fdopen(reading)
    try:
        work(lambda *words: os.write(writing, json.dumps(words).encode() + b"\n"))
        os._exit(0)
    except BaseException:
        sys.excepthook(*sys.exc_info())
        os._exit(1)


def heard(child, pipe):
    lines = [json.loads(line) for line in pipe]
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) in (0, -signal.SIGKILL)
    return lines


def kills(folder):
    """Returns how many kills were survived, and how many acknowledged results were found again."""
    random.seed(0)
    found = 0
    for kill in range(200):
        path = folder / f"{kill // 10}.db"
        if not path.exists():
            gs.Study.create(SPEC, path)

        def work(say, path=path, unattended=kill % 3 == 0):
            study = gs.Study.open(path)

            def experiment(gains):
                for told in study.trials:
                    say(told.number, told.params, told.metrics.get("cost"))
                return outcome(gains)["metrics"]

            say()
            if unattended:
                study.run(experiment, trials=1000)
            while True:
                trial = study.ask()
                say(trial.number, trial.params, None)
                say(trial.number, trial.params, study.tell(trial, **outcome(trial.params)).metrics["cost"])

        child, pipe = in_child(work)
        pipe.readline()
        time.sleep(random.uniform(0, 0.06))
        os.kill(child, signal.SIGKILL)
        acknowledged = heard(child, pipe)
        study = gs.Study.open(path)
        trials = study.trials
        for number, params, cost in acknowledged:
            assert trials[number - 1].params == params
            assert cost is None or trials[number - 1].metrics["cost"] == cost
            found += cost is not None
        assert all(len(study.logs(t)[""].time) == len(TIME) for t in trials if "iae" in t.metrics)
    return {"kills": kill + 1, "found": found}


def workers(folder):
    path = gs.Study.create(SPEC, folder / "study.db").path

    def work(say):
        for _ in range(4):
            say(step(gs.Study.open(path), worker=str(os.getpid())).number)

    children = [in_child(work) for _ in range(8)]
    numbers = [number for child in children for (number,) in heard(*child)]
    return {"told": sorted(numbers), "states": [trial.state for trial in gs.Study.open(path).trials]}


def refusal(folder, cripple):
    study = gs.Study.create(SPEC, folder / "study.db")
    trial, before = study.ask(), study.path.read_bytes()

    def work(say):
        cripple(len(before))
        try:
            gs.Study.open(study.path).tell(trial, **outcome(trial.params))
        except gs.GainsafeError as error:
            say(str(error))

    [(message,)] = heard(*in_child(work))
    folder.chmod(0o755)
    pending = gs.Study.open(study.path).trials == [trial]
    return {"message": message, "unchanged": pending and study.path.read_bytes() == before}


def full_disk(folder):
    return refusal(folder, lambda size: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)))


def read_only(folder):
    def cripple(_):
        folder.chmod(0o555)
        with contextlib.suppress(PermissionError):
            os.setuid(65534)  # permissions do not bind root

    return refusal(folder, cripple)


if __name__ == "__main__":
    warm = gs.Study.create(SPEC)  # loads every library before the forks
    step(warm)
    warm.run(lambda params: outcome(params)["metrics"], trials=3)
    print(json.dumps(globals()[sys.argv[1]](Path(sys.argv[2]))))
