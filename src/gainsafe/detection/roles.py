"""Tells a log's columns apart by how the signals behave. Headers are often wrong, so they are only a hint."""

from dataclasses import astuple, replace
from itertools import permutations

import numpy as np

from gainsafe.detection.behaviour import (
    alike,
    distance,
    is_error,
    is_straight,
    lag_error,
    leads,
    moving_share,
    unexplained,
)
from gainsafe.errors import LogError
from gainsafe.log import Array
from gainsafe.logs.clock import default_time
from gainsafe.logs.names import find, key, split_unit
from gainsafe.logs.options import Column, Columns, LogOptions
from gainsafe.logs.table import Table
from gainsafe.metrics.cleaning import hold

Roles = tuple[int | None, int | None, int | None]  # positions of the set-point, the output and the input

_FLIGHT_LOOPS = (  # set-point, output, input
    ("vehicle_local_position_setpoint.x", "vehicle_local_position.x", None),
    ("RATE.RDes", "RATE.R", "RATE.ROut"),
    ("ATT.DesRoll", "ATT.Roll", None),
)
_SETPOINTS = ("set", "sp", "ref", "target", "desired", "goal")  # how such a header starts or ends
_COMMANDS = (
    "u",
    "op",
    "mv",
    "co",
    "cv",
    "pwm",
    "duty",
    "control",
    "effort",
    "command",
    "power",
    "heater",
    "torque",
    "valve",
)
_MEASURED = (
    "y",
    "pv",
    "actual",
    "measured",
    "measurement",
    "feedback",
    "position",
    "velocity",
    "speed",
    "temperature",
)
_EITHER = ("input", "output", "out")  # a plant's input is its controller's output
_MAX_CHANNELS = 60
_POINTS = 4000  # each signal is thinned to at most this many
_PAIRS = 8  # of a set-point and an output, for which an input is looked for
_EXPLAINED = 0.5  # a PID leaves at most this share of its own input, even where its details are unknown
_EXACT = 0.003  # a smaller share than this is no better
_FOLLOWS = 0.3  # of its range: an output stays this near its set-point, on average, where no input shows more


def find_roles(table: Table, options: LogOptions, given: Columns) -> tuple[LogOptions, Columns]:
    """Fills in what is not given. A role that no column has stays None, as the set-point in open loop."""
    for loop in _FLIGHT_LOOPS if given == Columns() else ():
        if set(loop[:2]) <= set(table.names):
            return options, Columns(*(name if name in table.names else None for name in loop))
    fixed = [None if x is None else find(table, x, role) for role, x in vars(given).items()]
    signals = _signals(table, [at for at in fixed if at is not None])
    if table.start is None:
        time = default_time(table) if options.time is None else find(table, options.time, "time")
        rising = [at for at, x in signals.items() if at not in fixed and np.all(np.diff(x) > 0)]
        if time is None and options.dt is None:
            time = next(iter(rising), None)
        if options.dt is None and options.time is None:
            options = replace(options, time=_column(table, time))
        signals = {at: x for at, x in signals.items() if at != time and not (at in rising and is_straight(x))}
    names = {at: key(split_unit(table.names[at])[0]).rstrip("0123456789") for at in signals}
    found = _closed_loop(signals, names, fixed) or _open_loop(signals, names, fixed)
    chosen = (
        _column(table, at) if own is None else own for own, at in zip(astuple(given), found, strict=True)
    )
    return options, Columns(*chosen)


def _closed_loop(signals: dict[int, Array], names: dict[int, str], fixed: list[int | None]) -> Roles | None:
    """The columns among which a PID acts; failing that, two of which one plainly follows the other."""
    pairs = {
        (r, y): distance(signals[r], signals[y]) / (1 + _called_setpoint(names[r]))
        for r, y in permutations(signals, 2)
        if _allowed(fixed, r, y, None) and (None not in fixed[:2] or leads(signals[r], signals[y]))
    }
    nearest = sorted(pairs, key=lambda x: (pairs[x] + 0.3 * moving_share(signals[x[0]])) * _doubt(names, *x))[
        :_PAIRS
    ]
    left = {
        (r, y, u): unexplained(signals[r], signals[y], signals[u])
        for r, y in nearest
        for u in signals
        if _allowed(fixed, r, y, u) and np.ptp(signals[u]) > 0 and not alike(signals[y], signals[u])
    }
    if loops := [x for x in left if left[x] * _doubt(names, *x) ** 0.5 < _EXPLAINED and pairs[x[:2]] < 2]:
        r, y, _ = min(loops, key=lambda x: (left[x] + _EXACT) * (pairs[x[:2]] + 0.1) * _doubt(names, *x))
        return r, y, _whole_input(signals, names, {x[2]: left[x] for x in loops if x[:2] == (r, y)}, (r, y))
    for r, y in nearest:
        others = [u for u in signals if (r, y, u) in left and not is_error(*(signals[x] for x in (r, y, u)))]
        called = [u for u in others if names[u] in _COMMANDS + _EITHER] or others * (len(others) == 1)
        command = names[r] in _COMMANDS or (names[r] == "input" and not called)
        bound = (
            1
            if _called_setpoint(names[r])
            else 0
            if command
            else _FOLLOWS * (1 + bool(called) / 2) / _doubt(names, r, y)
        )
        if fixed[0] is not None or pairs[r, y] < bound or (names[r], names[y]) == ("setpoint", "output"):
            return r, y, min(called, key=lambda u: left[r, y, u], default=None)
    return None


def _whole_input(
    signals: dict[int, Array], names: dict[int, str], left: dict[int, float], pair: tuple[int, ...]
) -> int:
    """The input, among the columns that a PID explains: a log may hold the error and each term."""

    def rank(u: int) -> tuple[bool, bool, bool, float]:
        others = [signals[at] for at in left if at != u and not is_error(*(signals[x] for x in (*pair, at)))]
        total = len(others) > 1 and np.median(abs(signals[u] - np.sum(others, axis=0))) < 0.01 * np.std(
            signals[u]
        )
        return (
            is_error(*(signals[at] for at in (*pair, u))),
            not total,
            names[u] not in _COMMANDS + _EITHER,
            left[u],
        )

    return min(left, key=rank)


def _open_loop(signals: dict[int, Array], names: dict[int, str], fixed: list[int | None]) -> Roles:
    """The input is the command that holds its levels, and the output follows it best through a lag."""
    moving = [at for at in signals if np.ptp(signals[at]) > 0]
    scores = {
        (u, y): lag_error(signals[u], signals[y])
        + moving_share(signals[u])
        - 0.2 * (names[u] in (*_COMMANDS, "input"))
        for u, y in permutations(moving, 2)
        if _allowed(fixed, None, y, u)
    }
    u, y = min(scores, key=scores.__getitem__, default=(None, moving[0] if len(moving) == 1 else None))
    return None, y, u


def _allowed(fixed: list[int | None], *roles: int | None) -> bool:
    """Whether these columns are distinct, and agree with those that the user gave."""
    pairs = [(at, own) for at, own in zip(roles, fixed, strict=True) if at is not None]
    return len({at for at, _ in pairs}) == len(pairs) and all(
        at == own or (own is None and at not in fixed) for at, own in pairs
    )


def _doubt(names: dict[int, str], *roles: int) -> float:
    """Each header that plainly names another role counts against a set-point, an output and an input."""
    wrong = zip(roles, (_COMMANDS + _MEASURED, _COMMANDS, _MEASURED), strict=False)
    return 3.0 ** sum(names[at] in others for at, others in wrong)


def _called_setpoint(name: str) -> bool:
    return (
        name == "r"
        or (name.startswith(_SETPOINTS) and not name.startswith("spe"))
        or name.endswith(_SETPOINTS)
    )


def _signals(table: Table, wanted: list[int]) -> dict[int, Array]:
    """The numeric channels, on the same rows or the same times."""
    channels = {}
    for position in dict.fromkeys([*wanted, *range(min(len(table.names), _MAX_CHANNELS))]):
        try:
            channel = table.load(position)
        except LogError:
            continue
        if channel.text is None and np.isfinite(channel.values).sum() > 2:
            channels[position] = channel
    if not channels:
        return {}
    longest = max(channels.values(), key=lambda channel: len(channel.values))
    signals = {}
    for position, channel in channels.items():
        rows = np.arange(0, len(longest.values), 1 + len(longest.values) // _POINTS)
        if channel.clock is not None and longest.clock is not None:
            rows = np.searchsorted(channel.clock, longest.clock[rows], "right") - 1
        values = np.clip(hold(channel.values).take(rows, mode="clip"), -1e100, 1e100)
        low, high = np.quantile(values, [0.005, 0.995], method="nearest")
        signals[position] = np.clip(values, 2 * low - high, 2 * high - low)  # a garbled sample sets no range
    return signals


def _column(table: Table, position: int | None) -> Column | None:
    if position is None:
        return None
    name = table.names[position]
    return position + 1 if name == f"column {position + 1}" or table.names.count(name) > 1 else name
