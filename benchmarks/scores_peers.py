"""Strategy `scores` beside SafeOptSwarm and Optuna's GPSampler.

    python benchmarks/scores_peers.py ask --peer-python PYTHON     # time per ask on a PID rig
    python benchmarks/scores_peers.py many --peer-python PYTHON    # 6 and 12 quadrotor gains

PYTHON has safeopt 0.16, GPy, numpy<2, optuna, greenlet and torch. The peers get log gains and log
metrics, which suit them better than raw ones. Times are CPU time.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from scores_problems import Problem, Tuner, campaign, quadrotor

from gainsafe.space import Parameter, Space

sys.path.insert(0, str(Path(__file__).with_name("rigs")))
from loops import MAX_OVERSHOOT, load


class Peer:
    def __init__(self, process, problem, **settings):
        self.process, self.ceilings, self.first = process, problem.ceilings, None
        self.space = Space(tuple(Parameter(name, **row) for name, row in problem.parameters.items()))
        bounds = self.space.encode(np.array([self.space.low, self.space.high])).T
        self._send(settings | {"bounds": bounds.tolist()})

    def ask(self):
        point, seconds = self.answer
        return self.space.params(self.space.decode(np.array(point))), seconds

    def tell(self, metrics):
        """Neither peer can take a crash, so it is told as five times every limit."""
        self.first = self.first or metrics["cost"]
        tops = {"cost": 1.3 * self.first} | self.ceilings
        shares = [min(metrics[name] / top, 5) if metrics else 5 for name, top in tops.items()]
        self._send({"margins": [-np.log(shares[0]), *(np.log(2 / (1 + share)) for share in shares[1:])]})

    def _send(self, message):
        print(json.dumps(message), file=self.process.stdin, flush=True)
        self.answer = json.loads(self.process.stdout.readline())


def pid_rig():
    rig = load()[40]

    def true(gains):
        iae, overshoot = rig.measure(rig.run(gains))
        return None if np.isinf(iae) else {"cost": iae, "overshoot": overshoot}

    ranges = {
        name: {"start": rig.start[name], "low": low, "high": high} for name, (low, high) in rig.bounds.items()
    }
    return Problem(ranges, true, {"overshoot": MAX_OVERSHOOT})


def ask_times(process, _options):
    problem = pid_rig()
    ours = campaign(Tuner(problem, 0), problem, 105, 0).ask_seconds
    theirs = campaign(Peer(process, problem, peer="optuna", seed=0), problem, 105, 0).ask_seconds
    print("| Trials | scores | Optuna | Ratio |\n| --- | --- | --- | --- |")
    for trials in (30, 100):
        a, b = (1e3 * np.median(waits[trials - 4 : trials + 5]) for waits in (ours, theirs))
        print(f"| {trials} | {a:.0f} ms | {b:.0f} ms | {a / b:.2f} |")


def many(process, options):
    trials = options.trials
    print(f"| Gains | Tuner | Unsafe | Cost after {trials // 2} | After {trials} | Ask |\n{'| --- ' * 6}|")
    for size in options.sizes:
        problem = quadrotor(size)
        tuners = {"scores": None} | {name: {"peer": name} for name in options.peers}
        for name, settings in tuners.items():
            if name == "swarm":
                settings["length_scale"] = options.length_scale
            runs = []
            for seed in range(options.seeds):
                tuner = Peer(process, problem, seed=seed, **settings) if settings else Tuner(problem, seed)
                runs.append(campaign(tuner, problem, trials, seed))
            half, whole = np.median([run.best[[trials // 2 - 1, -1]] for run in runs], axis=0)
            unsafe, wait = sum(run.unsafe for run in runs), np.median([run.ask_seconds[1:] for run in runs])
            row = f"{unsafe} of {len(runs) * (trials - 1)} | {half:.3f} | {whole:.3f} | {1e3 * wait:.0f} ms"
            print(f"| {size} | {name} | {row} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", choices=["ask", "many"])
    parser.add_argument("--peer-python", required=True)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--trials", type=int, default=40)
    parser.add_argument("--sizes", type=int, nargs="+", default=[6, 12])
    parser.add_argument("--peers", nargs="*", choices=["swarm", "optuna"], default=["swarm", "optuna"])
    parser.add_argument("--length-scale", type=float, default=2.0, help="of SafeOptSwarm's kernel")
    options = parser.parse_args()
    server = [options.peer_python, str(Path(__file__).with_name("scores_peer_server.py"))]
    with subprocess.Popen(server, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        {"ask": ask_times, "many": many}[options.table](process, options)
