"""Training data from a log that has no derivative column.

The log is cut into windows that share no sample, so that their noise is independent. A window's rate
is its least-squares slope, which is a parabolic average of the rates between its samples. The state
and the input are averaged with the same weights, so all three describe the same moment.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gainsafe.certification.dynamics import MAX_POINTS, MIN_POINTS, Dynamics, learn
from gainsafe.certification.error_model import ErrorModel, Samples
from gainsafe.certification.gaussian import GaussianError
from gainsafe.certification.prior import Prior
from gainsafe.errors import LogError
from gainsafe.log import Array
from gainsafe.logs import Columns, LogOptions, extract, read_table
from gainsafe.logs.options import Column

QUIET = 0.02  # a window is long enough once the rates' noise is this share of their spread
MOVEMENT = 0.3  # and too long once the state moves by this share of its spread within one


@dataclass(frozen=True, eq=False)
class Windows:
    """A row of data for each window. `movement` is how far a state moves in one, in standard deviations."""

    states: Array
    inputs: Array
    rates: Array
    noise: Array  # of each rate
    movement: float


def learn_from_log(
    prior: Prior,
    log: Any,
    *,
    states: Sequence[Column],
    inputs: Sequence[Column],
    options: LogOptions | None = None,
    window: int | None = None,
    learn_input_matrix: bool | None = None,
    fit: Callable[[Samples], ErrorModel] = GaussianError.fit,
) -> Dynamics:
    """`learn` from a log that has no column of rates. Each input holds until the next row.

    Args:
        log: A path, a dict of columns or a DataFrame.
        states, inputs: Their columns, by name or by number from 1, in the prior's order.
        options: How to read the log, where that cannot be detected.
        window: The number of rows that give one rate. By default it is chosen from the noise.
        prior, learn_input_matrix, fit: As for `learn`.
    """
    time, x, u, notes = _signals(log, states, inputs, options or LogOptions())
    fewest, most = max(2, -(-len(time) // MAX_POINTS)), len(time) // MIN_POINTS
    if most < fewest:
        raise LogError(f"The log has {len(time)} rows. Give one with at least {2 * MIN_POINTS}.")
    if window is not None and not (isinstance(window, int) and fewest <= window <= most):
        raise LogError(f"The window is {window!r}. For this log, give {fewest} to {most} rows.")
    noise = sensor_noise(time, x)
    window = window or _best_window(time, x, u, noise, fewest, max(fewest, most // 5))
    found = differentiate(time, x, u, noise, window)
    dynamics = learn(
        prior,
        found.states,
        found.inputs,
        found.rates,
        learn_input_matrix=learn_input_matrix,
        fit=fit,
        noise=found.noise,
        run_length=max(1, len(found.states) // 50),
    )
    summary = (
        f"The log gave {len(found.states):,} rates, each from {window} rows. The noise of its states is "
        f"about {', '.join(f'{value:.2g}' for value in noise)} (standard deviation)."
    )
    return replace(dynamics, sensor_noise=noise, notes=(*notes, summary))


def sensor_noise(time: Array, states: Array) -> Array:
    """Each state's noise, from how far samples lie off the line through their neighbours."""
    share = ((time[1:-1] - time[:-2]) / (time[2:] - time[:-2]))[:, None]
    off_line = states[1:-1] - (1 - share) * states[:-2] - share * states[2:]
    squares = np.diff(off_line, axis=0) ** 2 / 5  # half a third difference has five times the variance
    return np.sqrt(np.nanmean(np.minimum(squares, np.nanquantile(squares, 0.99, axis=0)), axis=0))


def differentiate(time: Array, states: Array, inputs: Array, noise: Array, window: int) -> Windows:
    """The mean state, mean input and rate of each window. One with a gap or a NaN is left out."""
    count = len(time) // window
    t, x, u = (values[: count * window].reshape(count, window, -1) for values in (time, states, inputs))
    steps = np.diff(t, axis=1)
    whole = np.isfinite(np.concatenate([x, u], axis=2)).all(axis=(1, 2))
    whole &= steps.max(axis=(1, 2)) <= 5 * np.median(steps)
    if whole.sum() < MIN_POINTS:
        raise LogError(
            f"Only {whole.sum()} stretches of {window} rows have no gap or missing value. "
            f"Give a log with at least {MIN_POINTS}, or a shorter window."
        )
    t, x, u, steps = t[whole], x[whole], u[whole], steps[whole]
    centred = t - t.mean(axis=1, keepdims=True)
    slope = centred / np.sum(centred**2, axis=1, keepdims=True)
    weights = -np.cumsum(slope, axis=1)[:, :-1] * steps
    means = np.sum(weights * (x[:, 1:] + x[:, :-1]) / 2, axis=1)
    rates = np.sum(slope * x, axis=1)
    travel = np.sqrt(np.mean(rates**2, axis=0)) * steps.sum(axis=1).mean()
    return Windows(
        states=means,
        inputs=np.sum(weights * u[:, :-1], axis=1),
        rates=rates,
        noise=noise * np.sqrt(np.sum(slope**2, axis=1).mean()),
        movement=float(np.max(travel / np.maximum(means.std(axis=0), 1e-300))),
    )


def _best_window(time: Array, x: Array, u: Array, noise: Array, fewest: int, most: int) -> int:
    window, found = fewest, differentiate(time, x, u, noise, fewest)
    while np.any(found.noise > QUIET * found.rates.std(axis=0)) and (longer := int(1.2 * window) + 1) <= most:
        previous, found = found, differentiate(time, x, u, noise, longer)
        # In short windows, noise alone looks like movement; that kind shrinks as they grow.
        if found.movement > max(MOVEMENT, previous.movement):
            break
        window = longer
    return window


def _signals(
    log: Any, states: Sequence[Column], inputs: Sequence[Column], options: LogOptions
) -> tuple[Array, Array, Array, list[str]]:
    """The columns on the first state's clock. An input is read as a set-point is: held between samples."""
    for name, columns in (("states", states), ("inputs", inputs)):
        if not isinstance(columns, list | tuple) or not columns:
            raise LogError(f"{name} is {columns!r}. Give a list of the log's columns, by name or number.")
    table = read_table(log, options)
    by_state = [extract(table, options, Columns(setpoint=inputs[0], output=state)) for state in states]
    by_input = [extract(table, options, Columns(setpoint=held, output=states[0])) for held in inputs]
    time = by_state[0].time
    x = np.column_stack([np.interp(time, one.time, one.output, np.nan, np.nan) for one in by_state])
    u = np.column_stack([np.interp(time, one.time, one.setpoint, np.nan, np.nan) for one in by_input])
    return time, x, u, list(dict.fromkeys(note for one in by_state + by_input for note in one.notes))
