"""Choosing the training rows and held-out rows by which a task's novelty is measured."""

import numpy as np

from manyhead.arrays import Array
from manyhead.data.dataset import Dataset
from manyhead.data.folds import numbered
from manyhead.embeddings.mean_pooling import MeanPooling
from manyhead.model.familiarity import FEWEST, Familiarity
from manyhead.model.family import HeldOut
from manyhead.model.input_vectors import input_vectors

_MOST_KEPT, _MOST_HELD = 2048, 1000
_ENOUGH_DEV = 200  # Then dev alone shows what new rows are like.


def fit_familiarity(
    dataset: Dataset, held: HeldOut, embedder: MeanPooling, seed: int
) -> Familiarity | None:
    from_dev = held.dev and len(held.dev.rows) >= _ENOUGH_DEV
    rows, scores = held.dev if held.dev and from_dev else held.pooled()
    if len(rows) < FEWEST or not len(dataset.train):
        return None
    rng = np.random.default_rng(seed)
    chosen, kept = rng.permutation(len(rows))[:_MOST_HELD], _spread(dataset, rng)
    rows = rows.take(chosen)
    vectors = input_vectors(embedder, dataset.train.take(kept).inputs + rows.inputs)
    if dataset.kind == "regression" and not vectors.shape[1]:
        return None
    # As in cross-validation, a row is not compared with its repeats, or with its own group.
    own = rows.digests[:, None] == dataset.train.digests[kept]
    if dataset.groups and not from_dev and (ids := held.folds.rows.ids) is not None:
        groups, folded = numbered(dataset.groups), chosen < len(ids)
        own[folded] |= groups[ids[chosen[folded]], None] == groups[kept]
    training, asked = np.split(vectors, [len(kept)])
    return Familiarity.fit(dataset.kind, training, asked, scores[chosen], own)


def _spread(dataset: Dataset, rng: np.random.Generator) -> Array:
    """Sample a class by the root of its size, so that a rare one does not look novel."""
    chances = np.ones(len(dataset.train))
    if dataset.kind in ("single-label", "ordinal"):
        chances = dataset.label_counts()[dataset.train.targets] ** -0.5
    return np.argsort(rng.exponential(1 / chances), kind="stable")[:_MOST_KEPT]
