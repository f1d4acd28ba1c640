"""Runs one tuner over the common set of rigs, and prints each trial's verdict as JSON.

tuning.py starts this file under whichever Python has that tuner's libraries.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

RIGS = Path(__file__).with_name("rigs")
sys.path.insert(0, str(RIGS))
from loops import Rig, load
from score import Tuner

Maker = Callable[[Rig, int], Tuner]


def common_set() -> list[Rig]:
    return load()[::7] + load(RIGS / "hard_batch.json")[:12]


def run(make: Maker, trials: int) -> dict[str, Any]:
    """Arrays of rig by trial, with the seeds of rigs/score.py."""
    verdicts = []
    for index, rig in enumerate(common_set()):
        rng, tuner = np.random.default_rng([0, index]), make(rig, index)
        for _ in range(trials):
            gains = tuner.ask()
            verdicts.append(rig.judge(gains))
            tuner.tell(gains, rig.run(gains, rng))
    columns = np.reshape(verdicts, (-1, trials, 3)).transpose(2, 0, 1)
    return dict(zip(("safe", "tripped", "progress"), columns.tolist(), strict=True))


def tuner(name: str) -> Maker:
    if name in ("plant", "scores"):
        import product

        return product.FromLogs if name == "plant" else product.FromScores
    import peers

    if name.startswith("safeopt-"):
        peers.SafeOptPeer.lengthscale = float(name.removeprefix("safeopt-"))
        return peers.SafeOptPeer
    return {"optuna": peers.OptunaPeer, "random": peers.RandomPeer}[name]


if __name__ == "__main__":
    print(json.dumps(run(tuner(sys.argv[1]), int(sys.argv[2]))))
