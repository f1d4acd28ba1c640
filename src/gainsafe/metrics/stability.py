"""Whether a signal dies away: its damping, and the two faults that are unsafe with no limit set."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gainsafe.log import Array
from gainsafe.metrics.cleaning import clean_signal, hold
from gainsafe.metrics.modes import MIN_SAMPLES, Mode, find_modes
from gainsafe.metrics.noise import coarse_resolution, white_noise
from gainsafe.metrics.spikes import runs

_RIPPLE = 1 / 6  # of its own range: a smaller swing is harmless in a signal that has no set-point
_UNDAMPED = 0.06  # a mode that may have more damping than this, within its standard error, is a transient
_DYING = 0.42  # time constants: a mode that loses a third of its size over a hold's ending dies away
_STEADY = 0.72  # of its highest so far; ringing that noise drives is below half of it much of the time
_CYCLES = 2.5  # fewer cannot be told from one slow swing
_HARMONICS = 9  # a square wave's higher ones are below the harmless ripple
_ENDINGS = (0.5, 0.85)  # shares of a hold: without its transient, and long enough for a slow cycle
_MAX_HOLDS = 12  # the longest are judged, which bounds the work
_LOOKED = 50_000  # samples that give the noise well enough


@dataclass(frozen=True)
class Damping:
    ratio: float  # 1 where nothing rings, 0 for a steady oscillation, below 0 for a growing one
    error: float  # its standard error


_NOTHING_RINGS = Damping(1.0, 0.2)  # a weak peak comes and goes with the noise, by about that much


def instability(time: Array, signal: Array, references: Sequence[Array] = ()) -> str | None:
    """Why this signal of a run is unsafe, or None. What follows `references` is not the loop's own doing."""
    trace = _trace(time, signal, references)
    return None if trace is None else trace.instability()


def damping(time: Array, signal: Array, references: Sequence[Array] = ()) -> Damping:
    """The damping ratio of this signal's least damped mode."""
    trace = _trace(time, signal, references)
    return _NOTHING_RINGS if trace is None else trace.damping()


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
        self._tolerance = max(ripple, coarse_resolution(signal), 1.5 * white_noise(signal[:_LOOKED]))
        self._interval = float(time[-1] - time[0]) / (len(time) - 1)
        moving = [x for x in (hold(x) for x in references if np.isfinite(x).any()) if np.ptp(x) > 0]
        intervals = np.diff(time)
        if np.ptp(intervals) > 0.5 * self._interval:
            even = np.linspace(time[0], time[-1], len(time))
            latest = np.searchsorted(time, even, side="right") - 1
            time, signal, moving = even, np.interp(even, time, signal), [x[latest] for x in moving]
        self._time, self._signal, self._references = time, signal, moving

    def damping(self) -> Damping:
        ringing = [mode.damping for mode in self._modes(slice(None)) if mode.cycles >= 1]
        return Damping(*least) if (least := min(ringing, default=(1, 0)))[0] < 1 else _NOTHING_RINGS

    def instability(self) -> str | None:
        for ending in self._endings():
            if np.ptp(self._signal[ending]) <= 2 * self._tolerance:
                continue
            end = self._time[ending][-1]
            for mode in self._modes(ending, 2 * self._tolerance):
                if mode.fit.cramped and mode.fit.interval > self._interval:
                    break  # a higher rate has judged these samples with more lags
                if self._lasts(mode) and not self._is_harmonic(mode, ending):
                    size = np.median(mode.envelope[-len(mode.envelope) // 4 :])
                    return (
                        f"sustained oscillation: ±{size:.2g} with a period of "
                        f"{2 * np.pi / mode.pole.imag:.2g} s, still going at {end:.6g} s"
                    )
                if ending.stop == len(self._time) and self._runs_away(mode):
                    return (
                        f"divergence: it doubles every {np.log(2) / mode.pole.real:.2g} s, "
                        f"and is still growing at {end:.6g} s"
                    )
        return None

    def _modes(self, part: slice, least: float = 0.0) -> Iterator[Mode]:
        references = [x[part] for x in self._references]
        return find_modes(self._signal[part], references, self._interval, self._span, least)

    def _endings(self) -> Iterator[slice]:
        """The last part of each stretch where the references rest, and of the whole run if they move on."""
        count = len(self._time)
        resting = np.ones(count - 1, dtype=bool)
        for reference in self._references:
            resting &= np.abs(np.diff(reference)) <= 1e-9 * np.ptp(reference) + 8 * white_noise(
                reference[:_LOOKED]
            )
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
        """Several large cycles of an undamped mode, which hold their size or grow."""
        damped = mode.error - mode.pole.real > _UNDAMPED * abs(mode.pole)
        if damped or mode.cycles < _CYCLES or mode.envelope.max() <= self._tolerance:
            return False
        grown = _grows(mode) and mode.envelope[-1] > 3 * self._tolerance
        grown = grown and mode.swing[-1] > 0.9 * mode.swing.max()  # a load's bump has a top
        least = self._tolerance / 4 if grown else self._tolerance  # its small beginnings count too
        cycles = mode.cycles * min(np.mean(mode.envelope > least), np.mean(mode.swing > 0.9 * least))
        if cycles < _CYCLES:
            return False
        if cycles >= 3 * _CYCLES:
            return self._holds(mode.envelope, mode, np.inf) or self._holds(mode.swing, mode, np.inf)
        # Over a few cycles the swing is too smooth to show anything, and the pole must confirm a decay.
        return self._holds(mode.envelope, mode, (-mode.pole.real - mode.error) * mode.duration)

    def _holds(self, envelope: Array, mode: Mode, confirmed: float) -> bool:
        """It is not seen to die away, nor does it come and go like ringing that noise drives."""
        width = len(envelope) // 24 + 1
        envelope = np.convolve(envelope, np.ones(width) / width, "valid")
        along = np.arange(len(envelope)) / len(mode.fit.samples)
        fall = -np.polyfit(along, np.log(envelope + 1e-3 * self._tolerance), 1)[0]
        if min(fall, confirmed) > _DYING:
            return False
        level = envelope * np.exp(max(fall, 0) * along)
        highest = np.maximum.accumulate(level)
        steady = np.all((level > _STEADY * highest) | (highest <= self._tolerance))
        return bool(steady and envelope[-1] > self._tolerance)

    def _is_harmonic(self, mode: Mode, part: slice) -> bool:
        """Friction and saturation answer a periodic reference at multiples of its frequency."""
        for reference in self._references:
            rises = runs(reference[part] > reference[part].mean())[0]
            periods = np.diff(rises[rises > 0])
            if len(periods) and periods.std() < 0.1 * periods.mean():
                multiple = mode.pole.imag * self._interval * periods.mean() / (2 * np.pi)
                if 0.5 < multiple < _HARMONICS + 0.5 and abs(multiple - round(multiple)) < 0.05:
                    return True
        return False

    def _runs_away(self, mode: Mode) -> bool:
        """A mode that grows without swinging, and has taken the signal far and ever faster to the end."""
        if mode.pole.imag or not _grows(mode):
            return False
        width = max(round(0.5 / mode.pole.real / self._interval), 1)  # it grows by 65% in so many samples
        ending = self._signal[-4 * width :].reshape(4, width).mean(axis=1)
        moves = np.diff(ending) * np.sign(ending[-1] - ending[0])
        far = abs(self._signal[-1] - np.median(mode.fit.samples)) > max(self._tolerance, _RIPPLE * self._span)
        return bool(far and moves[-1] > 1.2 * moves[-2] > 1.2**2 * abs(moves[-3]))


def _grows(mode: Mode) -> bool:
    """Tenfold, beyond doubt."""
    return bool((mode.pole.real - 2 * mode.error) * mode.duration > np.log(10))
