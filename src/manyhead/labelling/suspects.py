"""Ranking the labels that a model disagrees with."""

import numpy as np

from manyhead.arrays import Array
from manyhead.model.evaluation.results import Evaluation


def ranked_suspects(evaluated: Evaluation) -> tuple[Array, Array]:
    """Return the rows whose label is not the prediction, the most suspect first, and their scores.

    A score is one minus the label's probability; of several labels, that of the least likely
    choice. A regression's is the share of errors that would be smaller, if they were normal.
    """
    from scipy.special import erf

    head, gold = evaluated.head, evaluated.rows.targets
    if head.kind == "regression":
        errors = np.abs(gold - evaluated.decided)
        scores, doubts = erf(errors / max(np.sqrt(2 * np.mean(errors**2)), 1e-300)), errors
    else:
        unknown = [(0, 0), (0, len(evaluated.unknown))]
        probabilities = np.pad(head.probabilities(evaluated.scores), unknown)
        if head.kind == "multi-label":
            given = np.where(gold, probabilities, 1 - probabilities).min(axis=1)
        else:
            given = probabilities[np.arange(len(gold)), gold]
        scores, doubts = 1 - given, -given  # Near 1, a score has too few digits to sort by.
    wrong = np.flatnonzero(~evaluated.right)
    rows = wrong[np.argsort(-doubts[wrong], kind="stable")]
    return rows, scores[rows]
