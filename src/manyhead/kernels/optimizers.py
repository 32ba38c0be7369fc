"""The parts of a gradient step that NumPy would spread over many passes."""

import numpy as np

from manyhead.arrays import Array
from manyhead.kernels.embedding_bag import add_row, dot_rows
from manyhead.kernels.jit import kernel
from manyhead.kernels.simd import LANES, load, root, splat, store


@kernel
def adam(
    weights: Array, gradient: Array, mean: Array, square: Array, rate: float, decay: float
) -> None:
    """One AdamW step on flat arrays of whole registers. `rate` includes the bias correction."""
    keep, step = splat(1 - decay), splat(rate)
    for at in range(0, len(weights), LANES):
        g = load(gradient, at) + splat(1e-15)  # Keeps the moments of dead units from underflowing.
        m = splat(0.9) * load(mean, at) + splat(0.1) * g
        v = splat(0.999) * load(square, at) + splat(0.001) * g * g
        store(mean, at, m)
        store(square, at, v)
        store(weights, at, keep * load(weights, at) - step * m / (root(v) + splat(1e-6)))


@kernel
def sum_bags(ids: Array, starts: Array, scales: Array, table: Array, out: Array) -> None:
    """Add the scaled sum of each bag's rows of the table to its row of `out`."""
    for bag in range(len(scales)):
        for i in range(starts[bag], starts[bag + 1]):
            add_row(out, bag, table, ids[i], scales[bag])


@kernel
def adagrad_bags(
    ids: Array,
    starts: Array,
    scales: Array,
    gradient: Array,
    table: Array,
    squares: Array,
    rate: float,
) -> None:
    """The backward step of `sum_bags`: Adagrad with one sum a row, on the rows used only."""
    for bag in range(len(scales)):
        square = dot_rows(gradient, bag, gradient, bag) * scales[bag] ** 2
        for i in range(starts[bag], starts[bag + 1]):
            squares[ids[i]] += square
            add_row(table, ids[i], gradient, bag, -rate * scales[bag] / np.sqrt(squares[ids[i]]))
