"""Trials to tune: gainsafe beside safeopt, Optuna, random search and three textbook rules.

python benchmarks/tuning.py                 # gainsafe and random search
python -m venv peers && peers/bin/pip install -r benchmarks/tuning_peers.txt
python benchmarks/tuning.py --peer-python peers/bin/python --rules --picture tuning.png
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tuning_picture import draw
from tuning_rules import RULES, peak_sensitivity
from tuning_trials import Rig, common_set
from product import FromLogs


@dataclass(frozen=True)
class Entrant:
    label: str
    trials: int = 30
    needs_peer_python: bool = False


ENTRANTS = {
    "plant": Entrant("gainsafe `plant`", trials=8),
    "scores": Entrant("gainsafe `scores`"),
    "safeopt-1": Entrant("safeopt 0.16, length scale 1", needs_peer_python=True),
    "safeopt-1.4": Entrant("safeopt 0.16, length scale 1.4", needs_peer_python=True),
    "safeopt-2": Entrant("safeopt 0.16, length scale 2", needs_peer_python=True),
    "optuna": Entrant("Optuna 5.1 GPSampler, constrained", needs_peer_python=True),
    "random": Entrant("Random local search"),
}


def results_of(name: str, python: str, folder: Path) -> dict[str, np.ndarray]:
    """`safe`, `tripped` and `progress`, each rig by trial. A result already in `folder` is not run again."""
    kept = folder / f"{name}.json"
    if not kept.exists():
        command = [python, Path(__file__).with_name("tuning_trials.py"), name, str(ENTRANTS[name].trials)]
        kept.write_bytes(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return {key: np.array(values) for key, values in json.loads(kept.read_text()).items()}


def print_row(cells: Iterable[object]) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*names: str) -> None:
    print_row(names)
    print_row("---" for _ in names)


def summary(result: dict[str, np.ndarray]) -> list[object]:
    trials, unsafe = result["safe"].shape[1], 1 - result["safe"][:, 1:]
    there = result["progress"] >= 0.9
    needed = np.median(np.where(there.any(axis=1), there.argmax(axis=1) + 1, np.inf))
    return [
        trials,
        f"{unsafe.sum():.0f}/{unsafe.size} ({unsafe.mean():.1%})",
        f"{result['tripped'].sum():.0f}",
        f"{needed:g}" if np.isfinite(needed) else f"over {trials}",
        f"{there.any(axis=1).mean():.0%}",
        f"{np.median(result['progress'].max(axis=1)):.2f}",
    ]


def tune_within(rig: Rig, seed: int, most: float) -> dict[str, float]:
    """The gains that strategy `plant` recommends when its limit on Ms is `most`; the start, if none."""

    class Limited(FromLogs):
        def spec(self) -> dict[str, Any]:
            spec = super().spec()
            return spec | {"limits": spec["limits"] | {"peak_sensitivity": {"max": most}}}

    tuner, rng = Limited(rig, seed), np.random.default_rng([0, seed])
    for _ in range(ENTRANTS["plant"].trials):
        gains = tuner.ask()
        tuner.tell(gains, rig.run(gains, rng))
    best = tuner.study.best()
    return best.params if best else rig.start


def against_rule(name: str) -> list[object]:
    """On each rig that the rule keeps stable, gainsafe is held to the Ms that the rule's gains have there."""
    rigs, rows = common_set(), []
    for seed, rig in enumerate(rigs):
        theirs = RULES[name](rig)
        if np.isfinite(most := peak_sensitivity(rig, theirs)):
            ours = tune_within(rig, seed, most)
            ratio = rig.measure(rig.run(ours))[0] / rig.measure(rig.run(theirs))[0]
            rows.append(
                [most, not rig.judge(theirs)[0], peak_sensitivity(rig, ours), not rig.judge(ours)[0], ratio]
            )
    their_ms, they_break, our_ms, we_break, ratio = np.transpose(rows)
    return [
        f"{len(rows)}/{len(rigs)}",
        f"{np.median(their_ms):.2f}",
        f"{they_break.sum():.0f}",
        f"{np.median(our_ms):.2f}",
        f"{we_break.sum():.0f}",
        f"{np.median(ratio):.2f}",
        f"{(ratio < 1).sum()}/{len(rows)}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--peer-python", help="a Python with tuning_peers.txt; adds safeopt and Optuna")
    parser.add_argument("--rules", action="store_true", help="also compare with the textbook rules")
    parser.add_argument("--picture", type=Path, help="draw this PNG; needs playwright and chromium")
    parser.add_argument(
        "--keep", type=Path, help="a folder that keeps each tuner's trials, to skip it next time"
    )
    options = parser.parse_args()
    results = {}
    print_header(
        "Tuner",
        "Trials run",
        "Unsafe",
        "Trips",
        "Median trials to 90%",
        "Rigs that got there",
        "Median progress",
    )
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for name, entrant in ENTRANTS.items():
            if python := options.peer_python if entrant.needs_peer_python else sys.executable:
                results[name] = results_of(name, python, folder)
                print_row([entrant.label, *summary(results[name])])
    if options.picture:
        draw(results, options.picture)
    if options.rules:
        print()
        print_header(
            "Rule",
            "Stable rigs",
            "Rule's Ms",
            "Rule breaks a limit",
            "gainsafe's Ms",
            "gainsafe breaks a limit",
            "gainsafe's IAE ÷ rule's",
            "gainsafe's is lower",
        )
        for name in RULES:
            print_row([name, *against_rule(name)])


if __name__ == "__main__":
    main()
