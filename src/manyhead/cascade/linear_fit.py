"""A linear head on a frozen encoder's vectors: logistic or ridge regression, without PyTorch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from manyhead.arrays import Array
from manyhead.fast.objective import Objective

_COSTS = 1.0, 4.0, 16.0, 64.0, 256.0  # Inverse strengths of the penalty, for rows of length one.
_ENOUGH = 1000  # Held-out rows to choose among those.
_CURVATURE = 0.15  # About p(1 - p), for scaling the search.


class Prior(NamedTuple):
    """What is known besides the rows."""

    matrix: Array = np.zeros(1, np.float32)  # The penalty draws the head to this.
    weights: Array = np.ones(1, np.float32)  # Of each row.


class _Problem:
    def __init__(self, features: Array, targets: Array, objective: Objective, prior: Prior) -> None:
        # Centring and rotating leave the features uncorrelated, so L-BFGS needs few steps.
        self._centre = features.mean(axis=0)
        centred = features - self._centre
        squares, axes = np.linalg.eigh((centred.T @ centred).astype(np.float64))
        squares, axes = squares[-len(centred) :].clip(0), axes[:, -len(centred) :]
        norm = max(squares.sum() / len(centred), 1e-12)
        self._axes = (axes / np.sqrt(norm)).astype(np.float32)
        self._rows = np.column_stack([centred @ self._axes, np.ones(len(centred), np.float32)])
        self._squares = np.append(squares / norm, len(centred))
        self._wanted = objective.wanted(targets).astype(np.float32)
        self._weights, self._objective = objective.row_weights(targets) * prior.weights, objective
        self._prior = np.broadcast_to(prior.matrix, (features.shape[1], objective.width))
        self._offsets = features @ self._prior
        self.start = np.zeros((len(self._squares), objective.width))

    def solve(self, without: Array, cost: float, start: Array) -> Array:
        from scipy.optimize import minimize

        weights, penalty = self._weights.copy(), np.full((len(start), 1), 1 / cost)
        weights[without], penalty[-1] = 0, 0.1
        curvature = _CURVATURE / (self._objective.width / 2 if self._objective.exclusive else 1)
        scale = (curvature * self._squares[:, None] + penalty) ** -0.5

        def loss(point: Array) -> tuple[float, Array]:
            matrix = point.reshape(start.shape) * scale
            losses, errors = self._losses(slice(None), matrix)
            gradient = self._rows.T @ (errors * weights[:, None]) + penalty * matrix
            value = (losses * weights).sum(dtype=np.float64) + (penalty * matrix**2).sum() / 2
            return value, (gradient * scale).ravel()

        options = {"maxiter": 100, "ftol": 1e-5}
        point = minimize(
            loss, (start / scale).ravel(), jac=True, method="L-BFGS-B", options=options
        )
        return point.x.reshape(start.shape) * scale

    def logits(self, rows: Array | slice, matrix: Array) -> Array:
        return self._rows[rows] @ matrix.astype(np.float32) + self._offsets[rows]

    def loss(self, rows: Array, matrix: Array) -> float:
        return float(self._losses(rows, matrix)[0] @ self._weights[rows])

    def head(self, matrix: Array) -> tuple[Array, Array]:
        plain = self._axes @ matrix[:-1].astype(np.float32)
        return plain + self._prior, matrix[-1] - self._centre @ plain

    def _losses(self, rows: Array | slice, matrix: Array) -> tuple[Array, Array]:
        logits, wanted = self.logits(rows, matrix), self._wanted[rows]
        expected, partitions = self._objective.respond(logits)
        return partitions - np.einsum("ij,ij->i", logits, wanted), expected - wanted


def fit_linear(
    features: Array,
    targets: Array,
    objective: Objective,
    folds: Sequence[Array],
    prior: Prior | None = None,
) -> tuple[Array, Array, Array]:
    """Return the matrix and bias from all rows, and the out-of-fold logits of the folds' rows."""
    problem = _Problem(features, targets, objective, prior or Prior())
    choosing = folds[: 1 + int(np.searchsorted(np.cumsum([*map(len, folds)]), _ENOUGH))]
    cost, lowest, solved = _COSTS[1], np.inf, [problem.start] * len(choosing)
    for trial in _COSTS if choosing else ():
        found = [problem.solve(f, trial, start) for f, start in zip(choosing, solved, strict=True)]
        if (loss := sum(map(problem.loss, choosing, found))) >= lowest:
            break
        cost, lowest, solved = trial, loss, found
    solved += [problem.solve(fold, cost, problem.start) for fold in folds[len(choosing) :]]
    logits = np.zeros((len(features), objective.width), np.float32)
    for fold, matrix in zip(folds, solved, strict=True):
        logits[fold] = problem.logits(fold, matrix)
    final = problem.solve(np.zeros(0, int), cost, solved[0] if solved else problem.start)
    return *problem.head(final), logits


def losses(objective: Objective, logits: Array, targets: Array) -> Array:
    """Return each row's loss, up to a constant."""
    return objective.respond(logits)[1] - (logits * objective.wanted(targets)).sum(axis=1)
