"""Steps a law through a recording's signals, where its limits keep it from being a filter."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gainsafe.log import Array, Mask

MAX_STEPS = 1000  # samples stepped one at a time; a longer log is stepped in stretches, side by side
_STRIDE = 32  # samples between two looks at whether the law has become linear for good
_ROUNDS = 12  # of joining the stretches; most logs need two or three
_JOINED = 1e-7  # of the input's range: a smaller change is no change


def departures(law: Any, origins: Sequence[float], reads: Array, rest: Any, inputs: Array) -> Mask:
    """The samples of a linear solution that the law would not give. `inputs` and `rest` may be a batch."""
    if law.linear:
        return np.zeros(inputs.shape, bool)
    # The law takes its signals to have rested at their first values, so the origins go in front.
    signals = np.column_stack([origins, reads])
    return law.departs(np.concatenate([np.asarray(rest)[..., None], inputs], axis=-1), *signals)[..., 1:]


def step_through(law: Any, origins: Sequence[float], reads: Array, rests: Array, linear: Array) -> Array:
    """The inputs of a batch of laws, given their linear responses. Stepping ends once those hold again."""
    if not departures(law, origins, reads, rests, rests[:, None] + linear).any():
        return rests[:, None] + linear
    state = law.rest(*origins[:2], rests, *origins[2:])
    inputs, look = linear.copy(), _STRIDE
    for k, sample in enumerate(reads.T.tolist(), 1):
        state, inputs[:, k - 1] = law.step(state, *sample)
        if k >= look:
            offsets = inputs[:, k - _STRIDE // 2 : k] - linear[:, k - _STRIDE // 2 : k]
            look = k + _STRIDE
            if np.ptp(offsets, axis=1).max() <= _JOINED * np.ptp(inputs[:, :k]):
                onward = linear + offsets[:, -1:]
                later = departures(law, origins, reads, offsets[:, -1], onward)
                if not len(rows := np.flatnonzero(later[:, k - _STRIDE // 2 :].any(axis=0))):
                    inputs[:, k:] = onward[:, k:]
                    break
                look = k + int(rows[-1])
    return inputs


def step_in_stretches(law: Any, origins: Sequence[float], reads: Array, rest: float, linear: Array) -> Array:
    """One law's inputs over a long log, by multiple shooting.

    Every stretch is stepped at once from a guess of its first state. Newton's method then moves each guess to
    the end of the stretch before it, until they join.
    """
    length = reads.shape[1]
    width = math.isqrt(length)
    count = -(-length // width)
    padded = np.pad(reads, ((0, 0), (0, count * width - length)), mode="edge")
    samples = np.ascontiguousarray(padded.reshape(len(reads), count, width).transpose(2, 0, 1))
    before = np.column_stack([origins, reads[:, width - 1 : length - 1 : width]])
    levels = np.clip(rest + np.append(0.0, linear[width - 1 : -1 : width]), *law.input_limits or (None, None))
    levels[0] = rest
    template = law.rest(*before[:2], levels, *before[2:])
    starts = _flat(template, (count,))
    size = starts.shape[-1]
    nudges, inputs = 1e-3 * (starts.std(axis=0) + 1e-9) * np.ones((count, 1)), np.zeros((width, count))
    for _ in range(_ROUNDS):
        probes = starts + np.eye(size + 1, size, -1)[:, None] * nudges
        state, earlier = _shaped(template, iter(np.moveaxis(probes, -1, 0))), inputs.copy()
        for k, sample in enumerate(samples):
            state, given = law.step(state, *sample)
            inputs[k] = given[0]
        ends = _flat(state, (size + 1, count))
        slopes = (ends[1:] - ends[0]).transpose(1, 0, 2) / nudges[..., None]
        # A probe that crosses a jump of the law shows a growth that no controller's state has.
        slopes /= np.maximum(abs(np.linalg.eigvals(np.nan_to_num(slopes))).max(axis=1), 1.0)[:, None, None]
        moves = np.zeros_like(starts)
        for j in range(1, count):
            moves[j] = ends[0, j - 1] + moves[j - 1] @ slopes[j - 1] - starts[j]
        if abs(inputs - earlier).max() <= _JOINED * np.ptp(inputs):
            break
        # Probing as far as the last move sees across the law's corners.
        starts, nudges = starts + moves, np.maximum(abs(moves), 1e-3 * nudges.max(axis=0))
    return inputs.T.ravel()[:length]


def _flat(state: Any, batch: tuple[int, ...]) -> Array:
    """A state's numbers, along a new last axis."""
    if isinstance(state, tuple | dict):
        parts = [_flat(part, batch) for part in (state.values() if isinstance(state, dict) else state)]
        return np.concatenate([np.empty((*batch, 0)), *parts], axis=-1)
    own = np.shape(state)[len(batch) :]
    return np.broadcast_to(state, batch + own).reshape(*batch, -1).astype(float)


def _shaped(template: Any, numbers: Iterator[Array]) -> Any:
    """The state like `template` that holds these numbers, in the order of `_flat`."""
    if isinstance(template, dict):
        return {key: _shaped(part, numbers) for key, part in template.items()}
    if isinstance(template, tuple):
        return getattr(template, "_make", tuple)(_shaped(part, numbers) for part in template)
    if np.ndim(template) > 1:
        return np.stack([next(numbers) for _ in range(template.shape[-1])], axis=-1)
    return next(numbers) > 0.5 if isinstance(template, bool) else next(numbers)
