"""Array types that all layers share."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Tensors: TypeAlias = dict[str, Array]


class Ragged(NamedTuple):
    """Rows of unequal length: row `i` is `values[starts[i]:starts[i + 1]]`."""

    values: Array
    starts: Array

    @property
    def rows(self) -> int:
        return len(self.starts) - 1

    @property
    def lengths(self) -> Array:
        return self.starts[1:] - self.starts[:-1]

    def cut(self, most: int) -> "Ragged":
        """Return the same rows with at most so many values each."""
        lengths = self.lengths
        if lengths.max(initial=0) <= most:
            return self
        return self.keep(np.arange(len(self.values)) - self.starts[:-1].repeat(lengths) < most)

    def keep(self, mask: Array) -> "Ragged":
        """Return the same rows with only the values where `mask` is true."""
        return Ragged(self.values[mask], starts_of(mask)[self.starts])

    def take(self, rows: Array) -> "Ragged":
        """Return the given rows."""
        lengths = self.starts[rows + 1] - self.starts[rows]
        starts = starts_of(lengths)
        places = np.arange(starts[-1]) + (self.starts[rows] - starts[:-1]).repeat(lengths)
        return Ragged(self.values[places], starts)


def singly(values: Array) -> Ragged:
    """Return each value as a row of its own."""
    return Ragged(values, np.arange(len(values) + 1))


def joined(parts: Sequence[Ragged]) -> Ragged:
    """Return the rows of all parts, in order."""
    offsets = np.cumsum([0, *(len(part.values) for part in parts)])
    starts = [part.starts[:-1] + offset for part, offset in zip(parts, offsets, strict=False)]
    values = np.concatenate([part.values for part in parts])
    return Ragged(values, np.concatenate([*starts, offsets[-1:]]))


def starts_of(lengths: Array) -> Array:
    """Return where rows of these lengths start, and where the last one ends."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def aligned_zeros(*shape: int, dtype: Any = np.float32) -> Array:
    """Return zeros that begin on a cache line, so that no register's load spans two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    spare = np.zeros(size + 64, np.uint8)
    skip = -spare.ctypes.data % 64
    return spare[skip : skip + size].view(dtype).reshape(shape)


def with_room(array: Array, rows: int) -> Array:
    """Return `array`, or if it has fewer than `rows` rows a longer copy that ends in zeros."""
    if rows <= len(array):
        return array
    larger = aligned_zeros(max(rows, 2 * len(array)), *array.shape[1:], dtype=array.dtype)
    larger[: len(array)] = array
    return larger


def unit_rows(rows: Array) -> Array:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)
