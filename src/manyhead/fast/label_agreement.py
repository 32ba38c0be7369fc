"""What the labels' names suggest: a source's `positive` speaks for a target's `positive`."""

from collections.abc import Mapping, Sequence

import numpy as np

from manyhead.arrays import Array
from manyhead.embeddings.mean_pooling import MeanPooling
from manyhead.embeddings.static import EmbeddingTable
from manyhead.fast.stacker import as_logits
from manyhead.schema import Label

_FAINT = 0.3  # A cosine between names that is noise.
_LEAST = 0.2  # The norm of an agreement that counts. Two labels with the same names have about 1.
_WEIGHT = 0.7


def label_agreements(
    labels: Sequence[Label],
    sources: Mapping[str, tuple[Sequence[Label], int]],
    table: EmbeddingTable,
) -> dict[str, Array]:
    """Return a matrix from own scores to the target's logits, for each source with like names.

    `sources` gives each one's labels and its number of own scores. Sources that agree say much
    the same, so the more there are, the less each counts.
    """
    if not (sources and table.dimensions):
        return {}
    embedder = MeanPooling(table)

    def vectors(some: Sequence[Label]) -> Array:
        return embedder.embed([_words(label) for label in some], True)

    ours, matrices, total = vectors(labels), {}, 0.0
    for name, (theirs, width) in sources.items():
        likeness = np.maximum(vectors(theirs) @ ours.T - _FAINT, 0) / (1 - _FAINT)
        likeness -= likeness.mean(axis=0)
        likeness -= likeness.mean(axis=1, keepdims=True)
        if (norm := float(np.linalg.norm(likeness))) > _LEAST:
            matrices[name] = as_logits(np.eye(width, dtype=np.float32), len(theirs)) @ likeness
            total += norm
    return {name: matrix * _WEIGHT / max(total, 1) ** 0.5 for name, matrix in matrices.items()}


def _words(label: Label) -> str:
    """One task's `1` or `True` says nothing about another's."""
    named = isinstance(label, str) and any(map(str.isalpha, label))
    return str(label).replace("_", " ") if named else ""
