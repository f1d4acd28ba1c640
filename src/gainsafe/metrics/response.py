"""Each metric's formula, once, for noise-free responses. Time is the last axis; the others are a batch."""

from collections.abc import Iterable, Sequence
from functools import cached_property, reduce

import numpy as np

from gainsafe.log import Array
from gainsafe.metrics.names import METRICS
from gainsafe.metrics.steps import Step

_SCORES = ("score", "gentle_score")
_TRACKING = ("iae", "ise", "itae", "rms_error", "max_error")
OF_INPUT = ("control_effort", "input_travel", "saturation_time")
RESPONSE_METRICS = tuple(name for name in METRICS if name != "damping")  # that one needs a real log
STEP_METRICS = (
    *("rise_time", "settling_time", "overshoot", "undershoot", "steady_state_error", "oscillations"),
    *_SCORES,
)
_STAY = 0.05  # to count as settled, the output stays in the band for this last share of the step


def response_metrics(
    time: Array,
    setpoint: Array,
    output: Array,
    input: Array | None = None,
    *,
    steps: Sequence[Step],
    input_limits: tuple[float, float] | None = None,
    names: Iterable[str] | None = None,
    first: int | None = None,
) -> dict[str, Array]:
    """The metrics of noise-free responses, with time on the last axis and a batch on any others.

    A step metric is the worst step's, and is inf where the output never rose or never settled. Those that
    need an absent step or input are left out, and so is `damping`.

    Args:
        time: In seconds.
        setpoint, output, input: The loop's signals.
        steps: From `find_steps`, or a measurement's.
        input_limits: The actuator's (low, high), for `saturation_time`.
        names: The metrics wanted. By default all.
        first: The sample at which the tracking metrics start. By default the first step's, or else 0.

    >>> time = np.arange(0, 30, 0.001)
    >>> outputs = 1 - np.exp(-time / np.array([[1.0], [2.0]]))
    >>> response_metrics(time, np.ones_like(time), outputs, steps=[], names=["iae"])["iae"].round(2)
    array([1., 2.])
    """
    responses = [StepResponse(time, output, step) for step in steps]
    tracking = _Tracking(time, setpoint, output, input, steps, input_limits, first)
    metrics = {}
    with np.errstate(all="ignore"):
        for name in RESPONSE_METRICS if names is None else names:
            if name in STEP_METRICS and responses:
                worst = np.minimum if name in _SCORES else np.maximum
                value = reduce(worst, (getattr(response, name) for response in responses))
            elif name in _TRACKING or (name in OF_INPUT and input is not None):
                value = getattr(tracking, name)
            else:
                continue
            metrics[name] = np.where(np.isnan(value), 0.0 if name in _SCORES else np.inf, value)
    return metrics


class StepResponse:
    """One step's metrics, each worked out when first asked for."""

    def __init__(self, time: Array, output: Array, step: Step) -> None:
        self._step = step
        self._time = time[step.start : step.stop] - time[step.start]
        self._output = output[..., step.start : step.stop]
        self._rest = output[..., max(step.start - 1, 0)]

    @cached_property
    def _share(self) -> Array:
        """0 at the old set-point and 1 at the new."""
        return (self._output - self._step.before) / self._step.size

    @cached_property
    def _peak(self) -> Array:
        furthest = self._output.max(axis=-1) if self._step.size > 0 else self._output.min(axis=-1)
        return (furthest - self._step.before) / self._step.size

    def _between(self, index: Array, signal: Array, level: float) -> Array:
        """When `signal` meets `level`, on the straight line from sample index - 1 to sample index."""
        pair = np.maximum(np.minimum(index, len(self._time) - 1)[..., None] - (1, 0), 0)
        values, times = np.take_along_axis(signal, pair, -1), self._time[pair]
        first, change = values[..., 0], values[..., 1] - values[..., 0]
        part = ((level - first) / np.where(change, change, 1.0)).clip(0, 1)
        return times[..., 0] + part * (times[..., 1] - times[..., 0])

    def _crossing(self, level: float) -> Array:
        """As `reaches`, but meaningless where the output never gets there."""
        return self._between((self._share >= level).argmax(axis=-1), self._share, level)

    def reaches(self, level: float) -> Array:
        """Seconds until the output first covers this share of the step."""
        return np.where(self._peak >= level, self._crossing(level), np.inf)

    @cached_property
    def rise_time(self) -> Array:
        return np.where(self._peak >= 0.9, self._crossing(0.9) - self._crossing(0.1), np.inf)

    @cached_property
    def settling_time(self) -> Array:
        distance = np.abs(self._share - 1)
        outside = ~(distance <= self._step.band)
        inside_from = np.where(outside.any(-1), len(self._time) - np.argmax(outside[..., ::-1], -1), 0)
        settled = self._between(inside_from, distance, self._step.band)
        return np.where((settled <= (1 - _STAY) * self._time[-1]) & ~outside[..., -1], settled, np.inf)

    @cached_property
    def overshoot(self) -> Array:
        return 100 * np.maximum(self._peak - 1, 0)

    @cached_property
    def undershoot(self) -> Array:
        risen = np.logical_or.accumulate(self._share >= 0.9, axis=-1)
        lowest = np.where(risen, np.inf, self._share).min(axis=-1)
        return 100 * np.maximum((self._rest - self._step.before) / self._step.size - lowest, 0)

    @cached_property
    def steady_state_error(self) -> Array:
        tail = self._output[..., np.searchsorted(self._time, 0.9 * self._time[-1] * (1 - 1e-9)) :]
        return 100 * np.abs((tail.mean(axis=-1) - self._step.after) / self._step.size)

    @cached_property
    def oscillations(self) -> Array:
        above, below = self._share > 1 + self._step.band, self._share < 1 - self._step.band
        leaves = (above[..., 1:] & ~above[..., :-1]) | (below[..., 1:] & ~below[..., :-1])
        return leaves.sum(axis=-1).astype(float)

    @cached_property
    def score(self) -> Array:
        return self._performance(self.overshoot / 100, self.oscillations)

    @cached_property
    def gentle_score(self) -> Array:
        arrived = np.logical_or.accumulate(self._share >= np.minimum(self._peak, 1)[..., None], axis=-1)
        deviation = np.where(arrived, np.abs(self._share - 1), 0).max(axis=-1)
        return self._performance(deviation, 0.1 * self.oscillations)

    def _performance(self, peak: Array, swings: Array) -> Array:
        """P = 100 / (0.1 rt + 2 os + 2 ss + oc). A rise takes from one sample to the whole step."""
        rise = np.clip(self.rise_time, self._time[1], self._time[-1])
        return 100 / (0.1 * rise + 2 * peak + 2 * self.steady_state_error / 100 + swings)


class _Tracking:
    """The metrics that need no step."""

    def __init__(
        self,
        time: Array,
        setpoint: Array,
        output: Array,
        input: Array | None,
        steps: Sequence[Step],
        input_limits: tuple[float, float] | None,
        first: int | None,
    ) -> None:
        self._first = (steps[0].start if steps else 0) if first is None else first
        self._time, self._setpoint, self._output, self._steps = time, setpoint, output, steps
        self._input = np.zeros(len(time)) if input is None else input
        self._limits = input_limits

    @cached_property
    def _weights(self) -> Array:
        """Seconds that each sample stands for: dt on an even clock, the trapezoid rule on an uneven one."""
        time = self._time[self._first :]
        return np.concatenate([time[1:2] - time[:1], (time[2:] - time[:-2]) / 2, time[-1:] - time[-2:-1]])

    @cached_property
    def _error(self) -> Array:
        error = self._setpoint[..., self._first :] - self._output[..., self._first :]
        return np.abs(error, out=error)

    @property
    def iae(self) -> Array:
        return self._error @ self._weights

    @cached_property
    def ise(self) -> Array:
        return self._error**2 @ self._weights

    @property
    def itae(self) -> Array:
        starts = [self._first, *(step.start for step in self._steps if step.start > self._first)]
        latest = self._time[starts].repeat(np.diff([*starts, len(self._time)]))
        return self._error @ (self._weights * (self._time[self._first :] - latest))

    @property
    def rms_error(self) -> Array:
        return np.sqrt(self.ise / self._weights.sum())

    @property
    def max_error(self) -> Array:
        return self._error.max(axis=-1)

    @property
    def control_effort(self) -> Array:
        at_rest = self._input[..., max(self._first - 10, 0) : self._first] if self._first else self._input
        return (self._input[..., self._first :] - at_rest.mean(axis=-1, keepdims=True)) ** 2 @ self._weights

    @property
    def input_travel(self) -> Array:
        return np.abs(np.diff(self._input[..., max(self._first - 1, 0) :])).sum(axis=-1)

    @property
    def saturation_time(self) -> Array:
        return saturated(self._input[..., self._first :], self._limits) @ self._weights


def saturated(input: Array, limits: tuple[float, float] | None) -> Array:
    """1 where the input is at a limit, allowing for a logger that rounds it."""
    low, high = limits or (-np.inf, np.inf)
    margin = 1e-4 * (high - low) if np.isfinite(high - low) else 0.0
    return ((input <= low + margin) | (input >= high - margin)).astype(float)
