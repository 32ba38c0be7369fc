"""Dual coordinate descent for linear models with a squared loss (Hsieh et al. 2008).

One call serves eight problems over the same rows, one in each lane of a register: the classes of
a task, the folds of its cross-validation, and the settings on trial. A row's features are never
written out. They are

    scale * (the features of its words + its bigrams), its dense vector, and 1 for the bias,

and each is multiplied by the root of its prior variance, which differs from lane to lane. Weights
are kept multiplied by that root too, so a score is a plain sum.
"""

from typing import Any, NamedTuple

import numpy as np

from manyhead.arrays import Array
from manyhead.kernels.jit import helper, kernel
from manyhead.kernels.simd import LANES, larger, load, prefetch, splat, store, total

COPIED = 4 * LANES  # Features are copied so many at a time, so that many more must follow them.
_TINY = 1e-20
_LINE = 2 * LANES  # A sparse feature's weights and then its variances, which fill one cache line.


class Design(NamedTuple):
    """Texts by words times words by features."""

    words: Array
    word_starts: Array
    features: Array
    feature_starts: Array
    bigrams: Array
    bigram_starts: Array
    values: Array  # Each sparse feature's value, wherever it occurs.
    kinds: Array  # And its kind: 1 for characters, 0 for words and bigrams.
    scales: Array
    vectors: Array  # As int8, with a factor each. They are the rows' dense features,
    vector_scales: Array
    by_word: bool  # or else the words', of which a row has the scaled sum,
    centre: Array  # less this.


class State(NamedTuple):
    """Eight problems, on their way to a solution. The arrays have a column for each."""

    targets: Array  # These four have a line for each row,
    costs: Array
    duals: Array
    squares: Array  # (its squared norm, or 0 until that is needed)
    sparse: Array  # For each sparse feature, a line of weights and one of variances.
    dense: Array  # The weights of the dense features.
    bias: Array
    dense_variance: Array
    hinge: bool


class Scratch(NamedTuple):
    vector: Array  # A row's dense features.
    listed: Array  # Has room for the sparse features of any row, and `COPIED` more.
    counts: Array  # Zeros, one for each sparse feature.
    of_words: Array  # A line for each word.


@helper
def _sum(lines: Array, width: int, numbers: Array, first: int, end: int) -> Any:
    even = odd = splat(0)
    for pair in range((end - first) >> 1):
        at = first + 2 * pair
        even = even + load(lines, numbers[np.uint64(at)] * width)
        odd = odd + load(lines, numbers[np.uint64(at + 1)] * width)
    if (end - first) & 1:
        even = even + load(lines, numbers[np.uint64(end - 1)] * width)
    return even + odd


@helper
def _unpack(x: Design, number: int, out: Array) -> None:
    vector, factor = x.vectors[number], x.vector_scales[number]
    for j in range(len(out)):
        out[j] = np.float32(vector[j]) * factor


@helper
def _dense_features(x: Design, row: int, out: Array) -> None:
    if not x.by_word:
        _unpack(x, row, out)
        return
    for j in range(len(out)):
        out[j] = -x.centre[j]
    last = x.word_starts[row + 1] - 1
    for i in range(x.word_starts[row], last + 1, 2):
        first, second = x.words[i], x.words[min(i + 1, last)]
        a, b = x.vectors[first], x.vectors[second]
        of_a = x.scales[row] * x.vector_scales[first]
        of_b = x.scales[row] * x.vector_scales[second] * np.float32(i < last)
        for j in range(len(out)):
            out[j] += np.float32(a[j]) * of_a + np.float32(b[j]) * of_b


@helper
def _dense_score(vector: Array, weights: Array) -> Any:
    a = b = c = d = splat(0)
    for four in range(len(vector) >> 2):
        j = 4 * four
        a = a + splat(vector[np.uint64(j)]) * load(weights, j * LANES)
        b = b + splat(vector[np.uint64(j + 1)]) * load(weights, (j + 1) * LANES)
        c = c + splat(vector[np.uint64(j + 2)]) * load(weights, (j + 2) * LANES)
        d = d + splat(vector[np.uint64(j + 3)]) * load(weights, (j + 3) * LANES)
    return (a + b) + (c + d)


@helper
def _add(out: Array, at: Any, value: Any) -> None:
    store(out, at, load(out, at) + value)


@helper
def _add_dense(s: State, vector: Array, step: Any) -> None:
    scaled = load(s.dense_variance, 0) * step
    for four in range(len(vector) >> 2):
        for j in 4 * four, 4 * four + 1, 4 * four + 2, 4 * four + 3:
            _add(s.dense, j * LANES, splat(vector[np.uint64(j)]) * scaled)


@helper
def _list(x: Design, row: int, out: Array) -> int:
    """List a row's features and return how many, so that later loops have no end to mispredict."""
    count, source, target = 0, x.features.view(np.float32), out.view(np.float32)
    for i in range(x.word_starts[row], x.word_starts[row + 1]):
        word = np.uint32(x.words[np.uint64(i)])
        first, end = x.feature_starts[word], x.feature_starts[word + np.uint32(1)]
        for start in range(first, end, COPIED):
            for at in range(0, COPIED, LANES):
                store(target, count + start - first + at, load(source, start + at))
        count += end - first
    for i in range(x.bigram_starts[row], x.bigram_starts[row + 1]):
        out[np.uint64(count)] = x.bigrams[np.uint64(i)]
        count += 1
    return count


@helper
def _square(x: Design, s: State, row: int, features: Array, scratch: Scratch) -> Any:
    """A feature that `c` words have adds `c²`, which is the sum of the first `c` odd numbers."""
    sparse = dense = splat(0)
    of_words = len(features) - (x.bigram_starts[row + 1] - x.bigram_starts[row])
    for feature in features[:of_words]:
        count = scratch.counts[np.uint32(feature)]
        sparse = sparse + splat(count + 1) * load(s.sparse, feature * _LINE + LANES)
        scratch.counts[np.uint32(feature)] = count + 2
    for feature in features[:of_words]:
        scratch.counts[np.uint32(feature)] = 0
    for feature in features[of_words:]:  # No bigram is listed twice.
        sparse = sparse + load(s.sparse, feature * _LINE + LANES)
    for j in range(0, len(scratch.vector), LANES):
        dense = dense + load(scratch.vector, j) * load(scratch.vector, j)
    dense = splat(total(dense)) * load(s.dense_variance, 0)
    return splat(x.scales[row] ** 2) * sparse + dense + splat(1)


@helper
def _ask_for_vector(x: Design, number: Any) -> None:
    prefetch(x.vector_scales, number)
    for j in range(0, x.vectors.shape[1], 64):
        prefetch(x.vectors, np.int64(number) * x.vectors.shape[1] + j)


@helper
def _ask_ahead(x: Design, s: State, order: Array, turn: int) -> None:
    """Rows come in a random order, so ask for their memory in steps, before their turn."""
    last = len(order) - 1
    near, middle = order[min(turn + 1, last)], order[min(turn + 2, last)]
    far = order[min(turn + 3, last)]
    prefetch(x.word_starts, far)
    prefetch(x.bigram_starts, far)
    for end in range(2):
        prefetch(x.words, x.word_starts[middle + end])
        prefetch(x.bigrams, x.bigram_starts[middle + end])
    for i in range(x.word_starts[near], x.word_starts[near + 1]):
        word = np.uint32(x.words[np.uint64(i)])
        prefetch(x.features, x.feature_starts[word])
        prefetch(x.features, x.feature_starts[word] + 16)
        if x.by_word:
            _ask_for_vector(x, word)
    if not x.by_word:
        _ask_for_vector(x, near)
    for i in range(x.bigram_starts[near], x.bigram_starts[near + 1]):
        prefetch(s.sparse, x.bigrams[np.uint64(i)] * _LINE)
    prefetch(x.scales, near)
    for array in (s.targets, s.costs, s.duals, s.squares):
        prefetch(array, near * LANES)


@helper
def _bounded(s: State, row: int, change: Any, reach: float) -> Any:
    """With a hinge, a dual keeps its target's sign: it falls by at most `reach` times itself."""
    if not s.hinge:
        return change
    sign = load(s.targets, row * LANES)
    return sign * larger(sign * change, splat(-reach) * sign * load(s.duals, row * LANES))


@helper
def _slope(s: State, row: int, score: Any) -> Any:
    """Return the dual's downhill gradient, times twice the cost."""
    at = row * LANES
    return splat(2) * load(s.costs, at) * (load(s.targets, at) - score) - load(s.duals, at)


@kernel
def sweep(x: Design, s: State, order: Array, averaged: bool, scratch: Scratch) -> None:
    """Minimise along each row of `order` in turn.

    A lane minimises `|w|² / 2 + Σ cost * loss`, with the squared hinge (targets ±1) or the squared
    error as the loss. A cost of zero holds a row out. If `averaged`, the duals end at their mean
    over the sweep, which the weights do not follow.
    """
    for turn, row in enumerate(order):
        _ask_ahead(x, s, order, turn)
        _dense_features(x, row, scratch.vector)
        features, at = scratch.listed[: _list(x, row, scratch.listed)], row * LANES
        sparse, scale = _sum(s.sparse, _LINE, features, 0, len(features)), splat(x.scales[row])
        score = scale * sparse + _dense_score(scratch.vector, s.dense) + load(s.bias, 0)
        slope = _slope(s, row, score)
        moves = _bounded(s, row, slope, 1)
        if total(moves * moves) == 0:
            continue
        if s.squares[row, 0] == 0:
            store(s.squares, at, _square(x, s, row, features, scratch))
        curvature = splat(2) * load(s.costs, at) * load(s.squares, at) + splat(1)
        step = _bounded(s, row, slope / curvature, 1)
        _add(s.duals, at, step * splat(1 - averaged * turn / len(order)))
        scaled = scale * step
        for feature in features:
            _add(s.sparse, feature * _LINE, load(s.sparse, feature * _LINE + LANES) * scaled)
        _add_dense(s, scratch.vector, step)
        _add(s.bias, 0, step)


@helper
def _ask_for_bigrams(x: Design, s: State, row: int) -> None:
    row = min(row, len(x.scales) - 1)
    for i in range(x.bigram_starts[row], x.bigram_starts[row + 1]):
        prefetch(s.sparse, x.bigrams[np.uint64(i)] * _LINE)


@kernel
def score_rows(x: Design, s: State, scratch: Scratch, out: Array) -> None:
    """Score each word once, and then every row. That costs a fraction of a sweep."""
    of_words, vector, bias = scratch.of_words, scratch.vector, load(s.bias, 0)
    if x.by_word:
        bias = bias - _dense_score(x.centre, s.dense)
    for word in range(len(of_words)):
        score = _sum(
            s.sparse, _LINE, x.features, x.feature_starts[word], x.feature_starts[word + 1]
        )
        if x.by_word:
            _unpack(x, word, vector)
            score = score + _dense_score(vector, s.dense)
        store(of_words, word * LANES, score)
    for row in range(len(out)):
        _ask_for_bigrams(x, s, row + 2)
        words = _sum(of_words, LANES, x.words, x.word_starts[row], x.word_starts[row + 1])
        bigrams = _sum(s.sparse, _LINE, x.bigrams, x.bigram_starts[row], x.bigram_starts[row + 1])
        score = splat(x.scales[row]) * (words + bigrams) + bias
        if not x.by_word:
            _unpack(x, row, vector)
            score = score + _dense_score(vector, s.dense)
        store(out, row * LANES, score)


@kernel
def add_rows(
    x: Design, s: State, factors: Array, scales: Array, line: int, scratch: Scratch
) -> None:
    """Add each row's sparse features, times its factors and scale, to a line of `s.sparse`."""
    of_words = scratch.of_words
    for word in range(len(of_words)):
        store(of_words, word * LANES, splat(0))
    for row in range(len(factors)):
        _ask_for_bigrams(x, s, row + 2)
        factor = load(factors, row * LANES) * splat(scales[row])
        for i in range(x.word_starts[row], x.word_starts[row + 1]):
            _add(of_words, x.words[np.uint64(i)] * LANES, factor)
        for i in range(x.bigram_starts[row], x.bigram_starts[row + 1]):
            _add(s.sparse, x.bigrams[np.uint64(i)] * _LINE + line * LANES, factor)
    for word in range(len(of_words)):
        factor = load(of_words, word * LANES)
        for j in range(x.feature_starts[word], x.feature_starts[word + 1]):
            _add(s.sparse, x.features[np.uint64(j)] * _LINE + line * LANES, factor)


@kernel
def finish_weights(x: Design, s: State, scratch: Scratch) -> None:
    """Make weights of the duals, once `add_rows` has added them and the bias is their sum."""
    for at in range(0, len(x.values) * _LINE, _LINE):
        store(s.sparse, at, load(s.sparse, at) * load(s.sparse, at + LANES))
    duals = scratch.of_words if x.by_word else s.duals
    for number in range(len(duals)):
        dual = load(duals, number * LANES)
        if total(dual * dual):
            _unpack(x, number, scratch.vector)
            _add_dense(s, scratch.vector, dual)
    if x.by_word:
        _add_dense(s, x.centre, splat(0) - load(s.bias, 0))


@kernel
def check(s: State, scores: Array, active: Array) -> float:
    """Return the mean square of the dual gradient, and mark the rows that may move."""
    residual = count = 0.0
    for row in range(len(active)):
        twice = splat(2) * load(s.costs, row * LANES) + splat(_TINY)
        gradient = _bounded(s, row, _slope(s, row, load(scores, row * LANES)) / twice, 1e9)
        squares = gradient * gradient
        moving = total(squares / (squares + splat(_TINY)))
        residual, count, active[row] = residual + total(squares), count + moving, moving > 0
    return residual / max(count, 1)


@kernel
def set_variances(x: Design, of_kinds: Array, contrast: Array, s: State) -> None:
    """Give each sparse feature the variance of its kind, times its value squared, times a factor.

    The factor grows with how much commoner the feature is on one side of the problem. For that, its
    weights hold its share of the positive rows, and its variances that of the negative ones. The
    lines of `contrast` are the factor's floor, its range, and what is added to the shares.
    """
    floor, extent, doubt = load(contrast, 0), load(contrast, LANES), load(contrast, 2 * LANES)
    for feature in range(len(x.values)):
        at = feature * _LINE
        a, b = load(s.sparse, at), load(s.sparse, at + LANES)
        lean = (a - b) / (a + b + doubt)
        variance = load(of_kinds, x.kinds[feature] * LANES) * splat(x.values[feature] ** 2)
        store(s.sparse, at + LANES, variance * (floor + extent * lean * lean))
        store(s.sparse, at, splat(0))
