"""SafeOptSwarm or Optuna's GPSampler behind a pipe, since they need an environment of their own.

Each line is JSON. In: the set-up, then each trial's margins (positive is safe; the first is also the
objective). Out: the next point and the CPU seconds that it took. The start is the origin.
"""

import json
import logging
import sys
import time
import warnings

import numpy as np


class Swarm:
    """Matérn 5/2 and beta 2, as for the grid version in rigs/peers.py."""

    def __init__(self, bounds, seed, length_scale):
        import collections.abc

        collections.Sequence = collections.abc.Sequence  # safeopt 0.16 predates these removals
        vars(np).update(float=float, bool=bool, int=int)
        np.random.seed(seed)  # noqa: NPY002 - the swarm draws from the global generator
        self.bounds, self.length_scale, self.optimiser = [tuple(b) for b in bounds], length_scale, None

    def tell(self, point, margins):
        import GPy
        import safeopt

        x, y = np.array([point]), np.array([margins])
        if self.optimiser is not None:
            self.optimiser.add_new_data_point(x, y)
            return
        models = [
            GPy.models.GPRegression(
                x, y[:, [i]], GPy.kern.Matern52(len(point), 0.7**2, self.length_scale), noise_var=0.01**2
            )
            for i in range(len(margins))
        ]
        self.optimiser = safeopt.SafeOptSwarm(models, [0.0] * len(margins), self.bounds, threshold=0.05)

    def ask(self):
        return self.optimiser.optimize().tolist()


class Optuna:
    """With each limit as a constraint, and no random warm-up."""

    def __init__(self, bounds, seed):
        import optuna

        optuna.logging.disable_default_handler()
        self.ranges = {str(i): optuna.distributions.FloatDistribution(*b) for i, b in enumerate(bounds)}
        sampler = optuna.samplers.GPSampler(seed=seed, n_startup_trials=1)
        self.study = optuna.create_study(direction="maximize", sampler=sampler)
        self.study.enqueue_trial(dict.fromkeys(self.ranges, 0.0))
        self.ask()

    def tell(self, point, margins):
        for index, margin in enumerate(margins):
            self.trial.set_constraint(str(index), -margin)
        self.study.tell(self.trial, margins[0])

    def ask(self):
        self.trial = self.study.ask(self.ranges)
        return [self.trial.params[name] for name in self.ranges]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable()
    for line in sys.stdin:
        message = json.loads(line)
        if "peer" in message:
            peer = {"swarm": Swarm, "optuna": Optuna}[message.pop("peer")](**message)
            point, seconds = [0.0] * len(message["bounds"]), 0.0
        else:
            peer.tell(point, message["margins"])
            began = time.process_time()
            point = peer.ask()
            seconds = time.process_time() - began
        print(json.dumps([point, seconds]), flush=True)
