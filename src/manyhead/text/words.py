"""Splitting texts into numbered words."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from manyhead.arrays import Array, Ragged, joined, starts_of
from manyhead.kernels import words as kernels
from manyhead.kernels.hashing import KeyIndex
from manyhead.kernels.jit import is_cold
from manyhead.text.characters import TOKENIZERS, pack

# The bounds of one thread's cache of what it knows about words.
MOST_WORDS, MOST_BYTES = 250_000, 64 << 20
MOST_EXPANSION = 6  # Normalising makes one character into no more words than this.
_BLOCK = 1 << 20  # Characters


class Words(NamedTuple):
    """Distinct words: their keys, and their spellings as code points."""

    keys: Array
    points: Ragged

    def take(self, rows: Array) -> "Words":
        return Words(self.keys[rows], self.points.take(rows))

    def strings(self) -> list[str]:
        spelled = self.points.values.astype("<u4").tobytes().decode("utf-32-le")
        starts = self.points.starts.tolist()
        return [spelled[starts[i] : starts[i + 1]] for i in range(len(self.keys))]

    def features(self) -> Ragged:
        """Return each word's own key, followed by those of its character n-grams."""
        sizes = kernels.LONGEST_GRAM - kernels.SHORTEST_GRAM + 1
        keys = np.empty(sizes * len(self.points.values) + 2 * len(self.keys), np.uint64)
        starts = np.empty(len(self.keys) + 1, np.int64)
        kernels.word_features(self.keys, *self.points, keys, starts)
        return Ragged(keys[: starts[-1]], starts)

    def bigrams(self, ids: Ragged) -> Array:
        """Return, for texts whose `ids` number these words, the key of each word's bigram."""
        keys = np.empty(len(ids.values), np.uint64)
        kernels.bigram_keys(*ids, self.keys, keys)
        return keys


def points_of(strings: Sequence[str]) -> Ragged:
    points = np.frombuffer("".join(strings).encode("utf-32-le"), "<u4").astype(np.int32)
    return Ragged(points, starts_of(np.fromiter(map(len, strings), np.int64, len(strings))))


class Lexicon(KeyIndex):
    """The words seen so far. A word is known by its key alone; its spelling is not kept."""

    def __init__(self, tokenizer: str = "unicode") -> None:
        super().__init__()
        self._classes = TOKENIZERS[tokenizer]

    def split(self, texts: Sequence[str]) -> tuple[Ragged, Words]:
        """Return each text's word numbers, and the words that are new, in order of number."""
        text = pack(texts)
        # No word is shorter than a byte. Only the part of these that is used takes up memory.
        keys, spans = np.empty(len(text), np.uint64), np.empty((len(text), 2), np.uint32)
        starts = np.empty(len(texts) + 1, np.int64)
        classes = self._classes(0x80) if is_cold() and text.max() < 0x80 else self._classes()
        kernels.split(text, classes, np.empty(len(text) + 16, np.uint32), keys, spans, starts)
        ids, firsts = self.add_new(keys[: starts[-1]])
        return Ragged(ids, starts), self._spell(text, spans[firsts].astype(np.int64))

    def split_all(self, texts: Sequence[str]) -> tuple[Ragged, Words]:
        """Like `split`, for any amount of text."""
        ends = np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)) + 1) // _BLOCK
        cuts = [0, *(np.flatnonzero(np.diff(ends)) + 1).tolist(), len(texts)]
        ids, words = zip(*(self.split(texts[a:b]) for a, b in pairwise(cuts)), strict=True)
        keys = np.concatenate([part.keys for part in words])
        return joined(ids), Words(keys, joined([part.points for part in words]))

    def add_words(self, ids: Ragged, words: Words) -> tuple[Ragged, Words]:
        """Like `split`, for texts whose `ids` number these `words`."""
        numbers, firsts = self.add_new(words.keys[ids.values])
        return Ragged(numbers, ids.starts), words.take(ids.values[firsts])

    def _spell(self, text: Array, spans: Array) -> Words:
        points = np.empty(min(len(text), len(spans) * kernels.WORD_BYTES), np.int32)
        starts = np.empty(len(spans) + 1, np.int64)
        kernels.code_points(text, spans, points, starts)
        return Words(self.keys[self.count - len(spans) :], Ragged(points[: starts[-1]], starts))


def has_more_words(texts: Sequence[str], limit: int, tokenizer: str = "unicode") -> Array:
    marks = np.fromiter(map(len, texts), np.int64, len(texts)) > limit // MOST_EXPANSION
    if marks.any():
        long_texts = [texts[row] for row in np.flatnonzero(marks).tolist()]
        marks[marks] = Lexicon(tokenizer).split_all(long_texts)[0].lengths > limit
    return marks
