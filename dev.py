"""Sets up gainsafe in a virtual environment, then runs the demo or the tests. Needs only Python 3.11+.

python dev.py demo [options of `gainsafe demo quadrotor`]
python dev.py test [options of pytest]

The environment is .venv beside this file, or the folder named by GAINSAFE_VENV.
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
HOME = Path(os.environ.get("GAINSAFE_VENV", ROOT / ".venv"))
PYTHON = HOME / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
TASKS = {
    "demo": (".", ["gainsafe", "demo", "quadrotor"]),
    "test": (".[test]", ["pytest", "--numprocesses=auto", "--maxprocesses=4", "--dist=worksteal"]),
}


def install(task: str) -> None:
    """Skipped when this task's packages were installed from the same pyproject.toml."""
    stamp, project = HOME / f"{task}.installed", (ROOT / "pyproject.toml").read_bytes()
    if stamp.exists() and stamp.read_bytes() == project:
        return
    print(f"Installing into {HOME} ...", file=sys.stderr)
    if not PYTHON.exists():
        venv.create(HOME, with_pip=True, symlinks=os.name != "nt")
    pip = [str(PYTHON), "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "--editable", TASKS[task][0]], cwd=ROOT, check=True, stdout=sys.stderr)
    stamp.write_bytes(project)


def main(arguments: list[str]) -> int:
    if not arguments or arguments[0] not in TASKS or sys.version_info < (3, 11):
        print(__doc__, file=sys.stderr)
        return 2
    task, *options = arguments
    install(task)
    path = os.pathsep.join([str(PYTHON.parent), os.environ.get("PATH", "")])
    threads = {"OPENBLAS_NUM_THREADS": "1"} if task == "test" else {}  # the workers already fill the cores
    command = [str(PYTHON), "-m", *TASKS[task][1], *options]
    return subprocess.run(command, cwd=ROOT, env={**threads, **os.environ, "PATH": path}).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
