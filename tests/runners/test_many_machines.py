"""Batches and campaigns on executors, and on a real Dask cluster that loses a worker."""

import os
import random
import socket
import threading
import time
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from pathlib import Path

import dask
import pytest
from distributed import LocalCluster

import gainsafe as gs
from gainsafe.runners import campaign
from gainsafe.runners import executor as executors
from gainsafe.runners.process import local_pool
from gainsafe.study import load


def record(study):
    return [(trial.number, trial.params, str(trial.state), trial.metrics) for trial in study.trials]


def on_threads(spec, experiment, **options):
    study = gs.Study.create(spec)
    with ThreadPoolExecutor(3) as pool:
        study.run(experiment, executor=pool, **options)
    return study


def test_a_batch_runs_side_by_side_after_the_start_and_within_the_cap_of_finished_trials(spec, bowl):
    together = threading.Barrier(3, timeout=60)

    def experiment(gains):
        if gains["kp"] != 1:
            together.wait()
            time.sleep(random.random() / 50)
        return bowl(gains)

    study = on_threads(spec | {"max_factor": 1.5}, experiment, batch=3, trials=7)
    gains = [trial.params["kp"] for trial in study.trials]
    assert len(set(gains)) == 7
    for index, kp in enumerate(gains[1:], 1):
        assert kp <= 1.5 * max(gains[: max(1, index - 2)]) * (1 + 1e-9)
    assert record(study) == record(on_threads(spec | {"max_factor": 1.5}, bowl, batch=3, trials=7))


def test_a_hung_simulation_is_left_behind_and_tried_again(spec, bowl):
    release, calls = threading.Event(), []

    def experiment(gains):
        calls.append(gains)
        return release.wait(60) if len(calls) == 1 else bowl(gains)

    study = on_threads(spec, experiment, batch=2, trials=3, timeout=0.5)
    release.set()
    assert [str(trial.state) for trial in study.trials] == ["discarded", "done", "done", "done"]


def test_a_process_pool_that_breaks_loses_nothing_and_a_smaller_batch_resumes(cli, spec_file):
    Path("sim.py").write_text(
        "import os\n"
        "def cost(gains):\n"
        "    if gains['kp'] != 1 and os.path.exists('crash'): os._exit(1)\n"
        "    return 1 / gains['kp']\n"
    )
    Path("crash").touch()
    run = ["run", spec_file, "--function", "sim.py:cost", "--trials", 3]
    broken = cli(*run, "--batch", 2)
    assert broken.code == 2 and "lost its workers" in broken.err
    Path("crash").unlink()
    assert cli(*run).code == 0
    assert [str(trial.state) for trial in load(spec_file).trials] == ["done"] * 3


def test_the_commands_own_pool_does_not_work_on_after_ctrl_c():
    with pytest.raises(KeyboardInterrupt), local_pool(1) as pool:
        endless = pool.submit(time.sleep, 120)
        raise KeyboardInterrupt
    assert isinstance(endless.exception(), BrokenExecutor)


def test_a_campaign_reports_a_failed_job_and_resumes(spec, bowl, tmp_path):
    jobs = {"good": (spec, bowl), "bad start": (spec, lambda gains: {"cost": 1, "overshoot": 99})}
    with ThreadPoolExecutor(2) as pool:
        first = campaign(jobs, tmp_path, executor=pool, trials=2)
        second = campaign(jobs, tmp_path, executor=pool, trials=3)
        with pytest.raises(gs.GainsafeError, match="cannot name a file"):
            campaign({"a/b": jobs["good"]}, tmp_path, executor=pool)
    assert "The start" in first["bad start"].error and first["good"].error is None
    assert [trial.number for trial in second["good"].result.trials] == [3]
    assert record(gs.Study.open(second["good"].path)) == record(on_threads(spec, bowl, trials=3))


def test_a_scheduler_that_does_not_answer(study, bowl, monkeypatch):
    monkeypatch.setattr(executors, "CONNECT_TIMEOUT", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(gs.GainsafeError, match="No Dask scheduler answers"):
            study.run(bowl, executor=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")


@pytest.fixture(scope="module")
def scheduler():
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    quick_start = dask.config.set({"distributed.worker.multiprocessing-method": "forkserver"})
    with quick_start, LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **options) as cluster:
        yield cluster.scheduler_address


def dying_once(bowl, marker):
    def experiment(gains):
        if gains["kp"] != 1 and not marker.exists():
            marker.write_text(str(os.getpid()))
            os._exit(1)
        return bowl(gains)

    return experiment


def test_dask_loses_a_worker_in_a_batch_and_no_trial(scheduler, study, spec, bowl, tmp_path):
    study.run(dying_once(bowl, tmp_path / "died"), executor=scheduler, batch=2, trials=6)
    assert int((tmp_path / "died").read_text()) != os.getpid()
    assert record(study) == record(on_threads(spec, bowl, batch=2, trials=6))


def test_dask_loses_a_worker_in_a_campaign_and_no_trial(scheduler, spec, bowl, tmp_path):
    specs = {f"seed{seed}": spec | {"seed": seed} for seed in range(2)}
    jobs = {name: (seeded, dying_once(bowl, tmp_path / "died")) for name, seeded in specs.items()}
    finished = campaign(jobs, tmp_path, executor=scheduler, trials=4)
    assert (tmp_path / "died").exists()
    for name, seeded in specs.items():
        assert record(gs.Study.open(finished[name].path)) == record(on_threads(seeded, bowl, trials=4))
