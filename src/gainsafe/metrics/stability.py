"""Whether a signal dies away: its damping, and the two faults that are unsafe with no limit set."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gainsafe.log import Array
from gainsafe.metrics.cleaning import clean_signal, hold
from gainsafe.metrics.modes import MIN_SAMPLES, Mode, find_modes
from gainsafe.metrics.noise import coarse_resolution
from gainsafe.metrics.spikes import runs

_RIPPLE = 1 / 6  # of its own range: a smaller swing is harmless in a signal that has no set-point
_UNDAMPED = 0.06  # a mode that may have more damping than this, within its standard error, is a transient
_DYING = 0.42  # time constants: a mode that loses a third of its size over a hold's ending dies away
_STEADY = 0.72  # of its highest so far; ringing that noise drives is below half of it much of the time
_CYCLES = 2.5  # fewer cannot be told from one slow swing
_ENDINGS = (0.5, 0.85)  # shares of a hold: without its transient, and long enough for a slow cycle
_MAX_HOLDS = 12  # the longest are judged, which bounds the work


@dataclass(frozen=True)
class Damping:
    ratio: float  # 1 where nothing rings, 0 for a steady oscillation, below 0 for a growing one
    error: float  # its standard error


def instability(time: Array, signal: Array, references: Sequence[Array] = ()) -> str | None:
    """Why this signal of a run is unsafe, or None. What follows `references` is not the loop's own doing."""
    trace = _trace(time, signal, references)
    return None if trace is None else trace.instability()


def damping(time: Array, signal: Array, references: Sequence[Array] = ()) -> Damping:
    """The damping ratio of this signal's least damped mode."""
    trace = _trace(time, signal, references)
    return Damping(1.0, 0.0) if trace is None else trace.damping()


def _trace(time: Array, signal: Array, references: Sequence[Array]) -> "Trace | None":
    if np.count_nonzero(np.isfinite(signal)) < MIN_SAMPLES:
        return None
    return Trace(time, clean_signal(time, signal, references)[0], references)


class Trace:
    """A clean signal and the run's references, on an even clock.

    `tolerance` is the amplitude of a harmless ripple. A flicker of one count is always harmless.
    """

    def __init__(
        self, time: Array, signal: Array, references: Sequence[Array], tolerance: float | None = None
    ) -> None:
        self._span = float(np.ptp(signal))
        ripple = _RIPPLE * self._span if tolerance is None else tolerance
        self._tolerance = max(ripple, coarse_resolution(signal))
        self._interval = float(time[-1] - time[0]) / (len(time) - 1)
        moving = [x for x in (hold(x) for x in references if np.isfinite(x).any()) if np.ptp(x) > 0]
        intervals = np.diff(time)
        if np.ptp(intervals) > 0.5 * self._interval:
            even = np.linspace(time[0], time[-1], len(time))
            latest = np.searchsorted(time, even, side="right") - 1
            time, signal, moving = even, np.interp(even, time, signal), [x[latest] for x in moving]
        self._time, self._signal, self._references = time, signal, moving

    def damping(self) -> Damping:
        ringing = [mode for mode in self._modes(slice(None)) if mode.cycles >= 1]
        least = min(ringing, key=lambda mode: mode.damping, default=None)
        if least is None or least.damping >= 1:
            return Damping(1.0, 0.0)
        return Damping(least.damping, least.damping_error)

    def instability(self) -> str | None:
        for ending in self._endings():
            if np.ptp(self._signal[ending]) <= 2 * self._tolerance:
                continue
            end = self._time[ending][-1]
            for mode in self._modes(ending):
                size = float(mode.envelope[-len(mode.envelope) // 3 :].mean())
                if not self._tolerance < size < 2 * np.ptp(self._signal[ending]):
                    continue
                if self._lasts(mode):
                    return (
                        f"sustained oscillation: ±{size:.2g} with a period of "
                        f"{2 * np.pi / mode.pole.imag:.2g} s, still going at {end:.6g} s"
                    )
                if self._runs_away(mode) and ending.stop == len(self._time):
                    return (
                        f"divergence: it doubles every {np.log(2) / mode.pole.real:.2g} s, "
                        f"and is still growing at {end:.6g} s"
                    )
        return None

    def _modes(self, part: slice) -> Iterator[Mode]:
        references = [x[part] for x in self._references]
        return find_modes(self._signal[part], references, self._interval, self._span)

    def _endings(self) -> Iterator[slice]:
        """The last part of each stretch where the references rest, and of the whole run if they move on."""
        count = len(self._time)
        resting = np.ones(count - 1, dtype=bool)
        for reference in self._references:
            resting &= np.abs(np.diff(reference)) <= 1e-9 * np.ptp(reference)
        starts, stops = runs(resting)
        longest = np.sort(np.argsort(stops - starts)[-_MAX_HOLDS:])
        holds = [(int(starts[k]), int(stops[k]) + 1) for k in longest if starts[k] > 0 or resting.all()]
        if not any(stop == count and stop - start > count / 4 for start, stop in holds):
            holds.append((0, count))
        for start, stop in holds:
            for share in _ENDINGS:
                if share * (stop - start) >= MIN_SAMPLES:
                    yield slice(stop - int(share * (stop - start)), stop)

    def _lasts(self, mode: Mode) -> bool:
        """Several large cycles that are not seen to die away, nor come and go as those that noise drives."""
        decay = -mode.pole.real
        if (
            mode.cycles * np.mean(mode.envelope > self._tolerance) < _CYCLES
            or decay + mode.error > _UNDAMPED * abs(mode.pole)
            or (decay - mode.error) * mode.duration > _DYING
        ):
            return False
        level = mode.envelope * np.exp(max(decay, 0) * np.linspace(0, mode.duration, len(mode.envelope)))
        highest = np.maximum.accumulate(level)
        return bool(np.quantile((level / highest)[highest > self._tolerance], 0.02) > _STEADY)

    def _runs_away(self, mode: Mode) -> bool:
        """It has grown tenfold beyond doubt, and makes up much of the signal's range."""
        growth = (mode.pole.real - 3 * mode.error) * mode.duration
        return bool(growth > np.log(10) and mode.envelope[-1] > _RIPPLE * self._span)
