"""Joining the two stages on rows that neither saw, and choosing how many rows to send on."""

from typing import NamedTuple

import numpy as np

from manyhead.arrays import Array
from manyhead.cascade.routing import (
    SHARES,
    Reading,
    Route,
    RouteConfig,
    calibrated,
    confidences,
    escalated,
)
from manyhead.data.dataset import Dataset, Examples
from manyhead.data.folds import FOLDS
from manyhead.fast.objective import Objective
from manyhead.fast.stacking import StackerFit, matching_bias
from manyhead.metrics import ERRORS
from manyhead.model.family import Scored, in_units
from manyhead.model.head import Head

_USUAL_GAIN, _FREEDOM = 0.5, 3  # Of each stage; of the prior on that.
_BIAS_PRECISION = 4  # Against that in `fast`. Both stages have fitted biases already.
_MATCHED_FROM = 300  # Held-out rows from which biases are matched to the classes' counts.
_FEWEST = 100  # With fewer held-out rows, nothing shows that any row can do without the encoder.
_KEPT, _EXPECTED_LOSS = 0.0025, 0.0025
_STEPS = np.round(np.linspace(0, 1, 21), 2).tolist()
_SHOWN = 0.0, 0.1, 0.3, 0.5, 1.0


class SecondStage(NamedTuple):
    """A task's head on the encoder, and both stages' scores for held-out rows."""

    matrix: Array
    bias: Array
    reading: Reading
    rows: Examples
    fast: Array
    logits: Array


def stack(
    dataset: Dataset,
    head: Head,
    all_fast: Scored,
    stage: SecondStage,
    unreadable: Array,
    escalate: float | None,
) -> tuple[Route, Array]:
    """Return a task's routes, and the held-out rows' scores at its share.

    `head` is fast's, and `all_fast` has every row that fast held out. `unreadable` marks
    those of the stage's rows that stay with fast.
    """
    objective, rows = Objective.of(dataset), stage.rows
    centre, spread = objective.units or (0.0, 1.0)
    spread = spread or 1.0
    alone = calibrated(head, stage.fast)
    both = np.stack([(alone - centre) / spread, stage.logits], axis=2)
    parts, joined = np.random.default_rng(0).permutation(len(rows)) % FOLDS, np.empty_like(alone)
    for part in range(FOLDS):  # So that the reported scores are not those of the fit.
        others = np.flatnonzero((parts != part) & ~unreadable)
        weights, bias = _fit(both[others], rows.take(others), dataset, objective)
        joined[parts == part] = in_units(both[parts == part] @ weights + bias, objective.units)
    joined[unreadable], readable = alone[unreadable], np.flatnonzero(~unreadable)
    weights, bias = _fit(both[readable], rows.take(readable), dataset, objective)

    thresholds = SHARES
    if len(all_fast.rows) and objective.units is None:
        thresholds = np.quantile(confidences(head, all_fast.scores), SHARES)
    routes = _Routes(head, thresholds, rows, stage.fast, joined)
    share = routes.least() if escalate is None else escalate
    shown = {0.0, 1.0, share} if objective.units else {*_SHOWN, share}
    config = RouteConfig(
        fast=head,
        weight=weights[0],
        escalate=share,
        sides=stage.reading.sides,
        middle=stage.reading.middle,
        keeps_unreadable=True,
        private=stage.reading.private is not None,
        scores=tuple((at, routes.score(at) if len(rows) else None) for at in sorted(shown)),
    )
    matrix = (spread * weights[1] * stage.matrix).astype(np.float32)
    bias = spread * (weights[1] * stage.bias + bias) + centre * (1 - weights[0])
    return Route(config, thresholds, matrix, bias, stage.reading.private), routes.scores(share)


def _fit(
    both: Array, rows: Examples, dataset: Dataset, objective: Objective
) -> tuple[Array, Array]:
    """Return the likeliest weight of each stage, and a bias for each label."""
    if not len(rows) or dataset.partly_named:
        return np.full(2, _USUAL_GAIN), np.zeros(objective.width)
    stages = [both[..., stage].astype(np.float32) for stage in range(2)]
    fit = StackerFit(stages, rows.targets, rows.counted, objective, _USUAL_GAIN)
    gains, bias, _ = fit.solve(prior=_heavy_tailed)
    if objective.for_f1 and len(rows) >= _MATCHED_FROM:
        bias = bias + matching_bias(both @ gains + bias, rows.targets, rows.counted)
    return np.array(gains), bias


def _heavy_tailed(point: Array) -> tuple[float, Array]:
    """Student's t on the gains: few rows leave them alike, unless a stage is plainly useless."""
    gains, bias = point[:2], point[2:]
    room = _FREEDOM + gains @ gains
    penalty = (_FREEDOM + 2) / 2 * np.log(room) + _BIAS_PRECISION * bias @ bias / 2
    return penalty, np.append((_FREEDOM + 2) * gains / room, _BIAS_PRECISION * bias)


class _Routes:
    """The held-out rows at any share."""

    def __init__(self, head: Head, thresholds: Array, rows: Examples, fast: Array, joined: Array):
        self._first, self._thresholds, self._rows, self._fast = head, thresholds, rows, fast
        self._head, self._joined = head.model_copy(update={"sharpness": 1.0}), joined

    def scores(self, share: float) -> Array:
        marks = escalated(self._first, self._thresholds, self._fast, share)
        return np.where(marks[:, None], self._joined, calibrated(self._first, self._fast))

    def score(self, share: float) -> float:
        head, rows = self._head, self._rows
        return head.score(rows.targets, head.decide(self.scores(share)), rows.topics)[head.metric]

    def least(self) -> float:
        """Return the least share that keeps the score.

        On some hundred rows a low share often does so by luck. So the joined model's probabilities,
        which vary far less than the labels, must not expect a loss either.
        """
        head = self._head
        if len(self._rows) < _FEWEST:
            return 1.0
        sign, full = -1 if head.metric in ERRORS else 1, self.score(1)
        margin = _KEPT * (full if head.metric in ERRORS else 1)
        for share in _STEPS if head.labels else (0.0,):
            if sign * (full - self.score(share)) <= margin and self._loss(share) <= _EXPECTED_LOSS:
                return share
        return 1.0

    def _loss(self, share: float) -> float:
        """Return the expected share of rows that would be right only if all were sent on."""
        if not (head := self._head).labels:
            return 0.0
        belief, answers = head.probabilities(self._joined), head.decide(self.scores(share))
        return float((confidences(head, self._joined) - head.confidences(belief, answers)).mean())
