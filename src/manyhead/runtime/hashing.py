"""The 64-bit keys of words and features. `absorb`, `finish` and `combine` take arrays too."""

from collections.abc import Iterator
from typing import Any

WORD_SEED, GRAM_SEED = 0xCBF29CE484222325, 0x6A09E667F3BCC909
SHORTEST_GRAM, LONGEST_GRAM = 2, 5
_ALL = (1 << 64) - 1


def absorb(state: Any, point: Any) -> Any:
    return (state ^ point) * 0x100000001B3 & _ALL


def finish(state: Any) -> Any:
    state = (state ^ state >> 32) * 0x9E3779B97F4A7C15 & _ALL
    return state ^ state >> 29 | 1 << 63


def combine(first: Any, second: Any) -> Any:
    """Return a bigram's key from those of its words."""
    return finish(first * 0xBF58476D1CE4E5B9 + second & _ALL)


def word_key(word: str) -> int:
    key, data = WORD_SEED, word.encode()
    for at in range(0, len(data), 16):
        key = finish(key ^ int.from_bytes(data[at : at + 8], "little")) * 0x94D049BB133111EB
        key = finish(key + int.from_bytes(data[at + 8 : at + 16], "little") & _ALL)
    return key


def gram_keys(word: str) -> Iterator[int]:
    """Yield the keys of a word's character n-grams, with a space at each end of it."""
    points = [*map(ord, f" {word} ")]
    for first in range(len(points) - 1):
        state = GRAM_SEED
        for length, point in enumerate(points[first : first + LONGEST_GRAM], 1):
            state = absorb(state, point)
            if length >= SHORTEST_GRAM:
                yield finish(state)
