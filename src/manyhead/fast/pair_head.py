"""The head of a task on pairs: one hidden layer on the dense features, plus sparse weights.

The sparse features go straight to the scores. Sent through the hidden layer, they overfit.
"""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from manyhead.arrays import Array, Ragged, Tensors, aligned_zeros
from manyhead.embeddings.static import EmbeddingTable
from manyhead.fast.pair_features import AlignedPairs, dense_width, sparse_scales
from manyhead.kernels import embedding_bag
from manyhead.kernels.hashing import KeyIndex
from manyhead.kernels.matrix import Matrix
from manyhead.kernels.simd import padded
from manyhead.parallel import cached_property
from manyhead.storage.tensors import Stored


@dataclass(frozen=True)
class PairHead:
    keys: Array
    sparse: Array
    hidden: Array
    hidden_bias: Array
    output: Array
    bias: Array

    @cached_property
    def _prepared(self) -> tuple[KeyIndex, Array, Matrix, Matrix]:
        sparse = aligned_zeros(1 + len(self.keys), padded(len(self.bias)))
        sparse[1:, : len(self.bias)] = self.sparse  # The first is for unknown features.
        return KeyIndex.of(self.keys), sparse, Matrix(self.hidden), Matrix(self.output)

    def scores(self, dense: Array, keys: Ragged) -> Array:
        index, sparse, hidden, output = self._prepared
        sums = aligned_zeros(len(dense), sparse.shape[1])
        embedding_bag.sum_rows(index.find(keys.values) + 1, keys.starts, sparse, sums)
        wide = sums[:, : len(self.bias)] * sparse_scales(np.diff(keys.starts))[:, None]
        deep = output.apply(np.maximum(hidden.apply(dense) + self.hidden_bias, 0))
        return deep + wide + self.bias

    def score_rows(self, pairs: AlignedPairs, rows: Array) -> Array:
        """Score the pairs at `rows`, which ascend, a block at a time."""
        blocks = []
        for first in range(0, pairs.count, 2048):
            chosen = rows[(first <= rows) & (rows < first + 2048)]
            keys = pairs.sparse(first, first + 2048).take(chosen - first)
            blocks.append(self.scores(pairs.dense(chosen), keys))
        return np.concatenate(blocks)

    def tensors(self) -> Tensors:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def restore(cls, stored: Stored, width: int, table: EmbeddingTable) -> Self:
        keys = stored.keys("keys")
        hidden = stored.array("hidden", np.float32, dense_width(table), None)
        return cls(
            keys,
            stored.array("sparse", np.float16, len(keys), width),
            hidden,
            stored.array("hidden_bias", np.float32, hidden.shape[1]),
            stored.array("output", np.float32, hidden.shape[1], width),
            stored.array("bias", np.float32, width),
        )
