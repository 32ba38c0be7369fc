"""Choosing a task's exits, its thresholds and its default share, on held-out rows.

A few hundred labels would favour some choice by luck. So choices go by the loss that the last
exit's probabilities expect, which varies far less, and an exit has one factor for all shares.
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from manyhead.arrays import Array
from manyhead.cascade.encoder import SharedEncoder
from manyhead.cascade.routing import (
    SHARES,
    confidences,
    joined_head,
    staying,
    sureness,
    threshold,
)
from manyhead.data.dataset import Dataset
from manyhead.metrics import ERRORS
from manyhead.model.family import Scored
from manyhead.model.head import Head

_FEWEST = 100  # With fewer held-out rows, nothing shows that any row can do without the last exit.
_KEPT, _EXPECTED_LOSS = 0.0025, 0.0025
_STEPS = np.round(np.linspace(0, 1, 21), 2).tolist()
_FACTORS = None, 4, 2, 1.4, 1, 0.7, 0.5, 0.35, 0.25, 0.1  # Without one, an exit is left out.
_MOST_ROWS = 2000  # That factors are tried on.


def early_exits(encoder: SharedEncoder, dataset: Dataset, held_out: int) -> list[int]:
    """Return those to try. They need rows of every label, as lower layers make little of names."""
    tried = dataset.labels and held_out >= _FEWEST and not dataset.needs_names
    return encoder.config.sizes.exits if tried else []


class Joined(NamedTuple):
    """The held-out rows' scores at an exit."""

    unseen: Array  # Each by a stacker that was fitted on other rows.
    fitted: Array  # By the saved one, which is a little surer. Thresholds must suit these.


class HeldOutRoutes:
    """The held-out rows at any share."""

    def __init__(
        self,
        head: Head,
        all_fast: Scored,
        held: Scored,
        joined: Sequence[Joined],
        depths: Sequence[float],
        smoothing: float | None = None,
    ) -> None:
        """`joined` has each exit's scores, and `depths` its share of the layers.

        `head`, `held` and `all_fast` are fast's, and the last may have more rows.
        """
        self._head, self._rows = joined_head(head, smoothing), held.rows
        alone, self._depths = staying(head, held.scores, smoothing), np.array(depths)
        self._stages = [alone, *(scores.unseen for scores in joined)]
        self.factors: dict[int, float] = {}  # By the number of each early exit that is kept.
        self.thresholds = SHARES
        if not (head.labels and len(all_fast.rows)):
            return
        self._confidences = [
            confidences(self._head, s) for s in (alone, *(j.fitted for j in joined))
        ]
        self._losses = np.array([*map(self._expected_losses, self._stages)])
        trials = product(_FACTORS, repeat=len(joined) - 1)
        chosen = [{n: factor for n, factor in enumerate(trial) if factor} for trial in trials]
        self.factors = min(chosen, key=self._mean_loss)
        if self.factors:
            bars, work, _ = self._steps(self.factors, slice(None))
            self.thresholds = np.interp(SHARES, work, bars)
        else:
            self.thresholds = np.quantile(confidences(head, all_fast.scores), SHARES)

    def _expected_losses(self, scores: Array) -> Array:
        """Return how much likelier each row is to be right at the last exit than by these."""
        head, last = self._head, self._stages[-1]
        by_these = head.confidences(head.probabilities(last), head.decide(scores))
        return confidences(head, last) - by_these

    def _bars(self, factors: dict[int, float]) -> Array:
        """Return, by exit and row, the threshold above which that row gets to that exit."""
        early = (sureness(self._confidences[n + 1], factor) for n, factor in factors.items())
        return np.maximum.accumulate([self._confidences[0], *early])

    def _steps(self, factors: dict[int, float], rows: slice) -> tuple[Array, Array, Array]:
        """As the threshold rises, rows move on one by one. Return it, the work and the loss."""
        bars, kept = self._bars(factors)[:, rows], [*factors, len(self._depths) - 1]
        order, count = np.argsort(bars, axis=None, kind="stable"), max(bars.shape[1], 1)
        work = np.diff(self._depths[kept], prepend=0).repeat(bars.shape[1])[order]
        losses = self._losses[[0, *(n + 1 for n in kept)], rows]
        losses = losses[0].sum() + np.diff(losses, axis=0).ravel()[order].cumsum()
        return bars.ravel()[order], work.cumsum() / count, losses / count

    def _mean_loss(self, factors: dict[int, float]) -> float:
        """Return the mean of the expected loss over all shares."""
        _, work, losses = self._steps(factors, slice(0, None, len(self._rows) // _MOST_ROWS + 1))
        return float(losses[:-1] @ np.diff(work))

    def _stages_at(self, share: float) -> Array:
        """Return the stage that answers each row: 0 for fast, and then the exits."""
        stages = np.array([0, *(n + 1 for n in self.factors), len(self._depths)])
        if share in (0, 1) or not (self._head.labels and len(self._rows)):
            return np.full(len(self._rows), stages[-1] * (share > 0))
        return stages[(self._bars(self.factors) < threshold(self.thresholds, share)).sum(axis=0)]

    def scores(self, share: float) -> Array:
        return np.array(self._stages)[self._stages_at(share), np.arange(len(self._rows))]

    def score(self, share: float) -> float:
        head, rows = self._head, self._rows
        return head.score(rows.targets, head.decide(self.scores(share)), rows.topics)[head.metric]

    def least(self) -> float:
        """Return the least share that keeps the score, and is expected to."""
        head = self._head
        if len(self._rows) < _FEWEST:
            return 1.0
        sign, full = -1 if head.metric in ERRORS else 1, self.score(1)
        margin = _KEPT * (full if head.metric in ERRORS else 1)
        for share in _STEPS if head.labels else (0.0,):
            expected = self._expected_losses(self.scores(share)).mean() if head.labels else 0
            if sign * (full - self.score(share)) <= margin and expected <= _EXPECTED_LOSS:
                return share
        return 1.0
