"""Whether a signal dies away: its damping, and the two faults that are unsafe with no limit set."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gainsafe.log import Array
from gainsafe.metrics.cleaning import clean_signal
from gainsafe.metrics.growth import MIN_CYCLES, is_harmonic, is_sustained, large_cycles, runs_away
from gainsafe.metrics.modes import MIN_SAMPLES, Mode, find_modes
from gainsafe.metrics.noise import coarse_resolution, white_noise
from gainsafe.metrics.samples import hold, median, runs

_RIPPLE = 1 / 6  # of its own range: a smaller swing is harmless in a signal that has no set-point
# Friction or saturation can take this much from the swings of a loop that is itself unstable. A stable loop
# with so little damping has a peak sensitivity above 20.
_MARGINAL = 0.02
_ENDINGS = (0.5, 0.85)  # shares of a hold: without its transient, and long enough for a slow cycle
_MAX_HOLDS = 12  # the longest are judged, which bounds the work
_LOOKED = 50_000  # samples that give the noise well enough


@dataclass(frozen=True)
class Damping:
    """A damping `ratio`, and its standard `error`.

    The ratio is 1 where nothing rings, 0 for a steady oscillation, and below 0 for a growing one.
    """

    ratio: float
    error: float


_NOTHING_RINGS = Damping(1.0, 0.2)  # a weak peak comes and goes with the noise, by about that much


def instability(time: Array, signal: Array, references: Sequence[Array] = ()) -> str | None:
    """Why this `signal` is unsafe, in words, or None. `time` is in seconds.

    `references` are the run's set-points and logged disturbances: following them is no fault.

    >>> time = np.arange(0, 60, 0.1)
    >>> instability(time, np.sin(2 * time))
    'sustained oscillation: ±1 with a period of 3.1 s, still going at 59.9 s'
    """
    waveform = _waveform(time, signal, references)
    return None if waveform is None else waveform.instability()


def damping(time: Array, signal: Array, references: Sequence[Array] = ()) -> Damping:
    """The damping of the least damped mode in `signal`, apart from what follows `references`.

    `time` is in seconds.

    >>> time = np.arange(0, 60, 0.1)
    >>> round(damping(time, np.exp(-0.1 * time) * np.sin(2 * time)).ratio, 2)
    0.05
    """
    waveform = _waveform(time, signal, references)
    return _NOTHING_RINGS if waveform is None else waveform.damping()


def _waveform(time: Array, signal: Array, references: Sequence[Array]) -> "Waveform | None":
    if np.count_nonzero(np.isfinite(signal)) < MIN_SAMPLES:
        return None
    return Waveform(time, clean_signal(time, signal, references)[0], references)


class Waveform:
    """A clean signal and the run's references, on an even clock.

    `tolerance` is the amplitude of a harmless ripple. A flicker of one count is always harmless, and so is
    the machine's own `vibration`.
    """

    def __init__(
        self,
        time: Array,
        signal: Array,
        references: Sequence[Array],
        tolerance: float | None = None,
        vibration: float = 0.0,
    ) -> None:
        self._span = float(np.ptp(signal))
        ripple = _RIPPLE * self._span if tolerance is None else tolerance
        self._tolerance = max(
            ripple, vibration, coarse_resolution(signal), 1.5 * white_noise(signal[:_LOOKED])
        )
        self._interval = float(time[-1] - time[0]) / (len(time) - 1)
        moving = [x for x in (hold(x) for x in references if np.isfinite(x).any()) if np.ptp(x) > 0]
        intervals = np.diff(time)
        if np.ptp(intervals) > 0.5 * self._interval:
            even = np.linspace(time[0], time[-1], len(time))
            latest = np.searchsorted(time, even, side="right") - 1
            time, signal, moving = even, np.interp(even, time, signal), [x[latest] for x in moving]
        self._time, self._signal, self._references = time, signal, moving

    def damping(self) -> Damping:
        """Of the least damped mode that completes a cycle."""
        least = min((mode.damping for mode in self._all_modes if mode.cycles >= 1), default=(1, 0))
        return Damping(*least) if least[0] < 1 else _NOTHING_RINGS

    def ringing(self) -> str | None:
        """In words, a large oscillation with too little damping to show that the loop is stable."""
        for mode in self._all_modes:
            ratio = mode.damping[0]
            large = ratio < _MARGINAL and large_cycles(mode, self._tolerance) >= MIN_CYCLES
            if large and not is_harmonic(mode, self._references, self._interval):
                return f"ringing with a period of {mode.period:.2g} s and a damping ratio of {ratio:.2g}"
        return None

    def instability(self) -> str | None:
        """In words, an oscillation that lasts to the end of a hold, or a divergence at the end of the run."""
        far = max(self._tolerance, _RIPPLE * self._span)
        for ending in self._endings():
            end, references = self._time[ending][-1], [x[ending] for x in self._references]
            for mode in self._modes(ending, 2 * self._tolerance):
                if mode.fit.cramped and mode.fit.interval > self._interval:
                    break  # a higher rate has judged these samples with more lags
                if is_sustained(mode, self._tolerance) and not is_harmonic(mode, references, self._interval):
                    size = median(mode.envelope[-len(mode.envelope) // 4 :])
                    return (
                        f"sustained oscillation: ±{size:.2g} with a period of {mode.period:.2g} s, "
                        f"still going at {end:.6g} s"
                    )
                if ending.stop == len(self._time) and runs_away(mode, self._signal, self._interval, far):
                    return (
                        f"divergence: it doubles every {np.log(2) / mode.pole.real:.2g} s, "
                        f"and is still growing at {end:.6g} s"
                    )
        return None

    @cached_property
    def _all_modes(self) -> list[Mode]:
        return list(self._modes(slice(None)))

    def _modes(self, part: slice, least: float = 0.0) -> Iterator[Mode]:
        references = [x[part] for x in self._references]
        return find_modes(self._signal[part], references, self._interval, self._span, least)

    def _endings(self) -> Iterator[slice]:
        """The last part of each stretch where the references rest, and of the whole run if they move on."""
        count = len(self._time)
        resting = np.ones(count - 1, dtype=bool)
        for reference in self._references:
            jitter = 1e-9 * np.ptp(reference) + 8 * white_noise(reference[:_LOOKED])
            resting &= np.abs(np.diff(reference)) <= jitter
        starts, stops = runs(resting)
        longest = np.sort(np.argsort(stops - starts)[-_MAX_HOLDS:])
        holds = [(int(starts[k]), int(stops[k]) + 1) for k in longest if starts[k] > 0 or resting.all()]
        if not any(stop == count and stop - start > count / 4 for start, stop in holds):
            holds.append((0, count))
        for start, stop in holds:
            for share in _ENDINGS:
                if share * (stop - start) >= MIN_SAMPLES:
                    yield slice(stop - int(share * (stop - start)), stop)
