"""What differs on Windows and on Intel Macs, as far as another system can show it."""

import os
import signal
import subprocess
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest
from packaging.requirements import Requirement

from gainsafe.cli.run import _restore_step
from gainsafe.runners import Command, process
from gainsafe.runners.attempt import TimedOut

SPEC = 'minimize = "cost"\nparameters."kω" = { start = 1, low = 0.1, high = 9 }'


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (r"python tools\restore.py {kp}", ["python", r"tools\restore.py", "{kp}"]),
        (r'"C:\My Rig\set.exe" \\lab\share #1', [r"C:\My Rig\set.exe", r"\\lab\share", "#1"]),
        ("./rig 'a b'", ["./rig", "a b"]),
    ],
)
def test_a_restore_line_keeps_its_backslashes(line, words):
    assert _restore_step(line).arguments == words


def test_a_log_rewritten_at_the_same_size_and_time_is_new(tmp_path, monkeypatch):
    path, stat = tmp_path / "run.csv", Path.stat
    path.write_text("1,2")

    def coarse(self, **options):
        found = stat(self, **options)
        return SimpleNamespace(st_ctime_ns=0, st_mtime_ns=0, st_size=found.st_size, st_mode=found.st_mode)

    monkeypatch.setattr(Path, "stat", coarse)
    rewrite = Command([sys.executable, "-I", "-S", "-c", f"open({str(path)!r}, 'w').write('3,4')"], log=path)
    assert rewrite({})["log"].data == b"3,4"


@pytest.mark.skipif(os.name != "posix", reason="SIGUSR1 stands in for Ctrl-Break")
def test_on_windows_a_program_is_sent_a_break_before_it_is_ended(tmp_path, monkeypatch):
    monkeypatch.setattr(process, "_WINDOWS", True)
    monkeypatch.setattr(signal, "CTRL_BREAK_EVENT", signal.SIGUSR1, raising=False)
    script = f"trap 'touch {tmp_path}/off; exit' USR1; while :; do sleep 0.05; done"
    with pytest.raises(TimedOut):
        Command(["sh", "-c", script])({}, timeout=1)
    assert (tmp_path / "off").exists()


def test_output_under_a_code_page_does_not_crash(tmp_path):
    (tmp_path / "rig.toml").write_text(SPEC, encoding="utf-8")
    command = [sys.executable, "-m", "gainsafe", "ask", tmp_path / "rig.toml"]
    done = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1250"})
    assert (done.returncode, rb"k\u03c9" in done.stdout) == (0, True)


def test_jax_is_required_everywhere_but_on_intel_macs():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    (jax,) = (r for r in map(Requirement, project["dependencies"]) if r.name == "jax")
    machines = [("darwin", "x86_64"), ("darwin", "arm64"), ("linux", "x86_64"), ("win32", "AMD64")]
    needed = [jax.marker.evaluate({"sys_platform": s, "platform_machine": m}) for s, m in machines]
    assert needed == [False, True, True, True]


def test_what_needs_jax_says_so_when_it_is_missing(tmp_path):
    (tmp_path / "problem.py").touch()
    source = "import sys; sys.modules['jax'] = None; from gainsafe.cli import main; main(sys.argv[1:])"
    command = [sys.executable, "-c", source, "certify", tmp_path / "problem.py"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "needs JAX" in done.stderr) == (2, True)
