"""A linear head on a frozen encoder's vectors: logistic or ridge regression, without PyTorch."""

from collections.abc import Sequence

import numpy as np

from manyhead.arrays import Array
from manyhead.fast.objective import Objective
from manyhead.fast.task_fit import enough_folds
from manyhead.fast.train import one_blas_thread
from manyhead.logistic import CURVATURE, Logistic, Loss

_COSTS = 1.0, 4.0, 16.0, 64.0, 256.0  # Inverse strengths of the penalty, for rows of length one.
_USUAL_COST = 16.0
_FEWEST, _ENOUGH = 300, 1000  # Held-out rows to choose among those.
_BIAS_PENALTY, _WITH_PRIOR = 0.1, 1.0  # It keeps the bias of a label without rows finite.
_LOSSES: dict[str, Loss] = {"regression": "squared", "multi-label": "sigmoid"}


@one_blas_thread()
def fit_linear(
    features: Array,
    targets: Array,
    objective: Objective,
    folds: Sequence[Array],
    weights: Array | float = 1.0,
    prior: tuple[Array, Array] | None = None,
    blocks: Sequence[int] = (),
) -> tuple[Array, Array, Array]:
    """Return the matrix and bias from all rows, and the out-of-fold logits of the folds' rows.

    `weights` are those of the rows. The penalty draws the result to `prior`, or else to zero.
    The features are cut at the columns `blocks`, and each block gets the same variance.
    """
    parts = np.split(features.var(axis=0), blocks)
    spreads = [np.full(len(part), max(len(parts) * part.sum(), 1e-12) ** 0.5) for part in parts]
    scales = 1 / np.concatenate(spreads).astype(np.float32)
    logistic = Logistic(
        features * scales,
        objective.wanted(targets),
        _LOSSES.get(objective.kind, "softmax"),
        None if prior is None else features @ prior[0] + prior[1],
        _WITH_PRIOR if prior and objective.exclusive else _BIAS_PENALTY,
        CURVATURE / (objective.width / 2 if objective.exclusive else 1),
    )
    weights = objective.row_weights(targets) * weights

    def held_out(some: Sequence[Array], cost: float, start: Array | None) -> tuple[Array, Array]:
        """Return a solution without each of these folds, and the logits for the folds' rows."""
        held = np.array([np.isin(np.arange(len(features)), fold) for fold in some])
        solved = logistic.solve(weights * ~held, cost, start)
        return solved, np.einsum("fkr,fr->rk", logistic.logits(solved), held)

    cost, lowest, solved = _USUAL_COST, np.inf, None
    logits = np.zeros((len(features), objective.width), np.float32)
    few = objective.exclusive and sum(map(len, folds)) < _FEWEST
    if choosing := [] if few else enough_folds(folds, _ENOUGH):
        rows = np.concatenate(choosing)
        for trial in _COSTS:
            tried, scores = held_out(choosing, trial, solved)
            if (loss := objective.losses(scores[rows], targets[rows]) @ weights[rows]) >= lowest:
                break
            cost, lowest, solved, logits = trial, loss, tried, scores
    if others := folds[len(choosing) :]:
        logits += held_out(others, cost, None)[1]
    start = None if solved is None else solved[:1]
    matrix, bias = logistic.plain(logistic.solve(weights[None], cost, start)[0])
    matrix *= scales[:, None]
    return (matrix + prior[0], bias + prior[1], logits) if prior else (matrix, bias, logits)
