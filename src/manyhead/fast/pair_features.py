"""The features of pairs of texts, as the pair network reads them."""

from collections.abc import Sequence
from functools import partial
from itertools import chain

import numpy as np

from manyhead.arrays import Array, Ragged, aligned_zeros, starts_of, with_room
from manyhead.embeddings.static import EmbeddingTable
from manyhead.kernels import align
from manyhead.kernels.simd import padded
from manyhead.parallel import CachePool
from manyhead.text.words import MOST_BYTES, MOST_WORDS, Lexicon, has_more_words

# Saved models depend on this, and on `kernels.align`.
_WEIGHT_POWER = 0.75


def dense_width(table: EmbeddingTable) -> int:
    return align.POOLS * padded(table.dimensions) + 2 * align.SIDE_NUMBERS


class UnitWords:
    """The words that one thread has met, each with its direction and its weight."""

    def __init__(self, table: EmbeddingTable) -> None:
        self._table, self.lexicon = table, Lexicon()
        self.units, self.weights = aligned_zeros(0, padded(table.dimensions)), aligned_zeros(0)

    def full(self) -> bool:
        count = self.lexicon.count
        return count > MOST_WORDS or self.units[:count].nbytes > MOST_BYTES

    def split(self, texts: list[str], most: int) -> Ragged:
        """Return the numbers of each text's first `most` words. Later words get no vectors."""
        if not has_more_words(texts, most).any():
            ids, words = self.lexicon.split_all(texts)
        else:
            ids, words = Lexicon().split_all(texts)
            ids, words = self.lexicon.add_words(ids.cut(most), words)
        units, count = self._table.word_vectors(words), self.lexicon.count
        norms = np.sqrt(np.square(units).sum(axis=1))
        units /= np.maximum(norms, 1e-9)[:, None]
        weights = np.where(norms > 0, norms / self._table.mean_norm, 1) ** _WEIGHT_POWER
        if len(units) == count:
            self.units, self.weights = units, weights
            return ids
        self.units, self.weights = with_room(self.units, count), with_room(self.weights, count)
        self.units[count - len(units) : count] = units
        self.weights[count - len(units) : count] = weights
        return ids


class AlignedPairs:
    """Pairs whose words are aligned. Dense features are large, so are made a batch at a time."""

    def __init__(self, pairs: Sequence[tuple[str, str]], words: UnitWords, most_words: int) -> None:
        ids = words.split(list(chain.from_iterable(pairs)), most_words)
        partners = np.full(len(ids.values), -1)
        strengths = np.zeros(len(ids.values), np.float32)
        self._x = align.PairWords(
            *ids, words.lexicon.keys, words.units, words.weights, partners, strengths
        )
        self.count = len(pairs)
        align.align(self._x)

    def dense(self, chosen: Array) -> Array:
        width = self._x.units.shape[1]
        out = np.empty((len(chosen), align.POOLS * width + 2 * align.SIDE_NUMBERS), np.float32)
        scratch = aligned_zeros(align.POOLS, width), aligned_zeros(2, align.SIDE_NUMBERS)
        align.dense_features(self._x, chosen, *scratch, out)
        return out

    def sparse(self, first: int, end: int) -> Ragged:
        """Return the keys of the sparse features of a range of pairs."""
        x = self._x._replace(starts=self._x.starts[2 * first : 2 * end + 1])
        pairs, words = len(x.starts) // 2, x.starts[-1] - x.starts[0]
        keys = np.empty(align.KEYS_PER_WORD * words + align.KEYS_PER_PAIR * pairs, np.uint64)
        starts = starts_of(np.zeros(pairs, np.int64))
        align.sparse_features(x, np.zeros((2, align.CROSSED), np.int32), keys, starts)
        return Ragged(keys[: starts[-1]], starts)


class PairReader:
    """The dense and sparse features of a batch, for prediction on any thread."""

    def __init__(self, table: EmbeddingTable, most_words: int) -> None:
        self._words, self._most_words = CachePool(partial(UnitWords, table)), most_words

    def features(self, batch: Sequence[tuple[str, str]]) -> tuple[Array, Ragged]:
        with self._words.borrowed() as words:
            pairs = AlignedPairs(batch, words, self._most_words)
            return pairs.dense(np.arange(pairs.count)), pairs.sparse(0, pairs.count)


def sparse_scales(lengths: Array) -> Array:
    """Return the value of a pair's sparse features, given how many it has."""
    return (3 / np.sqrt(np.maximum(lengths, 1))).astype(np.float32)
