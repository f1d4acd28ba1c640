"""`identify` beside SIPPY, nfoursid and jax-sysid, on closed-loop logs of random plants.

The error is the rms relative error of the frequency response, from half to twice the loop's crossover.
Each peer is given the true delay, and for each log the order at which that error is least.

    python -m venv peers && peers/bin/pip install sippy_unipi==1.0.1 nfoursid==1.0.2 jax-sysid==1.1.0
    python benchmarks/identifying.py peers/bin/python [PLANTS]
"""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from scipy.signal import cont2discrete, lfilter

import gainsafe as gs

ROWS = 1000


def random_case(rng):
    """Two lags and a delay, with a mode or an inverse response in some, under a PI with an Ms near 1.7."""
    slow = rng.uniform(15, 60)
    num, den = np.ones(1), np.polymul([slow, 1], [slow * rng.uniform(0.05, 0.5), 1])
    kind, delay = rng.integers(3), int(rng.integers(9))
    if kind == 1:
        period = rng.uniform(1.5, 4)
        den = np.polymul(den, [period**2, 2 * rng.uniform(0.05, 0.3) * period, 1])
    if kind == 2:
        num = np.array([-rng.uniform(1, 6), 1])
    b, a, _ = cont2discrete((num, den), 1.0)
    b = np.r_[np.zeros(delay), b[0]]

    angles = np.geomspace(1e-3, np.pi, 2000)
    shift = np.exp(-1j * angles)
    plant = np.polyval(b[::-1], shift) / np.polyval(a[::-1], shift)
    shape = plant * (1 + 1 / slow / (1 - shift))
    kp = next(x for x in np.geomspace(0.05, 50, 200) if abs(1 + x * shape).min() < 1 / 1.7)
    crossover = angles[np.argmax(abs(kp * shape) < 1)]
    near = (angles > crossover / 2) & (angles < 2 * crossover)

    setpoint = np.repeat([0, *rng.choice([-1.0, 1.0], 4) * rng.uniform(0.5, 1, 4)], [40, *[240] * 4])
    drift = lfilter([np.sqrt(1 - 0.98**2)], [1, -0.98], rng.standard_normal(ROWS))
    noise = rng.uniform(0.005, 0.03) * rng.standard_normal(ROWS) + rng.uniform(0, 0.05) * drift
    top, bottom = kp * np.array([1 + 1 / slow, -1]), np.array([1.0, -1.0])
    closed = np.polynomial.polynomial.polyadd(np.convolve(a, bottom), np.convolve(b, top))
    u = lfilter(np.convolve(a, top), closed, setpoint - noise)
    parts = {"u": u, "y": lfilter(b, a, u) + noise, "angles": angles[near][::10]}
    parts |= {"real": plant[near][::10].real, "imag": plant[near][::10].imag}
    return {name: x.tolist() for name, x in parts.items()} | {"delay": delay}


def ours(case):
    began = time.process_time()
    model = gs.identify({name: np.array(case[name]) for name in "uy"}, ["u"], ["y"], dt=1.0)
    found = model.frequency_response(frequency=np.array(case["angles"]) / (2 * np.pi)).response
    true = np.array(case["real"]) + 1j * np.array(case["imag"])
    return np.sqrt(np.mean(abs(found / true - 1) ** 2)), time.process_time() - began


def main(python, count=30):
    cases = [random_case(np.random.default_rng([7, number])) for number in range(int(count))]
    ours(cases[0])  # so that no import is timed
    errors, seconds = np.array([ours(case) for case in cases]).T
    print(f"gainsafe: median error {np.median(errors):.1%}, {np.median(seconds):.3f} s")
    command = [python, Path(__file__).with_name("identify_peers.py")]
    done = subprocess.run(command, input=json.dumps(cases), stdout=subprocess.PIPE, text=True, check=True)
    for name, results in json.loads(done.stdout).items():
        theirs, once = np.array([min(trials) for trials in results]).T
        every = [sum(spent for _, spent in trials) for trials in results]
        print(
            f"{name}: median error {np.median(theirs):.1%}, ours over theirs "
            f"{np.median(errors / theirs):.2f}; {np.median(once):.3f} s at best, "
            f"{np.median(every):.3f} s in all"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
