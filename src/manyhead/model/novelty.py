"""How unlike a task's training rows an input is.

An input looks familiar where it lies near some training rows and one label scores clearly highest.
Its novelty is the share of held-out rows that look more familiar than it does.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np

from manyhead.arrays import Array, Tensors
from manyhead.errors import SettingError
from manyhead.inputs import Inputs, Texts
from manyhead.model.family import Family
from manyhead.parallel import cached_property
from manyhead.schema import Kind
from manyhead.storage.tensors import Stored, require

FEWEST = 20  # Held-out rows.
_WEIGHTS = np.array([2.0, 1.0, 1.0])  # Of the signs, each in its own deviations.
# Where every row is sure, 99.6% against 99.7% must not count as a whole deviation.
_LEAST_DEVIATIONS = np.array([1e-3, 0.05, 0.05])
# Vectors are rounded to whole numbers, whose products float32 adds up exactly. So BLAS gives a row
# the same result in any batch.
_KEPT_LENGTH, _ASKED_LENGTH = 127, 4096
_BLOCK = 2048  # Rows whose products are held at once.


@dataclass(frozen=True)
class NoveltyScale:
    kind: Kind
    kept: Array  # Centroids of training rows, as int8. Format 2 has single rows here.
    weights: Array
    held: Array  # How familiar the held-out rows look, in rising order.

    @classmethod
    def fit(cls, kind: Kind, kept: Array, nearest: Array, scores: Array) -> Self:
        """`nearest` and `scores` are those of the held-out rows."""
        signs = _signs(kind, nearest, scores)
        weights = _WEIGHTS / signs.std(axis=0).clip(_LEAST_DEVIATIONS)
        return cls(kind, kept, weights, np.sort((signs * weights).sum(axis=1)))

    @cached_property
    def _kept(self) -> Array:
        return self.kept.astype(np.float32)

    def novelty(self, vectors: Array, scores: Array) -> Array:
        signs = _signs(self.kind, nearest_cosines(vectors, self._kept), scores)
        below = np.searchsorted(self.held, (signs * self.weights).sum(axis=1), "right")
        return (len(self.held) - below) / len(self.held)

    def tensors(self) -> Tensors:
        return {"kept": self.kept, "weights": self.weights, "held": self.held}

    @classmethod
    def restore(cls, stored: Stored, kind: Kind, width: int) -> Self | None:
        if "held" not in stored:
            return None
        kept, held = (
            stored.array("kept", np.int8, None, width),
            stored.array("held", np.float64, None),
        )
        require(len(kept) and len(held), "a task has no rows to measure novelty by")
        return cls(kind, kept, stored.array("weights", np.float64, len(_WEIGHTS)), held)


class Novelty(NamedTuple):
    """Of some inputs, with the vectors that it was measured by."""

    values: Array
    vectors: Array

    def take(self, rows: Array) -> "Novelty":
        return Novelty(self.values[rows], self.vectors[rows])


def novelty_of(family: Family, task: str, batch: Inputs, scores: Array | None = None) -> Novelty:
    """`scores` are the family's. A cascade asks its first stage, so its encoder reads no more."""
    if not (scale := family.novelty_scale(task)):
        raise SettingError(
            f"Task {task!r} cannot measure novelty. Train it with the encoder fast or "
            f"cascade, on enough labelled rows to hold out {FEWEST}, and use the model's folder."
        )
    first = family.first_stage()[0]
    if scores is None or first is not family:
        (scores,) = first.scores(batch, [task])
    vectors = input_vectors(first, batch)
    return Novelty(scale.novelty(vectors, scores), vectors)


class _Embedder(Protocol):
    def embed(self, texts: list[str], normalize: bool) -> Array: ...


def input_vectors(embedder: _Embedder, inputs: Inputs) -> Array:
    """Return a row of length one for each input. A pair's is those of its texts, side by side."""
    batches = Texts(inputs.texts).map_batches(lambda batch: embedder.embed(batch.texts, True))
    vectors = np.concatenate([*batches])
    if not inputs.pair:
        return vectors
    return vectors.reshape(len(inputs), 2 * vectors.shape[1]) * np.float32(0.5**0.5)


def rounded(centroids: Array) -> Array:
    return np.rint(centroids * _KEPT_LENGTH).astype(np.int8)


def nearest_cosines(vectors: Array, kept: Array) -> Array:
    products = best_matches(np.rint(vectors * _ASKED_LENGTH), kept)[1]
    return products / (_KEPT_LENGTH * _ASKED_LENGTH)


def best_matches(vectors: Array, centroids: Array) -> tuple[Array, Array]:
    """Return the centroid that has the largest product with each vector, and that product."""
    numbers, products = [], []
    for first in range(0, len(vectors) or 1, _BLOCK):
        block = vectors[first : first + _BLOCK] @ centroids.T
        numbers.append(best := block.argmax(axis=1))
        products.append(block[np.arange(len(best)), best])
    return np.concatenate(numbers), np.concatenate(products)


def _signs(kind: Kind, nearest: Array, scores: Array) -> Array:
    """Return each row's nearest cosine, its top score, and how far that leads the next ones."""
    signs, scores = np.zeros((len(scores), len(_WEIGHTS))), np.array(scores, np.float64, order="C")
    signs[:, 0] = nearest
    if kind == "multi-label":
        signs[:, 1] = scores.max(axis=1)
    elif kind != "regression":
        scores -= scores.max(axis=1, keepdims=True)
        signs[:, 1], signs[:, 2] = -scores.mean(axis=1), -np.log(np.exp(scores).sum(axis=1))
    return signs
