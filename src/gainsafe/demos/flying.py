"""What the quadrotor's demos share: the spec of its position loops, and a study run on simulated flights."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import count
from typing import Any

from gainsafe.demos.registry import OnProgress
from gainsafe.plants.quadrotor import START_GAINS, Flight, Mission, loop_table, step
from gainsafe.runnable import Study
from gainsafe.runners.outcome import Outcome
from gainsafe.space import Params
from gainsafe.trial import State, Trial

SENSOR_NOISE = 0.001  # m: an indoor motion-capture system
INERTIAL_NOISE = 0.0005  # rad, rad/s and m/s: the same system, fused with a gyroscope
GAIN_RANGE = {"low": 0.1, "high": 10.0}

# Small enough that even tight gains saturate an input only briefly.
SMALL_STEPS = Mission(
    step(x=0.25, y=0.25, z=0.25, yaw=0.1, apart=1.5, duration=14),
    sensor_noise=SENSOR_NOISE,
    inertial_noise=INERTIAL_NOISE,
)

Fly = Callable[[Params, Sequence[int]], Flight]  # (parameters, seed of the noise)


def position_loops(axes: Iterable[str], start: Mapping[str, float] = START_GAINS) -> dict[str, Any]:
    """The `parameters` and `loops` of a spec that tunes kp and kd on these axes."""
    names = [f"{axis}_{term}" for axis in axes for term in ("kp", "kd")]
    return {
        "parameters": {name: {"start": start[name], **GAIN_RANGE} for name in names},
        "loops": [loop_table(axis) for axis in axes],
    }


def tune(
    spec: Mapping[str, Any],
    fly: Fly,
    *,
    trials: int,
    told: Callable[[Flight], dict[str, float]] | None = None,
    keep_going: bool = False,
    on_trial: Callable[[Trial], object] | None = None,
) -> Study:
    """Runs a study on flights with fresh noise. It is told each log, and any numbers from `told`.

    Unless it is to `keep_going` through all its trials, the last one confirms the best if none has.
    """
    study, flights = Study.create(dict(spec)), count()

    def experiment(params: Params) -> Outcome:
        flight = fly(params, [spec["seed"], next(flights)])
        if flight.crashed:
            return Outcome(log=flight.columns(), aborted=True, note="It crashed.")
        return Outcome(log=flight.columns(), metrics=told(flight) if told else None)

    searching = trials if keep_going else trials - 1
    run = study.run(experiment, trials=searching, max_unsafe=trials, keep_going=keep_going, on_trial=on_trial)
    if not keep_going and run.best and not run.confirmed:
        study.ask(confirm=True)
        study.run(experiment, trials=trials, max_unsafe=trials, on_trial=on_trial)
    return study


def tune_each(
    spec: Mapping[str, Any],
    fly: Fly,
    *,
    seed: int,
    repeats: int | None,
    trials: int,
    progress: OnProgress,
    told: Callable[[Flight], dict[str, float]] | None = None,
) -> list[Study]:
    """One study for each of `repeats` seeds, from `seed` on."""
    seeds = range(seed, seed + (repeats or 1))
    advance = counter(progress, trials * len(seeds) + 1)
    return [tune({**spec, "seed": one}, fly, trials=trials, told=told, on_trial=advance) for one in seeds]


def counter(progress: OnProgress, total: int) -> Callable[..., None]:
    """A function that moves the progress bar on by one at each call."""
    done = count(1)
    progress(0, total)
    return lambda *_: progress(next(done), total)


def best_or_start(study: Study) -> Trial:
    return study.best() or study.trials[0]


def unsafe_trials(study: Study) -> int:
    return sum(trial.state in (State.BROKE_LIMIT, State.ABORTED) for trial in study.trials)


def summary(study: Study) -> dict[str, Any]:
    """The results that every single study reports. The objective's keys are like `start_score`."""
    start, best, objective = study.trials[0], best_or_start(study), study.spec.objective
    return {
        "seed": study.spec.seed,
        "strategy": study.spec.strategy_name,
        "trials": len(study.trials),
        "unsafe": unsafe_trials(study),
        f"start_{objective}": start.metrics[objective],
        f"best_{objective}": best.metrics[objective],
    }


def over_seeds(studies: Sequence[Study]) -> dict[str, Any]:
    """The first study's summary and best parameters, and a row for each study if there are several."""
    best = best_or_start(studies[0])
    several = {"seeds": [summary(study) for study in studies]} if len(studies) > 1 else {}
    return summary(studies[0]) | {"params": best.params} | several
