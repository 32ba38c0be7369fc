"""Fitting many linear problems over the same rows, eight to a register."""

import ctypes
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from manyhead.arrays import Array, aligned_zeros
from manyhead.fast.features import Hapaxes
from manyhead.fast.weighting import Weighting
from manyhead.kernels import dual_descent
from manyhead.kernels.dual_descent import COPIED, Design, Scratch, State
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
        group = problems[first : first + size]
        block = _Block(design, hapaxes, (problem() for problem in group), hinge, seed, late)
        rows, scores = len(design.scales), block.scores
        sweeps = max(_VISITS_IF_LARGE // rows, _SWEEPS_IF_LARGE) - 1 if rows >= _LARGE else None
        converged = block.descend(tolerance, sweeps and sweeps - (late is not None))
        if late is not None:
            block.admit()
            if sweeps:
                block.catch_up()
            else:
                scores = scores.copy()
                converged = block.descend(tolerance, None)
        duals, weights = block.state.duals, block.result()
        return [
            Solution(scores[:, lane], duals[:, lane], converged, partial(weights, lane))
            for lane in range(len(group))
        ]

    if len(design.scales) >= _LARGE:
        _release_freed_memory()
    # Blocks of equal size take about equally long.
    size = math.ceil(len(problems) / math.ceil(len(problems) / LANES))
    for solutions in thread_map(solve_block, range(0, len(problems), size)):
        yield from solutions


def _release_freed_memory() -> None:
    """glibc keeps what earlier steps have freed, where the threads' large arrays cannot use it."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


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
        rows, features, width = len(design.scales), len(design.values), len(design.centre)
        shapes = [(rows,)] * 4 + [(features, 2), (width,), (), ()]
        self.state = state = State(*(aligned_zeros(*shape, LANES) for shape in shapes), hinge)  # type: ignore[call-arg, arg-type]
        self._design, self._hapaxes, self._rng = design, hapaxes, np.random.default_rng(seed)
        # Only the part that is used takes up memory.
        words, bigrams, of_word = (
            np.diff(starts).max(initial=0)
            for starts in (design.word_starts, design.bigram_starts, design.feature_starts)
        )
        self._scratch = Scratch(
            aligned_zeros(width),
            np.empty(words * of_word + bigrams + COPIED, np.int32),
            np.zeros(features, np.int32),
            aligned_zeros(len(design.feature_starts) - 1, LANES),
        )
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
                self._visit(np.flatnonzero(active), averaged=True)
                self._score()
                return True
            self._sweep(np.flatnonzero(active))
        return False

    def admit(self) -> None:
        self.state.costs[self._late] = self._late_costs

    def catch_up(self) -> None:
        """Visit the late rows, and end at the mean of one more sweep. The scores stay."""
        dual_descent.check(self.state, self.scores, active := np.empty(len(self.scores), bool))
        self._visit(self._late)
        active[self._late] = True
        self._visit(np.flatnonzero(active), averaged=True)

    def result(self) -> Callable[[int], tuple[Array, Array]]:
        """Return a way to a lane's weights, which keeps no more of this block than it must."""
        hapaxes, of_kinds, of_sides = self._hapaxes, self._of_kinds, self._of_sides
        duals, positive = self.state.duals, self.state.targets > 0
        sparse, dense = self.state.sparse[:, 0], np.vstack([self.state.dense, self.state.bias])

        def of_lane(lane: int) -> tuple[Array, Array]:
            pulls = duals[:, lane] * _of_rows(of_sides[:, lane], positive[:, lane])
            lone = pulls[hapaxes.rows] * of_kinds[:, lane][hapaxes.kinds] * hapaxes.factors
            return np.concatenate([sparse[:, lane], lone]), dense[:, lane]

        return of_lane

    def _sweep(self, rows: Array) -> None:
        """Where few rows are hard, going over them costs less than scoring all, so do it twice."""
        for _ in range(1 + (5 * len(rows) < len(self.scores))):
            self._visit(rows)
        self._score()

    def _visit(self, rows: Array, averaged: bool = False) -> None:
        order = self._rng.permutation(rows)
        dual_descent.sweep(self._design, self.state, order, averaged, self._scratch)
        if averaged:
            self._from_duals()

    def _score(self) -> None:
        dual_descent.score_rows(self._design, self.state, self._scratch, self.scores)

    def _first_rows(self) -> Array:
        """Most negatives of a rare label are easy, and a sample is enough to find the others."""
        positive = (self.state.targets > 0).view(np.uint64)[:, 0] != 0
        share = _NEGATIVES * positive.mean() if self.state.hinge else 1
        return np.flatnonzero(positive | (self._rng.random(len(positive)) < share))

    def _set_variances(self, weightings: list[Weighting]) -> None:
        state = self.state
        weightings = (weightings * LANES)[:LANES]
        on = np.array([weighting.naive_bayes for weighting in weightings])
        counts, ones = np.ones((2, LANES), np.float32), np.ones(len(self.scores), np.float32)
        for line, sign in enumerate((1, -1) if on.any() else ()):
            side = (state.costs > 0) & (state.targets == sign)
            side[self._late] = False
            counts[line] = np.maximum(ones @ side, 1)
            shares = side / counts[line]
            dual_descent.add_rows(self._design, state, shares, ones, line, self._scratch)
        floor, extent, doubt = np.array([weighting.contrast for weighting in weightings]).T
        doubt /= len(ones)
        contrast = np.array([floor, extent, doubt], np.float32)
        self._of_sides = (floor + extent / (1 + counts * doubt) ** 2).astype(np.float32)
        kinds = [[w.word_weight for w in weightings], [w.character_weight for w in weightings]]
        self._of_kinds = np.array(kinds, np.float32)
        dual_descent.set_variances(self._design, self._of_kinds, contrast, state)
        state.dense_variance[:] = [weighting.vector_weight for weighting in weightings]

    def _from_duals(self) -> None:
        design, state = self._design, self.state
        state.sparse[:, 0] = state.dense[:] = 0
        dual_descent.add_rows(design, state, state.duals, design.scales, 0, self._scratch)
        state.bias[:] = np.einsum("ij->j", state.duals, dtype=np.float64)
        dual_descent.finish_weights(design, state, self._scratch)

    def _warm_up(self) -> None:
        """Start from the multiple of the given duals that is best for these problems."""
        targets, costs, duals, _, sparse, dense, bias, *_ = self.state
        self._from_duals()
        self._score()
        curvature = np.einsum("ij,ij->j", duals, self.scores + duals / (2 * costs + 1e-30))
        factors = np.einsum("ij,ij->j", duals, targets).clip(0) / curvature.clip(1e-30)
        for array in duals, sparse[:, 0], dense, bias, self.scores:
            array *= factors


def _of_rows(of_sides: Array, targets: Array) -> Array:
    """Return naive Bayes' factor for each row's hapaxes, from that of each side."""
    return np.where(targets > 0, of_sides[0], of_sides[1])
