"""Cutting single words into listed tokens, as WordPiece and Unigram models do it.

A word is read with a mark in front, so a token that begins a word is spelled with that mark.
"""

import numpy as np

from manyhead.arrays import Array
from manyhead.kernels.hashing import WORD_SEED, absorb, find, finish
from manyhead.kernels.jit import kernel

WORD_START = 0x2581  # "▁"
_UNKNOWN = -1e4  # The score of passing over a character that is in no token.


@kernel
def token_keys(points: Array, starts: Array, keys: Array) -> None:
    for token in range(len(keys)):
        state = WORD_SEED
        for i in range(starts[token], starts[token + 1]):
            state = absorb(state, points[i])
        keys[token] = finish(state)


@kernel
def encode(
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
