"""Tunes simulated quadrotors through their log files: python benchmarks/drones.py [--seeds N]

The first flight has the firmware's default gains, and `tune` gives the second's. Ask and tell give the rest.
Every flight has other sticks and other gusts.

Progress is the share won of the possible fall in log cost, summed over the axes: within the bounds that
`tune` set, and under a true peak sensitivity of 2. A flight is unsafe if any axis has a true peak
sensitivity above both 2 and the start's, or over 1.5 times the start's IAE in attitude, or if its
study says so.
"""

import argparse
import tempfile
import time
from contextlib import suppress
from itertools import product
from pathlib import Path

import numpy as np
from drone_judge import Judge
from drone_logs import write_flight
from drone_rig import DT, VEHICLES, defaults, fly

from gainsafe.errors import StudyError
from gainsafe.study import load
from gainsafe.tuning import tune_flight

PEAK = 2.0  # a study's default limit


def campaign(folder, firmware, vehicle, *, flights=4, seconds=20, seed=0):
    """Each flight's values, the states that its studies gave it, and the first specs' bounds."""
    flown, studies, bounds, states = [defaults(firmware, vehicle)], [], {}, []
    for number in range(flights):
        flight = fly(firmware, vehicle, flown[-1], seconds, [seed, number])
        log = write_flight(folder, firmware, flight, flown[-1], DT)
        told = [x.tell(trial, log=log) for x in studies for trial in x.status().pending]
        states.append({str(trial.state) for trial in told})
        if number == flights - 1:
            break
        if not number:
            studies = [load(axis.spec) for axis in tune_flight(log, folder / "quad").axes.values()]
        flown.append(dict(flown[-1]))
        for study in studies:
            bounds |= {name: (x.low, x.high) for name, x in study.spec.parameters.items()}
            with suppress(StudyError):  # an axis that gets no new gains keeps those that it has
                flown[-1] |= study.ask().params
    return flown, states, bounds


def judged(firmware, vehicle, flown, bounds):
    """The progress of each flight, whether it was unsafe, each one's peak, and the last's cost ratio."""
    judges = [Judge(firmware, vehicle, flown[0], axis) for axis in range(3)]
    cost, tracking, peak = np.array([[judge(values) for judge in judges] for values in flown]).transpose(
        2, 0, 1
    )
    won = np.log(cost[0] / cost).sum(axis=1)
    possible = np.log(cost[0] / [judge.best(flown[0], bounds, PEAK) for judge in judges]).sum()
    unsafe = (peak > np.maximum(peak[0], 2)) | (tracking > 1.5 * tracking[0])
    return won / possible, unsafe.any(axis=1), peak.max(axis=1), np.exp(won[-1] / 3)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--firmware", nargs="+", default=["px4", "ardupilot"])
    parser.add_argument("--vehicle", nargs="+", default=list(VEHICLES))
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--flights", type=int, default=4)
    parser.add_argument("--seconds", type=float, default=20)
    given = parser.parse_args()
    print(
        "| Firmware | Vehicle | Progress by flight | Unsafe | Inconclusive | True Ms | Cost cut by | CPU, s |"
    )
    print("| --- " * 8 + "|")
    for firmware, name, seed in product(given.firmware, given.vehicle, range(given.seeds)):
        began, options = time.process_time(), {x: getattr(given, x) for x in ("flights", "seconds")}
        with tempfile.TemporaryDirectory() as folder:
            flown, states, bounds = campaign(Path(folder), firmware, VEHICLES[name], seed=seed, **options)
        progress, unsafe, peaks, factor = judged(firmware, VEHICLES[name], flown, bounds)
        cells = (
            ", ".join(f"{x:.0%}" for x in progress[1:]),
            sum(bad or "broke a limit" in own for bad, own in zip(unsafe, states, strict=True)),
            sum("inconclusive" in own for own in states),
            ", ".join(f"{x:.2f}" for x in peaks),
            f"{factor:.1f}",
            f"{time.process_time() - began:.0f}",
        )
        print("|", " | ".join(map(str, (firmware, name, *cells))), "|", flush=True)


if __name__ == "__main__":
    main()
