"""Accuracy and speed of reading and measuring logs, beside python-control and pandas.

python benchmarks/measuring.py
"""

import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gainsafe.log import Log
from gainsafe.logs import Columns, LogOptions, extract, read_table
from gainsafe.metrics import Step, measure, response_metrics

sys.path.insert(0, str(Path(__file__).with_name("rigs")))
import loops  # noqa: E402

KINDS = ("resonant", "noisy", "wandering", "quantised")
PEER_SCRIPT = (
    "import sys, control, pandas; d = pandas.read_csv(sys.argv[1]); "
    "print(control.step_info(d.output.to_numpy(), d.time.to_numpy(), yfinal=1.0))"
)


@dataclass(frozen=True)
class Reading:
    kind: str
    safe: bool
    true_overshoot: float
    true_iae: float
    overshoot: float
    overshoot_noise: float
    iae: float
    raw_overshoot: float  # the largest sample, as step_info takes it once the log is scaled to a unit step
    raw_iae: float
    unsafe: bool
    unsafe_without_noise: bool


def rigs(every):
    return loops.load()[::every] + loops.load(loops.TEXTBOOK.with_name("hard_batch.json"))


def draw_runs(rigs, *, per_rig, seed):
    """Gains scattered about the way from each rig's start to its best, and a little beyond."""
    rng = np.random.default_rng(seed)
    for rig in rigs:
        for share in rng.uniform(0, 1.3, per_rig):
            gains = {
                name: start * (rig.best[name] / start) ** share * np.exp(0.3 * rng.normal())
                for name, start in rig.start.items()
            }
            yield rig, rig.run(gains), rig.run(gains, rng)


def compare(runs):
    readings = []
    for rig, clean, noisy in runs:
        (true_iae, true_overshoot), (raw_iae, raw_overshoot) = rig.measure(clean), rig.measure(noisy)
        if np.isfinite(true_iae + raw_iae):
            result = measure(Log(**noisy))
            readings.append(
                Reading(
                    kind=next((kind for kind in KINDS if kind in rig.name), "other"),
                    safe=true_overshoot <= loops.MAX_OVERSHOOT,
                    true_overshoot=true_overshoot,
                    true_iae=true_iae,
                    overshoot=result.metrics["overshoot"],
                    overshoot_noise=result.noise["overshoot"],
                    iae=result.metrics["iae"] / abs(rig.span),
                    raw_overshoot=raw_overshoot,
                    raw_iae=raw_iae,
                    unsafe=bool(result.unsafe),
                    unsafe_without_noise=bool(result.unsafe and measure(Log(**clean)).unsafe),
                )
            )
    return readings


def spread(values):
    return f"{round(np.mean(values), 1) + 0:+.1f} ± {np.std(values):.1f}"


def accuracy():
    readings = compare(draw_runs(rigs(every=7), per_rig=30, seed=0))
    print("| Rigs | Runs | Overshoot error, points | raw | On peaks over 10% | Stated noise ", end="")
    print("| IAE error, % | raw | False alarms |\n" + "| --- " * 9 + "|")
    for kind in ("other", *KINDS):
        runs = [r for r in readings if r.kind == kind and r.true_overshoot < 60]
        peaks = [r for r in runs if r.true_overshoot > 10]
        cells = (
            len(runs),
            spread([r.overshoot - r.true_overshoot for r in runs]),
            spread([r.raw_overshoot - r.true_overshoot for r in runs]),
            spread([r.overshoot - r.true_overshoot for r in peaks]),
            f"{np.sqrt(np.mean([r.overshoot_noise**2 for r in peaks])):.1f}",
            spread([100 * (r.iae / r.true_iae - 1) for r in runs]),
            spread([100 * (r.raw_iae / r.true_iae - 1) for r in runs]),
            sum(r.safe and r.unsafe and not r.unsafe_without_noise for r in runs),
        )
        print(f"| {kind} | " + " | ".join(map(str, cells)) + " |")


def fastest(job, repeats=5):
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        job()
        times.append(time.perf_counter() - began)
    return min(times)


def rounded(value):
    return f"{float(f'{value:.2g}'):,g}"


def example(rows):
    t = np.arange(rows) * 20 / rows
    output = 1 - np.exp(-t / 2) * (np.cos(0.866 * t) + 0.577 * np.sin(0.866 * t))
    return Log(t, np.ones(rows), output + np.random.default_rng(0).normal(0, 0.01, rows), np.exp(-t))


def speed(folder):
    import control
    import pandas

    def row(job, ours, peer, theirs):
        times = [f"{rounded(1e3 * seconds)} ms" for seconds in (ours, theirs)]
        print(f"| {job} | {times[0]} | {peer} | {times[1]} | {rounded(theirs / ours)} |", flush=True)

    print("\n| Job | gainsafe | Peer | Peer's time | Times as fast |\n" + "| --- " * 5 + "|")
    log, step = example(500), [Step(0, 500, 0.0, 0.0, 1.0)]
    batch = np.tile(log.output, (500, 1))
    theirs = fastest(lambda: [control.step_info(output, log.time, yfinal=1.0) for output in batch])
    for label, names in (("all metrics", None), ("IAE and overshoot", ["iae", "overshoot"])):
        ours = fastest(
            lambda names=names: response_metrics(log.time, log.setpoint, batch, steps=step, names=names)
        )
        row(f"500 responses of 500 samples, {label}", ours, "`step_info`", theirs)

    for rows in (1000, 100_000, 1_000_000):
        log, path = example(rows), folder / f"{rows}.csv"
        data = np.column_stack([log.time, log.setpoint, log.output, log.input])
        np.savetxt(path, data, fmt="%.6f", delimiter=",", header="time,setpoint,output,input", comments="")
        ours = fastest(lambda path=path: extract(read_table(path), LogOptions(), Columns()))
        row(f"Read {rows:,} rows", ours, "`read_csv`", fastest(lambda path=path: pandas.read_csv(path)))
        theirs = fastest(lambda log=log: control.step_info(log.output, log.time, yfinal=1.0))
        row(f"Measure {rows:,} noisy rows", fastest(lambda log=log: measure(log)), "`step_info`, raw", theirs)
        if rows != 100_000:
            ours, theirs = (
                fastest(
                    lambda args=(*args, path): subprocess.run(
                        [sys.executable, *args], check=True, capture_output=True
                    ),
                    repeats=2,
                )
                for args in (("-m", "gainsafe", "measure"), ("-c", PEER_SCRIPT))
            )
            row(f"`gainsafe measure`, {rows:,} rows, from a cold start", ours, "a script of both", theirs)


if __name__ == "__main__":
    accuracy()
    with tempfile.TemporaryDirectory() as folder:
        speed(Path(folder))
