"""Fitting many linear problems over the same rows, eight to a register."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from manyhead.arrays import Array, aligned_zeros
from manyhead.kernels import dual_descent
from manyhead.kernels.simd import LANES
from manyhead.parallel import thread_map

_TOLERANCE = 0.02  # Root mean square of the dual gradient, in units of the margin.
# Ordinary data takes under 20 sweeps. Texts that recur with other labels can take thousands, which
# are allowed as far as so many visits to a row go.
_SWEEPS, _MOST_SWEEPS, _MOST_VISITS = 200, 10_000, 20_000_000
_EASY = 0.15  # Rows this far beyond the margin in all lanes are left out of the next few sweeps.
_SWEEPS_BETWEEN_CHECKS = 3

# Gives a problem's target and cost for each row, when they are needed.
Problem = Callable[[], tuple[Array, Array]]


class Solution(NamedTuple):
    weights: Array  # Sparse features (times their values), dense features, bias.
    scores: Array  # For every row of the design.
    converged: bool


def solve(
    design: dual_descent.Design, problems: Sequence[Problem], *, hinge: bool, seed: int
) -> Iterator[Solution]:
    """Solve each problem in turn. The result does not depend on the number of threads."""
    squares = np.empty(len(design.scales), np.float32)
    dual_descent.row_squares(design, np.zeros(len(design.values), np.float32), squares)

    def solve_block(first: int) -> list[Solution]:
        block = problems[first : first + LANES]
        targets, costs, scores = np.zeros((3, len(squares), LANES), np.float32)
        for lane, problem in enumerate(block):
            targets[:, lane], costs[:, lane] = problem()
        rng = np.random.default_rng(seed)
        weights, converged = _descend(design, squares, targets, costs, hinge, rng)
        dual_descent.score_rows(design, np.arange(len(squares)), weights, scores)
        return [
            Solution(weights[:, lane], scores[:, lane], converged) for lane in range(len(block))
        ]

    for solutions in thread_map(solve_block, range(0, len(problems), LANES)):
        yield from solutions


def _descend(
    design: dual_descent.Design,
    squares: Array,
    targets: Array,
    costs: Array,
    hinge: bool,
    rng: np.random.Generator,
) -> tuple[Array, bool]:
    weights = aligned_zeros(len(design.values) + design.dense.shape[1] + 1, LANES)
    duals = np.zeros_like(targets)
    slack = np.zeros(len(squares), np.float32)
    step = np.zeros(LANES, np.float32)
    rows = np.flatnonzero(costs.any(axis=1))
    for sweep in range(min(max(_MOST_VISITS // len(squares), _SWEEPS), _MOST_SWEEPS)):
        whole = sweep % (_SWEEPS_BETWEEN_CHECKS + 1) == 0
        order = rng.permutation(rows if whole else rows[slack[rows] < _EASY])
        state = duals, weights, slack, step
        residual = dual_descent.sweep(design, squares, order, targets, costs, hinge, *state)
        if whole and residual <= _TOLERANCE**2 * np.count_nonzero(duals):
            return weights, True
    return weights, False
