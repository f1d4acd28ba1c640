"""The spec that a log stands for: its columns, its controller, and the usual limit on overshoot."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, replace
from typing import Any, get_type_hints

from pydantic import TypeAdapter, ValidationError

from gainsafe.controllers import Pid
from gainsafe.detection import Detection, detect
from gainsafe.errors import LogError, SpecError, suggest
from gainsafe.identification.learning import DETAILS
from gainsafe.identification.resampling import sample_time
from gainsafe.identification.roles import Roles
from gainsafe.identification.survey import MIN_ROWS, survey
from gainsafe.logs import Columns, LogOptions, Table, extract
from gainsafe.logs.extraction import extract_recording
from gainsafe.logs.names import find
from gainsafe.logs.options import signal_name
from gainsafe.logs.table import Source
from gainsafe.metrics import find_steps
from gainsafe.space import Params
from gainsafe.tuning.spec_text import for_later_logs

MAX_OVERSHOOT = 25  # percent of the step, as in the spec that `init` writes
_FILTER_SAMPLES = 2  # of the model: the derivative then passes little that the model has not seen


def find_spec(
    table: Table,
    gains: Mapping[str, float] | None,
    options: LogOptions,
    columns: Columns | None,
    pid: Mapping[str, Any] | None,
) -> tuple[dict[str, Any], Params, list[str]]:
    """Detects the loop in a log, and gives `spec_for` it. The arguments are those of `tune`."""
    known = dict(pid or {})
    check_pid_keys(known)
    return spec_for(table, detect(table, gains, options=options, columns=columns, pid=known), gains, known)


def spec_for(
    table: Table, found: Detection, gains: Mapping[str, float] | None, known: Mapping[str, Any]
) -> tuple[dict[str, Any], Params, list[str]]:
    """The spec's keys for a detected loop, the stated gains that it holds at 0, and notes."""
    held: Params = {}
    if gains:
        # The log cannot show the units of a gain that was off, and a wrong guess could be out by 1 / dt.
        stated = found.parameters if known.keys() & {"form", "preset"} else ()
        held = {name: 0.0 for name in gains if not gains[name] and name not in stated}
        keys, names = _holding(found.pid or {}, gains, held), [name for name in gains if name not in held]
        stepped = bool(find_steps(extract(table, found.options, found.columns)))
        notes = [*found.notes, *_held_notes(held)]
    else:
        keys, stepped = _manual_pid(table, found, known), True
        names = [name for name in Pid(**keys).settings(_terms(keys)).values() if isinstance(name, str)]
        notes = list(_manual_notes(keys, found.columns))
    spec = {
        "parameters": {
            name: {key: x for key, x in found.parameters.get(name, {}).items() if key != "start"}
            for name in names
        },
        "limits": {"overshoot": {"max": MAX_OVERSHOOT}} if stepped else {},
        "log": {key: x for key, x in vars(for_later_logs(found.options)).items() if x not in (None, {})},
        "loops": [replace(found, pid=keys).loop],
    }
    return spec, held, [*found.left_out, *notes]


def check_pid_keys(pid: Mapping[str, Any]) -> None:
    """Checks the name and the type of each key. Whether they agree is checked after detection."""
    known = [field.name for field in fields(Pid)]
    for key in pid.keys() - known:
        raise SpecError(f"A PID has no key {key!r}.{suggest(key, known)} The manual lists its keys.")
    kinds = get_type_hints(Pid)
    for key, value in pid.items():
        try:
            TypeAdapter(kinds[key]).validate_python(value)
        except ValidationError as error:
            raise SpecError(f"The PID's {key} is {value!r}. {error.errors()[0]['msg']}.") from None


def _terms(pid: Mapping[str, Any]) -> tuple[str, ...]:
    return ("kp", "ki", "kd") if pid.get("form", "parallel") == "parallel" else ("kp", "ti", "td")


def _holding(pid: Mapping[str, Any], gains: Mapping[str, float], held: Params) -> dict[str, Any]:
    """The PID's keys, with these gains as fixed numbers."""
    return {**pid, **{key: held[name] for key, name in Pid(**pid).settings(gains).items() if name in held}}


def _manual_pid(table: Table, found: Detection, known: Mapping[str, Any]) -> dict[str, Any]:
    """The PID to tune from a manual test: at the log's rate, with a derivative filter for the plant."""
    sources = {}
    for role in ("input", "output"):
        if (column := getattr(found.columns, role)) is None:
            other = (
                "log a test in manual mode: step the input, hold it until the output levels off, step back"
                if found.columns.setpoint is None
                else "give the gains that ran, as in kp=2 ki=0.1"
            )
            raise LogError(
                f"{table.source} has no column for the plant's {role}. Name it with --{role}, or {other}."
            )
        sources[role] = Source(find(table, column, role), role)
    roles = Roles(("input",), (("output",),), controller_dt=known.get("dt"))
    stretches = survey(extract_recording(table, found.options, sources), roles)
    if not stretches:
        raise LogError(f"{table.source} has under {MIN_ROWS} rows to learn from. Log a longer test.")
    keys = {} if Pid(preset=known.get("preset")).dt else {"dt": float(f"{stretches[0].spacing:.4g}")}
    if not known.keys() & {"filter_time", "filter_ratio", "smoothing", "preset"}:
        lag = _FILTER_SAMPLES * max(sample_time([stretches], roles, DETAILS[0].samples), known.get("dt", 0))
        keys["filter_time"] = float(f"{lag:.3g}")
    return keys | dict(known)


def _manual_notes(keys: Mapping[str, Any], columns: Columns) -> Iterator[str]:
    pid = Pid(**keys)
    lag = (
        f", through a first-order filter of {pid.filter_time:g} s"
        if isinstance(pid.filter_time, float) and pid.filter_time
        else ""
    )
    yield (
        f"The gains are for a PID in {pid.preset or pid.form} form that runs every {pid.dt:g} s, with its "
        f"derivative on the {pid.derivative_on}{lag}. If yours differs, say how, as with --pid dt=0.1 "
        "--pid filter_time=0.5, or --pid kd=0 for a PI."
    )
    if pid.input_limits is None:
        yield "The predictions take the input as unlimited. Give its range with --input-limits."
    if columns.setpoint is not None:
        yield (
            f"No gains were given, so the log is taken as a test in manual mode, though "
            f"{signal_name(columns.setpoint)!r} looks like a set-point. "
            "Give the gains that ran, and the answer is in your controller's units."
        )


def _held_notes(held: Params) -> Iterator[str]:
    if held:
        yield (
            f"A gain that was 0 stays 0: {', '.join(held)}. To tune it too, say how the controller is "
            "written, with --pid form=parallel (or another form) or --pid preset=NAME."
        )
