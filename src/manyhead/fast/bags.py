"""Texts as bags of numbered words and bigrams, and the counts and sums over them."""

from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from manyhead.arrays import Array, Ragged, aligned_zeros, singly
from manyhead.kernels import design
from manyhead.kernels.hashing import KeyIndex
from manyhead.parallel import thread_map, usable_cores
from manyhead.text.words import Lexicon, Words

_BLOCK = 1 << 17  # Words of text in one thread's share of work.
# With so many more texts than distinct words, the words' vectors are held in place of the texts'.
# That slows the solver by a tenth.
_MORE_TEXTS = 200_000


class Bags(NamedTuple):
    """No word or bigram is twice in a text's bag."""

    distinct: Words
    ids: Ragged  # The words of each text,
    features: Ragged  # the features of each word,
    bigrams: Ragged  # and the bigrams of each text, which are the features from `first_bigram` on.
    keys: Array  # Of all features.
    first_bigram: int

    @classmethod
    def of(cls, texts: list[str]) -> Self:
        ids, distinct = Lexicon().split_all(texts)
        index, keys = KeyIndex(), distinct.features()
        features = Ragged(index.add(keys.values), keys.starts)
        first_bigram, bigrams = index.count, Ragged(np.empty_like(ids.values), ids.starts.copy())
        for rows in _blocks(ids):
            starts = ids.starts[rows.start : rows.stop + 1]
            words = slice(starts[0], starts[-1])
            block = Ragged(ids.values[words], starts - starts[0])
            bigrams.values[words] = index.add(distinct.bigrams(block))
        ids, bigrams = _once(ids, len(distinct.keys)), _once(bigrams, index.count)
        return cls(distinct, ids, features, bigrams, index.keys, first_bigram)

    def texts_with(self, texts: Array) -> tuple[Array, Array]:
        """Return for each feature how many of these texts have it, and the last that does."""

        def of_words(some: Array) -> Array:
            found = np.zeros((self.first_bigram, 2), np.int32)
            design.count_texts(*self.ids, some, *self.features, found)
            return found

        threads = min(usable_cores(), self.ids.lengths[texts].sum() // _BLOCK + 1)
        found = np.zeros((len(self.keys), 2), np.int32)
        design.count_bags(*self.bigrams, texts, found)
        counts, last = found[:, 0].copy(), found[:, 1] - 1
        for part in thread_map(of_words, np.array_split(texts, threads), threads):
            counts[: len(part)] += part[:, 0]
            np.maximum(last[: len(part)], part[:, 1] - 1, out=last[: len(part)])
        return counts, last


def dense_features(ids: Ragged, vectors: Array, scales: Array) -> tuple[Array, Array, bool, Array]:
    """Return the texts' scaled sums of vectors, less their mean, as a `Design` holds them.

    Long texts, and those in other languages, share a large part that would slow the solver.
    """
    shares = np.zeros(len(vectors))
    design.spread_values(*ids, scales, shares)
    centre = (shares / max(ids.rows, 1)).astype(np.float32) @ vectors
    if ids.rows < len(vectors) + _MORE_TEXTS:
        return *_quantised(ids, vectors, scales, centre), False, centre
    each = singly(np.arange(len(vectors), dtype=np.int32))
    return *_quantised(each, vectors, np.ones(each.rows, np.float32), 0 * centre), True, centre


def _quantised(ids: Ragged, vectors: Array, scales: Array, centre: Array) -> tuple[Array, Array]:
    width = len(centre)
    dense, factors = aligned_zeros(ids.rows, width, dtype=np.int8), np.zeros(ids.rows, np.float32)

    def fill(rows: slice) -> None:
        block = ids.values, ids.starts[rows.start : rows.stop + 1]
        scratch = aligned_zeros(2, width)
        design.quantise_sums(
            *block, vectors, scales[rows], centre, scratch, dense[rows], factors[rows]
        )

    list(thread_map(fill, _blocks(ids) if width else ()))
    return dense, factors


def sums(values: Array, bags: Ragged) -> Array:
    """Return the sum of the values that each bag names."""
    out = np.empty(bags.rows)
    design.sum_values(*bags, values, out)
    return out


def renumbered(bags: Ragged, kept: Array) -> Ragged:
    """Drop the features that are not kept, and number the rest from zero. This uses up `bags`."""
    design.renumber(*bags, np.where(kept, np.cumsum(kept, dtype=np.int32) - 1, np.int32(-1)))
    return Ragged(bags.values[: bags.starts[-1]], bags.starts)


def _once(bags: Ragged, count: int) -> Ragged:
    design.drop_repeats(*bags, np.zeros(count, np.int32))
    return Ragged(bags.values[: bags.starts[-1]], bags.starts)


def _blocks(bags: Ragged) -> list[slice]:
    cuts = np.unique(np.searchsorted(bags.starts, np.arange(_BLOCK, bags.starts[-1], _BLOCK)))
    return [slice(*ends) for ends in pairwise([0, *cuts.tolist(), bags.rows])]
