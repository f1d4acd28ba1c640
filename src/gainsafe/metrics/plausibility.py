"""Refuses logs whose metrics would look fine and mean nothing."""

from collections.abc import Sequence

import numpy as np

from gainsafe.errors import LogError
from gainsafe.log import Array, Log
from gainsafe.metrics.cleaning import Cleaned
from gainsafe.metrics.response import StepResponse
from gainsafe.metrics.samples import median
from gainsafe.metrics.steps import Step, setpoint_changes

_SAMPLES_IN_RISE = 4  # fewer than this can straddle the peak
_UNRESOLVED = 1.25  # a rise of fewer sample intervals than this says nothing about the peak


def check_response(cleaned: Cleaned, smooth: Array, steps: Sequence[Step]) -> None:
    """Refuses a log whose output does not move."""
    log = cleaned.log
    moved = np.ptp(smooth[max(steps[0].start - 1, 0) :]) if steps else np.ptp(log.output)
    largest = max((abs(step.size) for step in steps), default=0.0)
    if moved <= min(max(2 * cleaned.sensor.noise, 1e-6 * largest), 0.1 * largest):
        raise LogError(
            f"The output did not respond: it stays at {np.median(log.output):.6g}. "
            "Check the output column, the sensor, and that the controller was on."
        )


def check_roles(cleaned: Cleaned, steps: Sequence[Step]) -> None:
    """Catches an actuator's command that is given as the set-point."""
    log = cleaned.log
    if steps and steps[0].start and np.abs(log.output).min() > 1.5 * np.abs(log.setpoint).max():
        raise LogError(
            f"Check the set-point column: this does not look like a set-point. It runs from "
            f"{log.setpoint.min():.6g} to {log.setpoint.max():.6g}, and the output from "
            f"{log.output.min():.6g} to {log.output.max():.6g}. Give a closed loop's log, with both in one "
            "unit: an open-loop run has no set-point steps to score."
        )
    if log.input is None:
        return
    if np.ptp(log.input) > 0 and np.array_equal(log.input, log.setpoint):
        raise LogError(
            "The set-point equals the input, so this is an open-loop run, and it has no set-point steps "
            "to score. Give a log of the closed loop."
        )
    if steps:
        return
    follows_input = median(np.abs(log.input - log.output)) < median(np.abs(log.setpoint - log.output)) / 3
    if follows_input and setpoint_changes(log.input, cleaned.sensor):
        raise LogError(
            "Check the set-point column: this does not look like a set-point. It moves all the time, while "
            "the input column holds levels that the output follows. Swap the two columns."
        )


def check_sampling(cleaned: Cleaned, smooth: Array, steps: Sequence[Step]) -> list[str]:
    """Refuses a log that could hide its peak between samples, and notes one that may blunt it."""
    log = cleaned.log
    if not steps:
        _check_aliasing(cleaned)
    rises = []  # of each step: sample intervals in the rise, seconds in one, and whether it came at once
    for step in steps:
        response = StepResponse(log.time, smooth, step)
        rise, arrival = float(response.rise_time), float(response.reaches(0.9))
        if np.isfinite(rise) and (smooth[max(step.start - 1, 0)] - step.before) / step.size < 0.3:
            time = log.time[step.start : step.stop]
            interval = median(np.diff(time[: np.searchsorted(time, time[0] + arrival) + 2]))
            rises.append((max(rise / interval, 0.8), interval, arrival <= 4 * interval))
    if not rises:
        return []
    samples, interval, _ = min(rises)
    if samples >= _SAMPLES_IN_RISE - 1:
        return []
    advice = (
        f"The log is sampled at {1 / interval:.3g} Hz, and a rise of {samples * interval:.3g} s or less "
        f"needs at least {_SAMPLES_IN_RISE / (samples * interval):.3g} Hz."
    )
    if len(rises) == len(steps) and all(count < _UNRESOLVED and prompt for count, _, prompt in rises):
        raise LogError(f"There are too few samples in the rise to see the peak. {advice} Log faster.")
    return [f"The rise has few samples, so the true peak may be higher. {advice}"]


def _check_aliasing(cleaned: Cleaned) -> None:
    """Refuses a log with no steps whose output crosses much of its range between two samples."""
    log = cleaned.log
    jumps = np.std(np.diff(log.output)) / 2**0.5
    if min(jumps, 1.5 * np.std(log.setpoint)) > 0.45 * np.std(log.output):
        rate = 1 / np.median(np.diff(log.time))
        raise LogError(
            f"The log is sampled at {rate:.3g} Hz, too slowly to judge this loop: the output crosses much of "
            f"its range between two samples. It needs at least {_SAMPLES_IN_RISE * rate:.3g} Hz. Log faster."
        )


def guess_input_limits(log: Log, steps: Sequence[Step]) -> tuple[float, float] | None:
    """An extreme that the input holds exactly while the output moves, away from the set-point, is a limit."""
    if log.input is None or np.ptp(log.input) == 0:
        return None
    first = steps[0].start if steps else 0
    applied, error = log.input[first:], np.abs(log.setpoint - log.output)[first:]
    working = (np.diff(log.output[first:]) != 0) & (error[1:] > 0.05 * error.max())

    def holds(level: float) -> bool:
        at = applied == level
        return bool(np.count_nonzero(at[1:] & at[:-1] & working) >= 3)

    low, high = float(log.input.min()), float(log.input.max())
    limits = (low if holds(low) else -np.inf, high if holds(high) else np.inf)
    return limits if np.isfinite(limits).any() else None
