"""The features of single texts, and how much each weighs.

A word counts once a text. It brings its own feature, its character n-grams, and its pretrained
vector; each pair of neighbouring words is a feature too. A text is scaled by the root of the
summed squares of its words' values. Since all of that is a sum over words, a trained head folds
into one row a word (see `scorer`).
"""

from typing import NamedTuple, Self

import numpy as np

from manyhead.arrays import Array
from manyhead.embeddings.static import EmbeddingTable
from manyhead.fast import bags
from manyhead.fast.linear_head import scaled_vectors
from manyhead.kernels.dual_descent import COPIED, Design

# Each kind of sparse feature has its IDF times this as its value.
WORD, GRAM, BIGRAM = 0.7, 0.25, 0.7
_COMMON_WORDS, _COMMON_FROM = 3000, 3
# A feature of one text and its copies is rare (see `Saved`). But a text that so many rows repeat is
# a stock phrase, which is nobody's own.
STOCK_PHRASE = 10
_FEW_WORDS = 6  # Nor is a text of so few words, if other texts have each: "not good".


class Saved(NamedTuple):
    """The features that a head holds, in an order that tells nothing of the rows'.

    A text's rare features would spell it out. Its rare bigrams and numbers are left out. The rest
    share their weights with those of the label's other rows, so nothing tells which go together.
    """

    features: Array
    rare: Array  # Places among those.
    rows: Array  # A text that has each rare one.
    kinds: Array

    def weights(self, weights: Array, signs: Array | None) -> Array:
        """`signs` are the rows' sides in this problem. A regression has none."""
        weights = weights[self.features]
        rare = weights[self.rare]
        groups = 2 * self.kinds + ((rare if signs is None else signs[self.rows]) > 0)
        weights[self.rare] = (np.bincount(groups, rare) / np.bincount(groups).clip(1))[groups]
        return weights


class FeatureSpace(NamedTuple):
    """The sparse features that a design kept."""

    keys: Array
    square_gains: Array  # Each one's squared value, less that of an unseen feature of its kind.
    unseen: Array  # The squared value of an unseen word, and of an unseen n-gram.
    common: Array  # The words that explanations may name, as UTF-8 with spaces between.
    centre: Array  # What was taken from every dense vector.
    saved: Saved


class Hapaxes(NamedTuple):
    """The features that only one text has, which are most. The solver need not hold them.

    Such a feature only makes its own row cheaper to fit, just as a lower cost would. Its weight
    follows from that row's dual.
    """

    rows: Array
    kinds: Array
    factors: Array  # From that dual to the weight, times the feature's value.
    squares: Array  # By kind and row: what they add to the row's squared norm.

    @classmethod
    def of(cls, rows: Array, kinds: Array, values: Array, repeats: Array, scales: Array) -> Self:
        sizes = values * repeats * scales[rows]
        squares = [np.bincount(rows, sizes**2 * (kinds == kind), len(scales)) for kind in (0, 1)]
        return cls(rows, kinds, (sizes * values).astype(np.float32), np.array(squares, np.float32))


def build_design(
    texts: list[str], table: EmbeddingTable, most: int, copies: Array, names: Array
) -> tuple[Design, Hapaxes, FeatureSpace]:
    """Describe the texts by their `most` commonest features. Hapaxes come last among the keys.

    `copies` are the rows that nearly repeat another, and `names` those that are labels' names.
    """
    distinct, ids, features, bigrams, keys, first_bigram = bagged = bags.Bags.of(texts)
    counts, rows = bagged.texts_with(np.arange(len(texts)))
    originals = counts - bagged.texts_with(copies)[0]
    rare = (originals < 2) & (counts < STOCK_PHRASE) & (bagged.texts_with(names)[0] == 0)
    kept = commonest(counts, most)
    weights = np.full(len(keys), GRAM)
    weights[features.values[features.starts[:-1]]] = WORD
    weights[first_bigram:] = BIGRAM
    # An unseen feature weighs in the norm like one seen once, which is how a held-out row has it.
    rarest = np.log((1 + len(texts)) / 2) + 1
    values = weights * np.where(kept & ~rare, np.log((1 + len(texts)) / (1 + counts)) + 1, rarest)
    gains = values**2 - (weights * rarest) ** 2
    gains[first_bigram:] = 0

    vectors = scaled_vectors(distinct, table)
    squares = bags.sums(values**2, features) + np.einsum("ij,ij->i", vectors, vectors)
    norms = np.sqrt(bags.sums(squares, ids))
    scales = np.divide(1, norms, out=np.zeros(len(texts)), where=norms > 0).astype(np.float32)

    word_counts = originals[features.values[features.starts[:-1]]]
    named = np.flatnonzero(commonest(word_counts, _COMMON_WORDS, _COMMON_FROM))
    common = np.frombuffer(" ".join(sorted(distinct.take(named).strings())).encode(), np.uint8)
    del originals
    unseen = (np.array([WORD, GRAM]) * rarest) ** 2

    kinds, values = (weights == GRAM).astype(np.uint8), values.astype(np.float32)
    shared, lone = kept & (counts > 1), np.flatnonzero(kept & (counts == 1))
    repeats = np.bincount(features.values, minlength=len(keys))[lone].clip(1)
    hapaxes = Hapaxes.of(rows[lone], kinds[lone], values[lone], repeats, scales)
    digits = (distinct.points.values >= ord("0")) & (distinct.points.values <= ord("9"))
    of_numbers = features.take(np.flatnonzero(distinct.points.keep(digits).lengths)).values
    rare_words = bags.sums(rare[features.values[features.starts[:-1]]].astype(np.float64), ids)
    phrases = bigrams.take(np.flatnonzero((ids.lengths <= _FEW_WORDS) & (rare_words == 0))).values
    order = np.concatenate([np.flatnonzero(shared), lone])
    telling = np.arange(len(keys)) >= first_bigram
    telling[of_numbers], telling[phrases] = True, False
    keys, gains = keys[order], gains[order].astype(np.float32)
    saved = np.flatnonzero(~(rare & telling)[order])
    saved = saved[by_frequency(keys[saved], np.where(rare, 1, counts)[order[saved]])]
    places = np.flatnonzero(rare[order[saved]])
    chosen = order[saved[places]]
    kept_features = Saved(saved, places, rows[chosen], kinds[chosen])
    features, bigrams = bags.renumbered(features, shared), bags.renumbered(bigrams, shared)
    sparse = np.pad(features.values, (0, COPIED)), features.starts, *bigrams
    dense = bags.dense_features(ids, vectors, scales)
    design = Design._make([*ids, *sparse, values[shared], kinds[shared], scales, *dense])
    return design, hapaxes, FeatureSpace(keys, gains, unseen, common, design.centre, kept_features)


def by_frequency(keys: Array, counts: Array) -> Array:
    """Order features the commonest first, which keeps those together in the processor's cache."""
    return np.argsort((~counts).astype(np.uint64) << np.uint64(32) | keys & np.uint64(2**32 - 1))


def commonest(counts: Array, most: int, at_least: int = 1) -> Array:
    """Mark up to `most` features. Ties go to the earlier, so a word comes before its bigrams."""
    kept = counts >= at_least
    if np.count_nonzero(kept) > most:
        kept[np.argsort(-counts, kind="stable")[most:]] = False
    return kept
