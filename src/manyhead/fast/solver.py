"""Fitting many linear problems over the same rows, eight to a register."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from manyhead.arrays import Array, aligned_zeros
from manyhead.fast.features import Hapaxes
from manyhead.fast.weighting import Weighting
from manyhead.kernels import dual_descent
from manyhead.kernels.dual_descent import COPIED, Design, State
from manyhead.kernels.simd import LANES
from manyhead.parallel import thread_map

TOLERANCE = 0.02  # Root mean square of the dual gradient, in units of the margin.
# Ordinary data takes under 20 sweeps. Texts that recur with other labels can take thousands, which
# are allowed as far as so many visits to a row go.
_SWEEPS, _MOST_SWEEPS, _MOST_VISITS = 200, 10_000, 20_000_000
# From so many rows on, the mean of a sweep's steps is as accurate as the optimum long before the
# steps themselves settle. Such data gets so many visits, and at least so many sweeps.
_LARGE, _VISITS_IF_LARGE, _SWEEPS_IF_LARGE = 20_000, 120_000, 3
_NEGATIVES = 3  # For each positive row, in the first sweeps.


class Problem(NamedTuple):
    targets: Array
    weights: Array  # Of the rows. Zero holds one out.
    weighting: Weighting
    start: Array | None = None  # The duals of a similar problem.


class Solution(NamedTuple):
    scores: Array  # For every row of the design, but right only for those held out.
    duals: Array
    converged: bool
    weights: Callable[[], tuple[Array, Array]]  # Sparse (times their values); dense and the bias.


def solve(
    design: Design,
    hapaxes: Hapaxes,
    problems: Sequence[Callable[[], Problem]],
    hinge: bool,
    seed: int,
    tolerance: float = TOLERANCE,
    late: Array | None = None,
) -> Iterator[Solution]:
    """Solve each problem in turn. The result does not depend on the number of threads.

    The rows `late` join when the others are solved, and the scores are from before that.
    """

    def solve_block(first: int) -> list[Solution]:
        group = problems[first : first + LANES]
        block = _Block(design, hapaxes, (problem() for problem in group), hinge, seed, late)
        rows, scores = len(design.scales), block.scores
        sweeps = max(_VISITS_IF_LARGE // rows, _SWEEPS_IF_LARGE) - 1 if rows >= _LARGE else None
        converged = block.descend(tolerance, sweeps and sweeps - (late is not None))
        if late is not None:
            scores = scores.copy()
            block.admit()
            converged = block.descend(tolerance, sweeps and 2)  # The first lets them catch up.
        duals, weights = block.state.duals, block.result()
        return [
            Solution(scores[:, lane], duals[:, lane], converged, partial(weights, lane))
            for lane in range(len(group))
        ]

    for solutions in thread_map(solve_block, range(0, len(problems), LANES)):
        yield from solutions


class _Block:
    def __init__(
        self,
        design: Design,
        hapaxes: Hapaxes,
        problems: Iterable[Problem],
        hinge: bool,
        seed: int,
        late: Array | None,
    ) -> None:
        rows, features = len(design.scales), len(design.values) + design.dense.shape[1] + 1
        of_rows = (aligned_zeros(rows, LANES) for _ in range(4))
        of_features = (aligned_zeros(features, LANES) for _ in range(2))
        self.state = state = State(*of_rows, *of_features, hinge)  # type: ignore[call-arg, arg-type]
        self._design, self._hapaxes, self._rng = design, hapaxes, np.random.default_rng(seed)
        self._of_words = aligned_zeros(len(design.feature_starts) - 1, LANES)
        # Only the part that is used takes up memory.
        words, bigrams, of_word = (
            np.diff(starts).max(initial=0)
            for starts in (design.word_starts, design.bigram_starts, design.feature_starts)
        )
        longest = words * of_word + bigrams
        self._scratch = np.zeros(features, np.float32), np.empty(longest + COPIED, np.int32)
        self.scores = aligned_zeros(rows, LANES)
        weightings = []
        for lane, (targets, weights, weighting, start) in enumerate(problems):
            weightings.append(weighting)
            state.targets[:, lane], state.costs[:, lane] = targets, weighting.cost * weights
            if start is not None:
                state.duals[:, lane] = start * (weights > 0)
        self._late = np.zeros(0, np.int64) if late is None else late
        self._set_variances(weightings)
        for lane in range(len(weightings)):
            lone = self._of_kinds[:, lane] @ hapaxes.squares
            lone *= _of_rows(self._of_sides[:, lane], state.targets[:, lane])
            state.costs[:, lane] /= 1 + 2 * state.costs[:, lane] * lone
        self._late_costs = state.costs[self._late]
        state.costs[self._late] = state.duals[self._late] = 0
        if state.duals.any():
            self._warm_up()
        else:
            self._sweep(self._first_rows())

    def descend(self, tolerance: float, enough: int | None) -> bool:
        """Return whether it converged. With `enough`, end at the mean of that sweep's steps."""
        active = np.empty(len(self.scores), bool)
        for sweep in range(min(max(_MOST_VISITS // len(active), _SWEEPS), _MOST_SWEEPS)):
            if dual_descent.check(self.state, self.scores, active) <= tolerance**2:
                return True
            if sweep + 1 == enough:
                self._average(np.flatnonzero(active))
                return True
            self._sweep(np.flatnonzero(active))
        return False

    def admit(self) -> None:
        self.state.costs[self._late] = self._late_costs

    def result(self) -> Callable[[int], tuple[Array, Array]]:
        """Return a way to a lane's weights, which keeps no more of this block than it must."""
        hapaxes, of_kinds, weights = self._hapaxes, self._of_kinds, self.state.weights
        duals, of_sides, positive = self.state.duals, self._of_sides, self.state.targets > 0
        count = len(self._design.values)

        def of_lane(lane: int) -> tuple[Array, Array]:
            pulls = duals[:, lane] * _of_rows(of_sides[:, lane], positive[:, lane])
            lone = pulls[hapaxes.rows] * of_kinds[:, lane][hapaxes.kinds] * hapaxes.factors
            return np.concatenate([weights[:count, lane], lone]), weights[count:, lane]

        return of_lane

    def _sweep(self, rows: Array) -> None:
        """Where few rows are hard, going over them costs less than scoring all, so do it twice."""
        for _ in range(1 + (5 * len(rows) < len(self.scores))):
            self._visit(rows)
        self._score()

    def _visit(self, rows: Array) -> Array:
        order = self._rng.permutation(rows)
        dual_descent.sweep(self._design, self.state, order, *self._scratch)
        return order

    def _average(self, rows: Array) -> None:
        """A row's dual changes once in a sweep, so its mean follows from when that was."""
        change, waited = self.scores, np.zeros((len(self.scores), 1), np.float32)
        change[:] = self.state.duals  # The scores' room is free until they are worked out anew.
        waited[self._visit(rows), 0] = np.linspace(0, 1, len(rows))
        change -= self.state.duals
        change *= waited
        self.state.duals[:] += change
        self._from_duals()

    def _score(self) -> None:
        dual_descent.score_rows(self._design, self.state.weights, self._of_words, self.scores)

    def _first_rows(self) -> Array:
        """Most negatives of a rare label are easy, and a sample is enough to find the others."""
        positive = (self.state.targets > 0).view(np.uint64)[:, 0] != 0
        share = _NEGATIVES * positive.mean() if self.state.hinge else 1
        return np.flatnonzero(positive | (self._rng.random(len(positive)) < share))

    def _add_rows(self, factors: Array, scales: Array, out: Array) -> None:
        self._of_words[:] = 0
        dual_descent.add_rows(self._design, factors, scales, self._of_words, out)

    def _set_variances(self, weightings: list[Weighting]) -> None:
        state, sparse = self.state, len(self._design.values)
        weightings = (weightings * LANES)[:LANES]
        on = np.array([weighting.naive_bayes for weighting in weightings])
        counts, ones = np.ones((2, LANES), np.float32), np.ones(len(self.scores), np.float32)
        sides = zip((1, -1), counts, (state.weights, state.variances), strict=True)
        for sign, count, shares in sides if on.any() else ():
            side = (state.costs > 0) & (state.targets == sign)
            side[self._late] = False
            count[:] = np.maximum(ones @ side, 1)
            self._add_rows(side / count, ones, shares)
        floor, extent, doubt = np.array([weighting.contrast for weighting in weightings]).T
        doubt /= len(ones)
        contrast = np.array([floor, extent, doubt], np.float32)
        self._of_sides = (floor + extent / (1 + counts * doubt) ** 2).astype(np.float32)
        kinds = [[w.word_weight for w in weightings], [w.character_weight for w in weightings]]
        self._of_kinds = np.array(kinds, np.float32)
        dual_descent.set_variances(self._design, self._of_kinds, contrast, state)
        state.variances[sparse:-1] = [weighting.vector_weight for weighting in weightings]
        state.variances[-1] = 1

    def _from_duals(self) -> None:
        design, duals, weights = self._design, self.state.duals, self.state.weights
        weights[:] = 0
        self._add_rows(duals, design.scales, weights)
        weights[len(design.values) : -1] = design.dense.T @ duals
        weights[-1] = duals.sum(axis=0, dtype=np.float64)
        weights *= self.state.variances
        self._score()

    def _warm_up(self) -> None:
        """Start from the multiple of the given duals that is best for these problems."""
        targets, costs, duals, _, _, weights, _ = self.state
        self._from_duals()
        curvature = np.einsum("ij,ij->j", duals, self.scores + duals / (2 * costs + 1e-30))
        factors = np.einsum("ij,ij->j", duals, targets).clip(0) / curvature.clip(1e-30)
        for array in duals, weights, self.scores:
            array *= factors


def _of_rows(of_sides: Array, targets: Array) -> Array:
    """Return naive Bayes' factor for each row's hapaxes, from that of each side."""
    return np.where(targets > 0, of_sides[0], of_sides[1])
