"""Scoring texts for all linear heads in one pass: split, hash, look up, add."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from manyhead.arrays import Array, Ragged, aligned_zeros, singly, starts_of, with_room
from manyhead.embeddings.static import Block, EmbeddingTable
from manyhead.fast.linear_head import LinearHead, vector_scales
from manyhead.kernels import linear_predict
from manyhead.kernels.hashing import KeyIndex
from manyhead.kernels.jit import affords, interpreting, is_cold
from manyhead.kernels.matrix import Matrix
from manyhead.kernels.simd import LANES, padded
from manyhead.parallel import CachePool, cached_property
from manyhead.text.words import MOST_BYTES, MOST_WORDS, Lexicon, Words


class Scorer:
    def __init__(self, heads: Sequence[LinearHead], table: EmbeddingTable) -> None:
        self._heads, self._starts = heads, starts_of(np.array([len(h.bias) + 1 for h in heads]))
        self._columns = [slice(first, end - 1) for first, end in pairwise(self._starts)]
        self._projections = []
        for block, rows in zip(table.blocks, table.columns, strict=True):
            dense = np.zeros((padded(block.dimensions), padded(self._starts[-1])), np.float32)
            for head, columns in zip(heads, self._columns, strict=True):
                dense[: block.dimensions, columns] = head.dense[rows]
            self._projections.append((block, Matrix(dense)))

    @cached_property
    def _caches(self) -> CachePool["_WordRows"]:
        return CachePool(partial(_WordRows, _joined(self._heads, self._starts), self._projections))

    def scores(self, texts: Sequence[str]) -> list[Array]:
        """Return each head's own scores."""
        sums = self._interpreted(texts) if is_cold() else None
        sums = self._sums(texts) if sums is None else sums
        return [sums[:, columns] for columns in self._columns]

    def _interpreted(self, texts: Sequence[str]) -> Array | None:
        """Score a few texts without Numba. Only the features that they have are laid out."""
        characters = sum(map(len, texts)) + len(texts)
        if not affords(0.01 + characters * (3e-4 + 4e-6 * self._starts[-1])):
            return None
        with interpreting():
            ids, words = Lexicon().split(texts)
            keys = np.concatenate([words.features().values, words.bigrams(ids)])
            heads = [head.narrowed(keys) for head in self._heads]
            return _WordRows(_joined(heads, self._starts), self._projections).sums(texts)

    def _sums(self, texts: Sequence[str]) -> Array:
        with self._caches.borrowed() as cache:
            sums = cache.sums(texts)
        if sums is not None:
            return sums
        if len(texts) == 1:
            return self._caches.make().streamed(texts[0])
        half = len(texts) // 2
        return np.concatenate([self._sums(texts[:half]), self._sums(texts[half:])])


def _joined(heads: Sequence[LinearHead], starts: Array) -> linear_predict.Weights:
    """Lay the heads side by side, and keep for each feature the registers where it has weights."""
    width = padded(starts[-1])
    index = KeyIndex(max(len(head.keys) for head in heads))
    numbers = [index.add(head.keys) for head in heads]
    spans = [slice(starts[i] // LANES, padded(starts[i + 1]) // LANES) for i in range(len(heads))]
    used = np.zeros((index.count, width // LANES), bool)
    for known, span in zip(numbers, spans, strict=True):
        used[known, span] = True
    counts = used.sum(axis=1)
    firsts = starts_of(counts)

    registers = aligned_zeros(firsts[-1], LANES)
    biases = np.zeros(width, np.float32)
    for i, (head, known, span) in enumerate(zip(heads, numbers, spans, strict=True)):
        # A feature's registers for one head are neighbours, so its weights are one flat run.
        at = (firsts[known] + used[known, : span.start].sum(axis=1)) * LANES + starts[i] % LANES
        runs = np.column_stack([head.weights.astype(np.float32), head.square_gains])
        linear_predict.scatter_runs(runs, at, registers.reshape(-1))
        biases[starts[i] : starts[i + 1] - 1] = head.bias

    slots = index.slots
    taken = slots[:, 0] != 0
    slots[taken, 1] = (firsts[:-1] << 16 | counts)[slots[taken, 1]]
    sieve = np.zeros(max(len(slots) // 16, 1), np.uint64)
    linear_predict.fill_sieve(index.keys, sieve)
    columns = (np.nonzero(used)[1] * LANES).astype(np.int32)
    word, gram = np.array([head.unseen for head in heads], np.float32).T.copy()
    return linear_predict.Weights(
        slots, sieve, columns, registers, starts[1:] - 1, word, gram, biases
    )


class _WordRows:
    """The precomputed row of each word that one thread has met."""

    def __init__(
        self, weights: linear_predict.Weights, projections: Sequence[tuple[Block, Matrix]]
    ) -> None:
        self._weights, self._width = weights, len(weights.biases)
        self._blocks = [_SubwordRows(*projection, self._width) for projection in projections]
        self._lexicon = Lexicon()
        self._rows = aligned_zeros(0, self._width)
        self._notes = np.zeros((0, 2), np.uint64)
        self._bigram_stamps = np.zeros(len(weights.registers), np.uint32)
        self._stamp = 1
        self._most = min(MOST_WORDS, MOST_BYTES // (4 * self._width))

    def full(self) -> bool:
        return self._lexicon.count > self._most or self._stamp > 1 << 31

    def sums(self, texts: Sequence[str]) -> Array | None:
        """Return `None`, and be full, if the texts have more new words than a cache may hold."""
        ids, new = self._lexicon.split(texts)
        if len(new.keys) > self._most:
            return None
        if len(new.keys):
            count = self._lexicon.count
            self._rows, self._notes = with_room(self._rows, count), with_room(self._notes, count)
            places = slice(count - len(new.keys), count)
            self._precompute(new, self._rows[places], self._notes[places])
        return self._add_up(ids, aligned_zeros(len(texts), self._width))

    def streamed(self, text: str) -> Array:
        """Like `sums`, to the bit, for one text and an empty cache. No word's row is kept."""
        ids, words = self._lexicon.split([text])
        count, step = len(words.keys), max(self._most // 4, 1)
        sums, self._notes = aligned_zeros(1, self._width), np.zeros((count, 2), np.uint64)
        for first in range(0, count, step):
            some = words.take(np.arange(first, min(first + step, count)))
            rows = aligned_zeros(1 + len(some.keys), self._width)
            rows[0] = sums
            self._precompute(some, rows[1:], self._notes[first : first + step])
            rows.sum(axis=0, out=sums[0])  # Row after row, as the kernel adds them.
        self._rows = aligned_zeros(count, LANES)  # So the kernel adds only the bigrams.
        return self._add_up(ids, sums)

    def _add_up(self, ids: Ragged, sums: Array) -> Array:
        known = self._rows, self._notes, self._bigram_stamps
        room = max(len(ids.values), len(sums)) + 1
        scratch = np.empty(room, np.uint64), np.empty((3, room), np.int32)
        linear_predict.sum_texts(self._weights, *ids, *known, self._stamp, *scratch, sums)
        self._stamp += len(sums)
        return sums

    def _precompute(self, words: Words, rows: Array, notes: Array) -> None:
        for block in self._blocks:
            block.add_to(words, self._weights.ends, rows)
        features = words.features()
        found = np.empty((2, len(features.values)), np.int64)
        linear_predict.add_features(self._weights, *features, found, rows, notes)


class _SubwordRows:
    """The dense scores of each subword of one table that one thread has needed."""

    def __init__(self, block: Block, projection: Matrix, width: int) -> None:
        self._block, self._projection = block, projection
        self._rows, self._count = aligned_zeros(0, width), 0
        self._places = np.full(len(block.vectors), -1, np.int32)

    def add_to(self, words: Words, ends: Array, rows: Array) -> None:
        block, first = self._block, self._count
        subwords = block.tokenizer.cut(words)
        new = np.empty(len(subwords.values), np.int32)
        if added := linear_predict.place_subwords(subwords.values, self._places, first, new):
            self._count += added
            self._rows = with_room(self._rows, self._count)
            vectors = block.sums(singly(new[:added]))
            self._rows[first : self._count] = self._projection.apply(vectors)
        norms = block.lengths(subwords)
        scaling = vector_scales(norms, block), norms
        linear_predict.add_vectors(*subwords, self._places, self._rows, *scaling, ends, rows)
