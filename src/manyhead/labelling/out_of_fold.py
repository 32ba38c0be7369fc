"""Scores for every training row, from models and neighbours that do not know its label."""

from dataclasses import replace

import numpy as np

from manyhead.arrays import Array, unit_rows
from manyhead.data.dataset import Dataset
from manyhead.data.folds import FOLDS, dealt, strata_of, units_of
from manyhead.embeddings.mean_pooling import MeanPooling
from manyhead.errors import DataError
from manyhead.model.calibration import fit_head
from manyhead.model.evaluation.results import Evaluation
from manyhead.model.family import HeldOut, Scored
from manyhead.model.job import Job
from manyhead.model.novelty import input_vectors
from manyhead.progress import Report
from manyhead.training.pipeline import fit_and_calibrate

_CLOSENESS = 7.0  # A vote grows by a factor of e with each seventh of cosine.
_MOST_VOTERS, _BLOCK = 20_000, 512
_NO_ABSTAINING = dict.fromkeys(("min_confidence", "min_precision", "max_novelty", "catch_all"))


def out_of_fold(job: Job, dataset: Dataset, report: Report) -> Evaluation:
    """Unlike training, this also holds out the only row of a label, which may be a slip."""
    rows, rng = dataset.train, np.random.default_rng(job.seed)
    units = units_of(rows, dataset.groups) if len(rows) else np.zeros(0, int)
    if len(np.unique(units)) < FOLDS:
        raise DataError(
            f"Task {dataset.name!r} has under {FOLDS} different inputs or groups, so none can be "
            "checked against the others. Label more rows."
        )
    folds = dealt(units, strata_of(dataset), FOLDS, rng)
    options = dataset.options.model_copy(update=_NO_ABSTAINING)
    dataset = replace(dataset, dev=None, times=None, folds=folds, options=options)
    trained = fit_and_calibrate(job.quick([dataset]), report)
    head, (held, scores) = trained.model.heads[dataset.name], trained.held[dataset.name].folds
    scores = scores[np.argsort(np.asarray(held.ids))]
    if dataset.kind in ("single-label", "ordinal") and not dataset.pair and job.table.dimensions:
        vectors = input_vectors(MeanPooling(job.table), rows.inputs)
        scores = scores * head.sharpness + _votes(dataset, vectors, units, rng)
        head = fit_head(dataset, HeldOut(Scored(rows, scores), None))
    return Evaluation(head, rows, scores, dataset.source)


def _votes(dataset: Dataset, vectors: Array, units: Array, rng: np.random.Generator) -> Array:
    """Return the log of each label's votes from the other rows, where near ones count for more.

    One wrong label can mislead a linear model about a rare word, but hardly moves such a vote.
    """
    from scipy.sparse import csr_array

    vectors, targets = unit_rows(vectors - vectors.mean(axis=0)), dataset.train.targets
    voters = rng.permutation(len(targets))[:_MOST_VOTERS]
    theirs, count = _CLOSENESS * vectors[voters], len(voters)
    ballots = csr_array(
        (np.ones(count, np.float32), (targets[voters], np.arange(count))), (dataset.width, count)
    )
    blocks = []
    for rows in (slice(first, first + _BLOCK) for first in range(0, len(targets), _BLOCK)):
        weights = np.exp(theirs @ vectors[rows].T)
        weights[units[voters, None] == units[rows]] = 0
        blocks.append((ballots @ weights).T)
    return np.log(np.concatenate(blocks) + 1)  # As if each label had one more, unrelated row.
