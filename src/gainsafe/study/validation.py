"""Turns what the user gives (gains, conditions, numbers, a log) into checked values for the record."""

import hashlib
import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from gainsafe.controllers.wiring import Wiring
from gainsafe.errors import LogError, StudyError, suggest
from gainsafe.log import Log
from gainsafe.metrics.names import combine
from gainsafe.space import Params
from gainsafe.study.recordings import Logged, read_recording
from gainsafe.study.records import Excitation, Plan, Result
from gainsafe.study.spec import Spec
from gainsafe.study.wiring import Aliases

Values = Mapping[str, float]
Window = tuple[float, float]


@dataclass(frozen=True)
class Run:
    """One run as its user describes it; the fields are the arguments of `Study.add`."""

    params: Values
    metrics: Values | None = None
    log: Any = None
    aborted: bool = False
    context: Values | None = None
    window: Window | None = None
    note: str | None = None

    def plan(self, spec: Spec) -> Plan:
        params, context = checked_params(spec, self.params), checked_context(spec, self.context)
        return Plan(params=params, origin="added", context=context)

    def assess(self, spec: Spec, subject: str) -> tuple[Result, Logged | None]:
        """`subject` names the run in errors. Told numbers take the place of measured ones."""
        numbers = {} if self.metrics is None else self.metrics
        told = _finite(numbers, "metric", "Give a finite number, or tell the trial as aborted.")
        if not told and self.log is None and not self.aborted:
            raise StudyError(
                f"{subject} was told nothing. Give its log or its metrics, or tell it as aborted."
            )
        logged, aliases = (None, {}) if self.log is None else self._read(spec)
        logs = logged.logs() if logged else {}
        if self.aborted:
            result = Result(kind="aborted", excitation=dict.fromkeys(logs, Excitation((), 0.0)))
        else:
            result = _measured(spec.wired(aliases), logs) if logs else Result(kind="measured")
        result = replace(
            result,
            metrics=result.metrics | told,
            noise={name: sd for name, sd in result.noise.items() if name not in told},
            told=tuple(told),
            aliases=dict(aliases),
            source=Path(self.log).name if isinstance(self.log, str | PathLike) else None,
            trace=_digest(logs),
            notes=(self.note, *result.notes) if self.note else result.notes,
        )
        if logs and not self.aborted and spec.strategy_name == "plant":
            result = replace(result, notes=(*result.notes, *self._replayed(spec, logs)))
        if not self.aborted and not result.unsafe:
            _require(spec.judged, result, subject)
        return result, logged

    def _replayed(self, spec: Spec, logs: Mapping[str, Log]) -> Iterator[str]:
        """What the logged inputs say of the declared controllers."""
        from gainsafe.strategies.plant import check_log

        params = checked_params(spec, self.params)
        for loop in spec.loops:
            for note in check_log(loop.law, params, logs[loop.name]) if loop.law else ():
                yield _of_loop(loop.name, note)

    def _read(self, spec: Spec) -> tuple[Logged, Aliases]:
        from gainsafe.logs import read_table

        options = spec.log if self.window is None else replace(spec.log, window=self.window)
        table = read_table(self.log, options)
        return read_recording(spec, table, options, gains=self.params)


def checked_params(spec: Spec, given: Mapping[str, Any]) -> Params:
    params = _exactly(given, spec.parameters, "parameter")
    for name, value in params.items():
        if spec.parameters[name].integer and not value.is_integer():
            raise StudyError(
                f"{name} is {value:g}, but the spec declares it an integer. Give a whole number."
            )
    return spec.space.params(spec.space.vector(params))


def checked_context(spec: Spec, given: Mapping[str, Any] | None) -> dict[str, float]:
    context = _exactly(given or {}, spec.context, "condition")
    for name, value in context.items():
        low, high = spec.context[name].low, spec.context[name].high
        if not low <= value <= high:
            raise StudyError(
                f"{name} is {value:g}, outside its declared range of {low:g} to {high:g}. "
                "Check the value, or widen the range in [context]."
            )
    return context


def _measured(wiring: Wiring, logs: Mapping[str, Log]) -> Result:
    from gainsafe.metrics import measure

    found = {}
    for loop in wiring.loops:
        try:
            found[loop.name] = measure(
                logs[loop.name], input_limits=loop.controller.input_limits if loop.controller else None
            )
        except LogError as error:
            raise LogError(_of_loop(loop.name, str(error))) from None
    excitation = {}
    for name, measurement in found.items():
        time, steps = logs[name].time, measurement.steps
        sizes = tuple(abs(float(step.size)) for step in steps)
        excitation[name] = Excitation(sizes, float(time[-1] - (steps[0].time if steps else time[0])))
    notes = [_of_loop(name, note) for name in found for note in (*logs[name].notes, *found[name].notes)]
    return Result(
        kind="measured",
        metrics=combine({name: measurement.metrics for name, measurement in found.items()}),
        noise=combine({name: measurement.noise for name, measurement in found.items()}),
        unsafe=tuple(_of_loop(name, found[name].unsafe or "") for name in found if found[name].unsafe),
        excitation=excitation,
        notes=tuple(dict.fromkeys(notes)),
    )


def _require(names: tuple[str, ...], result: Result, subject: str) -> None:
    for name in names:
        if name not in result.metrics:
            no_step = any(not excitation.steps for excitation in result.excitation.values())
            hint = suggest(name, result.metrics) or (" Its log has no set-point step." if no_step else "")
            raise StudyError(
                f"{subject} has no value for {name!r}.{hint} Supply it, or tell the trial as aborted."
            )


def _of_loop(name: str, text: str) -> str:
    return f"Loop {name}: {text}" if name else text


def _digest(logs: Mapping[str, Log]) -> str | None:
    digest = hashlib.blake2b(digest_size=16)
    for log in logs.values():
        digest.update(log.setpoint.tobytes() + log.output.tobytes())
    return digest.hexdigest() if logs else None


def _exactly(given: Mapping[str, Any], declared: Collection[str], kind: str) -> dict[str, float]:
    values = _finite(given, kind, "Give a finite number.")
    for name in values:
        if name not in declared:
            raise StudyError(
                f"The spec has no {kind} {name!r}.{suggest(name, declared)} It has {list(declared)}."
            )
    for name in declared:
        if name not in values:
            raise StudyError(f"The {kind} {name!r} has no value. Give one for each of {list(declared)}.")
    return {name: values[name] for name in declared}


def _finite(given: Mapping[str, Any], kind: str, advice: str) -> dict[str, float]:
    if not hasattr(given, "items"):
        raise StudyError(f"Got {given!r:.60} in place of {kind} values. Give a dict from names to numbers.")
    values = {}
    for name, value in given.items():
        try:
            values[str(name)] = float(value)
        except (TypeError, ValueError, OverflowError):
            values[str(name)] = math.nan
        if not math.isfinite(values[str(name)]):
            raise StudyError(f"The {kind} {name!r} is {value!s:.60}. {advice}")
    return values
