"""The small numeric kernels, held to NumPy."""

import numpy as np
import pytest

from manyhead.arrays import Ragged
from manyhead.kernels import embedding_bag, optimizers
from manyhead.kernels.matrix import Matrix

BAGS = Ragged(np.array([0, 2, 2, 1], np.int32), np.array([0, 3, 3, 4]))


def random(*shape):
    return np.random.default_rng(sum(shape)).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("rows", [0, 1, 4, 7])
@pytest.mark.parametrize(("depth", "width"), [(0, 3), (5, 1), (9, 8), (33, 17), (4, 40)])
def test_product(rows, depth, width):
    left, right = random(rows, depth), random(depth, width)
    out = Matrix(right).apply(left)
    np.testing.assert_allclose(out, left @ right, atol=1e-5)
    assert np.array_equal(Matrix(right).apply(left[-1:]), out[-1:])


def test_a_row_of_a_large_product_is_the_same_whatever_is_skipped_beside_it():
    left, right = random(400, 600) / 10, random(600, 21)
    left[:399, 256:512] = left[:, 512:599] = 0
    out = Matrix(right).apply(left)
    np.testing.assert_allclose(out, left @ right, atol=1e-4)
    assert np.array_equal(Matrix(right).apply(left[397:398]), out[397:398])


def test_sums_of_bags():
    table, out = random(3, 24), np.zeros((3, 24), np.float32)
    embedding_bag.sum_rows(*BAGS, table, out)
    np.testing.assert_allclose(out, [table[0] + 2 * table[2], 0 * table[0], table[1]], atol=1e-6)


def test_adam():
    weights, gradient, mean, square = random(4, 16)
    square **= 2
    new_mean, new_square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
    expected = 0.99 * weights - 0.1 * new_mean / (np.sqrt(new_square) + 1e-6)
    optimizers.adam(weights, gradient, mean, square, 0.1, 0.01)
    np.testing.assert_allclose([weights, mean, square], [expected, new_mean, new_square], rtol=1e-4)


def test_adagrad_touches_only_the_rows_used():
    table, squares, gradient = np.zeros((3, 8), np.float32), np.ones(3, np.float32), random(1, 8)
    bag, scale = BAGS.take(np.array([2])), np.array([2], np.float32)
    optimizers.adagrad_bags(*bag, scale, gradient, table, squares, 0.1)
    expected = -0.1 * 2 * gradient[0] / np.sqrt(1 + 4 * (gradient**2).sum())
    np.testing.assert_allclose(table, [0 * expected, expected, 0 * expected], rtol=1e-5)
