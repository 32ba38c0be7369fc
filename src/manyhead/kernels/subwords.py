"""Cutting single words into subwords, as BPE, WordPiece and Unigram models do it.

A word is read with a mark in front, so a token that begins a word is spelled with that mark.
"""

from typing import Any

import numpy as np

from manyhead.arrays import Array
from manyhead.kernels.hashing import WORD_SEED, absorb, combine, find, finish, home
from manyhead.kernels.jit import helper, kernel
from manyhead.kernels.simd import prefetch, short_loop

WORD_START = 0x2581  # "▁"
GROUP = 32
_UNKNOWN = -1e4  # The score of passing over a character that is in no token.


@helper
def _spell(point: int, characters: Array, byte_ids: Array, out: Array, at: int) -> int:
    """Write a character's token, or those of its UTF-8 bytes; return the next free place."""
    if point < len(characters) and characters[point] >= 0:
        out[at] = characters[point]
        return at + 1
    width = 1 if point < 0x80 else 2 if point < 0x800 else 3 if point < 0x10000 else 4
    for i in range(width - 1, 0, -1):
        out[at + i] = byte_ids[0x80 | point & 0x3F]
        point >>= 6
    out[at] = byte_ids[point if width == 1 else (0xFF00 >> width & 0xFF) | point]
    return at + width


@helper
def _merge_best(tokens: Array, ranks: Array, merges: Array, first: Any, last: Any) -> Any:
    """Merge the best pair of a word's tokens. Returns its place, or `last` if there is none."""
    one, best, best_rank = np.uint64(1), last, np.uint64(len(merges))
    for gap in range(first, last):
        short_loop()
        rank = ranks[gap]
        best, best_rank = gap if rank < best_rank else best, min(rank, best_rank)
    if best < last:
        tokens[best] = merges[best_rank, 2]
        for gap in range(best + one, last):
            short_loop()
            tokens[gap], ranks[gap] = tokens[gap + one], ranks[gap + one]
    return best


@kernel
def merge_pairs(
    points: Array,
    point_starts: Array,
    mark: int,
    characters: Array,
    byte_ids: Array,
    merges: Array,
    merge_slots: Array,
    scratch: Array,
    out: Array,
    starts: Array,
) -> None:
    """Cut words, each with `mark` in front, into ragged token numbers.

    `merges` has rows (left, right, result), best first. The words of a group take turns, a merge
    each, so that no search waits for the one before. A row of `scratch` has room for their bytes.
    """
    tokens, ranks, firsts, lasts = scratch[0], scratch[1], scratch[2], scratch[3]
    active, gaps, keys = scratch[4], scratch[5], scratch[6]  # The gaps have no rank yet.
    one, count = np.uint64(1), 0
    starts[0] = 0
    for group in range(0, len(point_starts) - 1, GROUP):
        size, end, waiting = min(GROUP, len(point_starts) - 1 - group), 0, np.uint64(0)
        for word in range(size):
            first, end = end, _spell(mark, characters, byte_ids, tokens, end)
            for i in range(point_starts[group + word], point_starts[group + word + 1]):
                end = _spell(points[i], characters, byte_ids, tokens, end)
            active[word], firsts[word], lasts[word] = word, first, end - 1
            for gap in range(first, end - 1):
                short_loop()
                gaps[waiting], waiting = gap, waiting + one
        words = size
        while words:
            for i in range(np.int64(waiting)):
                keys[i] = combine(tokens[gaps[i]], tokens[gaps[i] + one])
                prefetch(merge_slots, 2 * np.int64(home(merge_slots, keys[i])))
            for i in range(np.int64(waiting)):
                ranks[gaps[i]] = find(merge_slots, keys[i]) & 0xFFFFFFFF  # None is the worst.
            turns, words, waiting = words, 0, np.uint64(0)
            for i in range(turns):
                turn = active[i]
                last = lasts[turn]
                best = _merge_best(tokens, ranks, merges, firsts[turn], last)
                if best < last:
                    lasts[turn], active[words], words = last - one, turn, words + 1
                    if best > firsts[turn]:
                        gaps[waiting], waiting = best - one, waiting + one
                    gaps[waiting], waiting = best, waiting + np.uint64(best + one < last)
        for word in range(size):
            for at in range(firsts[word], lasts[word] + one):
                short_loop()
                out[count], count = tokens[at], count + 1
            starts[group + word + 1] = count


@kernel
def token_keys(points: Array, starts: Array, keys: Array) -> None:
    for token in range(len(keys)):
        state = WORD_SEED
        for i in range(starts[token], starts[token + 1]):
            state = absorb(state, points[i])
        keys[token] = finish(state)


@kernel
def match_tokens(
    points: Array,
    point_starts: Array,
    slots: Array,
    scores: Array,
    longest: int,
    best: Array,
    steps: Array,
    out: Array,
    starts: Array,
) -> None:
    """Cut words into ragged token numbers. `best` and `steps` have room for any word, plus two.

    With `scores`, a word gets the tokens of the highest sum. Without, it gets the longest token
    again and again, and none at all if some part of it fits no token.
    """
    count = starts[0] = 0
    for word in range(len(point_starts) - 1):
        first = point_starts[word] - 1
        length = point_starts[word + 1] - first
        # From the end: the best way to cut the rest from each place, as a token and where it ends.
        best[length] = 0
        for left in range(length - 1, -1, -1):
            best[left] = best[left + 1] + _UNKNOWN if len(scores) else -np.inf
            steps[left, 0], steps[left, 1] = -1, left + 1
            state = WORD_SEED
            for at in range(left, min(left + longest, length)):
                state = absorb(state, points[first + at] if at else WORD_START)
                token = find(slots, finish(state))
                if token >= 0:
                    score = best[at + 1] + (scores[token] if len(scores) else 0)
                    if score > best[left] or not len(scores):
                        best[left], steps[left, 0], steps[left, 1] = score, token, at + 1
        at = 0 if length > 1 and best[0] > -np.inf else length
        while at < length:
            out[count] = steps[at, 0]
            count += steps[at, 0] >= 0
            at = steps[at, 1]
        starts[word + 1] = count
