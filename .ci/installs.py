"""Checks installation in clean environments outside the checkout. Needs uv, and takes some minutes.

python .ci/installs.py [--python 3.11 3.13] [--only wheel git extras lowest]

wheel, git  install that way on each Python, then run the quadrotor demo and a round of ask and tell
extras      install each extra alone, and import what it brings
lowest      run the tests with every direct dependency at its lower bound
"""

import argparse
import json
import re
import subprocess
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CHECKS = ("wheel", "git", "extras", "lowest")
IMPORT_ALL = """
import importlib, importlib.metadata as metadata, sys
for package in sys.argv[1:]:
    tops = {file.parts[0] for file in metadata.files(package) if file.name == "__init__.py"}
    for top in tops - {"..", "tests"}:
        importlib.import_module(top)
"""


def run(*command: object, folder: Path) -> str:
    done = subprocess.run([str(word) for word in command], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"Failed: {command}\n{done.stdout[-6000:]}{done.stderr[-6000:]}")
    return done.stdout


def install(scratch: Path, python: str, *requirement: str) -> Path:
    """A new folder with an environment of its own in venv/."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    run("uv", "venv", "--python", python, "venv", folder=folder)
    run("uv", "pip", "install", "--python", "venv", *requirement, folder=folder)
    return folder


def use(folder: Path) -> None:
    def gainsafe(*words: str) -> dict:
        return json.loads(run(folder / "venv/bin/gainsafe", *words, "--json", folder=folder))

    demo = gainsafe("demo", "quadrotor")
    assert demo["unsafe"] == 0 and demo["best_score"] >= 2 * demo["start_score"], demo
    assert (folder / demo["report"]).is_file()
    gainsafe("init")
    start = gainsafe("ask", "study.toml")
    gainsafe("tell", "study.toml", "iae=3", "overshoot=4")
    assert gainsafe("ask", "study.toml")["params"] != start["params"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--python", nargs="+", default=["3.11", "3.13"], help="versions or paths, oldest first"
    )
    parser.add_argument("--only", nargs="+", choices=CHECKS, default=CHECKS)
    options = parser.parse_args()
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]
    with tempfile.TemporaryDirectory() as name:
        scratch, oldest = Path(name), options.python[0]
        run("uv", "build", "--wheel", "--out-dir", scratch, ROOT, folder=scratch)
        wheel = next(scratch.glob("*.whl"))
        for way, source in {"wheel": str(wheel), "git": f"git+{ROOT.as_uri()}"}.items():
            for python in options.python if way in options.only else ():
                use(install(scratch, python, source))
                print(f"{way} on {python}: ok", flush=True)
        for extra, needs in extras.items() if "extras" in options.only else ():
            folder = install(scratch, oldest, f"{wheel}[{extra}]")
            packages = [re.split(r"[\[<>=]", need)[0] for need in needs]
            run(folder / "venv/bin/python", "-c", IMPORT_ALL, *packages, folder=folder)
            print(f"extra {extra}: ok", flush=True)
        if "lowest" in options.only:
            project = ("--requirements", str(ROOT / "pyproject.toml"), "--extra", "test")
            folder = install(scratch, oldest, "--resolution=lowest-direct", *project, "--editable", str(ROOT))
            summary = run(folder / "venv/bin/python", "-m", "pytest", "-q", "--numprocesses=2", folder=ROOT)
            print(f"lower bounds: {summary.splitlines()[-1]}")


if __name__ == "__main__":
    main()
