"""Learned dynamics beside scikit-learn and GPy: fit 2,000 points, then predict 100,000 with their spread.

    python benchmarks/certifying_gp.py [--peer-python PYTHON_WITH_GPY] [--only gainsafe sparse ...]

Each runs in its own process, with a squared-exponential kernel, a length scale for each of four states
and fitted noise. The peers predict in blocks, which spares them memory. Times are CPU seconds.
"""

import argparse
import json
import resource
import subprocess
import sys
import time
from functools import partial

import numpy as np

NOISE, PREDICTED, BLOCK = 0.1, 100_000, 5000


def hidden_torque(x):
    return np.sin(2 * x[:, 1]) * (2 * x[:, 2] * x[:, 3] + x[:, 3] ** 2) / 2 + np.cos(2 * x[:, 0])


def gainsafe(x, y):
    import jax.numpy as jnp

    from gainsafe.certification import GaussianError, Prior, learn
    from gainsafe.gp import SquaredExponential

    yield
    prior = Prior(drift=jnp.zeros_like, input_matrix=jnp.ones_like, uncertain=[3])
    fit = partial(GaussianError.fit, kernel=SquaredExponential)
    dynamics = learn(prior, x, np.zeros(len(x)), np.outer(y, [0, 0, 0, 1]), fit=fit)
    yield lambda points: [part[:, 3] for part in dynamics.predict(points, np.zeros(len(points)))]


def scikit_learn(x, y):
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import RBF, WhiteKernel

    yield
    model = GaussianProcessRegressor(1.0 * RBF(np.ones(4)) + WhiteKernel(0.1)).fit(x, y)

    def predict(points):
        mean, sd = model.predict(points, return_std=True)
        return mean, np.sqrt(np.maximum(sd**2 - model.kernel_.k2.noise_level, 0))

    yield predict


def gpy(x, y):
    import GPy

    yield
    model = GPy.models.GPRegression(x, y[:, None], GPy.kern.RBF(4, ARD=True), noise_var=0.1)
    model.optimize()

    def predict(points):
        mean, variance = model.predict_noiseless(points)
        return mean[:, 0], np.sqrt(variance[:, 0])

    yield predict


CASES = {
    "gainsafe": (gainsafe, 2000),
    "scikit-learn": (scikit_learn, 2000),
    "GPy": (gpy, 2000),
    "sparse": (gainsafe, 50_000),
}


def measure(name):
    library, count = CASES[name]
    rng = np.random.default_rng(0)
    x, points = rng.uniform(-1, 1, (count, 4)), rng.uniform(-1, 1, (PREDICTED, 4))
    steps = library(x, hidden_torque(x) + rng.normal(0, NOISE, count))
    next(steps)  # imports are not timed
    start = time.process_time()
    predict = next(steps)
    fitted = time.process_time()
    mean, sd = np.hstack([predict(points[first : first + BLOCK]) for first in range(0, PREDICTED, BLOCK)])
    error = mean - hidden_torque(points)
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    times = fitted - start, time.process_time() - fitted
    return [count, *times, memory, float(np.sqrt(np.mean(error**2))), float(np.mean(abs(error) < 1.96 * sd))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", help="a Python that has GPy")
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        print(json.dumps(measure(options.measure)))
        return
    print(
        "| Library | Points | Fit (s) | Predict (s) | Memory (MB) | RMS error | Within 95% |\n"
        + "| --- " * 7
        + "|"
    )
    for name in options.only:
        if python := options.peer_python if name == "GPy" else sys.executable:
            output = subprocess.run([python, __file__, "--measure", name], stdout=subprocess.PIPE, check=True)
            row = json.loads(output.stdout.splitlines()[-1])
            print("| {} | {:,} | {:.1f} | {:.1f} | {:.0f} | {:.4f} | {:.0%} |".format(name, *row), flush=True)


if __name__ == "__main__":
    main()
