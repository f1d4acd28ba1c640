"""The CPU time of `gainsafe tune` as a fresh command, report included, on logs of 10,000 rows."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

ROWS, DT, DELAY = 10_000, 0.02, 75


def simulate(closed):
    """A lag of 8 s with a dead time of 1.5 s: under a slow PI, or bumped by hand."""
    time, rng, pole = DT * np.arange(ROWS), np.random.default_rng(0), np.exp(-DT / 8)
    pulse, y, u = 5.0 * ((time > 10) & (time < 100)), np.zeros(ROWS), np.zeros(ROWS)
    state = integral = 0.0
    for k in range(ROWS):
        y[k] = state + 0.03 * rng.standard_normal()
        integral += DT * (pulse[k] - y[k])
        u[k] = 0.5 * (pulse[k] - y[k] + integral / 24) if closed else pulse[k]
        state = pole * state + 2 * (1 - pole) * (u[k - DELAY] if k >= DELAY else 0)
    return {"time": time, "pv": y + 20, "op": u + 40} | ({"sp": pulse + 20} if closed else {})


def seconds(words, folder):
    before = os.times()
    command = [sys.executable, "-m", "gainsafe", "tune", "log.csv", *words]
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return sum(os.times()[2:4]) - sum(before[2:4])


if __name__ == "__main__":
    for name, gains in (("manual", []), ("closed loop", ["kp=0.5", "ti=24"])):
        with tempfile.TemporaryDirectory() as folder:
            log = simulate(bool(gains))
            rows = np.array([*log.values()]).T
            np.savetxt(Path(folder, "log.csv"), rows, "%.6g", ",", header=",".join(log), comments="")
            print(f"{name}: {np.median([seconds(gains, folder) for _ in range(3)]):.2f} s")
