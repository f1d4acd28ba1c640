"""The commented spec that `gainsafe init` writes."""

from collections.abc import Mapping, Sequence
from typing import Any

import tomlkit

from gainsafe.logs.options import Columns, LogOptions

_TEMPLATE = """\
# Edit this file, then run: gainsafe ask SPEC

minimize = "balanced"  # tracking and loads alike; or another metric, or any name that you tell
max_factor = 3         # no gain changes by more than this factor in one trial
seed = 0

# Give each gain a start that you know to be safe on this machine: {{ start = 2, low = 0.1, high = 50 }}
# With none, declare the controller below and add a log. The first gains then come from the model.
[parameters]
{parameters}

# Each takes max, min, or max_ratio / min_ratio relative to the start's value.
[limits]
overshoot = {{ max = 25 }}    # percent of the step
iae = {{ max_ratio = 1.5 }}

# Name the time column and its unit (day, h, min, s, ms, us, ns), or give dt, the seconds between rows.
[log]
{clock}

# A column is a name, or a number from 1. The input (the controller's output) is optional.
[[loops]]
{columns}
{controller}
"""
_IMPLIED = ("kp", "ki", "kd", "ti", "td")  # a PID takes each from the parameter of that name
_UNDECLARED = """\
# Declare the controller, and each log teaches a model of the plant: tuning then takes a few trials.
# pid = { dt = 0.01, filter_time = 0.02, input_limits = [0, 100], anti_windup = "freeze" }"""


def commented_spec(
    options: LogOptions,
    columns: Columns,
    parameters: Mapping[str, Any] | None = None,
    pid: Mapping[str, Any] | None = None,
    notes: Sequence[str] = (),
) -> str:
    """A setting that is not known is written as a comment, with an example."""
    clock = {"time": "time", "time_unit": "s", "dt": 0.01}
    clock |= {key: x for key, x in vars(options).items() if x not in (None, {}) and key not in clock}
    signals = {name: name for name in ("setpoint", "output", "input")}
    controller = [_UNDECLARED]
    if pid is not None:
        remarks = (f"# {line}" for note in notes for line in note.splitlines())
        controller = [
            "",
            *remarks,
            "[loops.pid]",
            *(toml_line(key, x) for key, x in pid.items() if key != x or key not in _IMPLIED),
        ]
        if "input_limits" not in pid:
            controller.append("# input_limits = [0, 100]  # the actuator's range")
    return _TEMPLATE.format(
        parameters="\n".join(
            toml_line(*pair) for pair in (parameters or {"kp": {}, "ki": {}, "kd": {}}).items()
        ),
        clock=_lines(options, clock),
        columns=_lines(columns, signals),
        controller="\n".join(controller),
    )


def _lines(known: object, examples: Mapping[str, object]) -> str:
    return "\n".join(
        f"# {toml_line(key, example)}" if (value := getattr(known, key)) is None else toml_line(key, value)
        for key, example in examples.items()
    )


def toml_line(key: str, value: Any) -> str:
    return f"{tomlkit.key(key).as_string()} = {_inline(value)}"


def _inline(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(toml_line(*pair) for pair in value.items()) + " }" if value else "{}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_inline, value)) + "]"
    return tomlkit.item(value).as_string()
