"""The commented spec that `gainsafe init` writes."""

import json

from gainsafe.logs.options import Columns, LogOptions

_TEMPLATE = """\
# Edit this file, then run: gainsafe ask SPEC

minimize = "balanced"  # tracking and loads alike; or another metric, or any name that you tell
max_factor = 3         # no gain changes by more than this factor in one trial
seed = 0

# Give each gain a start that you know to be safe on this machine: {{ start = 2, low = 0.1, high = 50 }}
# With none, declare the controller below and add a log. The first gains then come from the model.
[parameters]
kp = {{}}
ki = {{}}
kd = {{}}

# Each takes max, min, or max_ratio / min_ratio relative to the start's value.
[limits]
overshoot = {{ max = 25 }}    # percent of the step
iae = {{ max_ratio = 1.5 }}

# Name the time column and its unit (h, min, s, ms, us, ns), or give dt, the seconds between rows.
[log]
{clock}

# A column is a name, or a number from 1. The input (the controller's output) is optional.
[[loops]]
{columns}
# Declare the controller, and each log teaches a model of the plant: tuning then takes a few trials.
# pid = {{ dt = 0.01, filter_time = 0.02, input_limits = [0, 100], anti_windup = "freeze" }}
"""


def commented_spec(options: LogOptions, columns: Columns) -> str:
    """A setting that is not known is written as a comment, with an example."""
    clock = {"time": "time", "time_unit": "s", "dt": 0.01}
    signals = {name: name for name in ("setpoint", "output", "input")}
    return _TEMPLATE.format(clock=_lines(options, clock), columns=_lines(columns, signals))


def _lines(known: object, examples: dict[str, object] | dict[str, str]) -> str:
    lines = []
    for key, example in examples.items():
        value = getattr(known, key)
        text = json.dumps(
            example if value is None else value, ensure_ascii=False
        )  # JSON's scalars are TOML's
        lines.append(f"{'# ' if value is None else ''}{key} = {text}")
    return "\n".join(lines)
