"""A watch on a live control loop, cheap enough to call on each sample."""

import math
from collections import deque
from statistics import median

from gainsafe.runners.outcome import Outcome, RunError

SWING = 0.2  # of the step: the least movement, peak to peak, that counts as a swing
SWINGS = 6  # three cycles
DECAY = 0.8  # swings that keep this share of their size over two cycles are not dying away
BAD_READINGS = 3  # in a row


class Guard:
    """Says when to abort a trial that is under way, and keeps its log. Make a new one for each trial.

    Args:
        step: the size of the set-point's steps, in the output's units. With no steps, the size of an error
            that would worry you.
        max_overshoot: in percent of `step`.
        output_limits: the lowest and the highest output.
        input_limits: the actuator's range, for `max_saturation_time`.
        max_saturation_time: seconds that the input may stay at a limit.

    It also trips if the error grows by a whole step, if three cycles over a fifth of a step do not die away,
    if three readings in a row are not numbers, or if the clock runs backward. It reads the median of the last
    three outputs, so a lone spike never trips it, and a real excursion trips it one sample late.

    >>> guard = Guard(step=1.0, output_limits=(-0.5, 2.0))
    >>> [guard.check(k, 1.0, y) for k, y in enumerate([0.9, 1.0, 1.0, 2.5, 2.6])][-1]
    'At 4 s the output was 2.5, outside -0.5 to 2.'
    >>> guard.outcome().aborted
    True
    """

    def __init__(
        self,
        *,
        step: float,
        max_overshoot: float = 50.0,
        output_limits: tuple[float, float] = (-math.inf, math.inf),
        input_limits: tuple[float, float] = (-math.inf, math.inf),
        max_saturation_time: float = math.inf,
    ) -> None:
        for name, value in ("step", abs(step)), ("max_overshoot", max_overshoot):
            if not value > 0:
                raise RunError(f"The guard's {name} is {value}. Give a number above zero.")
        for name, (low, high) in ("output_limits", output_limits), ("input_limits", input_limits):
            if not low < high:
                raise RunError(
                    f"The guard's {name} are {[low, high]}. Give the lowest value, then a higher one."
                )
        if max_saturation_time != math.inf and not (
            max_saturation_time > 0 and any(map(math.isfinite, input_limits))
        ):
            raise RunError("The guard's max_saturation_time needs input_limits, and must be above zero.")
        self._step, self._max_overshoot = abs(step), max_overshoot
        self._output_limits, self._input_limits = output_limits, input_limits
        self._max_saturation_time = max_saturation_time

        self.reason: str | None = None
        self._rows: list[tuple[float, float, float, float]] = []
        self._recent: deque[float] = deque(maxlen=3)
        self._missed = 0
        self._unsaturated_at: float | None = None
        self._setpoint: float | None = None
        self._first_error = 0.0  # at the latest step
        self._turns: deque[float] = deque(maxlen=SWINGS + 1)  # the error's extremes; the last may yet move
        self._turns_setpoint = math.nan

    def check(self, time: float, setpoint: float, output: float, input: float = math.nan) -> str | None:
        """Take one sample: its `time` in seconds, and the `setpoint`, the `output` and the `input`.

        Returns None to go on, or else the reason to abort now. Once tripped, it stays tripped.
        """
        if self.reason is None:
            if self._rows and time < self._rows[-1][0]:
                self.reason = f"The clock ran backward, from {self._rows[-1][0]:g} s to {time:g} s."
                return self.reason
            self._rows.append((time, setpoint, output, input))
            if cause := self._saturated(time, input) or self._misbehaves(setpoint, output):
                self.reason = f"At {time:g} s {cause}."
        return self.reason

    def outcome(self) -> Outcome:
        """For the experiment to return: the samples so far, as an aborted trial if the guard tripped."""
        names = ("time", "setpoint", "output", "input")
        log = {name: [row[index] for row in self._rows] for index, name in enumerate(names)}
        if all(map(math.isnan, log["input"])):
            del log["input"]
        return Outcome(log=log, aborted=self.reason is not None, note=self.reason)

    def _saturated(self, time: float, input: float) -> str | None:
        low, high = self._input_limits
        if self._unsaturated_at is None or not (input <= low or input >= high):
            self._unsaturated_at = time
        if time - self._unsaturated_at > self._max_saturation_time:
            return f"the input had been at its limit for over {self._max_saturation_time:g} s"
        return None

    def _misbehaves(self, setpoint: float, reading: float) -> str | None:
        self._missed = 0 if math.isfinite(reading - setpoint) else self._missed + 1
        if self._missed:
            return (
                f"{BAD_READINGS} readings in a row were not numbers" if self._missed >= BAD_READINGS else None
            )
        self._recent.append(reading)
        if len(self._recent) < 3:
            return None
        output = median(self._recent)
        error = setpoint - output
        if self._setpoint is None or abs(setpoint - self._setpoint) > SWING * self._step:
            self._first_error = error
        self._setpoint = setpoint
        # A moving target swings the error too, so the count of swings begins again.
        if not abs(setpoint - self._turns_setpoint) <= SWING * self._step:
            self._turns_setpoint = setpoint
            self._turns.clear()

        low, high = self._output_limits
        if not low <= output <= high:
            return f"the output was {output:g}, outside {low:g} to {high:g}"
        overshoot = -100 * math.copysign(1, self._first_error) * error / self._step
        if abs(self._first_error) > SWING * self._step and overshoot > self._max_overshoot:
            return f"the overshoot was {overshoot:.0f}%, above {self._max_overshoot:g}%"
        if abs(error) > abs(self._first_error) + self._step:
            return f"the error had grown to {error:g}"
        return "the output was swinging, and not dying away" if self._swings_on(error) else None

    def _swings_on(self, error: float) -> bool:
        turns = self._turns
        if len(turns) > 1 and (error - turns[-1]) * (turns[-1] - turns[-2]) > 0:
            turns[-1] = error
        elif not turns or abs(error - turns[-1]) > SWING * self._step:
            turns.append(error)
        return len(turns) > SWINGS and abs(turns[-1] - turns[-2]) >= DECAY * abs(turns[-5] - turns[-6])
