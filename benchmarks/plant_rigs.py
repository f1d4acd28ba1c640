"""Strategy `plant` on the textbook and the hard rigs, with its intervals and its true robustness.

python benchmarks/plant_rigs.py                        # the 31 common rigs, about a minute
python benchmarks/plant_rigs.py --rigs all --seeds 3   # all 157
python benchmarks/plant_rigs.py --rigs random          # 100 plants drawn at random, judged on safety
"""

import argparse
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).with_name("rigs")))
from loops import Gains, Rig, load
from product import FromLogs
from score import score

TRIALS = 8


def true_peak(rig: Rig, gains: Gains) -> float:
    """Peak sensitivity of the sampled loop, from the rig's own plant."""
    q = np.exp(-1j * np.geomspace(1e-3, np.pi, 2000))
    poles = np.poly(np.exp(np.roots(rig.den) * rig.dt)).real
    pulse = np.convolve(poles, rig.pulse_response)[: int(rig.delay / rig.dt) + len(poles) + 2]
    s = (1 - q) / rig.dt
    controller = gains["kp"] + gains["ki"] / s + gains["kd"] * s / (1 + rig.filter_time * s)
    return float((1 / abs(1 + controller * np.polyval(pulse[::-1], q) / np.polyval(poles[::-1], q))).max())


def random_rig(index: int) -> Rig:
    """One of the hard rigs' kinds, over wider ranges, from a start at a tenth of the critical gain."""
    rng = np.random.default_rng(index)

    def between(low: float, high: float) -> float:
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    while True:
        delay, slow, ringing = rng.uniform(1, 10), between(8, 200), between(0.12, 0.9)
        lags = np.polymul([slow, 1], [between(0.5, 0.4 * min(slow, 60)), 1])
        resonant = {"den": np.polymul(lags, [ringing**-2, 2 * between(0.015, 0.15) / ringing, 1])}
        kind = [
            *[resonant] * 3,
            {"den": np.append(lags[:2], 0)},
            {"num": [-between(2, 15), 1], "den": np.polymul(lags, [2, 1])},
            {"u_max": between(1.8, 8), "bend": rng.uniform(-0.3, 0.45)},
            {"u_max": between(1.2, 6)},
            {"wander": 0.02},
            {"noise": 0.03},
            {"quantum": 0.04},
        ][index % 10]
        rig = Rig(
            **{"name": f"random {index}", "num": [1], "den": lags, "delay": delay, "dt": 1, "start": {}}
            | kind
        )
        s = 1j * np.geomspace(1e-3, np.pi, 1500)
        plant = np.polyval(rig.num, s) / np.polyval(rig.den, s) * np.exp(-s * (delay + 0.5))
        critical = np.argmax(np.unwrap(np.angle(plant)) < -np.pi)
        kp, period = between(0.08, 0.14) / abs(plant[critical:]).max(), 2 * np.pi / s[critical].imag
        integral_time = min(slow * rng.uniform(0.5, 1), 8 * period) if rig.den[-1] else 12 * period
        rig = replace(rig, start={"kp": kp, "ki": kp / integral_time, "kd": kp * period / 16})
        log = rig.run(rig.start)
        if rig.measure(log)[1] < 20 and abs(log["output"][-1] - 1) < 0.1:
            return replace(
                rig, best={name: 1.2 * value for name, value in rig.start.items()}
            )  # only a stand-in


def row(label: str, rigs: list[Rig], seed: int, *, best_known: bool = True) -> str:
    tuners: list[FromLogs] = []
    waits = []

    class Timed(FromLogs):
        def ask(self) -> Gains:
            if self not in tuners:
                tuners.append(self)
            began, gains = time.process_time(), super().ask()
            waits.append(time.process_time() - began)
            return gains

    result = score(Timed, rigs, TRIALS, seed)
    proposed = [
        (tuner.rig, trial) for tuner in tuners for trial in tuner.study.trials if trial.origin == "plant"
    ]
    peaks = [true_peak(rig, trial.params) for rig, trial in proposed if not rig.bend]
    covered = [
        np.mean([t.predicted[name].low <= t.metrics[name] <= t.predicted[name].high for _, t in proposed])
        for name in ("overshoot", "iae")
    ]
    progress = [f"{result.trials_to_90:g}", f"{result.reached:.0%}", f"{result.progress:.2f}"]
    cells = [
        f"{label}, seed {seed}",
        f"{result.unsafe}/{result.proposals}",
        str(result.trips),
        *(progress if best_known else "---"),
        f"{np.mean(np.greater(peaks, 2)):.1%}, at most {max(peaks):.2f}",
        f"{covered[0]:.0%}, {covered[1]:.0%}",
        f"{1e3 * np.median(waits):.0f}, {1e3 * np.quantile(waits, 0.99):.0f}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rigs", choices=["common", "all", "random"], default="common")
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()
    textbook, hard = load(), load(Path(__file__).with_name("rigs") / "hard_batch.json")
    if options.rigs == "random":
        rigs = [random_rig(index) for index in range(100)]
    else:
        rigs = textbook + hard if options.rigs == "all" else textbook[::7] + hard[:12]
    print(
        "| Rigs | Unsafe | Trips | Median trials to 90% | Got there | Median progress | True Ms over 2 "
        "| Overshoot, IAE covered | Ask in CPU ms: median, 99% |"
    )
    print("| --- " * 9 + "|")
    for seed in range(options.seeds):
        print(row(f"{len(rigs)} {options.rigs}", rigs, seed, best_known=options.rigs != "random"), flush=True)


if __name__ == "__main__":
    main()
