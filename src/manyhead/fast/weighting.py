"""How much each kind of feature counts in a task on single texts, and choosing that."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from manyhead.arrays import Array
from manyhead.fast.objective import BALANCE, Objective
from manyhead.fast.stacker import as_logits


class Weighting(NamedTuple):
    """What a task keeps unless its rows show better. The weights multiply prior variances."""

    vector_weight: float = 1.0
    word_weight: float = 1.0
    character_weight: float = 1.0
    naive_bayes: bool = False
    cost: float = 0.6

    @property
    def contrast(self) -> tuple[float, float, float]:
        """The variance's factor for a feature that says nothing, what a perfect one adds to that,
        and the rows by which a feature's counts are smoothed.
        """
        return (0.3, 5.0, 12.0) if self.naive_bayes else (1.0, 0.0, 12.0)


# Each step tries these changes side by side, and is repeated up to so many times while one wins.
_STEPS: Sequence[tuple[int, Mapping[str, Sequence[Any]]]] = (
    (3, {"vector_weight": [1 / 4]}),
    (1, {"naive_bayes": [True]}),
    (1, {"vector_weight": [4]}),
    (1, {"cost": [1 / 4, 4], "word_weight": [1 / 4, 4], "character_weight": [1 / 4, 4]}),
)
FEWEST = 100  # Held-out rows.
# The standard errors by which a change must win, with under and over so many held-out rows.
_CLEAR, _FAIRLY_CLEAR, _MANY = 1.0, 0.3, 1000
_NEWTON_STEPS = 6

# Given the best so far and some others, returns each other's loss on each held-out row.
Trial = Callable[[Weighting, Sequence[Weighting]], Sequence[Array]]


def choose(trial: Trial, given: Mapping[str, Any], most: int) -> Weighting:
    """Change one value at a time, except those given. No step begins that would pass `most`."""
    best = Weighting(**given)
    losses = {best: trial(best, [best])[0]}
    for repeats, changes in _STEPS:
        for _ in range(repeats):
            changed = (
                best._replace(**{name: by if by is True else getattr(best, name) * by})
                for name in changes
                if name not in given
                for by in changes[name]
            )
            new = [one for one in changed if one not in losses]
            if not new or len(losses) + len(new) > most:
                break
            losses.update(zip(new, trial(best, new), strict=True))
            winners = [one for one in new if _clearly_lower(losses[one], losses[best])]
            if not winners:
                break
            best = min(winners, key=lambda one: losses[one].sum())
    return best


def _clearly_lower(losses: Array, others: Array) -> bool:
    gains = others - losses
    needed = _CLEAR if len(gains) < _MANY else _FAIRLY_CLEAR
    return bool(gains.mean() > needed * gains.std() / np.sqrt(len(gains)))


def calibrated_losses(scores: Array, targets: Array, weights: Array, objective: Objective) -> Array:
    """Return each row's weighted loss under the best gain and biases, which the stacker will find.

    A weighting also changes the scores' scale, and that is neither good nor bad.
    """
    weights = (weights * objective.row_weights(targets, BALANCE))[:, None]
    scores = as_logits(scores, objective.width)
    wanted = objective.wanted(targets).astype(np.float32)
    scores = scores - weights.T @ scores / weights.sum()
    if objective.kind == "regression":
        wanted -= weights.T @ wanted / weights.sum()
        gain = max((weights * scores * wanted).sum(), 0) / ((weights * scores**2).sum() + 1e-9)
        return (weights * (gain * scores - wanted) ** 2)[:, 0]

    def log_odds(shares: Array) -> Array:
        counts = weights.T @ shares + 1
        return np.log(counts if objective.exclusive else counts / (weights.sum() + 2 - counts))

    gain, bias = np.full(1, 2, np.float32), (truth := log_odds(wanted))
    for _ in range(_NEWTON_STEPS):
        expected, _ = objective.respond(gain * scores + bias)
        mean = expected * scores
        slope, curvature = weights.T @ (wanted * scores - mean), weights.T @ (mean * scores)
        if objective.exclusive:
            slope, curvature = slope.sum(), curvature.sum() - weights.T @ mean.sum(axis=1) ** 2
        else:  # Each label will have a threshold of its own, so here it gets its own gain.
            curvature -= weights.T @ mean**2
        gain = np.clip(gain + slope / (curvature + 1), gain / 2, gain * 2)
        bias = bias + truth - log_odds(objective.respond(gain * scores + bias)[0])
    logits = gain * scores + bias
    return weights[:, 0] * (objective.respond(logits)[1] - (logits * wanted).sum(axis=1))
