"""The linear PIDs that a log could show at work, whatever their gains are called.

There can be several: a filter on the measurement, say, acts as a filtered derivative with other gains does.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gainsafe.closed_loop.replay.causes import moved
from gainsafe.closed_loop.replay.clock import controller_clock, row_positions
from gainsafe.closed_loop.replay.swings import Mask
from gainsafe.detection.regression import Acting, Regression
from gainsafe.errors import LogError
from gainsafe.log import Array, Log

_PLACES = ("measurement", "error", "setpoint", "derivative")  # of a low-pass, besides the derivative's own
_DELAYS = (0, 1, 2, -1)  # rows by which the input may be logged late
_STARTS = (0.3, 1.0, 3.0, 10.0, 30.0)  # a filter's time in samples, to search from
_TIED = 1.5  # two delays fit alike if their errors are within this factor
_SHORTEST = 0.03  # samples; a shorter filter does nothing
_CHANCE = 0.06  # by how much one more filter may lower the mean loss by chance


@dataclass(frozen=True)
class _Fit:
    regression: Regression
    lags: dict[str, float]
    needed: bool = True

    @cached_property
    def errors(self) -> Array:
        return self.regression.errors(self.lags)

    @cached_property
    def acting(self) -> Acting:
        return self.regression.acting(self.lags)

    @cached_property
    def size(self) -> float:
        """A typical error as a share of the input's swings, which a few outliers change little."""
        return float(np.mean(abs(self.errors) ** 0.5) ** 2 / np.std(np.concatenate(self.regression.targets)))


def possible_limits(input: Array) -> tuple[float, float]:
    """Each extreme of the input where it stays for a while, or that is a number someone would choose."""
    held = len(input) / max(1, int(np.count_nonzero(np.diff(input)))) - 1

    def likely(end: float) -> bool:
        chosen = end == rounded(end, 2) or (abs(end) > 1 and np.log2(abs(end) + 1) % 1 == 0)
        return bool(chosen or np.count_nonzero(input == end) > 2.5 + min(held, 8))

    low, high = float(input.min()), float(input.max())
    return low if likely(low) else -np.inf, high if likely(high) else np.inf


def rounded(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def unsaturated(input: Array) -> Mask:
    """False where the input may be at a limit, and where it keeps moving at its highest rate."""
    free = ~np.isin(input, possible_limits(input))
    moves = abs(np.diff(input, prepend=input[0]))
    fastest = moves > 0.98 * moves.max()
    return free & ~fastest if np.count_nonzero(fastest[1:] & fastest[:-1]) else free


def find_acting(
    log: Log, input: Array, seen: Mask, *, dt: float | None, rate_feedforward: bool
) -> list[Acting]:
    """`log` has no sample missing, and `seen` is false where one was."""
    positions, spacing = row_positions(log.time)
    usable = unsaturated(input) & seen
    clock = controller_clock(positions, spacing, dt or spacing * rows_held(positions, input), input)
    problems = [
        Regression(log, moved(input, rows), moved(usable, rows), clock, rate_feedforward, rows)
        for rows in (_DELAYS if clock.exact else (0,))
    ]
    problems = [problem for problem in problems if problem.enough]
    if not problems:
        raise LogError(
            "The input is hardly ever between its limits, or the log is too short, to show the controller. "
            "Log a longer run with a smaller step, or declare the controller yourself."
        )
    rough = [
        min((_Fit(one, {"own": x}) for x in (0.0, *_STARTS)), key=lambda fit: fit.size) for one in problems
    ]
    rivals = [fit for fit in rough if fit is rough[0] or fit.size < _TIED * rough[0].size]
    if len(rivals) > 1:  # a late input looks like a filter, and exactly like a derivative of the wrong sign
        rivals = [_refined(fit.regression, fit.lags) for fit in rivals]
        rivals = [fit for fit in rivals if fit.size <= _TIED * min(one.size for one in rivals)]
        spreads = [np.std(fit.errors) for fit in rivals]  # the few samples at a step count in these
        rivals = [fit for fit, x in zip(rivals, spreads, strict=True) if x <= _TIED * min(spreads)]
        rivals.sort(
            key=lambda fit: fit.acting.gains["kd"] / (fit.acting.gains["kp"] or 1) < -fit.acting.dt / 2
        )
    problem = replace(rivals[0].regression, weights=1.0)
    return [
        replace(one.acting, needed=fit.needed)
        for fit in _structures(problem)
        for one in _plainer(fit)
        if min(one.lags.values(), default=1) > (_SHORTEST if fit.needed else _STARTS[0])
    ]


def _structures(problem: Regression) -> list[_Fit]:
    """Adds filters while they help. It gives the best fits with each number of them, and those as good."""
    found = level = [_refined(problem, {})]
    while len(level[0].lags) < 3:
        held = list(level[0].lags.values())
        places: list[tuple[str, ...]] = [("own",), *((x,) for x in _PLACES[:3])]
        if held:
            places = [("own", x) for x in _PLACES] if len(held) == 1 else [("own", "setpoint", "error")]
        trials = []
        for names in places:
            starts = [
                dict(zip(names, [*held[:k], x, *held[k:]], strict=True))
                for x in _STARTS
                for k in range(len(names))
            ]
            trials.append(_refined(problem, min(starts, key=lambda lags: np.linalg.norm(problem.left(lags)))))
        spreads = problem.spreads(min(trials, key=lambda fit: fit.size).errors)
        before, *losses = (np.mean(np.log1p((fit.errors / spreads) ** 2)) for fit in (level[0], *trials))
        helps = min(losses) < before - _CHANCE
        level = [trials[k] for k in np.argsort(losses) if losses[k] <= min(losses) + _CHANCE]
        # One that does not help may still spare the gains a scale.
        found = found + [replace(fit, needed=bool(helps)) for fit in level]
        if not helps:
            break
    return found


def _plainer(fit: _Fit) -> list[_Fit]:
    """Fitted again with the derivative on the output or on the error. A limit may hide or cut its kick."""
    acting, term = fit.acting, "on_setpoint_rate"
    kd = acting.gains["kd"] or 1e-300
    weight, doubt = acting.gains[term] / kd, acting.doubts[term] / abs(kd) + 0.05
    held = [0.0] * (weight < doubt or not acting.shows("kd")) + [1.0] * (weight + doubt > 0.1)
    ahead = acting.shows("feedforward")
    fits = [_refined(replace(fit.regression, derivative_weight=c, feedforward=ahead), fit.lags) for c in held]
    return fits + [fit] * (doubt < weight < 1 - doubt)


def _refined(problem: Regression, lags: dict[str, float]) -> _Fit:
    for _ in range(2):
        problem = problem.reweighted(lags)
        lags = problem.searched(lags) if lags else lags
    return _Fit(problem.reweighted(lags), lags)


def rows_held(positions: Array, input: Array) -> float:
    """The rows for which each value of the input is held, in a log that is faster than its controller."""
    gaps = np.diff(positions[1:][np.diff(input) != 0])
    if len(gaps) < 10:
        return 1.0
    if (shortest := np.quantile(gaps, 0.05)) < 1.5:
        return 1.0
    period = gaps[gaps < shortest + 1.5].mean()
    whole = np.maximum(np.rint(gaps / period), 1)
    # An input that is only rounded coarsely changes after any number of rows.
    return float(gaps.sum() / whole.sum()) if np.mean(abs(gaps - whole * period) < 1) > 0.8 else 1.0
