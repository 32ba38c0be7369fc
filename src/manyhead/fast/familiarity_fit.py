"""Choosing the training rows and held-out rows by which a task's novelty is measured."""

import numpy as np

from manyhead.arrays import Array
from manyhead.data.dataset import Dataset
from manyhead.data.folds import numbered
from manyhead.embeddings.mean_pooling import MeanPooling
from manyhead.model.familiarity import FEWEST, Familiarity
from manyhead.model.family import HeldOut
from manyhead.model.input_vectors import input_vectors
from manyhead.progress import log

_MOST_KEPT, _MOST_HELD = 2048, 1000
_ENOUGH_DEV = 200  # Then dev alone shows what new rows are like.
_NEAR, _MANY = 0.9, 0.5  # A cosine, and a share of the held-out rows.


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
    if dataset.options.max_novelty is not None and not from_dev:
        share = ((asked @ training.T >= _NEAR) & ~own).any(axis=1).mean()
        if share > _MANY:  # Only the user knows whether new inputs will nearly repeat them too.
            log.warning(
                f"Task {dataset.name!r}: {share:.0%} of the rows nearly repeat another, so an "
                "input that does not will look novel. Remove copies with manyhead dedupe, or give "
                f"a dev split of {_ENOUGH_DEV} rows."
            )
    return Familiarity.fit(dataset.kind, training, asked, scores[chosen], own)


def _spread(dataset: Dataset, rng: np.random.Generator) -> Array:
    """Sample a class by the root of its size, so that a rare one does not look novel."""
    chances = np.ones(len(dataset.train))
    if dataset.kind in ("single-label", "ordinal"):
        chances = dataset.label_counts()[dataset.train.targets] ** -0.5
    return np.argsort(rng.exponential(1 / chances), kind="stable")[:_MOST_KEPT]
