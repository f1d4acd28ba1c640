"""Time and size of the report, through the API and as a fresh command, on small and large studies."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import gainsafe as gs
from gainsafe.report import write_report
from gainsafe.study import Run

sys.path.insert(0, str(Path(__file__).with_name("rigs")))
from loops import load
from product import FromLogs

RIG = load()[14]
SPEC = FromLogs(RIG, 0).spec()


def logged(trials: int, rows: int | None = None) -> tuple[dict, list[Run]]:
    """Strategy `plant`; with `rows`, each log is resampled to that length."""
    rng, runs = np.random.default_rng(0), []
    for number in range(trials):
        gains = {name: value * rng.uniform(1, 3) ** (number > 0) for name, value in RIG.start.items()}
        log = RIG.run(gains, None if rows else rng)
        if rows:
            clock = np.linspace(0, log["time"][-1], rows)
            held = {
                name: signal[np.searchsorted(log["time"], clock, "right") - 1] for name, signal in log.items()
            }
            output = np.interp(clock, log["time"], log["output"]) + RIG.noise * rng.normal(size=rows)
            log = held | {"time": clock, "output": output}
        runs.append(Run(gains, log=log))
    return SPEC, runs


def told(trials: int, parameters: int) -> tuple[dict, list[Run]]:
    names = [f"p{number}" for number in range(parameters)]
    spec = {
        "minimize": "cost",
        "parameters": {name: {"start": 1, "low": 0.1, "high": 10} for name in names},
        "limits": {"heat": {"max": 0.4}},
    }
    points = np.random.default_rng(0).normal(0, 0.4, (trials, parameters)) * (np.arange(trials) > 0)[:, None]
    metrics = [{"cost": 1 + np.mean((x - 0.5) ** 2), "heat": x[:3].mean()} for x in points]
    return spec, [
        Run(dict(zip(names, np.exp(x), strict=True)), m) for x, m in zip(points, metrics, strict=True)
    ]


CASES = {
    "8 trials with logs": lambda: logged(8),
    "500 trials with logs": lambda: logged(500),
    "500 trials of 50 parameters, numbers only": lambda: told(500, 50),
    "4 logs of a million rows": lambda: logged(4, 1_000_000),
}


def main() -> None:
    print("| Study | `write_report` (CPU s) | `gainsafe report` (s) | Size (MB) |\n| --- | --- | --- | --- |")
    for label, build in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            record, (spec, runs) = Path(folder, "study.db"), build()
            gs.Study.create(spec, record).add_all(runs)
            began = time.process_time()
            size = write_report(gs.Study.open(record), record.with_suffix(".html")).stat().st_size
            inside, began = time.process_time() - began, time.perf_counter()
            subprocess.run(
                [sys.executable, "-m", "gainsafe", "report", record], check=True, capture_output=True
            )
            print(
                f"| {label} | {inside:.1f} | {time.perf_counter() - began:.1f} | {size / 1e6:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
