"""Runs in a process of its own, so that it may fork, be killed and lose its rights: faults.py NAME FOLDER"""

import contextlib
import json
import os
import random
import resource
import shutil
import signal
import sqlite3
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
        early = [json.loads(pipe.readline()) for _ in range(2 * (kill % 10 == 4))]  # however busy the machine
        time.sleep(random.uniform(0, 0.06))
        os.kill(child, signal.SIGKILL)
        acknowledged = early + heard(child, pipe)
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


def old_study(folder, name):
    return Path(shutil.copy(Path(__file__).with_name("format_1_loops.db"), folder / f"{name}.db"))


def contents(path):
    study = gs.Study.open(path)
    logs = [log for trial in (1, 2) for log in study.logs(trial).values()]
    return [study.trials[:2], [(log.time.tobytes(), log.output.tobytes()) for log in logs]]


def upgrade_kills(folder):
    """Kills the upgrade before each of its SQL statements in turn. Returns the format that each kill left."""
    whole, formats = contents(old_study(folder, "whole")), []
    for fatal in range(1000):
        path = old_study(folder, fatal)

        def work(say, path=path, fatal=fatal):
            study, statements = gs.Study.open(path), iter(range(1000))
            db = study._ledger.store._db
            db.execute("PRAGMA cache_size = 1")  # so that changes reach the file before the commit
            db.set_trace_callback(
                lambda _: next(statements) == fatal and os.kill(os.getpid(), signal.SIGKILL)
            )
            study.discard(3)
            say()

        finished = heard(*in_child(work))
        assert contents(path) == whole
        with contextlib.closing(sqlite3.connect(path)) as db:
            formats += db.execute("PRAGMA user_version").fetchone()
        if finished:
            return formats
    return None


def upgrade_race(folder):
    path = old_study(folder, "study")
    whole = contents(path)

    def work(say):
        say(gs.Study.open(path).add({"kp": 3}, {"iae": 9, "slow.overshoot": 0}).number)
        assert contents(path) == whole

    children = [in_child(work) for _ in range(4)]
    return sorted(number for child in children for (number,) in heard(*child))


def old_and_read_only(folder):
    path = old_study(folder, "study")
    whole = contents(path)
    gs.Study.open(path).best()  # loads its libraries, which another user may not read

    def work(say):
        path.chmod(0o444)
        folder.chmod(0o555)
        with contextlib.suppress(PermissionError):
            os.setuid(65534)
        say(contents(path) == whole, gs.Study.open(path).best().number)

    [said] = heard(*in_child(work))
    folder.chmod(0o755)
    return said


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
