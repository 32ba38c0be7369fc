"""Fitting the probability that an input fits none of a task's labels."""

import numpy as np

from manyhead.arrays import Array
from manyhead.data.folds import FOLDS
from manyhead.logistic import Logistic
from manyhead.model.family import Scored
from manyhead.model.head import Head, OutOfScope, leads_of, surprisals_of

# Without rows that are out of scope, the odds are even where about one held-out row in twenty
# looks as strange. These weigh the lead in its deviations, and the surprisal.
_STRANGE = 0.05
_ALONE, _WITH_NOVELTY = (2.5, 0.0, 0.0), (0.5, 1.5, 0.5)  # The third is a bias.
_SIGN_SPREAD, _LABEL_SPREAD = 3.0, 1.5  # Of the prior on the fitted weights.
_FEWEST = 5  # Rows out of scope, from which they are learned.


def is_outside(head: Head, gold: Array) -> Array:
    """Mark the rows of the catch-all, and those of labels that the task lacks."""
    if gold.ndim == 2:
        return gold[:, head.width :].any(axis=1)
    return (gold >= head.width) | (gold == head.catch_all)


def with_out_of_scope(
    head: Head, held: Scored, novelties: Array | None, trusted: bool
) -> tuple[Head, Array]:
    """Return the head, and the rows' probabilities from fits that did not see them.

    Only `trusted` rows show how much of what will come is out of scope.
    """
    head, scores = head.model_copy(update={"out_of_scope": None}), held.scores
    outside = is_outside(head, held.rows.targets)
    learns = trusted and head.kind != "multi-label" and outside.sum() >= _FEWEST
    if outside.all() or not (learns or head.catch_all is not None):
        return head, head.probabilities(scores)
    leads = leads_of(np.multiply(scores, head.sharpness, dtype=np.float64))
    signs = np.column_stack([leads, 0 * leads if novelties is None else surprisals_of(novelties)])

    def head_with(biases: Array, weights: Array) -> Head:
        fit = OutOfScope(biases=tuple(biases.tolist()), lead=weights[0], novelty=weights[1])
        return head.model_copy(update={"out_of_scope": fit})

    if not learns:
        lead, novelty, bias = _ALONE if novelties is None else _WITH_NOVELTY
        weights = np.array([-lead / max(leads[~outside].std(), 1e-3), novelty])
        even = np.array([np.quantile(leads[~outside], _STRANGE), surprisals_of(1 - _STRANGE)])
        head = head_with(np.full(head.width, bias - weights @ even), weights)
        return head, head.probabilities(scores, novelties)

    # Strange inputs drift to some labels more than to others, so each has a bias.
    likeliest, which = np.unique(scores.argmax(axis=1), return_inverse=True)
    scales = np.where(signs.any(axis=0), _SIGN_SPREAD / signs.std(axis=0).clip(1e-3), 0)
    marks = which[:, None] == np.arange(len(likeliest))
    fit = Logistic(np.hstack([signs * scales, _LABEL_SPREAD * marks]), outside[:, None], "sigmoid")
    folds = np.random.default_rng(0).permutation(len(scores)) % FOLDS
    probabilities = np.empty(scores.shape)
    for fold, solved in enumerate(fit.solve(folds != np.arange(FOLDS + 1)[:, None], 1.0)):
        matrix, bias = fit.plain(solved)
        biases = np.full(head.width, bias)
        biases[likeliest] += _LABEL_SPREAD * matrix[2:, 0]
        fitted, some = head_with(biases, matrix[:2, 0] * scales), folds == fold
        of_some = None if novelties is None else novelties[some]
        probabilities[some] = fitted.probabilities(scores[some], of_some)
    return fitted, probabilities  # The last fit left no row out.
