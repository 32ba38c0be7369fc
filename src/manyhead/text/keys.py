"""A numbering of 64-bit keys."""

import numpy as np

from manyhead.arrays import Array
from manyhead.kernels import hashing


class KeyIndex:
    """Numbers keys in order of first sight. Its table is never more than half full."""

    def __init__(self, room: int = 1024) -> None:
        self.count = 0
        self._allocate(room)

    @classmethod
    def of(cls, keys: Array) -> "KeyIndex":
        index = cls(len(keys))
        index.add(keys)
        return index

    @property
    def keys(self) -> Array:
        return self._keys[: self.count]

    def add(self, keys: Array) -> Array:
        """Return the number of each key, giving new keys the next free ones."""
        out = np.empty(len(keys), np.int32)
        while (count := hashing.add_all(self.slots, self._keys, self.count, keys, out)) < 0:
            self._grow()
        self.count = count
        return out

    def find(self, keys: Array) -> Array:
        """Return the number of each key, or -1."""
        out = np.empty(len(keys), np.int32)
        hashing.find_all(self.slots, keys, out)
        return out

    def _allocate(self, room: int) -> None:
        room = 1 << max(room - 1, 1).bit_length()
        self._keys = np.empty(room, np.uint64)
        self.slots = np.zeros((2 * room, 2), np.uint64)

    def _grow(self) -> None:
        """Make more room, and forget what a kernel added before it ran out."""
        keys = self.keys
        self._allocate(2 * len(self._keys))
        self.count = 0
        self.add(keys)
