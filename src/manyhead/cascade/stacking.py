"""Joining each of a task's heads on the encoder with `fast`, on rows that neither saw."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from manyhead.arrays import Array
from manyhead.cascade.reading import LinearHead
from manyhead.cascade.routing import (
    EarlyExit,
    Exit,
    Route,
    RouteConfig,
    calibrated,
    exit_smoothing,
    staying,
)
from manyhead.cascade.thresholds import HeldOutRoutes, Joined
from manyhead.data.dataset import Dataset, Examples
from manyhead.data.folds import FOLDS
from manyhead.fast.objective import Objective
from manyhead.fast.stacking import StackerFit, matching_bias
from manyhead.model.family import Scored, in_units
from manyhead.model.head import Head

_USUAL_GAIN, _FREEDOM = 0.5, 3  # Of each stage; of the prior on that.
_BIAS_PRECISION = 4  # Against that in `fast`. Both stages have fitted biases already.
_MATCHED_FROM = 300  # Held-out rows from which biases are matched to the classes' counts.
_SHOWN = 0.0, 0.1, 0.3, 0.5, 1.0


class SecondStage(NamedTuple):
    """A task's head at each exit from the encoder, and scores for held-out rows."""

    heads: Sequence[LinearHead]
    logits: Sequence[Array]
    held: Scored  # With fast's scores.
    untuned: bool = False  # As in `RouteConfig`.


def stack(
    dataset: Dataset,
    head: Head,
    all_fast: Scored,
    stage: SecondStage,
    unreadable: Array,
    layers: int,
    escalate: float | None,
) -> tuple[Route, Array]:
    """Return a task's route, and the held-out rows' scores at its share.

    `head` is fast's, and `all_fast` has every row that fast held out. `unreadable` marks
    those of the stage's rows that stay with fast. The encoder has so many `layers`.
    """
    rows, alone = stage.held.rows, calibrated(head, stage.held.scores)
    smoothing = exit_smoothing(head, len(rows.distinct))
    kept = staying(head, stage.held.scores, smoothing)
    found = [
        _joined(dataset, rows, alone, of_exit, logits, unreadable)
        for of_exit, logits in zip(stage.heads, stage.logits, strict=True)
    ]
    depths = [(one.reading.layers or layers) / layers for one in stage.heads]
    joined = [Joined(*(np.where(unreadable[:, None], kept, s) for s in both)) for _, both in found]
    routes = HeldOutRoutes(head, all_fast, stage.held, joined, depths, smoothing)
    early = [replace(found[n][0], factor=factor) for n, factor in routes.factors.items()]
    last, share = found[-1][0], routes.least() if escalate is None else escalate
    shown = {*_SHOWN, share} if head.labels else {0.0, 1.0, share}
    config = RouteConfig(
        fast=head,
        weight=last.weight,
        escalate=share,
        sides=last.head.reading.sides,
        middle=last.head.reading.middle,
        keeps_unreadable=True,
        private=last.head.reading.private is not None,
        untuned=stage.untuned,
        smoothing=smoothing,
        early=tuple(
            EarlyExit(layers=one.head.reading.layers, weight=one.weight, factor=one.factor)
            for one in early
        ),
        scores=tuple((at, routes.score(at) if len(rows) else None) for at in sorted(shown)),
    )
    return Route(config, routes.thresholds, (*early, last)), routes.scores(share)


def _joined(
    dataset: Dataset, rows: Examples, alone: Array, head: LinearHead, logits: Array, stays: Array
) -> tuple[Exit, Joined]:
    """Return an exit, and the rows' scores there. Those that `stays` marks are not fitted on."""
    objective = Objective.of(dataset)
    centre, spread = objective.units or (0.0, 1.0)
    spread = spread or 1.0
    both = np.stack([(alone - centre) / spread, logits], axis=2)
    parts, joined = np.random.default_rng(0).permutation(len(rows)) % FOLDS, np.empty_like(alone)
    for part in range(FOLDS):  # So that the reported scores are not those of the fit.
        others = np.flatnonzero((parts != part) & ~stays)
        weights, bias = _fit(both[others], rows.take(others), dataset, objective)
        joined[parts == part] = in_units(both[parts == part] @ weights + bias, objective.units)
    readable = np.flatnonzero(~stays)
    weights, bias = _fit(both[readable], rows.take(readable), dataset, objective)
    fitted = in_units(both @ weights + bias, objective.units)
    matrix = (spread * weights[1] * head.matrix).astype(np.float32)
    bias = spread * (weights[1] * head.bias + bias) + centre * (1 - weights[0])
    return Exit(LinearHead(head.reading, matrix, bias), float(weights[0])), Joined(joined, fitted)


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
