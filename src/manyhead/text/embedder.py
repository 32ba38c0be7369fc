"""The shared embedding: the mean of the table's rows over a text's pieces."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from manyhead.arrays import Array, Ragged, aligned_zeros, joined
from manyhead.kernels import bags
from manyhead.text.caches import MOST_WORDS, CachePool
from manyhead.text.lexicon import Lexicon
from manyhead.text.table import Table


class Embedder:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._caches = CachePool(partial(_Cuts, table))

    def embed(self, texts: Sequence[str], normalize: bool) -> Array:
        rows = self._table.rows
        out = np.empty((len(texts), self._table.dimensions), np.float32)
        with self._caches.borrowed() as cache:
            ids = cache.split(texts)
            scratch = aligned_zeros(1, rows.shape[1])
            bags.mean_pieces(*ids, *cache.pieces, rows, bool(normalize), scratch, out)
        return out


class _Cuts:
    """The pieces of each word that one thread has met."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._lexicon = Lexicon()
        self.pieces = Ragged(np.zeros(0, np.int32), np.zeros(1, np.int64))

    def full(self) -> bool:
        return self._lexicon.count > MOST_WORDS

    def split(self, texts: Sequence[str]) -> Ragged:
        ids, new = self._lexicon.split(texts)
        if len(new.keys):
            self.pieces = joined([self.pieces, self._table.pieces.cut(new)])
        return ids
