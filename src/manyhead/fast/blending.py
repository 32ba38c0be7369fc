"""Blending several SVMs and the centroids' scores into one head, as held-out rows suggest.

Each is a sum over words, and so is the blend.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from manyhead.arrays import Array
from manyhead.data.dataset import Examples
from manyhead.data.folds import FOLDS
from manyhead.fast.centroids import Centroids
from manyhead.fast.linear_head import LinearHead
from manyhead.fast.objective import Objective
from manyhead.fast.stacker import as_logits
from manyhead.fast.stacking import StackerFit
from manyhead.fast.weighting import FEWEST, Weighting
from manyhead.kernels.hashing import KeyIndex
from manyhead.parallel import thread_map


class _Selective(Weighting):
    """It heeds little but the features that lean to a label, which pays only in a blend."""

    contrast = 0.1, 8.0, 5.0


# All features together, words and bigrams alone, and character n-grams alone.
WEIGHTINGS = Weighting(2, cost=2), _Selective(0, 2, 0, True, 0.4), _Selective(0, 0, 1.5, True, 0.4)

_SVM_GAIN = 1.2  # Of all SVMs together, against that of one.
# The usual spread of the discriminant's logits, times the fourth root of the number of labels, and
# that of the likeness.
_SPREADS = 0.17, 0.13
_LOOSENESS = 2.0  # Of the prior on the gains, against a stacker's.
_MIXING, _MOST_MIXED = 0.15, 12  # The prior's width on the mixing matrix; the most scores mixed.


def blended(
    heads: Sequence[LinearHead],
    scores: Sequence[Array],
    centroids: Centroids | None,
    held_out: list[Array],
    train: Examples,
    objective: Objective,
) -> tuple[LinearHead, Array]:
    """Return one head, and its scores for the sets of `held_out`. `scores` are those of `heads`.

    The SVMs' shares add up to one, which leaves the scale to the stacker.
    """
    rows, count = train.take(np.concatenate(held_out)), len(heads)
    parts, usual = [*scores], [_SVM_GAIN * objective.margin_gain / count] * count
    if centroids:
        *by_set, own = thread_map(centroids.fit, [*held_out, np.zeros(0, np.int64)])
        others = np.hstack([*map(centroids.scores, by_set, held_out)])
        centres = _centres(others, rows.targets, objective)
        parts += [*others - centres[:, None]]
        spreads = np.multiply(_SPREADS, [objective.width**0.25, 1])
        usual += [*spreads / [_spread(part, objective) for part in others]]
    gains = _gains(parts, np.array(usual, np.float32), rows, objective)
    shares = gains / gains[:count].sum()

    head, svms = heads[0], shares[:count]
    dense = np.tensordot(svms, [one.dense for one in heads], 1)
    bias = svms @ [one.bias for one in heads]
    # Converting from float16 takes long with many labels, so a single head is left as it is.
    weights = head.weights if count == 1 else np.tensordot(svms, [h.weights for h in heads], 1)
    if centroids:
        dense += np.tensordot(shares[count:], own.dense, 1)
        bias += shares[count:] @ (own.bias - centres)
        places = KeyIndex.of(head.keys).find(centroids.keys)
        weights[places[places >= 0]] += shares[-1] * own.words[places >= 0]
    blend = np.tensordot(shares, parts, 1)
    if 1 < objective.own_width <= _MOST_MIXED and len(rows) >= FEWEST:
        centre = blend.mean(axis=0)
        matrix, blend = _mixing(blend, float(gains[:count].sum()), rows, objective)
        weights, dense = weights + weights @ matrix, dense + dense @ matrix
        bias += (bias - centre) @ matrix
    weights = weights.astype(np.float16, copy=False)
    return replace(head, weights=weights, dense=dense, bias=bias), blend


def _centres(scores: Array, targets: Array, objective: Objective) -> Array:
    """Return what to take from each kind of the centroids' scores, so that 0 is a toss-up."""
    centres = scores.mean(axis=1)
    if objective.exclusive:
        centres[0] = 0  # The discriminant's own bias sees to that.
        return centres
    leads = ((scores - centres[:, None]) * targets).sum(axis=1)
    return centres + leads / (2 * targets.sum(axis=0, dtype=np.float32).clip(1))


def _spread(scores: Array, objective: Objective) -> float:
    logits = as_logits(scores - scores.mean(axis=0), objective.width)
    return max((logits - logits.mean(axis=1, keepdims=True) * objective.exclusive).std(), 1e-3)


def _gains(parts: Sequence[Array], usual: Array, rows: Examples, objective: Objective) -> Array:
    def prior(point: Array) -> tuple[float, Array]:
        pull = np.append(point[: len(parts)] / _LOOSENESS**2, point[len(parts) :])
        return float(point @ pull) / 2, pull

    logits = [as_logits(part * by, objective.width) for part, by in zip(parts, usual, strict=True)]
    gains = StackerFit(logits, rows.targets, rows.counted, objective, 1).solve(prior=prior)[0]
    return usual * np.array(gains, np.float32)


def _mixing(
    scores: Array, gain: float, rows: Examples, objective: Objective
) -> tuple[Array, Array]:
    """Fit what each centred score adds to each other, as where four stars are near five.

    Return that matrix, and the scores as mixed by fits that did not see their rows.
    """
    logits, centred = as_logits(scores, objective.width), scores - scores.mean(axis=0)
    width = np.float32(_MIXING / max(centred.std(), 1e-3))
    parts, mixed = np.random.default_rng(0).permutation(len(rows)) % FOLDS, scores.copy()
    for part in range(FOLDS + 1):  # The last leaves no row out.
        some = parts != part
        fit = StackerFit([logits[some]], rows.targets[some], rows.counted[some], objective, gain)
        (own,), _, matrix = fit.solve(width * centred[some])
        matrix = objective.own_scores(matrix * (width / own))
        mixed[~some] += centred[~some] @ matrix
    return matrix, mixed
