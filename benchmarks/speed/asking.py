"""Strategy `plant`: an ask on small and on coupled machines, and learning from a long log."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import kinds
import loops
import numpy as np
from product import FromLogs
from tune_machines import spec

import gainsafe as gs
from benchmarks import RIGS
from benchmarks.section import Options, Table
from benchmarks.speed.logs import flight, saved
from benchmarks.speed.versions import beside_release
from benchmarks.timing import timed


def rounds(rig, keys: dict, count: int) -> list[tuple[float, float]]:
    """The seconds of each tell, and of the ask that follows it."""
    study, rng, times = gs.Study.create(keys), np.random.default_rng(0), []
    trial = study.ask()
    for _ in range(count):
        _, telling = timed(study.tell, trial, log=rig.run(trial.params, rng))
        trial, asking = timed(study.ask)
        times.append((telling, asking))
    return times


def warm_up() -> None:
    """So that no import is timed."""
    rounds(zones(1), spec(zones(1)), 1)


def small(quick: bool) -> dict[str, float]:
    """Medians over four rounds on 16 single loops, and on the first of each kind of machine with two."""
    single = loops.load()[::17] + loops.load(RIGS / "hard_batch.json")[:8]
    double = [machine for machine in kinds.load() if len(machine.loops) == 2]
    double = {machine.name.split()[0]: machine for machine in reversed(double)}.values()
    cases = {
        "one loop": [(x, FromLogs(x, 0).spec()) for x in single],
        "two loops": [(x, spec(x)) for x in double],
    }
    warm_up()
    found = {}
    for name, every in cases.items():
        times = [x for case in every[: 1 if quick else None] for x in rounds(*case, 1 if quick else 4)]
        found[f"`tell`, {name}"], found[f"`ask`, {name}"] = np.median(times, axis=0)
    return found


def zones(count: int):
    """Heated zones in a row, whose set-points step in turn. Each passes 30% of its heat on to the next."""
    apart = abs(np.subtract.outer(np.arange(count), np.arange(count)))
    lags = 20.0 + 2 * np.arange(count)[:, None] + 8 * apart
    machine = kinds.column(0.3**apart, lags, [[3] * count] * count, 1.0, 0.005)
    start = {f"{loop.name}_{term}": x for loop in machine.loops for term, x in (("kp", 0.6), ("ki", 0.02))}
    return replace(machine, start=start)


def coupled(quick: bool) -> dict[str, float]:
    """The ask that follows the first log."""
    warm_up()
    machines = map(zones, (1, 2) if quick else (1, 2, 4, 8, 12))
    return {str(len(machine.loops)): rounds(machine, spec(machine), 1)[0][1] for machine in machines}


def learning(keys: dict, path: str) -> dict[str, float]:
    """From the file to the next gains. The memory is the whole process's."""
    import resource  # which Windows lacks. Linux counts in KiB

    warm_up()
    study = gs.Study.create(keys)
    trial, spent = timed(lambda: study.tell(study.ask(), log=path) and study.ask())
    if trial.origin != "plant":
        raise RuntimeError(f"No model was learned from the flight: {trial.notes}")
    return {"Seconds": spent, "Peak GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9}


def small_table(options: Options) -> Iterator[Table]:
    yield Table("ask", beside_release(options, small, options.quick), range(1))


def coupled_table(options: Options) -> Iterator[Table]:
    yield Table("coupled", beside_release(options, coupled, options.quick), range(1))


def long_log_table(options: Options) -> Iterator[Table]:
    rows = []
    for axes in (1,) if options.quick else (1, 3):
        keys, log = flight(10 if options.quick else 300, axes)
        with tempfile.TemporaryDirectory() as folder:
            found = beside_release(options, learning, keys, str(saved(log, Path(folder, "flight.csv"))))
        rows += [{"Axes": axes} | line for line in found]
    yield Table("long-log", rows, range(1))
