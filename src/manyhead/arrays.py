"""Array types that all layers share."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self, TypeAlias, overload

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


class StringArray(Sequence[str]):
    """Strings with no Python object for each: their UTF-8, each followed by a zero byte."""

    def __init__(self, values: Array, starts: Array) -> None:
        self.values, self.starts = values, starts

    @classmethod
    def split(cls, content: bytes, end: bytes) -> Self:
        """Read sound UTF-8 in which each string is followed by the byte `end`."""
        values = np.frombuffer(content, np.uint8).copy()
        values[ends := np.flatnonzero(values == ord(end))] = 0
        return cls(values, np.concatenate([[0], ends + 1]))

    @classmethod
    def of(cls, strings: Sequence[str]) -> "StringArray":
        """Half a surrogate pair, which UTF-8 cannot hold, is spelled out."""
        if isinstance(strings, StringArray):
            return strings
        array = cls.split("\0".join([*strings, ""]).encode("utf-8", "backslashreplace"), b"\0")
        if len(array) > len(strings):
            zeros = np.array([string.count("\0") for string in strings])
            array.starts = array.starts[starts_of(zeros + 1)]
        return array

    @classmethod
    def joined(cls, parts: Sequence["StringArray"]) -> Self:
        return cls(*joined([Ragged(part.values, part.starts) for part in parts]))

    def take(self, rows: Array) -> "StringArray":
        return StringArray(*Ragged(self.values, self.starts).take(rows))

    def tolist(self) -> list[str]:
        strings = str(self.values.data, "utf-8").split("\0")[:-1]
        return strings if len(strings) == len(self) else [self[i] for i in range(len(self))]

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __iter__(self) -> Iterator[str]:
        return iter(self.tolist())

    @overload
    def __getitem__(self, at: int) -> str: ...

    @overload
    def __getitem__(self, at: slice) -> "StringArray": ...

    def __getitem__(self, at: int | slice) -> "str | StringArray":
        rows = range(len(self))[at]
        if isinstance(rows, int):
            return str(self.values[self.starts[rows] : self.starts[rows + 1] - 1].data, "utf-8")
        if rows.step != 1:
            return self.take(np.array(rows, np.intp))
        starts = self.starts[rows.start : rows.start + len(rows) + 1]
        return StringArray(self.values[starts[0] : starts[-1]], starts - starts[0])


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
