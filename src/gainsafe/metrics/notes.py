"""What a reader should know beside a log's metrics."""

from collections.abc import Mapping, Sequence

import numpy as np

from gainsafe.metrics.cleaning import Cleaned
from gainsafe.metrics.response import saturated
from gainsafe.metrics.steps import SETTLING_BAND, Step


def describe(
    cleaned: Cleaned,
    steps: Sequence[Step],
    scored: int,
    metrics: Mapping[str, float | None],
    limits: tuple[float, float] | None,
) -> list[str]:
    if not steps:
        return ["There is no set-point step, so only the tracking error is measured."]
    log, notes = cleaned.log, []
    first = steps[0]
    if 0 < scored == first.start and abs(log.setpoint[0] - log.output[0]) > 5 * first.band * abs(first.size):
        notes.append(f"The warm-up before the first step, at {first.time:.6g} s, is not scored.")
    if steps[-1].stop < len(log.time):
        notes.append(
            f"There is no whole step from {log.time[steps[-1].stop]:.6g} s on; only the tracking error "
            "counts there."
        )
    band = max(step.band for step in steps)
    if band > SETTLING_BAND:
        sensor = cleaned.sensor
        cause = (
            f"one count is {sensor.resolution:.3g}"
            if sensor.resolution > sensor.noise
            else f"its noise is {sensor.noise:.2g}"
        )
        notes.append(
            f"The sensor cannot resolve 2% of the step ({cause}), so the settling band is {100 * band:.2g}%."
        )
    which = "a step" if len(steps) > 1 else "the step"
    if metrics["rise_time"] is None:
        notes.append(f"The output never reached 90% of {which}.")
    if (metrics["steady_state_error"] or 0) > 50:
        notes.append(
            f"The output ends more than half of {which} from the set-point. If that column is really the "
            "actuator's command (open loop), or is in another unit, these metrics mean nothing."
        )
    if metrics["settling_time"] is None:
        notes.append(f"The output did not settle after {which}.")
    if log.input is not None and limits:
        for step in steps:
            ending = log.input[(step.start + step.stop) // 2 : step.stop]
            if saturated(ending, limits).mean() > 0.9:
                notes.append(
                    f"The input stays saturated at its limit of {np.median(ending):.6g} after the step at "
                    f"{step.time:.6g} s, so that step shows the actuator more than the gains. If the output "
                    "stops short, the set-point is out of the actuator's reach."
                )
                break
    return notes
