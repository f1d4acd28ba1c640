"""A flight's equivalent step response from its log alone, for a study that has no model of the plant."""

import numpy as np

from gainsafe.log import Array, Indices, Log
from gainsafe.strategies.evidence import Forecast

_SAMPLES = 6000  # at most, on an even clock
_KNOTS = 24  # of the response, closer at first: enough for a rise and a few swings
_LAGS = 12  # times the output's lag behind the set-point, within which a loop settles
_SMOOTHING = 1e-3  # of the set-point's own weight, which bends only what the path did not excite
_BLOCKS = 8  # of the log, each left out in turn for the band
_STUDENT = 2.36  # Student's t for a central 95%, with that many blocks
_VAGUE = 0.25  # of the step: with a wider band, the response says nothing of its overshoot


def equivalent_step(log: Log) -> tuple[Array, Forecast] | None:
    """The step response s for which y(t) = y₀ + Σ s(t − τ) Δr(τ) fits best, with a jackknife's band.

    None if the log is too short, or its path too smooth to show the response.
    """
    known = np.isfinite(log.setpoint) & np.isfinite(log.output)
    if known.sum() < _KNOTS * _BLOCKS or not np.ptp(log.setpoint[known]):
        return None
    time = np.linspace(log.time[known][0], log.time[known][-1], min(known.sum(), _SAMPLES))
    setpoint, output = (np.interp(time, log.time[known], x[known]) for x in (log.setpoint, log.output))
    horizon = int(np.clip(_LAGS * _lag(setpoint, output), max(len(time) // 50, _KNOTS), len(time) // 4))
    knots = np.unique(np.rint(horizon * np.linspace(0, 1, _KNOTS) ** 1.5))
    moves, samples = np.diff(setpoint, prepend=setpoint[0]), np.arange(len(time))
    # The response starts at zero, is straight between the knots, and holds its last value.
    hats = [np.interp(samples, knots, one) for one in np.eye(len(knots))[1:]]
    size = 2 * len(time)
    columns = np.fft.irfft(np.fft.rfft(hats, size) * np.fft.rfft(moves, size), size)[:, : len(time)]
    terms = np.vstack([columns, np.ones(len(time))]).T
    bends = np.diff(np.eye(len(knots)), 2, axis=0)[:, 1:]
    penalty = np.pad(bends.T @ bends, (0, 1)) * _SMOOTHING * np.mean(np.sum(columns[:-1] ** 2, axis=1))

    def fit(rows: Indices) -> Array:
        found = np.linalg.lstsq(terms[rows].T @ terms[rows] + penalty, terms[rows].T @ output[rows])[0]
        return np.append(0.0, found[:-1])

    # What moved before the log began is unknown, so its opening is not fitted.
    fitted = samples[horizon // 2 :]
    whole, parts = fit(fitted), [fit(np.setdiff1d(fitted, x)) for x in np.array_split(fitted, _BLOCKS)]
    spread = _STUDENT * np.sqrt(_BLOCKS - 1) * np.std(parts, axis=0)
    if not spread.max() < _VAGUE:
        return None
    return knots * (time[1] - time[0]), Forecast(whole, whole - spread, whole + spread)


def _lag(setpoint: Array, output: Array) -> int:
    """The delay of the set-point, in samples, that brings it nearest to the output."""
    lags = np.unique(np.geomspace(1, len(output) // 8, 40).astype(int))
    return int(min(lags, key=lambda lag: np.std(output[lag:] - setpoint[:-lag])))
