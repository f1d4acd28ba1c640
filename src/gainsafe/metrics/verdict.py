"""Judges one loop: the modes of its output and its input, and whether its error has got away."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gainsafe.log import Array
from gainsafe.metrics.cleaning import Cleaned, clean_signal
from gainsafe.metrics.stability import Damping, Trace
from gainsafe.metrics.steps import SETTLING_BAND, Step

_LOST = 100  # with no step, an error that ends this many times its first size has run away
_WRONG_WAY = 0.2  # of the step: an output that stays this far the wrong way is no inverse response


@dataclass(frozen=True)
class Verdict:
    unsafe: str | None  # the cause in words
    oscillating: bool
    damping: Damping


def judge(
    cleaned: Cleaned, smooth: Array, steps: Sequence[Step], references: Sequence[Array], *, inner: bool
) -> Verdict:
    """An inner loop's set-point rings along with it, so it is a reference only where no other is known."""
    log = cleaned.log
    if not (inner and references):
        references = [log.setpoint, *(x for x in references if not np.array_equal(x, log.setpoint))]
    scale = max((abs(step.size) for step in steps), default=float(np.ptp(log.setpoint)))
    tolerance = None if inner or not scale else max(SETTLING_BAND * scale, cleaned.sensor.resolution)
    traces = {"": Trace(log.time, log.output, references, tolerance)}
    if log.input is not None:
        traces[", in the input"] = Trace(
            log.time, clean_signal(log.time, log.input, references)[0], references
        )
    causes = [cause + where for where, trace in traces.items() if (cause := trace.instability())]
    lost = None if inner else _lost(cleaned, smooth, steps)
    unsafe = lost or next(iter(causes), None)
    least = min((trace.damping() for trace in traces.values()), key=lambda damping: damping.ratio)
    return Verdict(
        unsafe=unsafe,
        oscillating=any(cause.startswith("sustained") for cause in causes),
        damping=Damping(0.0, least.error) if unsafe and least.ratio > 0 else least,
    )


def _lost(cleaned: Cleaned, smooth: Array, steps: Sequence[Step]) -> str | None:
    """A loop that hits a stop, trips or drifts off shows no growing mode, but its error ends far out."""
    log, count = cleaned.log, len(smooth)
    distance, margin = np.abs(log.setpoint - smooth), 3 * cleaned.sensor.noise
    parts = [(step.start, step.stop, step) for step in steps if step.stop - step.start > max(count / 10, 4)]
    for start, stop, step in [*parts, *([] if parts and parts[-1][1] == count else [(0, count, None)])]:
        error = distance[start:stop]
        edges = (np.array([0.4, 0.6, 0.8]) * len(error)).astype(int)
        _, middle, late = np.maximum.reduceat(error, edges)
        scale = abs(step.size) if step else max(np.ptp(log.setpoint), error[: len(error) // 4 + 1].max())
        least = max(SETTLING_BAND * scale, margin)
        growth = np.diff(np.add.reduceat(error, edges) / np.diff(edges, append=len(error)))
        unchecked = min(*growth, error[-1] - middle) > least and growth[1] >= 0.9 * growth[0]
        if step:
            far = 2 * max(scale, error[0]) + least
            moved = (smooth[start + edges[1] : stop] - smooth[start]) / step.size
            wrong_way = moved.max() < -_WRONG_WAY and error[-1] > max(error[0], 0.97 * middle)
            lost = (
                error[-1] > far or late > max(far, middle) or wrong_way or (unchecked and late > 0.4 * scale)
            )
        else:
            lost = (unchecked and late > 2 * scale) or error[-1] > _LOST * scale > 3 * _LOST * margin
        if lost:
            return f"divergence: the error grows to {max(middle, late):.3g} by {log.time[stop - 1]:.6g} s"
    return None
