"""From a log and the gains that ran, to a loop's table in a spec."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gainsafe.controllers import Pid
from gainsafe.detection.ambiguity import AmbiguityError
from gainsafe.detection.keys import Keys, rounded
from gainsafe.detection.naming import Stated
from gainsafe.detection.roles import find_roles
from gainsafe.detection.searching import find_pid
from gainsafe.errors import LogError
from gainsafe.logs import Columns, LogOptions, Table, extract
from gainsafe.logs.options import signal_name
from gainsafe.threads import on_one_thread

_DEFAULTS = {
    "form": "parallel",
    "time_unit": "seconds",
    "integration": "backward",
    "derivative_on": "measurement",
    "scale": {},
}


@dataclass(frozen=True)
class Detection:
    """What a log shows of one loop.

    Attributes:
        options: How to read the log: those that were given, with the time column.
        columns: The set-point, the output and the input. With no set-point, the log is open loop.
        pid: The spec's `pid` table. None if no gains were stated.
        parameters: The spec's [parameters] table, with the stated gains as the start.
        notes: What is odd in the findings, and what the log could not show.
        other: The columns of a second loop, if none were given and the log seems to hold one.
    """

    options: LogOptions
    columns: Columns
    pid: dict[str, Any] | None = None
    parameters: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    other: Columns | None = None

    @property
    def loop(self) -> dict[str, Any]:
        """The spec's [[loops]] table."""
        return {key: x for key, x in (vars(self.columns) | {"pid": self.pid}).items() if x is not None}

    @property
    def left_out(self) -> tuple[str, ...]:
        """A note on the `other` loop, if there is one."""
        if self.other is None:
            return ()
        named = (f"{role} {signal_name(x)!r}" for role, x in vars(self.other).items() if x is not None)
        return (f"The log seems to hold another loop, which is left out: {', '.join(named)}.",)


@on_one_thread
def detect(
    table: Table,
    stated_gains: Mapping[str, float] | None = None,
    *,
    options: LogOptions | None = None,
    columns: Columns | None = None,
    pid: Mapping[str, Any] | None = None,
    guess: bool = True,
) -> Detection:
    """The columns' roles in a log and, given the gains that ran, the PID in which they give its input.

    Args:
        table: The log, from `gainsafe.logs.read_table`.
        stated_gains: By their names and in their units on the controller, such as pb, or ti in minutes.
        options: How to read the log, as far as you know it.
        columns: The roles that you know.
        pid: The keys of the controller that you know. They are kept.
        guess: If false, a role that `columns` leaves out has no column.

    Raises:
        AmbiguityError: Two controllers fit, and would differ for other gains.
        LogError: None fits.

    >>> from gainsafe.logs import read_table
    >>> time = np.arange(200.0)
    >>> sp, pv = 1.0 * (time >= 20), 1 - np.exp(-np.maximum(time - 22, 0) / 9)
    >>> op = 2 * (sp - pv + np.cumsum(sp - pv) / 30)
    >>> found = detect(read_table({"time": time, "a": pv, "b": op, "c": sp}), {"pb": 50, "ti": 0.5})
    >>> found.columns.output, found.pid["form"], found.pid["time_unit"]
    ('a', 'standard', 'minutes')
    """
    with np.errstate(all="ignore"):  # a run that diverged overflows
        options, given = options or LogOptions(), columns or Columns()
        options, (columns, *others) = find_roles(table, options, given) if guess else (options, [given])
        other = next(iter(others), None)
        if not stated_gains:
            return Detection(options, columns, notes=(*_column_notes(table, options, columns),), other=other)
        if columns.setpoint is None or columns.output is None:
            raise LogError(
                f"{table.source} has no column that another follows as its set-point, so it shows no "
                "controller. Give --setpoint and --output; for a test in manual mode, give no gains."
            )
        stated, log = Stated(dict(stated_gains), dict(pid or {})), extract(table, options, columns)
        checked = columns.input is not None and log.input is not None and np.isfinite(log.input).any()
        if checked and "pwm_period" not in stated.known:
            keys, notes = find_pid(log, stated)
        else:
            lack = "Pulses cannot show the controller, so it" if checked else "With no input, the controller"
            keys, notes = _by_names(stated), [f"{lack} is taken from the gains' names, unchecked."]
    keys, parameters = _parameters(keys, stated.gains, float(np.median(np.diff(log.time))))
    return Detection(options, columns, _tidy(keys), parameters, tuple(notes), other)


def _column_notes(table: Table, options: LogOptions, columns: Columns) -> Iterator[str]:
    if options.time is None and options.dt is None and table.start is None:
        yield "The log has no time column, so set dt under [log]."
    if columns.setpoint is None and columns.output is not None:
        yield "No column acts as a set-point, so this looks like a test in manual mode."


def _parameters(keys: Keys, gains: dict[str, float], dt: float) -> tuple[Keys, dict[str, Any]]:
    """The keys, and the [parameters] table.

    A start of zero needs bounds. An integral gain may go up to a reset time of ten samples, and a derivative
    gain up to a quarter of the reset time. Any other gain of zero becomes a fixed number.
    """
    pid = Pid(**keys)
    law = pid.law(gains, dt=dt)
    reset = abs(law.kp / law.ki) if law.ki and law.kp else 100 * law.dt
    most = pid.params_for(law.kp, law.kp / (10 * law.dt), law.kp * reset / 4, gains)
    parameters = {name: {"start": value} for name, value in gains.items()}
    for key, name in [(key, x) for key, x in keys.items() if isinstance(x, str) and gains.get(x) == 0]:
        if key in ("ki", "kd", "td", "repeats") and (end := rounded(float(most[name]), 1)):
            parameters[name] |= {"low": min(end, 0.0), "high": max(end, 0.0)}
        else:
            keys = keys | {key: 0.0}
            del parameters[name]
    return keys, parameters


def _by_names(stated: Stated) -> Keys:
    """The PID that the gains' names suggest."""
    keys: Keys = {"preset": stated.presets[0]} if stated.presets else {}
    if stated.usual.keys() & {"ti", "td", "repeats"}:
        keys = {"form": "standard"}
        if "time_unit" not in stated.known:
            raise AmbiguityError({"time_unit": "seconds"}, {"time_unit": "minutes"})
    keys |= stated.usual | stated.known
    Pid(**keys).parameters(stated.gains)
    return keys


def _tidy(keys: Keys) -> Keys:
    """Without what is the default."""
    scale = {key: rounded(x, 6) for key, x in keys.get("scale", {}).items() if abs(x - 1) > 1e-3}
    defaults = {"scale": {}} if "preset" in keys else _DEFAULTS
    return {key: x for key, x in (keys | {"scale": scale}).items() if defaults.get(key) != x}
