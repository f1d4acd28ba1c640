"""The sampled scenarios, in bounded memory.

They are drawn a chunk at a time, each chunk from its own seed. Chunks that do not fit the cache
are drawn again whenever they are needed.
"""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from gainsafe.errors import GainsafeError
from gainsafe.scenario.batches import rows

Sampler = Callable[[np.random.Generator, int], Any]

CHUNK = 4096  # scenarios
CHUNK_NUMBERS = 2**21  # fewer scenarios go into a chunk where each is large
CACHE_BYTES = 2**27
FIRST_CHUNK = 16  # drawn before the size of a scenario is known


@dataclass(frozen=True)
class _Chunk:
    first: int
    count: int
    checksum: int
    cached: Any


class Stream:
    """The scenarios of one seed, in order. Each is an array, or a dict or tuple of arrays."""

    def __init__(self, sample: Sampler, seed: int, count: int) -> None:
        self._sample, self._seed = sample, seed
        self._chunks: list[_Chunk] = []
        self._cached_bytes = self.count = 0
        self._layout: Any = None
        self._append(min(count, FIRST_CHUNK))
        self.example = rows(self._batch(self._chunks[0]), 0)
        numbers = sum(np.size(leaf) for leaf in jax.tree.leaves(self.example))
        self.chunk_size = min(CHUNK, max(FIRST_CHUNK, CHUNK_NUMBERS // max(numbers, 1)))
        self.extend(count)

    def extend(self, count: int) -> None:
        """Draw until there are at least `count`."""
        while self.count < count:
            self._append(min(self.chunk_size, count - self.count))

    def batches(self, start: int, stop: int) -> Iterator[tuple[int, Any]]:
        """The scenarios from `start` to before `stop`, as (index of the first, batch)."""
        for chunk in self._chunks:
            low, high = max(start - chunk.first, 0), min(stop - chunk.first, chunk.count)
            if low < high:
                yield chunk.first + low, rows(self._batch(chunk), slice(low, high))

    def _append(self, count: int) -> None:
        batch = self._draw(self.count, count)
        self._cached_bytes += sum(leaf.nbytes for leaf in jax.tree.leaves(batch))
        cached = batch if self._cached_bytes <= CACHE_BYTES else None
        self._chunks.append(_Chunk(self.count, count, _checksum(batch), cached))
        self.count += count

    def _batch(self, chunk: _Chunk) -> Any:
        if chunk.cached is not None:
            return chunk.cached
        batch = self._draw(chunk.first, chunk.count)
        if _checksum(batch) != chunk.checksum:
            raise GainsafeError(
                "sample gave different scenarios for the same random generator. They are too many to keep "
                "and must be drawn again, so take every random number from the generator it is given."
            )
        return batch

    def _draw(self, first: int, count: int) -> Any:
        with jax.enable_x64(True):
            drawn = self._sample(np.random.default_rng([self._seed, first]), count)
        batch = jax.tree.map(lambda leaf: _column(leaf, count), drawn, is_leaf=lambda x: isinstance(x, list))
        layout = jax.tree.structure(batch), [(leaf.shape[1:], leaf.dtype) for leaf in jax.tree.leaves(batch)]
        if not layout[1]:
            raise GainsafeError(f"sample(rng, {count}) returned {drawn!r}. Return {count} scenarios.")
        self._layout = self._layout or layout
        if layout != self._layout:
            raise GainsafeError(
                f"sample gave scenarios of shape and type {self._layout[1]}, then {layout[1]}. "
                "Stack them along the first axis, all alike."
            )
        return batch


def _column(leaf: Any, count: int) -> Any:
    advice = f"Return an array of numbers with {count} rows, or a dict or tuple of such arrays."
    try:
        array = np.array(leaf, order="C")
    except ValueError as error:
        raise GainsafeError(f"sample(rng, {count}) returned rows of unequal length. {advice}") from error
    if array.dtype.kind not in "biufc" or array.shape[:1] != (count,):
        raise GainsafeError(f"sample(rng, {count}) returned {array.dtype} of shape {array.shape}. {advice}")
    return array.astype(float, copy=False) if array.dtype.kind == "f" else array


def _checksum(batch: Any) -> int:
    return hash(tuple(zlib.crc32(leaf) for leaf in jax.tree.leaves(batch)))
