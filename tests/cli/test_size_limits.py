"""Input past a stated limit is refused before it is loaded: the command runs under a cap on its memory."""

import os
import subprocess
import sys

import pytest

resource = pytest.importorskip("resource")

CAP = 400_000_000  # bytes of data; each input below would take more
RANGES = "".join(f"parameters.k{i} = {{ start = 1, low = 0, high = 2 }}\n" for i in range(6))


def capped(*words):
    script = f"import resource; resource.setrlimit(resource.RLIMIT_DATA, ({CAP}, {CAP}))\n"
    script += "from gainsafe.cli import main; main()"
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    return subprocess.run(
        [sys.executable, "-c", script, *words], capture_output=True, text=True, env=environment
    )


@pytest.mark.parametrize(
    ("command", "name"), [("measure", "run.csv"), ("measure", "run.ulg"), ("ask", "rig.toml")]
)
def test_a_huge_file(tmp_path, command, name):
    with (tmp_path / name).open("wb") as file:
        file.truncate(3_000_000_000)  # sparse, so it takes no room
    done = capped(command, tmp_path / name)
    assert done.returncode == 2, done.stderr
    assert "limit" in done.stderr or "is over" in done.stderr


def test_a_huge_grid(tmp_path):
    (tmp_path / "rig.toml").write_text(
        f'minimize = "cost"\nstrategy = "safeopt"\nsafeopt.grid = 100\n{RANGES}'
    )
    done = capped("ask", tmp_path / "rig.toml")
    assert (done.returncode, "1,000,000,000,000 points" in done.stderr) == (2, True), done.stderr
