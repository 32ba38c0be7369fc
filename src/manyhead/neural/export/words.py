"""From a tokenizer's ids to a vector for each word, as `Vocabulary` gives it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from manyhead.arrays import Tensors
from manyhead.embeddings.tokenizer_export import no_spellings, portable
from manyhead.errors import SettingError
from manyhead.neural.export.builder import BOOL, FLOAT, INT64, Graph
from manyhead.neural.family import NeuralFamily
from manyhead.neural.vocabulary import word_scale
from manyhead.text.subwords import unpacked

_MOST_PIECES = 512  # Of a word.


class WordReader:
    def __init__(self, family: NeuralFamily) -> None:
        if len(family.table.blocks) > 1:
            raise SettingError(
                "An ONNX export has one tokenizer, and this model has several tables of vectors, "
                "each with its own. Train it with one."
            )
        self._table, self._limit = family.table, family.architecture.max_words
        tuned = [word for member in family.members for word in _spelled(member.reader.tensors())]
        self._own = portable(family.table.blocks[0], family.architecture.tokenizer, tuned)
        self.tokenizer = self._own.tokenizer
        # A tuned word is recognised by a sum over its pieces, which is exact in float64.
        rng = np.random.default_rng(0)
        self._of_piece = rng.integers(1, 1 << 36, len(self._own.vectors)).astype(np.float64)
        self._of_place = rng.integers(1, 1 << 10, _MOST_PIECES).astype(np.float64)

    def read(
        self, g: Graph, ids: str, mask: str, tuned: Sequence[Tensors]
    ) -> tuple[list[str], str]:
        """Return the word vectors of each network, `(texts, words, width)`, and the words' mask."""
        begins = g.Mul(g.Cast(g.Gather(self._own.begins, ids), to=INT64), mask)
        counts = g.Clip(g.ReduceSum(begins, [1]), 1, self._limit)
        places = g.Range(0, g.ReduceMax(counts, keepdims=0), 1)
        word_of = g.Sub(g.Mul(g.CumSum(begins, 1), mask), 1)
        belongs = g.Equal(g.Unsqueeze(word_of, [1]), g.Unsqueeze(places, [1]))

        def by_word(values: str, kind: int) -> str:
            return g.MatMul(g.Cast(belongs, to=kind), g.Cast(values, to=kind))

        vectors: Any = np.zeros((), np.float32)
        if self._table.dimensions:
            sums = by_word(g.Gather(self._own.vectors, ids), FLOAT)
            vectors = g.Mul(sums, float(word_scale(self._table)))
        if not any(len(own["rows"]) for own in tuned) and self._table.dimensions:
            return [vectors] * len(tuned), g.Less(places, counts)

        steps = g.CumSum(g.Cast(belongs, to=INT64), 2)
        weights = g.Where(
            belongs, g.Gather(self._of_place, g.Mod(steps, _MOST_PIECES)), np.zeros(())
        )
        codes = g.MatMul(weights, g.Unsqueeze(g.Gather(self._of_piece, ids), [2]))
        codes = g.Cast(g.Squeeze(codes, [2]), to=INT64)
        return [self._tuned(g, codes, vectors, own) for own in tuned], g.Less(places, counts)

    def _tuned(self, g: Graph, codes: str, others: object, own: Tensors) -> str:
        known = {-1: 0}
        for row, word in enumerate(_spelled(own), 1):
            pieces = self.tokenizer.encode(word).ids
            if pieces and self._own.unknown not in pieces:
                known[int(self._of_piece[pieces] @ self._of_place[1 : len(pieces) + 1])] = row
        listed = {"keys_int64s": [*known], "values_int64s": [*known.values()]}
        rows = g.LabelEncoder(codes, domain="ai.onnx.ml", default_int64=0, **listed)
        vectors = g.Gather(np.pad(own["rows"], ((1, 0), (0, 0))), rows)
        return g.Where(g.Unsqueeze(g.Cast(rows, to=BOOL), [2]), vectors, others)


def _spelled(own: Tensors) -> list[str]:
    if len(words := unpacked(own) or []) != len(own["rows"]):
        raise no_spellings()
    return words
