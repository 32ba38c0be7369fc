"""Splitting texts into numbered words."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from manyhead.arrays import Array, Ragged
from manyhead.kernels import words as kernels
from manyhead.text.characters import classes, pack
from manyhead.text.keys import KeyIndex


class Words(NamedTuple):
    """Distinct words: their keys, and their spellings as code points."""

    keys: Array
    points: Ragged

    def strings(self) -> list[str]:
        joined = self.points.values.astype("<u4").tobytes().decode("utf-32-le")
        starts = self.points.starts.tolist()
        return [joined[starts[i] : starts[i + 1]] for i in range(len(self.keys))]

    def features(self) -> Ragged:
        """Return each word's own key, followed by those of its character n-grams."""
        sizes = kernels.LONGEST_GRAM - kernels.SHORTEST_GRAM + 1
        keys = np.empty(sizes * len(self.points.values) + 2 * len(self.keys), np.uint64)
        starts = np.empty(len(self.keys) + 1, np.int64)
        kernels.word_features(self.keys, *self.points, keys, starts)
        return Ragged(keys[: starts[-1]], starts)


class Lexicon(KeyIndex):
    """The words seen so far. A word is known by its key alone; its spelling is not kept."""

    def split(self, texts: Sequence[str]) -> tuple[Ragged, Words]:
        """Return each text's word numbers, and the words that are new, in order of number."""
        text = pack(texts)
        ids = np.empty(len(text), np.int32)
        starts = np.empty(len(texts) + 1, np.int64)
        known = self.count
        while True:
            spans = np.empty((min(len(text), len(self._keys) - known), 2), np.int64)
            count = kernels.split(
                text, classes(), self.slots, self._keys, known, ids, starts, spans
            )
            if count >= 0:
                break
            self._grow()
        self.count = count
        return Ragged(ids[: starts[-1]], starts), self._spell(text, spans[: count - known])

    def _spell(self, text: Array, spans: Array) -> Words:
        points = np.empty(min(len(text), len(spans) * kernels.WORD_BYTES), np.int32)
        starts = np.empty(len(spans) + 1, np.int64)
        kernels.code_points(text, spans, points, starts)
        return Words(self.keys[self.count - len(spans) :], Ragged(points[: starts[-1]], starts))
