"""Scores from each label's centroid: the mean of its texts' vectors.

An SVM rests on its hardest rows, and a mean on all alike. So these scores err elsewhere than an
SVM's do, and add to it though they are weaker. They take no solver.
"""

from typing import NamedTuple

import numpy as np

from manyhead.arrays import Array, unit_rows
from manyhead.data.dataset import Dataset, Examples
from manyhead.embeddings.static import EmbeddingTable
from manyhead.fast.linear_head import scaled_vectors
from manyhead.fast.objective import Objective
from manyhead.text.words import Lexicon

# So many times the mean variance is added to the covariance's diagonal, and so many rows' worth.
_SHRINKAGE, _SHRINKAGE_ROWS = 2.0, 300
_FAINT = 0.1  # A cosine.


class Weights(NamedTuple):
    """Two kinds of a task's own scores: the discriminant, and then the likeness."""

    words: Array  # What each word adds to the likeness, beyond what `dense` gives it.
    dense: Array  # By kind.
    bias: Array  # By kind.


class Centroids:
    def __init__(
        self,
        dataset: Dataset,
        rows: Examples,
        scales: Array,
        objective: Objective,
        table: EmbeddingTable,
    ) -> None:
        """Any labels' names follow the training rows in `rows`, and count only in the means."""
        from scipy.sparse import csr_array

        ids, words = Lexicon().split_all(rows.inputs.texts)
        bags = csr_array((np.ones(len(ids.values), np.float32), *ids), (ids.rows, len(words.keys)))
        bags.sum_duplicates()
        bags.data[:] = scales.repeat(np.diff(bags.indptr))  # A word counts once a text.
        self.keys, self._bags, self._objective = words.keys, bags, objective
        self._words = scaled_vectors(words, table)[:, : table.dimensions]
        self._lengths = np.linalg.norm(self._words, axis=1, keepdims=True)
        self._vectors = bags @ self._words
        texts, names = np.split(self._vectors, [objective.rows])
        self._centre = texts.mean(axis=0)
        texts -= self._centre
        names -= names.sum(axis=0) / max(len(names), 1)  # Or brevity would speak for every label.
        self._weights = np.full(len(rows), dataset.options.name_weight, np.float32)
        self._weights[: objective.rows] = dataset.train.counted
        self._wanted, self._distinct = objective.wanted(rows.targets), dataset.train.distinct
        self._all = self._sums(np.arange(objective.rows))

    def _sums(self, rows: Array) -> tuple[Array, Array, Array]:
        """Return each label's weight and summed vector, and the summed squares of all."""
        roots = np.sqrt(self._weights[rows, None])
        vectors, shares = self._vectors[rows] * roots, self._wanted[rows] * roots
        return (shares * roots).sum(axis=0)[:, None], shares.T @ vectors, vectors.T @ vectors

    def fit(self, without: Array) -> Weights:
        """Fit on all rows but these."""
        rows, weights = self._objective.rows, self._weights
        counts, sums, squares = (a - b for a, b in zip(self._all, self._sums(without), strict=True))
        if self._objective.exclusive:
            squares -= sums.T @ (sums / counts.clip(1e-3))
        named, of_names, _ = self._sums(np.arange(rows, len(weights)))
        means = (sums + of_names) / (counts + named).clip(1e-3)

        # Linear discriminant analysis, with labels equally likely.
        total = np.delete(weights[:rows], without).sum()
        shrinkage = _SHRINKAGE + _SHRINKAGE_ROWS / weights[:rows].sum()  # A fold is as sure as all.
        added = np.trace(squares) / len(squares) * shrinkage
        squares[np.diag_indices_from(squares)] += max(added, 1e-3)
        discriminant = np.linalg.solve(squares / total, means.T)
        bias = -(discriminant * (means / 2 + self._centre).T).sum(axis=0, keepdims=True)

        # A word speaks for a label as far as its likeness to the centroid is more than faint. That
        # is not linear in its vector. Unseen words go by the nearest line, and so do those of one
        # text, which may have no weight of their own (see `features.Saved`).
        directions = unit_rows(means - means.mean(axis=0) * self._objective.exclusive).T
        linear = self._words @ directions
        likeness = (linear - _FAINT * self._lengths).clip(0) * self._lengths
        slope = (linear * likeness).sum() / max((linear**2).sum(), 1e-9)
        texts = self._bags[np.setdiff1d(self._distinct, without)]
        shared = np.bincount(texts.indices, minlength=len(linear)) > 1
        words = (likeness - slope * linear) * shared[:, None]

        own = self._objective.own_scores
        dense = np.stack([own(discriminant), own(slope * directions)])
        return Weights(own(words), dense, np.vstack([own(bias), 0 * own(bias)]))

    def scores(self, weights: Weights, rows: Array) -> Array:
        """Return both kinds for these rows."""
        scores = (self._vectors[rows] + self._centre) @ weights.dense + weights.bias[:, None]
        scores[1] += self._bags[rows] @ weights.words
        return scores
