"""From UTF-8 bytes to words, and from words to the keys of their features."""

from typing import Any

import numpy as np

from manyhead.arrays import Array
from manyhead.kernels.hashing import GRAM_SEED, WORD_SEED, WORD_STEP, absorb, combine, finish
from manyhead.kernels.jit import helper, kernel
from manyhead.kernels.simd import SLACK, bytes_in, count_ones, eight_bytes, trailing_zeros

# Character classes. A word is a run of LETTERs, or one SOLO, with any MARKs that follow.
SPACE, LETTER, MARK, SOLO = range(4)

# A word ends once it has this many bytes and the rest begins a new one, which bounds the work on
# one word and drops nothing. Its last character may reach three bytes further.
WORD_BYTES = 64
SHORTEST_GRAM, LONGEST_GRAM = 2, 5
_MASKS = np.repeat(np.array([255, 0], np.uint8), 16)
_HIGH_BITS = np.uint64(0x8080808080808080)


@kernel
def lower(text: Array, out: Array) -> int:
    """Copy the text with ASCII letters in lower case, and count its zero bytes."""
    zeros = np.uint32(0)
    for i in range(len(text)):
        out[i] = text[i] | np.uint8(32 * (np.uint8(text[i] - 65) < 26))
        zeros = np.uint32(zeros + (text[i] == 0))
    return int(zeros)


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
def _word_end(text: Array, classes: Array, start: int, at: int, letters: bool) -> int:
    """Follow a word character by character, from `at`."""
    while at - start < WORD_BYTES:
        point, width = decode(text, at)
        if classes[point] != MARK and not (letters and classes[point] == LETTER):
            break
        at += width
    return at


@helper
def _sixteen_bytes(text: Array, at: int, count: int) -> Any:
    """Read two numbers, of which only the first `count` bytes are kept."""
    masks = 16 - min(count, 16)
    low = eight_bytes(text, at) & eight_bytes(_MASKS, masks)
    return low, eight_bytes(text, at + 8) & eight_bytes(_MASKS, masks + 8)


@helper
def _absorbed(key: Any, low: Any, high: Any) -> Any:
    return finish(finish(key ^ low) * WORD_STEP + high)


@helper
def _word_key(text: Array, start: int, end: int) -> Any:
    key = WORD_SEED
    for at in range(start, end, 16):
        low, high = _sixteen_bytes(text, at, end - at)
        key = _absorbed(key, low, high)
    return key


@helper
def _find_pieces(text: Array, edges: Array) -> None:
    """List where each piece begins. A single space counts to the piece before it.

    A piece is a run of letters, digits and bytes beyond ASCII, or any other byte.
    """
    count, one, last = 0, np.uint64(1), np.uint64(SLACK - 1)
    after_letter, after_space = np.uint64(0), one
    for at in range(0, len(text) - SLACK + 1, SLACK):
        letters = bytes_in(text, at, 0x61, 26) | bytes_in(text, at, 0x30, 10)
        letters |= bytes_in(text, at, 0x80, 0x80)
        spaces = bytes_in(text, at, 0x20, 1)
        bits = ~(
            letters & (letters << one | after_letter) | spaces & ~(spaces << one | after_space)
        )
        after_letter, after_space = letters >> last, spaces >> last
        first, count = count, count + count_ones(bits)
        # Writing some too many costs less than a loop whose end cannot be foreseen.
        for group in range(first, count, 16):
            for i in range(16):
                edges[np.uint64(group + i)] = at + trailing_zeros(bits)
                bits &= bits - one


@kernel
def split(
    text: Array, classes: Array, edges: Array, keys: Array, spans: Array, starts: Array
) -> None:
    """List the key and the byte range of each word, in texts that each end in a zero byte.

    Most pieces are a short word of ASCII, or no word, and take no branch. `edges` is scratch.
    """
    _find_pieces(text, edges)
    piece = words = texts = np.uint64(0)
    done = starts[0] = 0
    one = np.uint64(1)
    while texts + one < np.uint64(len(starts)):
        at, end = int(np.int64(edges[piece])), int(np.int64(edges[piece + one]))
        end -= int(text[np.uint64(end - 1)] == 0x20)
        first, following = text[np.uint64(at)], text[np.uint64(end)]
        low, high = _sixteen_bytes(text, at, end - at)
        wide = (low | high | np.uint64(following)) & _HIGH_BITS != 0
        goes_on = (classes[first] == LETTER) & (classes[following] == LETTER)
        if not (wide | goes_on | (end - at > 16) | (at < done)):
            keys[words] = _absorbed(WORD_SEED, low, high)
            spans[words, 0], spans[words, 1] = at, end
            words += np.uint64(classes[first] != SPACE)
        else:
            done = max(at, done)
            while (at := done) < end:
                point, width = decode(text, at)
                done += width
                if classes[point] != SPACE:
                    done = _word_end(text, classes, at, done, classes[point] != SOLO)
                    keys[words] = _word_key(text, at, done)
                    spans[words, 0], spans[words, 1] = at, done
                    words += one
        starts[texts + one] = words
        piece, texts = piece + one, texts + np.uint64(first == 0)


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
