"""How much of its test a log holds, which tells a half-written log from a whole one."""

from collections.abc import Mapping

import numpy as np

from gainsafe.log import Log
from gainsafe.study import Study
from gainsafe.trial import State, Trial


def lengths(study: Study, trial: Trial, logs: Mapping[str, Log]) -> tuple[float, float | None]:
    """The seconds of the trial's test that these logs hold, and the test's full length if known."""
    if (test := _usual_test(study, trial)) is None:
        return _length(logs), None
    return 0.0 if _moves(test) and not _moves(logs) else _length(logs), _length(test)


def _moves(logs: Mapping[str, Log]) -> list[float]:
    """When each set-point that moves first does so."""
    found = (x.time[:-1][abs(np.diff(x.setpoint)) > 0] for x in logs.values())
    return [times[0] for times in found if len(times)]


def _length(logs: Mapping[str, Log]) -> float:
    """Seconds from the first move of a set-point, or else from the first sample, to the last sample."""
    began = min(_moves(logs) or [x.time[0] for x in logs.values()])
    return float(max(x.time[-1] for x in logs.values()) - began)


def _usual_test(study: Study, trial: Trial) -> Mapping[str, Log] | None:
    """The set-points that the trial asks for, or else the latest safe run of the study's usual test."""
    if trial.test:
        clock, *setpoints = map(np.array, trial.test.values())
        return {str(k): Log(clock, x, x) for k, x in enumerate(setpoints)}
    others = (t for t in reversed(study.trials) if t.number != trial.number and not t.test)
    return next((logs for t in others if t.state is State.DONE and (logs := study.logs(t))), None)


def goes_on(old: Mapping[str, Log], new: Mapping[str, Log]) -> bool:
    """Whether the new logs begin as the old ones do."""
    halves = {name: log.output[: len(log.output) // 2] for name, log in old.items()}
    return all(np.array_equal(x, new[name].output[: len(x)], equal_nan=True) for name, x in halves.items())
