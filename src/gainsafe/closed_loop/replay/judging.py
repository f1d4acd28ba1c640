"""The verdict on one logged input."""

from dataclasses import replace

import numpy as np

from gainsafe.closed_loop.replay import causes
from gainsafe.closed_loop.replay.checks import InputCheck
from gainsafe.closed_loop.replay.comparison import Comparison
from gainsafe.closed_loop.replay.fitting import Fit, extended, linear_fit, stepped_fit
from gainsafe.closed_loop.replay.stepping import MAX_STEPS
from gainsafe.closed_loop.replay.terms import faulty_term, precision

_SURELY_ONE = 0.1  # a factor that the log cannot tell from 1 is taken as 1, up to this far off
_WIDEST = 0.18  # of a factor's tolerance: beyond it, a blunt log would vouch for plainly different gains


def judge(given: Comparison) -> tuple[InputCheck, Fit]:
    """A delay is believed only if the whole law then fits better: a limit cycle can look like one."""
    verdicts = [_judge(given, delay) for delay in dict.fromkeys([0, causes.delay(given)])]
    return min(verdicts, key=lambda verdict: verdict[0].error)


def _judge(given: Comparison, delay: int) -> tuple[InputCheck, Fit]:
    given = causes.put_back(given, delay) if delay else given
    fit = linear_fit(given)
    nonlinear = given.departures(fit.factor, fit.rest) | (given.seen & ~given.free)
    if nonlinear.any():
        window, first = _window(given, int(np.argmax(nonlinear)))
        found = stepped_fit(fit if window is given else linear_fit(window))
        fit = found if window is given else extended(found, given, fit.rest if first else found.rest)
    doubt = fit.gain[1] / abs(fit.factor) if fit.factor else np.inf
    tolerance = min(max(doubt, precision(given)), _WIDEST)
    factor = 1.0 if abs(fit.factor - 1) <= min(tolerance, _SURELY_ONE) else fit.factor
    check = InputCheck(
        logged=True,
        factor=factor if doubt < 1 else None,
        tolerance=tolerance,
        mismatch=_mismatch(fit),
        rest=fit.rest,
        anti_windups=fit.anti_windups,
        unexplained=fit.unexplained,
        error=fit.least_size / (float(np.std(given.logged)) or 1.0),
        delay=delay,
    )
    return check, fit


def _mismatch(fit: Fit) -> str | None:
    given = fit.comparison
    if clock := causes.wrong_clock(given):
        return clock
    if fit.close:
        return faulty_term(fit) if np.ptp(fit.error[given.seen]) > 1e-9 * np.ptp(given.logged) else None
    cause = causes.visible_cause(given)
    if not cause and (term := faulty_term(fit, gross=True)):
        return term
    cause = (
        cause
        or causes.other_anti_windup(fit)
        or ("Check its form, its sample time, the gains' units, its derivative and its anti-windup.")
    )
    return f"it leaves {fit.unexplained:.0%} of it unexplained. {cause}"


def _window(given: Comparison, onset: int) -> tuple[Comparison, int]:
    """A stretch of a long log that is short enough to step through, and its first row."""
    count = int(MAX_STEPS * min(part.clock.rows_per_tick for part in given.parts))
    if len(given.seen) <= count:
        return given, 0
    first = max(0, min(onset - count // 10, len(given.seen) - count))
    rows = slice(first, first + count)
    parts = tuple(part.window(rows) for part in given.parts)
    return replace(given, parts=parts, logged=given.logged[rows], seen=given.seen[rows]), first
