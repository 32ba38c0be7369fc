"""SentEval's regressor for scores from 1 to 5: a softmax over them, fitted by squared error.

It has no penalty and is held back only by stopping early, so its optimizer is part of the protocol.
"""

import numpy as np

from manyhead.arrays import Array
from manyhead.metrics import value_scores

_LEVELS = np.arange(1, 6, dtype=np.float32)
_BATCH, _RATE = 64, 1e-3
_EPOCHS_BETWEEN_CHECKS, _MOST_CHECKS, _MISSES = 50, 21, 4


def soft_labels(scores: Array) -> Array:
    """Split each score between its two neighbouring levels. Under 1, some of it is lost."""
    return np.maximum(1 - np.abs(scores[:, None] - _LEVELS), 0).astype(np.float32)


def predicted(features: Array, scores: Array, train: Array, dev: Array, seed: int) -> Array:
    """Return the expected score of every row, from the weights that did best on `dev`."""
    rng, bound = np.random.default_rng(seed), features.shape[1] ** -0.5
    rows = np.column_stack([features, np.ones(len(features), np.float32)])
    weights = rng.uniform(-bound, bound, (len(_LEVELS), rows.shape[1])).astype(np.float32)
    wanted, adam = soft_labels(scores), _Adam(weights)
    best, best_weights, misses = -np.inf, weights, 0
    for _ in range(_MOST_CHECKS):
        for _ in range(_EPOCHS_BETWEEN_CHECKS):
            order = rng.permutation(train)
            for first in range(0, len(order), _BATCH):
                some = order[first : first + _BATCH]
                adam.step(_gradient(weights, rows[some], wanted[some]))
        pearson = value_scores(scores[dev], _LEVELS @ _softmax(weights, rows[dev]))["pearson"]
        if pearson > best:
            best, best_weights = pearson, weights.copy()
        elif (misses := misses + 1) == _MISSES:
            break
    return (_LEVELS @ _softmax(best_weights, rows)).astype(np.float64)


def _softmax(weights: Array, rows: Array) -> Array:
    logits = weights @ rows.T
    powers = np.exp(np.maximum(logits - logits.max(axis=0), -30))
    return powers / powers.sum(axis=0)


def _gradient(weights: Array, rows: Array, wanted: Array) -> Array:
    """Of the squared error, but for a constant factor that Adam ignores."""
    chances = _softmax(weights, rows)
    pulls = (chances - wanted.T) * chances
    return (pulls - chances * pulls.sum(axis=0)) @ rows


class _Adam:
    def __init__(self, weights: Array) -> None:
        self._weights, self._steps = weights, 0
        self._mean, self._square = np.zeros_like(weights), np.zeros_like(weights)

    def step(self, gradient: Array) -> None:
        self._steps += 1
        self._mean += 0.1 * (gradient - self._mean)
        self._square += 0.001 * (gradient * gradient - self._square)
        rate = _RATE * (1 - 0.999**self._steps) ** 0.5 / (1 - 0.9**self._steps)
        self._weights -= rate * self._mean / (np.sqrt(self._square) + 1e-8)
