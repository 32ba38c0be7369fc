"""Dual coordinate descent for linear models with a squared loss (Hsieh et al. 2008).

One call serves eight problems over the same rows, one in each lane of a register: the classes of
a task, and the folds of its cross-validation. A row's features are never written out. They are

    scale * (the features of its words + its bigrams), its dense vector, and 1 for the bias.
"""

from typing import Any, NamedTuple

import numpy as np

from manyhead.arrays import Array
from manyhead.kernels.jit import helper, kernel
from manyhead.kernels.simd import LANES, load, prefetch, splat, store


class Design(NamedTuple):
    """Texts by words times words by features. Weights run: sparse features, dense ones, bias."""

    words: Array
    word_starts: Array
    features: Array
    feature_starts: Array
    bigrams: Array
    bigram_starts: Array
    values: Array  # Each sparse feature's value, wherever it occurs.
    scales: Array
    dense: Array


@helper
def _score(x: Design, row: int, weights: Array) -> Any:
    """Sparse weights are kept multiplied by their feature's value, so a score is a plain sum."""
    for i in range(x.bigram_starts[row], x.bigram_starts[row + 1]):
        prefetch(weights, x.bigrams[i] * LANES)
    sparse = splat(0)
    for i in range(x.word_starts[row], x.word_starts[row + 1]):
        word = splat(0)
        for j in range(x.feature_starts[x.words[i]], x.feature_starts[x.words[i] + 1]):
            word = word + load(weights, x.features[np.uint64(j)] * LANES)
        sparse = sparse + word
    for i in range(x.bigram_starts[row], x.bigram_starts[row + 1]):
        sparse = sparse + load(weights, x.bigrams[i] * LANES)
    a = b = c = d = splat(0)
    at = len(x.values) * LANES
    for j in range(0, x.dense.shape[1], 4):
        a = a + splat(x.dense[row, j]) * load(weights, at)
        b = b + splat(x.dense[row, j + 1]) * load(weights, at + LANES)
        c = c + splat(x.dense[row, j + 2]) * load(weights, at + 2 * LANES)
        d = d + splat(x.dense[row, j + 3]) * load(weights, at + 3 * LANES)
        at += 4 * LANES
    return splat(x.scales[row]) * sparse + (a + b) + (c + d) + load(weights, at)


@helper
def _bump(x: Design, feature: Any, step: Any, weights: Array) -> None:
    value = x.values[np.uint32(feature)]
    store(weights, feature * LANES, load(weights, feature * LANES) + splat(value * value) * step)


@helper
def _update(x: Design, row: int, step: Any, weights: Array) -> None:
    scaled = splat(x.scales[row]) * step
    for i in range(x.word_starts[row], x.word_starts[row + 1]):
        for j in range(x.feature_starts[x.words[i]], x.feature_starts[x.words[i] + 1]):
            _bump(x, x.features[np.uint64(j)], scaled, weights)
    for i in range(x.bigram_starts[row], x.bigram_starts[row + 1]):
        _bump(x, x.bigrams[i], scaled, weights)
    at = len(x.values) * LANES
    for j in range(x.dense.shape[1]):
        store(weights, at, load(weights, at) + splat(x.dense[row, j]) * step)
        at += LANES
    store(weights, at, load(weights, at) + step)


@kernel
def row_squares(x: Design, counts: Array, out: Array) -> None:
    """Find each row's exact squared norm. `counts` is zeros, one for each sparse feature."""
    for row in range(len(out)):
        sparse = 0.0
        for clearing in range(2):
            for i in range(x.word_starts[row], x.word_starts[row + 1]):
                for j in range(x.feature_starts[x.words[i]], x.feature_starts[x.words[i] + 1]):
                    feature = x.features[j]
                    if clearing:
                        sparse += (counts[feature] * x.values[feature]) ** 2
                        counts[feature] = 0
                    else:
                        counts[feature] += 1
        for i in range(x.bigram_starts[row], x.bigram_starts[row + 1]):
            sparse += x.values[x.bigrams[i]] ** 2
        square = 1 + sparse * x.scales[row] ** 2
        for j in range(x.dense.shape[1]):
            square += x.dense[row, j] ** 2
        out[row] = square


@kernel
def sweep(
    x: Design,
    squares: Array,
    order: Array,
    targets: Array,
    costs: Array,
    hinge: bool,
    duals: Array,
    weights: Array,
    slack: Array,
    step: Array,
) -> float:
    """Minimise along each row of `order` in turn; return the summed squares of the gradients.

    A lane minimises `|w|² / 2 + Σ cost * loss`, with the squared hinge (targets ±1) or the squared
    error as the loss. A cost of zero holds a row out. `slack` receives how far beyond the margin
    each row lies in its closest lane, so that the caller can pass over easy rows.
    """
    residual = 0.0
    for row in order:
        store(step, 0, _score(x, row, weights))
        closest = np.inf
        moved = False
        for lane in range(LANES):
            change = 0.0
            if costs[row, lane] > 0:
                ridge = 0.5 / costs[row, lane]
                target, dual = targets[row, lane], duals[row, lane]
                gradient = step[lane] - target + ridge * dual
                change = -gradient / (squares[row] + ridge)
                if hinge and (dual + change) * target < 0:
                    change = -dual
                closest = min(closest, gradient * target if hinge and dual == 0 else 0.0)
                residual += (change * (squares[row] + ridge)) ** 2
                duals[row, lane] = dual + change
                moved |= change != 0
            step[lane] = change
        slack[row] = closest
        if moved:
            _update(x, row, load(step, 0), weights)
    return residual


@kernel
def score_rows(x: Design, rows: Array, weights: Array, out: Array) -> None:
    for i in range(len(rows)):
        store(out, i * LANES, _score(x, rows[i], weights))
