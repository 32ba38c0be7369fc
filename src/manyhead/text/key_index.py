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
        return self.add_new(keys)[0]

    def add_new(self, keys: Array) -> tuple[Array, Array]:
        """Like `add`, and also return where each new key first stands."""
        out = np.empty(len(keys), np.int32)
        firsts, done = [], 0
        while True:
            before = self.count
            places = np.empty(min(len(keys) - done, len(self._keys) - before), np.int64)
            more, self.count = hashing.add_all(
                self.slots, self._keys, before, keys[done:], out[done:], places
            )
            firsts.append(places[: self.count - before] + done)
            done += more
            if done == len(keys):
                return out, np.concatenate(firsts)
            self._grow()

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
        keys = self.keys
        self._allocate(2 * len(self._keys))
        self.count = 0
        self.add(keys)
