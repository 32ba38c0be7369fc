"""The centroids of training rows, and the held-out rows, by which a task's novelty is measured."""

import numpy as np

from manyhead.arrays import Array, unit_rows
from manyhead.data.dataset import Dataset
from manyhead.data.folds import FOLDS, units_of
from manyhead.embeddings.mean_pooling import MeanPooling
from manyhead.model.family import HeldOut
from manyhead.model.novelty import FEWEST, NoveltyScale, input_vectors, nearest_cosines, rounded

_MOST_KEPT, _MOST_HELD = 2048, 1000
_ENOUGH_DEV = 200  # Then dev alone shows what new rows are like.
# A row's own vector gives its words back, to anyone who has the embeddings that it was made from.
ROWS_A_CENTROID = 5
_REGROUPED, _MOST_FOLDS = 10_000, 25  # Few rows get more folds, as far as so many in all allow.


def fit_novelty(
    dataset: Dataset, held: HeldOut, embedder: MeanPooling, seed: int
) -> NoveltyScale | None:
    from_dev = held.dev and len(held.dev.rows) >= _ENOUGH_DEV
    rows, scores = held.dev if held.dev and from_dev else held.pooled()
    rng = np.random.default_rng(seed)
    chosen = rng.permutation(len(rows))
    if dataset.catch_all is not None:  # Its rows would make strange ones seem usual.
        chosen = chosen[rows.targets[chosen] != dataset.catch_all]
    if len(chosen) < FEWEST or not len(dataset.train):
        return None
    chosen, kept = chosen[:_MOST_HELD], _spread(dataset, rng)
    vectors = input_vectors(embedder, dataset.train.take(kept).inputs + rows.take(chosen).inputs)
    if dataset.kind == "regression" and not vectors.shape[1]:
        return None
    training, asked = np.split(vectors, [len(kept)])
    kept, training = kept[filled := training.any(axis=1)], training[filled]
    grouping = _Microaggregation(training)
    centroids = grouping.centroids(np.ones(len(kept), bool))
    nearest = nearest_cosines(asked, centroids)
    if not from_dev and (ids := held.folds.rows.ids) is not None:
        # As in cross-validation, a row meets centroids made without it, its copies and its group.
        units = units_of(dataset.train, dataset.groups)
        count = np.clip(_REGROUPED // (len(kept) + 1), FOLDS, _MOST_FOLDS)
        parts = (rng.permutation(units.max() + 1) % count)[units]
        folded = np.flatnonzero(chosen < len(ids))
        for part in np.unique(asked_parts := parts[ids[chosen[folded]]]):
            some, others = folded[asked_parts == part], parts[kept] != part
            nearest[some] = nearest_cosines(asked[some], grouping.centroids(others))
    return NoveltyScale.fit(dataset.kind, centroids, nearest, scores[chosen])


def _spread(dataset: Dataset, rng: np.random.Generator) -> Array:
    """Sample a class by the root of its size, so that a rare one does not look novel.

    Copies are sampled once, or they would make a centroid of one row.
    """
    rows, chances = dataset.train.distinct, np.ones(len(dataset.train))
    if dataset.kind in ("single-label", "ordinal"):
        chances = dataset.label_counts()[dataset.train.targets] ** -0.5
    return rows[np.argsort(rng.exponential(1 / chances[rows]), kind="stable")[:_MOST_KEPT]]


class _Microaggregation:
    """Groups each row with its nearest that are still free, the loneliest row first.

    Groups do not overlap, since the means of overlapping ones can be solved for the rows.
    """

    def __init__(self, vectors: Array) -> None:
        self._vectors, self._cosines = vectors, vectors @ vectors.T
        count = min(2 * ROWS_A_CENTROID, len(vectors))
        self._near = np.argpartition(self._cosines, -count, axis=1)[:, -count:]

    def centroids(self, marked: Array) -> Array:
        free, sums, size = np.flatnonzero(marked), [], ROWS_A_CENTROID
        if len(free) < size:
            return np.zeros((1, self._vectors.shape[1]), np.int8)
        near = np.take_along_axis(self._cosines, self._near, axis=1) * marked[self._near]
        free = free[np.argsort(np.sort(near[free])[:, -size:].sum(axis=1), kind="stable")]
        while len(free) >= 2 * size:
            members = np.argpartition(-self._cosines[free[0], free], size)[:size]
            sums.append(self._vectors[free[members]].sum(axis=0))
            free = np.delete(free, members)
        return rounded(unit_rows(np.array([*sums, self._vectors[free].sum(axis=0)])))
