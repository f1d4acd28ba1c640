"""How far noise moves each metric: the run is measured again under fresh noise like its own."""

import math
from collections.abc import Sequence

import numpy as np

from gainsafe.log import Array, Log
from gainsafe.metrics.noise import denoise
from gainsafe.metrics.response import response_metrics
from gainsafe.metrics.steps import Step

_REPEATS = 24
_SAMPLE_BUDGET = 500_000  # long logs get fewer repeats, down to three


def metric_noise(
    log: Log, smooth: Array, steps: Sequence[Step], noise: float, names: Sequence[str], first: int
) -> dict[str, float]:
    """The root-mean-square change of each metric, which counts the bias that noise leaves too."""
    rng = np.random.default_rng(0)
    repeats = int(np.clip(_SAMPLE_BUDGET // len(smooth), 3, _REPEATS))
    wander = _wander(smooth, steps, noise)
    repeated = np.tile(wander, len(smooth) // len(wander) + 2)
    metrics = response_metrics(log.time, log.setpoint, smooth, steps=steps, names=names, first=first)
    batches = []
    for size in [repeats] if repeats > 3 else [1] * repeats:
        rows = rng.integers(len(wander), size=(size, 1)) + np.arange(len(smooth))
        drift = rng.choice([-1, 1], size=(size, 1)) * repeated[rows]
        again = denoise(smooth + drift + noise * rng.standard_normal(drift.shape), noise)
        batches.append(response_metrics(log.time, log.setpoint, again, steps=steps, names=names, first=first))

    spread = dict.fromkeys(names, 0.0)  # the input's metrics use the logged input as it is
    for name in batches[0]:
        values = np.concatenate([batch[name] for batch in batches])
        values = np.where(np.isfinite(values), values, log.time[-1] - log.time[0])  # never rose or settled
        changes = values - metrics[name]
        spread[name] = math.sqrt(changes @ changes / repeats)
    return spread


def _wander(smooth: Array, steps: Sequence[Step], noise: float) -> Array:
    """The slow disturbance that smoothing leaves, taken from the end of the longest step, as a loop."""
    if not steps:
        return np.zeros(1)
    step = max(steps, key=lambda step: step.stop - step.start)
    tail = smooth[(step.start + step.stop) // 2 : step.stop]
    position = np.linspace(-1, 1, len(tail))
    wander = tail - np.polyval(np.polyfit(position, tail, 2), position)
    power = np.abs(np.fft.rfft(wander)) ** 2
    line = int(np.argmax(power))
    ringing = line >= 3 and power[line - 1 : line + 2].sum() > 0.6 * power.sum()
    most = (2 if ringing else 5) * noise  # anything beyond is the response itself, which repeats
    if wander.std() > most:
        wander *= most / wander.std()
    return np.concatenate([wander, wander[::-1]])
