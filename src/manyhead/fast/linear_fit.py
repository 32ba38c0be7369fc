"""Fitting the head of a task on single texts: one convex problem for each of its scores."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from manyhead.arrays import Array
from manyhead.data.dataset import Dataset, Examples
from manyhead.data.label_names import name_texts
from manyhead.embeddings.static import EmbeddingTable
from manyhead.fast.blending import WEIGHTINGS, blended
from manyhead.fast.centroids import Centroids
from manyhead.fast.features import FeatureSpace, build_design
from manyhead.fast.linear_head import LinearHead
from manyhead.fast.name_prior import with_prior
from manyhead.fast.objective import Objective
from manyhead.fast.solver import TOLERANCE, Problem, Solution, solve
from manyhead.fast.weighting import Weighting, calibrated_losses, choose
from manyhead.inputs import Texts
from manyhead.kernels.dual_descent import Design
from manyhead.kernels.simd import LANES
from manyhead.parallel import started
from manyhead.progress import log

_PSEUDO = 0.4  # The weight of a row that the teacher is sure of, against a labelled one.
_ROUGH = 0.05  # The solver's tolerance in a trial, and in a blend.
_BLENDED_ROWS = 500_000  # Beyond so many rows times blocks of problems, a blend has only one SVM.
# Trials go on as far as so many rows times blocks of problems allow, but there are always a few.
_TRIED_ROWS, _FEWEST_TRIALS = 400_000, 2
_ROWS_A_LABEL = 200  # With fewer, and many labels, naive Bayes has not been seen to help.
_FEW_LABELS = 10


class LinearFit:
    """A task's rows as features, with the raw rows and the labels' names after them."""

    def __init__(
        self,
        dataset: Dataset,
        objective: Objective,
        table: EmbeddingTable,
        max_weights: int,
        seed: int,
    ) -> None:
        self._dataset, self._objective, self._table = dataset, objective, table
        self._hinge, self._width = objective.kind != "regression", objective.own_width
        self._named = dataset.options.labels is not None
        self._names = _names(dataset, self._named or bool(dataset.options.name_weight))
        parts = [dataset.train, *([dataset.pseudo.rows] if dataset.pseudo else []), self._names]
        self._rows = Examples.joined([Examples(part.inputs, part.targets) for part in parts])
        self._first_name = len(self._rows) - len(self._names)
        self._most = max(max_weights // self._width, 1)
        copies = np.delete(np.arange(len(dataset.train)), dataset.train.distinct)
        names = np.arange(self._first_name, len(self._rows))
        # A large task meanwhile chooses its weighting on a sample.
        build = partial(build_design, self._rows.inputs.texts, table, self._most, copies, names)
        self._built, self._seed = started(build), seed
        self._duals: dict[Weighting, Array] = {}  # By column, held-out set and row.

    @property
    def _design(self) -> Design:
        return self._built()[0]

    @property
    def _vocabulary(self) -> FeatureSpace:
        return self._built()[2]

    @property
    def _solve(self) -> Callable[..., Iterator[Solution]]:
        return partial(solve, *self._built()[:2], hinge=self._hinge, seed=self._seed)

    def choose(self, held_out: list[Array], given: Mapping[str, Any]) -> Weighting:
        """Return the weighting that does best on these sets of rows, each held out in turn."""
        jobs = list(product(range(self._width), range(len(held_out))))
        rows = self._dataset.train.take(np.concatenate(held_out))

        def trial(best: Weighting, others: Sequence[Weighting]) -> list[Array]:
            problems = [
                partial(self._problem, column, held_out[fold], other, best, fold)
                for other in others
                for column, fold in jobs
            ]
            self._duals = {key: kept for key, kept in self._duals.items() if key == best}
            solutions = self._solve(problems, tolerance=_ROUGH)
            duals, losses = {}, []
            for other in others:
                scores = [np.empty((len(some), self._width), np.float32) for some in held_out]
                duals[other] = np.empty((self._width, len(held_out), len(self._rows)), np.float32)
                for (column, fold), solution in zip(jobs, solutions, strict=False):
                    scores[fold][:, column] = solution.scores[held_out[fold]]
                    duals[other][column, fold] = solution.duals
                pooled = np.concatenate(scores)
                losses.append(
                    calibrated_losses(pooled, rows.targets, rows.counted, self._objective)
                )
            self._duals |= duals
            return losses

        few_rows = self._width > max(_FEW_LABELS, len(self._rows) / _ROWS_A_LABEL)
        plain = not self._hinge or (few_rows and self._objective.kind == "single-label")
        useless: dict[str, Any] = {"naive_bayes": False} if plain else {}
        useless |= {} if self._table.dimensions else {"vector_weight": 1.0}
        most = max(_TRIED_ROWS // (len(self._rows) * -(-len(jobs) // LANES)), _FEWEST_TRIALS)
        chosen = choose(trial, {**useless, **given}, most)
        self._duals = {chosen: self._duals[chosen]}
        return chosen

    def fit(
        self, held_out: list[Array], weighting: Weighting | None, report: Callable[[float], None]
    ) -> tuple[LinearHead, Array]:
        """Fit on all rows, and once without each set of rows in `held_out`, which that scores.

        Without a `weighting`, the head is a blend.
        """
        if weighting:
            (head,), (scores,) = self._svms(held_out, [weighting], TOLERANCE, report)
        else:
            head, scores = self._blend(held_out, report)
        if self._named:
            texts, names = self._rows.inputs.texts[: self._first_name], self._names.inputs.texts
            spare = max(self._most - len(head.keys), 0)
            head, sums = with_prior(head, names, texts, self._objective, self._table, spare)
            rows = np.concatenate([np.zeros(0, np.int64), *held_out])
            scores += sums[rows] * self._design.scales[rows, None]
        return head, scores

    def _blend(
        self, held_out: list[Array], report: Callable[[float], None]
    ) -> tuple[LinearHead, Array]:
        dataset, objective, table = self._dataset, self._objective, self._table
        blocks = len(WEIGHTINGS) * self._width * (len(held_out) + 1) / LANES
        weightings = WEIGHTINGS[: None if blocks * len(self._rows) <= _BLENDED_ROWS else 1]
        heads, scores = self._svms(held_out, weightings, _ROUGH, report)
        centroids = None
        if table.dimensions:
            centroids = Centroids(dataset, self._rows, self._design.scales, objective, table)
        return blended(heads, scores, centroids, held_out, dataset.train, objective)

    def _svms(
        self,
        held_out: list[Array],
        weightings: Sequence[Weighting],
        tolerance: float,
        report: Callable[[float], None],
    ) -> tuple[list[LinearHead], list[Array]]:
        design, width, count = self._design, self._width, len(weightings)
        # The fits of one column have the same hard rows, so they go side by side in a register.
        # But one set of rows can as well join late, which halves the problems.
        late = held_out[0] if len(held_out) == 1 and 2 * width * count > LANES else None
        sets = [*(held_out if late is None else []), np.zeros(0, np.int64)]
        jobs = list(product(range(width), range(count), range(len(sets))))
        problems = [
            partial(self._problem, column, sets[fold], weightings[n], weightings[n], fold)
            for column, n, fold in jobs
        ]
        solutions = self._solve(problems, tolerance=tolerance, late=late)
        keys, gains, unseen, common, centre, saved = self._vocabulary
        keys, gains = keys[saved.features], gains[saved.features]
        sparse = np.empty((count, width, len(keys)), np.float16)
        dense = np.empty((count, len(design.centre) + 1, width), np.float32)
        starts = np.cumsum([0, *map(len, held_out)])
        scores = np.empty((count, starts[-1], width), np.float32)
        converged = True
        for done, ((column, n, fold), solution) in enumerate(zip(jobs, solutions, strict=True), 1):
            if fold < len(held_out):
                scores[n, starts[fold] : starts[fold + 1], column] = solution.scores[held_out[fold]]
            if fold == len(sets) - 1:
                weights, dense[n, :, column] = solution.weights()
                signs = self._objective.problem(self._rows.targets, column)[0]
                sparse[n, column] = saved.weights(weights, signs if self._hinge else None)
            converged &= solution.converged
            report(done / len(jobs))
        if not converged:
            log.warning(
                f"Task {self._dataset.name!r} did not converge, so it may be less accurate than it "
                "could be. Lower its cost, or remove repeated texts whose labels differ."
            )
        shared, biases = dense[:, : self._table.dimensions], dense[:, -1] - centre @ dense[:, :-1]
        heads = [
            LinearHead(keys, sparse[n].T, gains, unseen, shared[n], biases[n], common)
            for n in range(count)
        ]
        return heads, [*scores]

    def _problem(
        self, column: int, without: Array, weighting: Weighting, like: Weighting, fold: int
    ) -> Problem:
        """It starts from any trial of `like`: from that fold's, or else from the mean of all."""
        dataset, first_name = self._dataset, self._first_name
        targets, weights = self._objective.problem(self._rows.targets, column)
        weights[: len(dataset.train)] *= dataset.train.counted
        weights[first_name:] = dataset.options.name_weight * (first_name > 0)  # Else the prior.
        if dataset.pseudo:
            sureness = self._objective.sureness(dataset.pseudo.probabilities, column)
            weights[len(dataset.train) : first_name] *= _PSEUDO * sureness
        weights[without] = 0
        # With the same cost in all, a fold is about as sure as the final fit that it stands for.
        weights = weights * len(weights) / (len(weights) - len(without))
        if like not in self._duals:
            return Problem(targets, weights, weighting)
        duals = self._duals[like][column]
        start = duals[fold] if fold < len(duals) else duals.mean(axis=0)
        return Problem(targets, weights, weighting, start)


def _names(dataset: Dataset, used: bool) -> Examples:
    """Return each label's name as an example of it, which helps a label with few rows.

    All labels get one or none does, since an extra example would favour its label.
    """
    names = name_texts(dataset) if used else []
    each = (
        np.eye(dataset.width, dtype=bool)
        if dataset.kind == "multi-label"
        else np.arange(dataset.width)
    )
    return Examples(Texts(names), each[: len(names)])
