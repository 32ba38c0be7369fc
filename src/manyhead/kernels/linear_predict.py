"""Prediction with all linear heads precomputed as one row a word.

A row holds, for each task, its scores and then the square that the word adds to the text's norm.
"""

from typing import Any, NamedTuple

import numpy as np

from manyhead.arrays import Array
from manyhead.kernels.embedding_bag import add_row
from manyhead.kernels.hashing import combine, find, look_ahead
from manyhead.kernels.jit import helper, kernel, twin_of
from manyhead.kernels.simd import LANES, load, prefetch, short_loop, splat, store

UNKNOWN = np.uint64(1)  # Stands for the key of a word that no task has seen, so has no bigrams.
KEY, STAMP = range(2)  # What is noted about each word.
_AHEAD = 16


class Weights(NamedTuple):
    """The sparse weights of all tasks. A feature has only the registers of tasks that know it."""

    slots: Array  # From a feature's key to its first register << 16 | how many it has.
    sieve: Array  # A Bloom filter that fits the processor's cache, and stops most searches.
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


@twin_of(scatter_runs)
def _scatter_runs(runs: Array, places: Array, out: Array) -> None:
    out[places[:, None] + np.arange(runs.shape[1])] = runs


@helper
def _sieve_place(sieve: Array, key: Any) -> Any:
    """Return the word of the sieve that stands for a key, and the key's two bits in it."""
    one, low = np.uint64(1), np.uint64(63)
    bits = one << (key >> np.uint64(50) & low) | one << (key >> np.uint64(56) & low)
    return key >> np.uint64(24) & np.uint64(len(sieve) - 1), bits


@kernel
def fill_sieve(keys: Array, sieve: Array) -> None:
    for key in keys:
        at, bits = _sieve_place(sieve, key)
        sieve[at] |= bits


@helper
def _add_feature(w: Weights, place: int, out: Array, row: int) -> None:
    first = place >> 16
    for register in range(first, first + (place & 0xFFFF)):
        short_loop()
        to = row * out.shape[1] + w.columns[np.uint64(register)]
        store(out, to, load(out, to) + load(w.registers, register * LANES))


@helper
def _ask_for_feature(w: Weights, places: Array, i: int) -> Any:
    """Ask for the weights of a feature that comes a little later. Returns its first register."""
    later = places[np.uint64(min(i + _AHEAD, len(places) - 1))]
    first = later >> 16
    prefetch(w.columns, first)
    prefetch(w.registers, first * LANES)
    for register in range(first + 1, first + (later & 0xFFFF), 2):
        short_loop()
        prefetch(w.registers, (register + 1) * LANES)
    return first


@kernel
def add_features(
    w: Weights, features: Array, starts: Array, found: Array, rows: Array, notes: Array
) -> None:
    """Add each word's own feature and its n-grams to its row, and note its key for bigrams.

    The known features are first listed in the two rows of `found`, which takes no branch.
    """
    count = np.uint64(0)
    for word in range(len(rows)):
        first, end = starts[word], starts[word + 1]
        notes[word, KEY] = features[first] if find(w.slots, features[first]) >= 0 else UNKNOWN
        for task in range(len(w.ends)):
            rows[word, w.ends[task]] += w.unseen_word[task] + w.unseen_gram[task] * (
                end - first - 1
            )
        for i in range(first, end):
            look_ahead(w.slots, features, i)
            place = find(w.slots, features[np.uint64(i)])
            found[0, count], found[1, count] = place, word
            count += np.uint64(place >= 0)
    places, words = found[0, :count], found[1]
    for i in range(len(places)):
        _ask_for_feature(w, places, i)
        _add_feature(w, places[i], rows, words[i])


@kernel
def place_subwords(subwords: Array, places: Array, count: int, new: Array) -> int:
    """Number the subwords that have no place yet from `count`, and list them. Returns how many."""
    added = 0
    for subword in subwords:
        if places[subword] < 0:
            places[subword], new[added] = count + added, subword
            added += 1
    return added


@kernel
def add_vectors(
    subwords: Array,
    starts: Array,
    places: Array,
    subword_rows: Array,
    scales: Array,
    norms: Array,
    ends: Array,
    rows: Array,
) -> None:
    """Add the scores of each word's scaled vector to its row, and that vector's square."""
    for word in range(len(rows)):
        for i in range(starts[word], starts[word + 1]):
            add_row(rows, word, subword_rows, places[subwords[i]], scales[word])
        length = scales[word] * norms[word]
        for end in ends:
            rows[word, end] += length * length


@helper
def _list(
    w: Weights,
    ids: Array,
    starts: Array,
    rows: Array,
    notes: Array,
    stamp: int,
    keys: Array,
    lists: Array,
    sums: Array,
) -> int:
    """List each text's distinct words, and the bigrams that pass the sieve. Return how many.

    The first register of the words' rows is summed on the way, which for a few labels is all.
    """
    words, texts, ends = lists[0], lists[1], lists[2]
    count = distinct = np.uint64(0)
    for text in range(len(starts) - 1):
        previous, mark = np.uint64(0), np.uint64(stamp + text)
        summed = load(sums, text * sums.shape[1])
        for i in range(starts[text], starts[text + 1]):
            later = ids[np.uint64(min(i + _AHEAD, len(ids) - 1))]
            prefetch(notes, 2 * later)
            prefetch(rows, later * rows.shape[1])
            word = np.uint32(ids[np.uint64(i)])
            key, new = notes[word, KEY], notes[word, STAMP] != mark
            summed = summed + splat(new) * load(rows, word * rows.shape[1])
            bigram = combine(previous, key)
            at, bits = _sieve_place(w.sieve, bigram)
            likely = (w.sieve[at] & bits == bits) & (key != UNKNOWN) & (previous != UNKNOWN)
            notes[word, STAMP], words[distinct] = mark, word
            keys[count], texts[count] = bigram, text
            distinct, count, previous = distinct + np.uint64(new), count + np.uint64(likely), key
        store(sums, text * sums.shape[1], summed)
        ends[text] = distinct
    return int(count)


@helper
def _add_words(words: Array, ends: Array, rows: Array, sums: Array) -> None:
    """Sum the further registers, three at a time. Waiting for a sum to be stored costs the most."""
    width, first, last = rows.shape[1], 0, ends[len(sums) - 1] - 1
    for text in range(len(sums)):
        to = text * sums.shape[1]
        for one in range(LANES, width, 3 * LANES):
            two, three = min(one + LANES, width - LANES), min(one + 2 * LANES, width - LANES)
            a, b, c = load(sums, to + one), load(sums, to + two), load(sums, to + three)
            for i in range(first, ends[text]):
                short_loop()
                later = words[np.uint64(min(i + 2 * _AHEAD, last))] * width
                prefetch(rows, later + one)
                prefetch(rows, later + three)
                at = words[np.uint64(i)] * width
                a, b, c = (
                    a + load(rows, at + one),
                    b + load(rows, at + two),
                    c + load(rows, at + three),
                )
            store(sums, to + one, a)
            store(sums, to + two, b)
            store(sums, to + three, c)
        first = ends[text]


@kernel
def sum_texts(
    w: Weights,
    ids: Array,
    starts: Array,
    rows: Array,
    notes: Array,
    bigram_stamps: Array,
    stamp: int,
    keys: Array,
    scratch: Array,
    sums: Array,
) -> None:
    """Sum each text's words and bigrams, each once, then scale by its norm and add the bias.

    Stamps tell which text last used a word or bigram; `stamp` is higher than any of them. `keys`
    and the three rows of `scratch` are longer than `ids` and `sums`, which starts as zeros. Each
    step runs over the whole batch, so that it can ask for memory ahead of need.
    """
    keys = keys[: _list(w, ids, starts, rows, notes, stamp, keys, scratch, sums)]
    if rows.shape[1] > LANES:
        _add_words(scratch[0], scratch[2], rows, sums)
    places, texts = keys.view(np.int64), scratch[1]
    count = np.uint64(0)
    for i in range(len(keys)):
        look_ahead(w.slots, keys, i)
        place = find(w.slots, keys[i])
        texts[count], places[count] = texts[i], place
        count += np.uint64(place >= 0)
    places = places[:count]
    for i in range(len(places)):
        prefetch(bigram_stamps, _ask_for_feature(w, places, i))
        register = np.uint64(places[i] >> 16)
        if bigram_stamps[register] != stamp + texts[i]:
            bigram_stamps[register] = stamp + texts[i]
            _add_feature(w, places[i], sums, texts[i])
    for text in range(len(sums)):
        row, first = sums[text], 0
        for end in w.ends:
            scale = np.float32(1 / np.sqrt(row[end]) if row[end] > 0 else 0)
            for column in range(np.uint64(first), np.uint64(end)):
                row[column] = scale * row[column] + w.biases[column]
            first = end + 1
