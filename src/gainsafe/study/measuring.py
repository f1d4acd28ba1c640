"""Measures a recording: each loop's metrics, and whether any logged signal rings or runs away."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from gainsafe.controllers.wiring import Loop, Wiring
from gainsafe.errors import LogError, ResponseError
from gainsafe.log import Array, Log
from gainsafe.metrics import Measurement, combine, first_scored_time, instability, measure
from gainsafe.metrics.names import combine_noise, metric_key
from gainsafe.metrics.samples import hold
from gainsafe.signals import Recording
from gainsafe.study.normalisation import excitation_of
from gainsafe.study.recordings import Logged
from gainsafe.study.records import Result
from gainsafe.study.wiring import is_inner


def measured(wiring: Wiring, logged: Logged) -> Result:
    """A run's result. All loops are scored from the first move of any, since a step can upset another."""
    recording = logged.recording
    logs = {name: replace(log, notes=()) for name, log in logged.logs().items()}
    outside = {name: hold(recording.signals[name]) for name in (*wiring.references, *wiring.disturbances)}
    outer = [logs[loop.name] for loop in wiring.loops if not is_inner(wiring, loop)]
    scored_from = None
    with suppress(LogError):  # measuring that loop says so again, with its name
        scored_from = first_scored_time(*outer) if len(logs) > 1 else None
    found: dict[str, Measurement] = {}
    for loop in wiring.loops:
        log = logs[loop.name]
        rows = np.searchsorted(recording.time, log.time)
        others = [values[rows] for name, values in outside.items() if name != loop.setpoint]
        found[loop.name] = _measure(wiring, loop, log, scored_from, others)
    hidden = [(loop, metric) for loop in found for metric in sorted(found[loop].incomplete)]
    unsafe = [_of_loop(name, cause) for name in found if (cause := found[name].unsafe)]
    metrics = {name: measurement.metrics for name, measurement in found.items()}
    return Result(
        kind="measured",
        metrics=combine(metrics),
        noise=combine_noise(metrics, {name: measurement.noise for name, measurement in found.items()}),
        ringing=any(measurement.ringing for measurement in found.values()),
        incomplete=tuple(
            dict.fromkeys(key for loop, name in hidden for key in (name, metric_key(loop, name)))
        ),
        unsafe=tuple(unsafe or _unsafe_signals(wiring, recording, list(outside.values()))),
        excitation={
            loop.name: excitation_of(found[loop.name], inner=is_inner(wiring, loop)) for loop in wiring.loops
        },
        notes=tuple(_of_loop(name, note) for name in found for note in found[name].notes),
    )


def _measure(
    wiring: Wiring, loop: Loop, log: Log, scored_from: float | None, others: list[Array]
) -> Measurement:
    writers = [block.controller for block in wiring.blocks if loop.input in block.writes]
    try:
        return measure(
            log,
            input_limits=writers[0].input_limits if len(writers) == 1 else None,  # a sum has no stated limit
            scored_from=scored_from,
            inner=is_inner(wiring, loop),
            references=others,
            vibration=loop.vibration,
        )
    except LogError as error:
        raise ResponseError(_of_loop(loop.name, str(error))) from None


def _unsafe_signals(wiring: Wiring, recording: Recording, outside: list[Array]) -> Iterator[str]:
    """Of the signals that belong to no loop, and do not come from outside."""
    judged = {
        *(loop.output for loop in wiring.loops),
        *wiring.written,
        *wiring.references,
        *wiring.disturbances,
    }
    for name, values in recording.signals.items():
        if name not in judged and (cause := instability(recording.time, values, outside)):
            remedy = " (if the machine does not move it, list it in `disturbances` and tell the trial again)"
            yield f"Column {name!r}: {cause}{'' if name in wiring.outputs else remedy}"


def _of_loop(name: str, text: str) -> str:
    return f"Loop {name}: {text}" if name else text
