"""Tells a log's columns apart by how the signals behave. Headers are often wrong, so they are only a hint."""

from collections.abc import Sequence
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
from gainsafe.detection.headers import Hint, hints_of, named_pairs
from gainsafe.errors import LogError
from gainsafe.log import Array
from gainsafe.logs.clock import default_time
from gainsafe.logs.names import find
from gainsafe.logs.options import Column, Columns, LogOptions
from gainsafe.logs.table import Table
from gainsafe.metrics.samples import bounded, hold

RolePositions = tuple[int | None, int | None, int | None]  # of the set-point, the output and the input
Hints = dict[int, Hint]  # by position

_FLIGHT_LOOPS = (  # set-point, output, input
    ("vehicle_local_position_setpoint.x", "vehicle_local_position.x", None),
    ("RATE.RDes", "RATE.R", "RATE.ROut"),
    ("ATT.DesRoll", "ATT.Roll", None),
)
_DRIVES = ("command", "input", "output")  # hints that suit an actuator
_MAX_CHANNELS = 60
_POINTS = 4000  # each signal is thinned to at most this many
_PAIRS = 8  # of a set-point and an output, for which an input is looked for
_EXPLAINED = 0.5  # a PID leaves at most this share of its own input, even where its details are unknown
_EXACT = 0.003  # a smaller share than this is no better
_FOLLOWS = 0.3  # of its range: an output stays this near its set-point, on average, where no input shows more


def find_roles(table: Table, options: LogOptions, given: Columns) -> tuple[LogOptions, list[Columns]]:
    """`options` with the time column, and the loop's columns. A role that no column has stays None.

    If nothing is given and the other columns seem to hold a second loop, that follows the first.
    """
    for loop in _FLIGHT_LOOPS if given == Columns() else ():
        if set(loop[:2]) <= set(table.names):
            return options, [Columns(*(name if name in table.names else None for name in loop))]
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
    headers = {at: table.names[at] for at in signals}
    hints, named = hints_of(headers), named_pairs(headers)
    found = _closed_loop(signals, hints, fixed, named) or _closed_loop(signals, hints, fixed)
    found = found or _open_loop(signals, hints, fixed)
    own = (_column(table, at) if x is None else x for x, at in zip(astuple(given), found, strict=True))
    loops = [Columns(*own)]
    if given == Columns() and len(named) < 2 and (other := _other_loop(signals, hints, found)):
        loops.append(Columns(*(_column(table, at) for at in other)))
    elif given == Columns():
        loops += [Columns(_column(table, r), _column(table, y)) for r, y in named if y != found[1]][:1]
    return options, loops


def _other_loop(signals: dict[int, Array], hints: Hints, first: RolePositions) -> RolePositions | None:
    """Among the columns that are left: a closed loop with its input, or an open one driven by a command."""
    left, free = {at: x for at, x in signals.items() if at not in first}, [None] * 3
    r, y, u = _open_loop(left, hints, free) if first[0] is None else _closed_loop(left, hints, free) or free
    if y is None or u is None:
        return None
    shown = hints[u] == "command" if r is None else unexplained(left[r], left[y], left[u]) < _EXPLAINED
    return (r, y, u) if shown else None


def _closed_loop(
    signals: dict[int, Array],
    hints: Hints,
    fixed: Sequence[int | None],
    pairs: list[tuple[int, int]] | None = None,
) -> RolePositions | None:
    """The columns among which a PID acts; failing that, two of which one plainly follows the other.

    `pairs` are the set-points and outputs to choose among; by default any two columns.
    """
    apart = {
        (r, y): distance(signals[r], signals[y]) / (1 + (hints[r] == "setpoint"))
        for r, y in (permutations(signals, 2) if pairs is None else pairs)
        if _allowed(fixed, r, y, None) and (None not in fixed[:2] or leads(signals[r], signals[y]))
    }
    ranked = sorted(apart, key=lambda x: (apart[x] + 0.3 * moving_share(signals[x[0]])) * _doubt(hints, *x))
    left = {
        (r, y, u): unexplained(signals[r], signals[y], signals[u], strict=hints[u] == "setpoint")
        for r, y in ranked[:_PAIRS]
        for u in signals
        if _allowed(fixed, r, y, u) and np.ptp(signals[u]) > 0 and not alike(signals[y], signals[u])
        if u == fixed[2] or all(u != follower for _, follower in pairs or ())
    }
    if loops := [x for x in left if left[x] * _doubt(hints, *x) ** 0.5 < _EXPLAINED and apart[x[:2]] < 2]:
        r, y, _ = min(loops, key=lambda x: (left[x] + _EXACT) * (apart[x[:2]] + 0.1) * _doubt(hints, *x))
        return r, y, _whole_input(signals, hints, {x[2]: left[x] for x in loops if x[:2] == (r, y)}, (r, y))
    plain = [at for at, x in signals.items() if hints[at] == "setpoint" and moving_share(x) < 0.1]
    for r, y in sorted(ranked[:_PAIRS], key=lambda pair: pair[0] not in plain):
        others = [u for u in signals if (r, y, u) in left and not is_error(*(signals[x] for x in (r, y, u)))]
        inputs = [u for u in others if hints[u] in _DRIVES] or others * (len(others) == 1)
        named = (hints[r], hints[y]) == ("setpoint", "output")
        if fixed[0] is not None or named or apart[r, y] < _furthest(hints, r, y, has_input=bool(inputs)):
            return r, y, min(inputs, key=lambda u: left[r, y, u], default=None)
    return None


def _furthest(hints: Hints, r: int, y: int, *, has_input: bool) -> float:
    """How far an output may stay from a column that is taken as its set-point, where no PID shows."""
    if hints[r] == "setpoint":
        return 1.0
    if hints[r] == "command" or (hints[r] == "input" and not has_input):
        return 0.0
    return _FOLLOWS * (1 + has_input / 2) / _doubt(hints, r, y)


def _whole_input(
    signals: dict[int, Array], hints: Hints, left: dict[int, float], pair: tuple[int, int]
) -> int:
    """The input, among the columns that a PID explains: a log may hold the error and each term."""
    errors = [at for at in left if is_error(signals[pair[0]], signals[pair[1]], signals[at])]

    def rank(u: int) -> tuple[bool, bool, bool, float]:
        others = [signals[at] for at in left if at != u and at not in errors]
        is_sum = len(others) > 1 and np.median(abs(signals[u] - sum(others))) < 0.01 * np.std(signals[u])
        return u in errors, not is_sum, hints[u] not in _DRIVES, left[u]

    return min(left, key=rank)


def _open_loop(signals: dict[int, Array], hints: Hints, fixed: Sequence[int | None]) -> RolePositions:
    """The input is the command that holds its levels, and the output follows it best through a lag."""
    moving = [at for at in signals if np.ptp(signals[at]) > 0]
    scores = {
        (u, y): lag_error(signals[u], signals[y])
        + moving_share(signals[u])
        - 0.2 * (hints[u] in ("command", "input"))
        + 0.5 * ((hints[u] == "measured") + (hints[y] == "command"))
        for u, y in permutations(moving, 2)
        if _allowed(fixed, None, y, u)
    }
    u, y = min(scores, key=scores.__getitem__, default=(None, moving[0] if len(moving) == 1 else None))
    return None, y, u


def _allowed(fixed: Sequence[int | None], *roles: int | None) -> bool:
    """Whether these columns are distinct, and agree with those that the user gave."""
    pairs = [(at, own) for at, own in zip(roles, fixed, strict=True) if at is not None]
    return len({at for at, _ in pairs}) == len(pairs) and all(
        at == own or (own is None and at not in fixed) for at, own in pairs
    )


def _doubt(hints: Hints, *roles: int) -> float:
    """Each header that plainly names another role counts against a set-point, an output and an input."""
    wrong = zip(roles, (("command", "measured"), ("command",), ("measured",)), strict=False)
    return 3.0 ** sum(hints[at] in others for at, others in wrong)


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
        values = bounded(hold(channel.values).take(rows, mode="clip"))
        low, high = np.quantile(values, [0.005, 0.995], method="nearest")
        signals[position] = np.clip(values, 2 * low - high, 2 * high - low)  # a garbled sample sets no range
    return signals


def _column(table: Table, position: int | None) -> Column | None:
    """Its name, or its number if it has no name of its own."""
    if position is None:
        return None
    name = table.names[position]
    return position + 1 if name == f"column {position + 1}" or table.names.count(name) > 1 else name
