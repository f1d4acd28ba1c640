"""Judges one loop: the modes of its output and its input, and whether its error has got away."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gainsafe.log import Array
from gainsafe.metrics.cleaning import Cleaned, clean_signal
from gainsafe.metrics.stability import Damping, Waveform
from gainsafe.metrics.steps import SETTLING_BAND, Step

_LOST = 100  # with no step, an error that ends this many times its first size has run away
_WRONG_WAY = 0.2  # of the step: an output that stays this far the wrong way is no inverse response


@dataclass(frozen=True)
class Verdict:
    unsafe: str | None  # the cause in words
    oscillating: bool
    ringing: str | None  # why a run that is not unsafe is no evidence of stability either
    damping: Damping


def judge(
    cleaned: Cleaned,
    smooth: Array,
    steps: Sequence[Step],
    references: Sequence[Array],
    *,
    inner: bool,
    vibration: float,
) -> Verdict:
    """Whether the loop oscillates, rings or diverges, and how well it is damped.

    An inner loop's set-point rings along with it, so it is a reference only where no other is known.
    """
    log = cleaned.log
    if not (inner and references):
        references = [log.setpoint, *(x for x in references if not np.array_equal(x, log.setpoint))]
    scale = max((abs(step.size) for step in steps), default=float(np.ptp(log.setpoint)))
    tolerance = None if inner or not scale else max(SETTLING_BAND * scale, cleaned.sensor.resolution)
    waveforms = {"": Waveform(log.time, log.output, references, tolerance, vibration)}
    if log.input is not None:
        applied = clean_signal(log.time, log.input, references)[0]
        waveforms[", in the input"] = Waveform(log.time, applied, references)
    causes = [cause + where for where, waveform in waveforms.items() if (cause := waveform.instability())]
    lost = None if inner else _lost(cleaned, smooth, steps)
    unsafe = lost or next(iter(causes), None)
    ringing = (cause + where for where, waveform in waveforms.items() if (cause := waveform.ringing()))
    least = min((waveform.damping() for waveform in waveforms.values()), key=lambda damping: damping.ratio)
    return Verdict(
        unsafe=unsafe,
        oscillating=any(cause.startswith("sustained") for cause in causes),
        ringing=None if unsafe else next(ringing, None),
        damping=Damping(0.0, least.error) if unsafe and least.ratio > 0 else least,
    )


def _lost(cleaned: Cleaned, smooth: Array, steps: Sequence[Step]) -> str | None:
    """In words, an error that ends far out. A loop that hits a stop, trips or drifts shows no growing mode.

    Brief steps are judged as a path is, since the output is still answering the ones before.
    """
    log, count = cleaned.log, len(smooth)
    distance, margin = np.abs(log.setpoint - smooth), 3 * cleaned.sensor.noise
    held = [step for step in steps if step.stop - step.start > max(count / 10, 4)]
    ends = [step.stop for step in held if _lost_step(distance, smooth, step, margin)]
    if not (held and held[-1].stop == count):
        scale = max(float(np.ptp(log.setpoint)), distance[: count // 4 + 1].max())
        far = distance[-1] > _LOST * scale and scale > 3 * margin
        ends += [count] * bool(far or _climbs(distance, 2 * scale, max(SETTLING_BAND * scale, margin)))
    if not ends:
        return None
    return f"divergence: the error grows to {distance[: ends[0]].max():.3g} by {log.time[ends[0] - 1]:.6g} s"


def _lost_step(distance: Array, smooth: Array, step: Step, margin: float) -> bool:
    error, size = distance[step.start : step.stop], abs(step.size)
    margin = max(SETTLING_BAND * size, margin)
    _, middle, late = np.maximum.reduceat(error, _fifths(error))
    far = 2 * max(size, error[0]) + margin
    moved = (smooth[step.start + _fifths(error)[1] : step.stop] - smooth[step.start]) / step.size
    wrong_way = moved.max() < -_WRONG_WAY and error[-1] > max(error[0], middle - 2 * margin)
    return bool(error[-1] > far or late > max(far, middle) or wrong_way or _climbs(error, 0.4 * size, margin))


def _climbs(error: Array, least: float, margin: float) -> bool:
    """Whether the error ends above `least`, having grown through its last three fifths without easing."""
    edges = _fifths(error)
    growth = np.diff(np.add.reduceat(error, edges) / np.diff(edges, append=len(error)))
    highest = error[-1] > max(least, error[edges[1] : edges[2]].max() + margin)
    return bool(highest and growth.min() > margin and growth[1] >= 0.9 * growth[0])


def _fifths(values: Array) -> list[int]:
    """Where each of the last three starts."""
    return [k * len(values) // 5 for k in (2, 3, 4)]
