"""The features of single texts, and how much each weighs.

A word counts once a text. It brings its own feature, its character n-grams, and its pretrained
vector; each pair of neighbouring words is a feature too. A text is scaled by the root of the
summed squares of its words' values. Since all of that is a sum over words, a trained head folds
into one row a word (see `scorer`).
"""

from typing import NamedTuple

import numpy as np

from manyhead.arrays import Array, Ragged, aligned_zeros, starts_of
from manyhead.embeddings.static import EmbeddingTable
from manyhead.fast.linear_head import scaled_vectors
from manyhead.kernels import embedding_bag, words
from manyhead.kernels.dual_descent import Design
from manyhead.text.key_index import KeyIndex
from manyhead.text.words import Lexicon

# Each kind of sparse feature has its IDF times this as its value.
WORD, GRAM, BIGRAM = 0.7, 0.25, 0.7
_COMMON_WORDS, _COMMON_FROM = 3000, 3


class Vocabulary(NamedTuple):
    """The sparse features that a design kept."""

    keys: Array
    square_gains: Array  # Each one's squared value, less that of an unseen feature of its kind.
    unseen: Array  # The squared value of an unseen word, and of an unseen n-gram.
    common: Array  # The words that explanations may name, as UTF-8 with spaces between.


def build_design(texts: list[str], table: EmbeddingTable, most: int) -> tuple[Design, Vocabulary]:
    """Describe the texts by their `most` commonest features."""
    ids, distinct = Lexicon().split_all(texts)
    index = KeyIndex()
    keys = distinct.features()
    features = Ragged(index.add(keys.values), keys.starts)
    first_bigram = index.count
    bigram_keys = np.empty(len(ids.values), np.uint64)
    words.bigram_keys(*ids, distinct.keys, bigram_keys)
    bigrams = Ragged(index.add(bigram_keys), ids.starts)
    del keys, bigram_keys
    bigrams, ids = _once(bigrams, index.count), _once(ids, len(distinct.keys))

    counts = np.bincount(bigrams.values, minlength=index.count)
    embedding_bag.count_texts(*ids, *features, np.zeros(index.count, np.int32), counts)
    kept = commonest(counts, most)
    weights = np.full(index.count, GRAM)
    weights[features.values[features.starts[:-1]]] = WORD
    weights[first_bigram:] = BIGRAM
    # An unseen feature weighs in the norm like one seen once, which is how a held-out row has it.
    rarest = np.log((1 + len(texts)) / 2) + 1
    values = weights * np.where(kept, np.log((1 + len(texts)) / (1 + counts)) + 1, rarest)
    gains = values**2 - (weights * rarest) ** 2
    gains[first_bigram:] = 0

    vectors = scaled_vectors(distinct, table)
    squares = _sums(values**2, features) + np.einsum("ij,ij->i", vectors, vectors)
    norms = np.sqrt(_sums(squares, ids))
    scales = np.divide(1, norms, out=np.zeros(len(texts)), where=norms > 0).astype(np.float32)
    dense = aligned_zeros(len(texts), vectors.shape[1])
    embedding_bag.sum_rows(*ids, vectors, dense)
    dense *= scales[:, None]

    sparse = *renumbered(features, kept), *renumbered(bigrams, kept)
    design = Design(*ids, *sparse, values[kept].astype(np.float32), scales, dense)
    unseen = (np.array([WORD, GRAM]) * rarest) ** 2
    word_counts = counts[features.values[features.starts[:-1]]]
    named = np.flatnonzero(commonest(word_counts, _COMMON_WORDS, _COMMON_FROM))
    spelled = distinct.take(named).strings()
    common = np.frombuffer(" ".join(spelled).encode(), np.uint8)
    return design, Vocabulary(index.keys[kept], gains[kept].astype(np.float32), unseen, common)


def commonest(counts: Array, most: int, at_least: int = 1) -> Array:
    """Mark up to `most` features. Ties go to the earlier, so a word comes before its bigrams."""
    kept = counts >= at_least
    if np.count_nonzero(kept) > most:
        kept[np.argsort(-counts, kind="stable")[most:]] = False
    return kept


def renumbered(bags_: Ragged, kept: Array) -> Ragged:
    """Drop the features that are not kept, and number the rest from zero."""
    if kept.all():
        return bags_
    bags_ = bags_.keep(kept[bags_.values])
    return Ragged(starts_of(kept).astype(np.int32)[bags_.values], bags_.starts)


def _once(rows: Ragged, count: int) -> Ragged:
    first = np.empty(len(rows.values), bool)
    embedding_bag.mark_first(*rows, np.zeros(count, np.int32), first)
    return rows.keep(first)


def _sums(values: Array, rows: Ragged) -> Array:
    sums = np.zeros(rows.rows)
    filled = np.diff(rows.starts) > 0
    sums[filled] = np.add.reduceat(values[rows.values], rows.starts[:-1][filled])
    return sums
