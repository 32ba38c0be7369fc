"""The head of a task on single texts: one convex problem over shared and private features."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Self

import numpy as np

from manyhead.arrays import Array, Tensors
from manyhead.data.dataset import Examples
from manyhead.fast.features import build_design
from manyhead.fast.objective import Objective
from manyhead.fast.settings import FastSettings
from manyhead.fast.solver import solve
from manyhead.tensors import Stored
from manyhead.text.table import Table


@dataclass(frozen=True)
class LinearHead:
    keys: Array
    weights: Array  # For each sparse feature, already multiplied by its value.
    square_gains: Array  # This and the next are as in `features.Vocabulary`.
    unseen: Array
    dense: Array
    bias: Array

    def tensors(self) -> Tensors:
        return dict(vars(self))

    @classmethod
    def restore(cls, stored: Stored, width: int, table: Table) -> Self:
        keys = stored.keys("keys")
        return cls(
            keys,
            stored.array("weights", np.float16, len(keys), width),
            stored.array("square_gains", np.float32, len(keys)),
            stored.array("unseen", np.float64, 2),
            stored.array("dense", np.float32, table.dimensions, width),
            stored.array("bias", np.float32, width),
        )


def fit_linear(
    train: Examples,
    objective: Objective,
    held_out: list[Array],
    table: Table,
    settings: FastSettings,
    seed: int,
    report: Callable[[float], None],
) -> tuple[LinearHead, list[Array]]:
    """Fit on all rows, and once without each set of rows in `held_out`, which that fit scores."""
    width = objective.own_width
    design, vocabulary = build_design(train.inputs, table, max(settings.max_weights // width, 1))

    def problem(without: int, column: int) -> tuple[Array, Array]:
        targets, weights = objective.problem(train.targets, column)
        costs = settings.cost * weights
        if without < len(held_out):
            costs[held_out[without]] = 0
        return targets, costs

    # The fits of one column have the same hard rows, so they go side by side in a register.
    jobs = [(without, c) for c, without in product(range(width), range(len(held_out) + 1))]
    problems = [partial(problem, *job) for job in jobs]
    solutions = solve(design, problems, hinge=objective.kind != "regression", seed=seed)
    count = len(vocabulary.keys)
    sparse = np.empty((width, count), np.float16)
    dense = np.empty((design.dense.shape[1] + 1, width), np.float32)
    scores = [np.empty((len(rows), width), np.float32) for rows in held_out]
    for done, ((without, column), solution) in enumerate(zip(jobs, solutions, strict=True), 1):
        if without < len(held_out):
            scores[without][:, column] = solution.scores[held_out[without]]
        else:
            sparse[column], dense[:, column] = solution.weights[:count], solution.weights[count:]
        report(done / len(jobs))
    keys, gains, unseen = vocabulary
    return LinearHead(keys, sparse.T, gains, unseen, dense[: table.dimensions], dense[-1]), scores
