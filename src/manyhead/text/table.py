"""A pretrained static table, with the way that words are cut into its rows."""

import hashlib
from functools import cached_property
from typing import Self

import numpy as np

from manyhead.arrays import Array, Ragged, Tensors, aligned_zeros
from manyhead.kernels import bags
from manyhead.kernels.lanes import padded
from manyhead.tensors import Stored, prefixed, require
from manyhead.text.characters import SPLITTER_VERSION
from manyhead.text.pieces import KINDS, Pieces


class Table:
    def __init__(self, vectors: Array, pieces: Pieces) -> None:
        self.pieces = pieces
        self.dimensions: int = vectors.shape[1]
        self._vectors = vectors.astype(np.float16, copy=False)

    @cached_property
    def rows(self) -> Array:
        """The table as kernels read it: float32, padded to whole registers."""
        rows = aligned_zeros(len(self._vectors), padded(self.dimensions))
        rows[:, : self.dimensions] = self._vectors
        return rows

    @cached_property
    def mean_norm(self) -> float:
        norms = np.sqrt(np.einsum("ij,ij->i", self.rows, self.rows))
        return float(norms.mean()) if norms.any() else 1.0

    @cached_property
    def fingerprint(self) -> str:
        """A digest of all that an embedding depends on."""
        digest = hashlib.sha256(f"{SPLITTER_VERSION} {self._vectors.shape}".encode())
        for _, array in sorted(self.tensors().items()):
            digest.update(array.tobytes())
        return digest.hexdigest()[:16]

    def word_vectors(self, pieces: Ragged) -> Array:
        """Return the sum of each word's pieces, padded like `rows`."""
        out = aligned_zeros(pieces.rows, self.rows.shape[1])
        bags.sum_rows(*pieces, self.rows, out)
        return out

    def tensors(self) -> Tensors:
        return {"vectors": self._vectors, **prefixed(self.pieces.kind, self.pieces.tensors())}

    @classmethod
    def restore(cls, stored: Stored, kind: str) -> Self:
        require(kind in KINDS, f"the table is of an unknown kind, {kind!r}")
        vectors = stored.array("vectors", np.float16, None, None)
        return cls(vectors, KINDS[kind].restore(stored.under(kind), len(vectors)))
