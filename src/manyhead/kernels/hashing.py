"""64-bit keys for words and features, and an open-addressing table from key to number.

A table is a uint64 array of shape (2**n, 2) whose rows are (key, value). No key is zero, so zero
marks a free slot. A search reads a bucket of slots at once, so it seldom takes a branch that the
processor did not expect. Saved weights are stored under these keys: changing a constant here needs
a new splitter version.
"""

from typing import Any

import numpy as np

from manyhead.arrays import Array, aligned_zeros
from manyhead.kernels.jit import helper, kernel, twin_of
from manyhead.kernels.simd import BUCKET, key_or_zero, prefetch

WORD_SEED = np.uint64(0xCBF29CE484222325)
WORD_STEP = np.uint64(0x94D049BB133111EB)
GRAM_SEED = np.uint64(0x6A09E667F3BCC909)


@helper
def absorb(state: Any, unit: Any) -> Any:
    """Take one code point into a running hash (FNV-1a)."""
    return (state ^ np.uint64(unit)) * np.uint64(0x100000001B3)


@helper
def finish(state: Any) -> Any:
    """Turn a running hash into a key. FNV's raw bits cluster, which makes probing slow."""
    state = (state ^ (state >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return (state ^ (state >> np.uint64(29))) | np.uint64(1 << 63)


@helper
def combine(first: Any, second: Any) -> Any:
    """Return the key of an ordered pair."""
    return finish(np.uint64(first) * np.uint64(0xBF58476D1CE4E5B9) + np.uint64(second))


@helper
def home(slots: Array, key: Any) -> Any:
    """Return the slot where the search for `key` begins."""
    return key & np.uint64(len(slots) - BUCKET)


@helper
def probe(slots: Array, key: Any) -> Any:
    """Return the slot that holds `key`, or the free one where it belongs."""
    bucket = home(slots, key)
    while True:
        passed = key_or_zero(slots, bucket, key)
        if passed < np.uint64(BUCKET):
            return bucket + passed
        bucket = home(slots, bucket + passed)


@helper
def find(slots: Array, key: Any) -> Any:
    """Return the value under `key`, or -1."""
    slot = probe(slots, key)
    return np.int64(slots[slot, 1]) | -np.int64(slots[slot, 0] == 0)


@helper
def look_ahead(slots: Array, keys: Array, i: int) -> None:
    """Ask for the memory that a search a few keys from now will need."""
    later = keys[np.uint64(min(i + 32, len(keys) - 1))]
    prefetch(slots, 2 * np.int64(home(slots, later)))


@kernel
def fill(slots: Array, keys: Array) -> None:
    """Put each key in an empty table, with the place where it first stands as its value."""
    for i in range(len(keys)):
        look_ahead(slots, keys, i)
        slot = probe(slots, keys[i])
        if slots[slot, 0] == 0:
            slots[slot, 0], slots[slot, 1] = keys[i], i


@twin_of(fill)
def _fill(slots: Array, keys: Array) -> None:
    """All keys try a slot at once, and those that lose it move on. The last one written wins."""
    slot_keys, values = slots.T
    waiting = np.arange(len(keys))[::-1]
    tried = home(slots, keys[waiting]).astype(np.intp)
    while len(waiting):
        free = slot_keys[tried] == 0
        taken, takers = tried[free], waiting[free]
        slot_keys[taken], values[taken] = keys[takers], takers
        lost = slot_keys[tried] != keys[waiting]
        waiting, tried = waiting[lost], (tried[lost] + 1) % len(slots)


@kernel
def find_all(slots: Array, keys: Array, out: Array) -> None:
    for i in range(len(keys)):
        look_ahead(slots, keys, i)
        out[i] = find(slots, keys[i])


@kernel
def add_all(
    slots: Array, known: Array, count: int, keys: Array, out: Array, firsts: Array
) -> tuple[int, int]:
    """Number `keys` in order of first sight, until `known`, which holds `count`, is full.

    `firsts` receives where each new key stands. Returns the keys done, and the new count.
    """
    before = count
    for i in range(len(keys)):
        look_ahead(slots, keys, i)
        slot = probe(slots, keys[i])
        if slots[slot, 0] == 0:
            if count == len(known):
                return i, count
            firsts[count - before] = i
            slots[slot, 0] = known[count] = keys[i]
            slots[slot, 1] = count
            count += 1
        out[i] = slots[slot, 1]
    return len(keys), count


def slots_of(keys: Array) -> Array:
    """Return a hash table from each key to the place where it first stands."""
    slots = aligned_zeros(2 << max(len(keys) - 1, 1).bit_length(), 2, dtype=np.uint64)
    fill(slots, keys)
    return slots


def places_in(slots: Array, keys: Array) -> Array:
    """Return the value under each key, or -1."""
    out = np.empty(len(keys), np.int32)
    find_all(slots, keys, out)
    return out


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
            more, self.count = add_all(
                self.slots, self._keys, before, keys[done:], out[done:], places
            )
            firsts.append(places[: self.count - before] + done)
            done += more
            if done == len(keys):
                return out, np.concatenate(firsts)
            self._grow()

    def find(self, keys: Array) -> Array:
        """Return the number of each key, or -1."""
        return places_in(self.slots, keys)

    def _allocate(self, room: int) -> None:
        room = 1 << max(room - 1, 1).bit_length()
        self._keys = np.empty(room, np.uint64)
        self.slots = aligned_zeros(2 * room, 2, dtype=np.uint64)

    def _grow(self) -> None:
        keys = self.keys
        self._allocate(2 * len(self._keys))
        self.count = 0
        self.add(keys)
