"""Fitting the probability that an input fits none of a task's labels."""

import numpy as np
from threadpoolctl import threadpool_limits

from manyhead.arrays import Array
from manyhead.logistic import Logistic
from manyhead.model.family import Scored
from manyhead.model.head import Head, OutOfScope, leads_of, surprisals_of
from manyhead.model.novelty import Novelty

# Without rows that are out of scope, the odds are even where about one held-out row in twenty
# looks as strange. These weigh the lead in its deviations, and the surprisal.
_STRANGE = 0.05
_ALONE, _WITH_NOVELTY = (2.5, 0.0, 0.0), (0.5, 1.5, 0.5)  # The third is a bias.
_SIGN_SPREAD, _LABEL_SPREAD, _VECTOR_SPREAD = 3.0, 1.5, 2.0  # Of the prior on the fitted weights.
_FOLDS = 10
_FEWEST = 5  # Rows out of scope, from which they are learned.


def is_outside(head: Head, gold: Array) -> Array:
    """Mark the rows of the catch-all, and those of labels that the task lacks."""
    if gold.ndim == 2:
        return np.count_nonzero(gold[:, head.width :], axis=1) > 0
    return (gold >= head.width) | (gold == head.catch_all)


def is_scored(head: Head, held: Scored) -> Array:
    """Mark the rows that the scores answer for: all in scope, and a catch-all's that they find."""
    inside = ~is_outside(head, gold := held.rows.targets)
    return inside | (held.scores.argmax(axis=1) == gold) if head.exclusive else inside


def with_out_of_scope(
    head: Head, held: Scored, novelty: Novelty | None, trusted: bool
) -> tuple[Head, Array]:
    """Return the head, and the rows' probabilities from fits that did not see them.

    Only `trusted` rows show how much of what will come is out of scope.
    """
    head, scores = head.model_copy(update={"out_of_scope": None}), held.scores
    outside = is_outside(head, held.rows.targets)
    learns = trusted and head.kind != "multi-label" and outside.sum() >= _FEWEST
    if outside.all() or not (learns or head.catch_all is not None):
        return head, head.probabilities(scores)
    leads = leads_of(head.logits(scores))
    if learns:
        with threadpool_limits(1, "blas"):  # So that the fit does not depend on the cores.
            *by_fold, scope = _fitted(scores, leads, novelty, outside)
    else:
        by_fold = [scope := _assumed(head.width, leads[~outside], bool(novelty))]
    probabilities, folds = np.empty(scores.shape), _folds(len(scores)) % len(by_fold)
    for fold, own in enumerate(by_fold):
        some, trial = folds == fold, head.model_copy(update={"out_of_scope": own})
        offsets = own.offsets(*novelty.take(some)) if novelty else None
        probabilities[some] = trial.probabilities(scores[some], offsets)
    return head.model_copy(update={"out_of_scope": scope}), probabilities


def _assumed(width: int, leads: Array, with_novelty: bool) -> OutOfScope:
    lead, novelty, bias = _WITH_NOVELTY if with_novelty else _ALONE
    lead /= -max(leads.std(), 1e-3)
    bias -= lead * np.quantile(leads, _STRANGE) + novelty * surprisals_of(1 - _STRANGE)
    return OutOfScope(biases=(bias,) * width, lead=lead, novelty=novelty)


def _folds(rows: int) -> Array:
    return np.random.default_rng(0).permutation(rows) % _FOLDS


def _fitted(
    scores: Array, leads: Array, novelty: Novelty | None, outside: Array
) -> list[OutOfScope]:
    """Return a logistic regression without each fold, and last one on all rows.

    Strange inputs have their favourite subjects and labels, hence the vectors and the biases.
    """
    likeliest, which = np.unique(scores.argmax(axis=1), return_inverse=True)
    signs = np.column_stack([leads, surprisals_of(novelty.values) if novelty else 0 * leads])
    marks, vectors = (
        which[:, None] == np.arange(len(likeliest)),
        novelty.vectors if novelty else scores[:, :0],
    )
    spreads = np.repeat([0, _LABEL_SPREAD, _VECTOR_SPREAD], [2, len(likeliest), vectors.shape[1]])
    spreads[:2] = _SIGN_SPREAD * signs.any(axis=0) / signs.std(axis=0).clip(1e-3)
    fit = Logistic(np.hstack([signs, marks, vectors]) * spreads, outside[:, None], "sigmoid")
    scopes = []
    for solved in fit.solve(_folds(len(scores)) != np.arange(_FOLDS + 1)[:, None], 1.0):
        matrix, bias = fit.plain(solved)
        (lead, weight), own, direction = np.split(matrix[:, 0] * spreads, [2, 2 + len(likeliest)])
        biases = bias + np.bincount(likeliest, own, scores.shape[1])
        scopes.append(
            OutOfScope(biases=(*biases,), lead=lead, novelty=weight, direction=(*direction,))
        )
    return scopes
