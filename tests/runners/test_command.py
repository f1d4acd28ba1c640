"""Programs as experiments, and `gainsafe run`."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import gainsafe as gs
from gainsafe.runners import Command
from gainsafe.runners.outcome import LogFile
from gainsafe.study import load

PYTHON = [sys.executable, "-I", "-S"]
GAINS = {"kp": 0.1 + 0.2, "taps": 3}


def program(source, *arguments, **options):
    return Command([*PYTHON, "-c", f"import json, os, sys\n{source}", *arguments], **options)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_gains_arrive_exactly_and_no_shell_reads_the_arguments():
    source = "print(json.dumps(dict(os.environ, args=sys.argv[1:])))"
    seen = program(source, "--kp={kp}", "{taps}", "$HOME; echo * {other}")(GAINS)
    assert seen["args"] == ["--kp=0.30000000000000004", "3", "$HOME; echo * {other}"]
    assert [json.loads(text) for text in (seen["GAINSAFE_KP"], seen["GAINSAFE_PARAMS"])] == [
        GAINS["kp"],
        GAINS,
    ]


@pytest.mark.parametrize(
    ("printed", "result"),
    [
        ("warming up\niae=3.5 overshoot=4\n", {"iae": 3.5, "overshoot": 4}),
        ("iae=9\nretrying\niae = 3.5,\n\novershoot=4e0", {"iae": 3.5, "overshoot": 4}),
        ('warming up\n{"iae": 3.5}\n', {"iae": 3.5}),
        ('{\n  "iae": 3.5\n}', {"iae": 3.5}),
        ("3.5\n", 3.5),
        ("time,output\n0,1\n", {"log": LogFile("stdout.csv", b"time,output\n0,1\n")}),
        ("", None),
    ],
)
def test_what_a_program_may_print(printed, result):
    assert program("sys.stdout.write(sys.argv[1])", printed)(GAINS) == result


def test_a_log_and_metrics_together():
    result = program("open(sys.argv[1], 'w').write('rows'); print('watts=3')", "{log}")(GAINS)
    assert result == {"watts": 3, "log": LogFile("log.csv", b"rows")}


def test_exit_codes_tell_unsafe_from_a_fault():
    with pytest.raises(gs.Unsafe, match="tripped") as stop:
        program("print('0,1'); print('tripped', file=sys.stderr); sys.exit(3)")(GAINS)
    assert stop.value.log.data == b"0,1\n"
    with pytest.raises(gs.RigFault, match="code 1. no such port"):
        program("print('iae=1'); sys.exit('no such port')")(GAINS)


def test_an_old_log_is_never_taken_for_this_trials(tmp_path):
    log = tmp_path / "run.ulg"
    assert program("open(sys.argv[1], 'w').write('a')", "{log}", log=log)(GAINS) == {
        "log": LogFile("run.ulg", b"a")
    }
    with pytest.raises(gs.RigFault, match="did not write"):
        program("pass", log=log)(GAINS)


def test_a_time_out_ends_the_program_and_its_children(study, tmp_path):
    hangs = Command(
        [
            "sh",
            "-c",
            f"trap 'echo off > {tmp_path}/off; exit' TERM; sleep 99 & echo $! > {tmp_path}/pid; wait",
        ]
    )
    with pytest.raises(gs.GainsafeError, match="timed out after 0.5 s"):
        study.run(hangs, timeout=0.5, max_faults=1)
    assert (tmp_path / "off").exists() and study.trials[0].state == "discarded"
    wait_for(lambda: ended(int((tmp_path / "pid").read_text())))


RIG = """
import os, sys, time
kind, kp = sys.argv[1], float(sys.argv[2])
with open("events", "a") as events:
    print(kind, kp, os.getpid(), file=events)
if kind == "trial" and kp != 1 and os.path.exists("hang"):
    time.sleep(99)
print(f"cost={1 / kp}")
"""
RUN = ["run", "rig.toml", "--trials", "2", "--restore", f"'{sys.executable}' -S rig.py restore {{kp}}"]
TRIAL = ["--", *PYTHON, "rig.py", "trial", "{kp}"]


def events():
    lines = Path("events").read_text().splitlines() if Path("events").exists() else []
    return [(kind, float(kp), int(pid)) for kind, kp, pid in map(str.split, lines)]


def stopped_during_an_untested_trial(how):
    Path("rig.py").write_text(RIG)
    Path("hang").touch()
    with subprocess.Popen([sys.executable, "-m", "gainsafe", *RUN, *TRIAL], stderr=subprocess.PIPE) as run:
        wait_for(lambda: any(kp != 1 for _, kp, _ in events()) or run.poll() is not None)
        _, kp, pid = events()[-1]
        os.kill(run.pid, how)
        complaint = run.stderr.read().decode()
    wait_for(lambda: ended(pid))
    Path("hang").unlink()
    return kp, complaint


def test_a_killed_run_restores_and_resumes_unless_its_gains_keep_killing_it(cli, spec_file, tmp_path_factory):
    kp, _ = stopped_during_an_untested_trial(signal.SIGKILL)
    shutil.copytree(spec_file.parent, twin := tmp_path_factory.mktemp("twin"), dirs_exist_ok=True)
    result = cli(*RUN, "--json", *TRIAL).json
    assert [event[:2] for event in events()] == [("trial", 1), ("trial", kp), ("restore", 1), ("trial", kp)]
    assert [(trial["number"], trial["state"]) for trial in result["trials"]] == [(2, "done")]

    os.chdir(twin)
    (trial,) = cli(*RUN, "--max-faults", 1, "--json", *TRIAL).json["trials"]
    assert (trial["state"], trial["params"]["kp"]) == ("aborted", kp) and events()[-1][0] == "restore"


def test_a_terminated_run_restores_before_it_ends(spec_file):
    _, complaint = stopped_during_an_untested_trial(signal.SIGTERM)
    assert events()[-1][:2] == ("restore", 1)
    assert "Trial 2 is still pending" in complaint and "Traceback" not in complaint


FUNCTIONS = """
import gainsafe as gs
held = []
def trial(gains):
    print("chatter")
    held.append(gains["kp"])
    if len(held) == 2:
        raise gs.Unsafe("it shook")
    return {"cost": 1 / gains["kp"], "calls": len(held)}
def restore(gains):
    held.append(gains["kp"])
def typo(gains):
    return gains["kq"]
"""


def test_functions_of_one_file_share_its_state_and_leave_the_json_alone(cli, spec_file):
    Path("mine.py").write_text(FUNCTIONS)
    result = cli(
        "run",
        spec_file,
        "--function",
        "mine.py:trial",
        "--restore",
        "mine.py:restore",
        "--trials",
        3,
        "--json",
    ).json
    assert [trial["metrics"].get("calls") for trial in result["trials"]] == [1, None, 4]
    assert "Best: Trial" in cli("run", spec_file, "--function", "mine.py:trial", "--trials", 3).out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "Give one experiment"),
        (["--", "./no-such-rig"], "not on the PATH"),
        (["--", "echo", "{kpp}"], "Did you mean 'kp'"),
        (["--", "echo", "{kp:.2f}"], "Did you mean 'kp'"),
        (["--", "true"], "prints name=value"),
        (["--", "echo", "hello"], "The log is kept at"),
        (["--restore", "./no-such-step", "--", "echo", "1"], "not on the PATH"),
        (["--duration", "3", "--", "echo", "1"], "for an FMU"),
        (["--function", "mine.py"], "file.py:name"),
        (["--function", "mine.py:trail"], "Did you mean 'trial'"),
        (["--function", "mine.py:typo"], "mine.py, line 13"),
        (["--fmu", "mine.py"], "cannot be read as an FMU"),
    ],
)
def test_a_users_error_exits_2_and_scores_nothing(cli, spec_file, words, message, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(spec_file.parent))
    Path("mine.py").write_text(FUNCTIONS)
    outcome = cli("run", spec_file, *words)
    assert outcome.code == 2 and message in outcome.err
    assert all(trial.state == "pending" for trial in load(spec_file).trials)
