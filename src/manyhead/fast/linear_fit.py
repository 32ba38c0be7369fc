"""Fitting the head of a task on single texts: one convex problem for each of its scores."""

from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np

from manyhead.arrays import Array
from manyhead.data.dataset import Dataset, Examples
from manyhead.data.label_names import name_texts
from manyhead.embeddings.static import EmbeddingTable
from manyhead.fast.features import build_design
from manyhead.fast.linear_head import LinearHead
from manyhead.fast.name_prior import with_prior
from manyhead.fast.objective import Objective
from manyhead.fast.settings import FastSettings
from manyhead.fast.solver import solve
from manyhead.progress import log

_PSEUDO = 0.4  # The weight of a row that the teacher is sure of, against a labelled one.


def _names(dataset: Dataset) -> Examples:
    """Return each label's name as an example of it, which helps a label with few rows.

    All labels get one or none does, since an extra example would favour its label.
    """
    names = name_texts(dataset)
    each = (
        np.eye(dataset.width, dtype=bool)
        if dataset.kind == "multi-label"
        else np.arange(dataset.width)
    )
    return Examples(names, each[: len(names)])


def fit_linear(
    dataset: Dataset,
    objective: Objective,
    held_out: list[Array],
    table: EmbeddingTable,
    settings: FastSettings,
    seed: int,
    report: Callable[[float], None],
) -> tuple[LinearHead, list[Array]]:
    """Fit on all rows, and once without each set of rows in `held_out`, which that fit scores."""
    width = objective.own_width
    train, pseudo = dataset.train, dataset.pseudo
    named = dataset.options.labels is not None
    names = _names(dataset) if named or dataset.options.name_weight else train.take(np.arange(0))
    parts = [train, *([pseudo.rows] if pseudo else []), names]
    rows = Examples.joined([Examples(part.inputs, part.targets) for part in parts])
    first_name = len(rows) - len(names)
    most = max(settings.max_weights // width, 1)
    design, vocabulary = build_design(rows.inputs, table, most)

    def problem(without: int, column: int) -> tuple[Array, Array]:
        targets, weights = objective.problem(rows.targets, column)
        weights[first_name:] = dataset.options.name_weight * (first_name > 0)  # Else the prior.
        if pseudo:
            sureness = objective.sureness(pseudo.probabilities, column)
            weights[len(train) : first_name] *= _PSEUDO * sureness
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
    converged = True
    for done, ((without, column), solution) in enumerate(zip(jobs, solutions, strict=True), 1):
        if without < len(held_out):
            scores[without][:, column] = solution.scores[held_out[without]]
        else:
            sparse[column], dense[:, column] = solution.weights[:count], solution.weights[count:]
        converged &= solution.converged
        report(done / len(jobs))
    if not converged:
        log.warning(
            f"Task {dataset.name!r} did not converge, so it may be less accurate than it could be. "
            "Lower its cost, or remove repeated texts whose labels differ."
        )
    keys, gains, unseen, common = vocabulary
    shared, bias = dense[: table.dimensions], dense[-1]
    head = LinearHead(keys, sparse.T, gains, unseen, shared, bias, common)
    if named:
        spare = max(most - count, 0)
        head, sums = with_prior(
            head, names.inputs, rows.inputs[:first_name], objective, table, spare
        )
        for own, some in zip(scores, held_out, strict=True):
            own += sums[some] * design.scales[some, None]
    return head, scores
