"""64-bit keys for words and features, and an open-addressing table from key to number.

A table is a uint64 array of shape (2**n, 2) whose rows are (key, value). No key is zero, so zero
marks a free slot. Saved weights are stored under these keys: changing a constant here needs a new
splitter version.
"""

from typing import Any

import numpy as np

from manyhead.arrays import Array
from manyhead.kernels.jit import helper, kernel
from manyhead.kernels.simd import prefetch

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
    return key & np.uint64(len(slots) - 1)


@helper
def probe(slots: Array, key: Any) -> Any:
    """Return the slot that holds `key`, or the free one where it belongs."""
    slot = home(slots, key)
    while slots[slot, 0] != key and slots[slot, 0] != 0:
        slot = home(slots, slot + np.uint64(1))
    return slot


@helper
def find(slots: Array, key: Any) -> Any:
    """Return the value under `key`, or -1."""
    slot = probe(slots, key)
    return np.int64(slots[slot, 1]) if slots[slot, 0] != 0 else -1


@helper
def look_ahead(slots: Array, keys: Array, i: int) -> None:
    """Ask for the memory that a search a few keys from now will need."""
    prefetch(slots, 2 * np.int64(home(slots, keys[min(i + 16, len(keys) - 1)])))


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
