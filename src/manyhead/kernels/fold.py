"""Prediction with all linear heads folded into one row a word.

A row holds, for each task, its scores and then the square that the word adds to the text's norm.
"""

from typing import NamedTuple

import numpy as np

from manyhead.arrays import Array
from manyhead.kernels.bags import add_row, dot_rows
from manyhead.kernels.hashing import combine, find, home
from manyhead.kernels.jit import helper, kernel
from manyhead.kernels.lanes import LANES, load, prefetch, store

UNKNOWN = np.uint64(1)  # Stands for the key of a word that no task has seen, so has no bigrams.


class Weights(NamedTuple):
    """The sparse weights of all tasks. A feature has only the registers of tasks that know it."""

    slots: Array  # From a feature's key to its first register << 16 | how many it has.
    columns: Array  # Where in a row each register belongs.
    registers: Array
    ends: Array  # The column of each task's square, which follows its scores.
    unseen_word: Array  # For each task, the square of a word that it has not seen,
    unseen_gram: Array  # and of such a character n-gram. Known ones hold the difference.
    biases: Array


@kernel
def scatter_runs(runs: Array, places: Array, out: Array) -> None:
    """Copy each row of `runs` to its place in a flat array."""
    for row in range(len(runs)):
        for column in range(runs.shape[1]):
            out[places[row] + column] = runs[row, column]


@helper
def _add_feature(w: Weights, place: int, out: Array, row: int) -> None:
    first = place >> 16
    for register in range(first, first + (place & 0xFFFF)):
        to = row * out.shape[1] + w.columns[np.uint64(register)]
        store(out, to, load(out, to) + load(w.registers, register * LANES))


@kernel
def fold_features(
    w: Weights, features: Array, starts: Array, places: Array, rows: Array, keys: Array
) -> None:
    """Add each word's own feature and its n-grams to its row, and note its key for bigrams."""
    # Two passes, so that each can ask for the memory of the next well ahead.
    for i in range(len(features)):
        prefetch(w.slots, 2 * home(w.slots, features[min(i + 16, len(features) - 1)]))
        places[i] = find(w.slots, features[i])
    for word in range(len(rows)):
        first, end = starts[word], starts[word + 1]
        for i in range(end, starts[min(word + 2, len(rows))]):
            prefetch(w.registers, (max(places[i], 0) >> 16) * LANES)
        keys[word] = features[first] if places[first] >= 0 else UNKNOWN
        for task in range(len(w.ends)):
            rows[word, w.ends[task]] += w.unseen_word[task] + w.unseen_gram[task] * (end - first - 1)
        for i in range(first, end):
            if places[i] >= 0:
                _add_feature(w, places[i], rows, word)


@kernel
def vector_lengths(pieces: Array, starts: Array, table: Array, scratch: Array, norms: Array) -> None:
    """Find the length of each word's vector, which is the sum of its pieces."""
    for word in range(len(norms)):
        scratch[0, :] = 0
        for i in range(starts[word], starts[word + 1]):
            add_row(scratch, 0, table, pieces[i], 1.0)
        norms[word] = np.sqrt(dot_rows(scratch, 0, scratch, 0))


@kernel
def sum_texts(
    w: Weights,
    ids: Array,
    starts: Array,
    rows: Array,
    keys: Array,
    word_stamps: Array,
    bigram_stamps: Array,
    stamp: int,
    found: Array,
    sums: Array,
) -> None:
    """Sum each text's words and bigrams, each once, then scale by its norm and add the bias.

    The stamps tell which text last used a word or bigram; `stamp` is higher than any of them.
    `found` is uint64 scratch as long as the longest text, and `sums` starts as zeros.
    """
    for text in range(len(starts) - 1):
        previous = np.uint64(0)
        count = 0
        for i in range(starts[text], starts[text + 1]):
            word = np.uint32(ids[np.uint64(i)])
            key = keys[word]
            found[count] = combine(previous, key)
            prefetch(w.slots, 2 * home(w.slots, found[count]))
            count += (key != UNKNOWN) & (previous != UNKNOWN)
            previous = key
            if word_stamps[word] != stamp + text:
                word_stamps[word] = stamp + text
                add_row(sums, text, rows, word, 1.0)
        known = 0
        for i in range(count):
            place = find(w.slots, found[i])
            found[known] = place
            prefetch(w.registers, (max(place, 0) >> 16) * LANES)
            known += place >= 0
        for i in range(known):
            place = np.int64(found[i])
            if bigram_stamps[place >> 16] != stamp + text:
                bigram_stamps[place >> 16] = stamp + text
                _add_feature(w, place, sums, text)
        row, first = sums[text], 0
        for end in w.ends:
            scale = np.float32(1 / np.sqrt(row[end]) if row[end] > 0 else 0)
            for column in range(first, end):
                row[np.uint64(column)] = scale * row[np.uint64(column)] + w.biases[np.uint64(column)]
            first = end + 1
