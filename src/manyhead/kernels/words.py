"""From UTF-8 bytes to words, and from words to the keys of their features."""

from typing import Any

import numpy as np

from manyhead.arrays import Array
from manyhead.kernels.hashing import GRAM_SEED, WORD_SEED, absorb, combine, finish, probe
from manyhead.kernels.jit import helper, kernel

# Character classes. A word is a run of LETTERs, or one SOLO, with any MARKs that follow.
SPACE, LETTER, MARK, SOLO = range(4)

# A word ends once it has this many bytes and the rest begins a new one, which bounds the work on
# one word and drops nothing. Its last character may reach three bytes further.
WORD_BYTES = 64
SHORTEST_GRAM, LONGEST_GRAM = 2, 5


@helper
def decode(text: Array, at: Any) -> Any:
    """Return the code point that begins at byte `at` of valid UTF-8, and its width in bytes."""
    first = np.int64(text[at])
    if first < 0x80:
        return first, 1
    width = 2 if first < 0xE0 else 3 if first < 0xF0 else 4
    point = first & (0x7F >> width)
    for i in range(1, width):
        point = point << 6 | text[at + i] & 0x3F
    return point, width


@helper
def _word_end(text: Array, classes: Array, start: int, width: int, letters: bool) -> Any:
    state = WORD_SEED
    at = start
    while True:
        for _ in range(width):
            state = absorb(state, text[np.uint64(at)])
            at += 1
        while letters and at - start < WORD_BYTES:  # The hot loop: ASCII letters and digits.
            byte = text[np.uint64(at)]
            if byte >= 0x80 or classes[byte] != LETTER:
                break
            state = absorb(state, byte)
            at += 1
        if text[np.uint64(at)] < 0x80 or at - start >= WORD_BYTES:
            return at, finish(state)
        point, width = decode(text, at)
        if classes[point] != MARK and not (letters and classes[point] == LETTER):
            return at, finish(state)


@kernel
def split(
    text: Array,
    classes: Array,
    slots: Array,
    keys: Array,
    count: int,
    ids: Array,
    starts: Array,
    spans: Array,
) -> int:
    """Turn texts, each ended by a zero byte, into the ragged word numbers `ids` and `starts`.

    `slots` and `keys` know `count` words. New ones are added, and their byte ranges listed in
    `spans`. Returns the new count, or -1 when `keys` is full.
    """
    known = count
    at = words = texts = 0
    starts[0] = 0
    while at < len(text):
        at += text[np.uint64(at)] == 0x20  # Skips the usual single space without a branch.
        point, width = decode(text, np.uint64(at))
        kind = classes[np.uint64(point)]
        if kind == SPACE:
            if point == 0:
                texts += 1
                starts[texts] = words
            at += width
            continue
        end, key = _word_end(text, classes, at, width, kind != SOLO)
        slot = probe(slots, key)
        if slots[slot, 0] == 0:
            if count == len(keys):
                return -1
            slots[slot, 0] = keys[count] = key
            slots[slot, 1] = count
            spans[count - known, 0] = at
            spans[count - known, 1] = end
            count += 1
        ids[np.uint64(words)] = slots[slot, 1]
        words += 1
        at = end
    return count


@kernel
def code_points(text: Array, spans: Array, points: Array, starts: Array) -> None:
    """Spell out the words at `spans` as ragged code points."""
    count = starts[0] = 0
    for word in range(len(spans)):
        at = spans[word, 0]
        while at < spans[word, 1]:
            points[count], width = decode(text, at)
            at += width
            count += 1
        starts[word + 1] = count


@kernel
def word_features(
    keys: Array, points: Array, point_starts: Array, features: Array, starts: Array
) -> None:
    """List each word's own key, then those of its character n-grams, with a space at each end."""
    count = starts[0] = 0
    for word in range(len(keys)):
        features[count] = keys[word]
        count += 1
        first, end = point_starts[word], point_starts[word + 1]
        for left in range(first - 1, end):
            state = GRAM_SEED
            for at in range(left, min(left + LONGEST_GRAM, end + 1)):
                state = absorb(state, points[at] if first <= at < end else 0x20)
                if at - left + 1 >= SHORTEST_GRAM:
                    features[count] = finish(state)
                    count += 1
        starts[word + 1] = count


@kernel
def bigram_keys(ids: Array, starts: Array, keys: Array, out: Array) -> None:
    """Give each word of each text the key of its pair with the word before, or with the start."""
    for text in range(len(starts) - 1):
        previous = np.uint64(0)
        for i in range(starts[text], starts[text + 1]):
            out[i] = combine(previous, keys[ids[i]])
            previous = keys[ids[i]]
