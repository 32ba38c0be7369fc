"""Scores of predictions against gold answers, as fractions.

Classes are numbers from 0, sets of labels are boolean matrices, and regression values are floats.
Macro averages run over the classes that occur in the gold answers or the predictions.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from manyhead.arrays import Array

ERRORS = ("mae", "rmse", "topic_mae")  # In the task's own units, and better when lower.
BY_TOPIC = ("topic_recall", "topic_mae")


class Counts(NamedTuple):
    """For each class: how often it was rightly predicted, predicted at all, and the gold answer."""

    right: Array
    predicted: Array
    gold: Array

    @classmethod
    def of(cls, gold: Array, predicted: Array, classes: int = 0) -> "Counts":
        if gold.ndim == 2:
            return cls((gold & predicted).sum(axis=0), predicted.sum(axis=0), gold.sum(axis=0))
        classes = max(classes, gold.max() + 1, predicted.max() + 1)
        lists = gold[gold == predicted], predicted, gold
        return cls(*(np.bincount(values, minlength=classes) for values in lists))

    def occurring(self, catch_all: int | None) -> Array:
        """A catch-all without gold rows is no class. To answer it only misses the true one."""
        return self.predicted * (np.arange(len(self.gold)) != catch_all) + self.gold > 0

    def precision(self) -> Array:
        return self.right / np.maximum(self.predicted, 1)

    def recall(self) -> Array:
        return self.right / np.maximum(self.gold, 1)

    def f1(self) -> Array:
        return 2 * self.right / np.maximum(self.predicted + self.gold, 1)


def right(gold: Array, predicted: Array) -> Array:
    """Tell which rows are right. A set of labels is right only as a whole."""
    return (gold == predicted).reshape(len(gold), -1).all(axis=1)


def label_scores(gold: Array, predicted: Array, catch_all: int | None = None) -> dict[str, float]:
    counts = Counts.of(gold, predicted)
    occurring = counts.occurring(catch_all)
    scores = {
        "accuracy": float(right(gold, predicted).mean()),
        "macro_f1": float(counts.f1()[occurring].mean()) if occurring.any() else 0.0,
    }
    if gold.ndim == 2:
        labelled = counts.predicted.sum() + counts.gold.sum()
        scores["micro_f1"] = float(2 * counts.right.sum() / max(labelled, 1))
    return scores


def class_f1(gold: Array, predicted: Array, classes: Sequence[int]) -> float:
    """The mean F1 of some classes, over all rows. A class that never occurs scores zero."""
    return float(Counts.of(gold, predicted, max(classes) + 1).f1()[list(classes)].mean())


def topic_recall(
    gold: Array, predicted: Array, topics: Array, catch_all: int | None = None
) -> float:
    """Recall, averaged over the classes of each topic and then over topics.

    Any class but the catch-all that a topic has only among its predictions has a recall of zero.
    """
    recalls = []
    for rows in _rows_by(topics):
        counts = Counts.of(gold[rows], predicted[rows])
        if (occurring := counts.occurring(catch_all)).any():
            recalls.append(counts.recall()[occurring].mean())
    return float(np.mean(recalls)) if recalls else 0.0


def topic_mae(gold: Array, predicted: Array, topics: Array) -> float:
    """Absolute error of values, averaged within each gold value, each topic, and over topics."""
    errors = []
    for rows in _rows_by(topics):
        _, classes, sizes = np.unique(gold[rows], return_inverse=True, return_counts=True)
        errors.append((np.bincount(classes, np.abs(gold[rows] - predicted[rows])) / sizes).mean())
    return float(np.mean(errors))


def _rows_by(topics: Array) -> list[list[int]]:
    rows: dict[object, list[int]] = {}
    for row, topic in enumerate(topics.tolist()):
        rows.setdefault(topic, []).append(row)
    return list(rows.values())


def value_scores(gold: Array, predicted: Array) -> dict[str, float]:
    return {
        "pearson": _correlation(gold, predicted),
        "spearman": _correlation(_ranks(gold), _ranks(predicted)),
        "mae": float(np.abs(gold - predicted).mean()),
        "rmse": float(np.sqrt(np.square(gold - predicted).mean())),
    }


def _correlation(a: Array, b: Array) -> float:
    """Pearson's r, taken as zero where one side is constant."""
    if a.min() == a.max() or b.min() == b.max():
        return 0.0
    return float(np.mean((a - a.mean()) / a.std() * (b - b.mean()) / b.std()))


def _ranks(values: Array) -> Array:
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - (counts - 1) / 2)[which]
