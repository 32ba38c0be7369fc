"""Sums and counts over ragged rows of numbers."""

from typing import Any

import numpy as np

from manyhead.arrays import Array
from manyhead.kernels.jit import helper, kernel, twin_of
from manyhead.kernels.simd import LANES, fused, load, load_halves, prefetch, splat, store, total


@helper
def add_row(out: Array, row: int, table: Array, source: Any, weight: Any) -> None:
    """`out[row] += weight * table[source]`, for rows padded to whole registers."""
    width = table.shape[1]
    to, at = row * out.shape[1], source * width
    for lane in range(0, width, LANES):
        store(out, to + lane, load(out, to + lane) + splat(weight) * load(table, at + lane))


@twin_of(add_row)
def _add_row(out: Array, row: int, table: Array, source: Any, weight: Any) -> None:
    part = out[row, : table.shape[1]]
    part[:] = fused(np.float32(weight), table[source], part)


@helper
def add_halves(out: Array, row: int, table: Array, source: Any) -> None:
    """`out[row] += table[source]`, for a table of float16."""
    width = table.shape[1]
    to, at = row * out.shape[1], source * width
    for lane in range(0, width, LANES):
        store(out, to + lane, load(out, to + lane) + load_halves(table, at + lane))


@twin_of(add_halves)
def _add_halves(out: Array, row: int, table: Array, source: Any) -> None:
    out[row, : table.shape[1]] += table[source].view(np.float16)


@helper
def ask_for_halves(table: Array, source: Any) -> None:
    for column in range(0, table.shape[1], 32):
        prefetch(table, source * table.shape[1] + column)


@helper
def dot_rows(left: Array, i: int, right: Array, j: int) -> float:
    """`left[i] @ right[j]`, for rows padded to whole registers."""
    width = left.shape[1]
    i, j = i * width, j * width
    even = odd = splat(0)  # Two sums, so that each need not wait for the one before.
    for lane in range(0, width - LANES, 2 * LANES):
        even = even + load(left, i + lane) * load(right, j + lane)
        odd = odd + load(left, i + lane + LANES) * load(right, j + lane + LANES)
    if width % (2 * LANES):
        even = even + load(left, i + width - LANES) * load(right, j + width - LANES)
    return total(even + odd)


@twin_of(dot_rows)
def _dot_rows(left: Array, i: int, right: Array, j: int) -> Any:
    sums = np.zeros(2 * LANES, np.float32)
    for at in range(0, left.shape[1], len(sums)):
        factors = left[i, at : at + len(sums)]
        count = len(factors)
        sums[:count] = fused(factors, right[j, at : at + count], sums[:count])
    return total(sums)


@kernel
def sum_rows(ids: Array, starts: Array, table: Array, out: Array) -> None:
    """Add the table's rows that each bag names to that bag's row of `out`."""
    for bag in range(len(starts) - 1):
        for i in range(starts[bag], starts[bag + 1]):
            prefetch(table, ids[np.uint64(min(i + 16, len(ids) - 1))] * table.shape[1])
            add_row(out, bag, table, ids[np.uint64(i)], 1.0)


@kernel
def sum_halves(ids: Array, starts: Array, table: Array, out: Array) -> None:
    """Like `sum_rows`, for a table of float16."""
    for bag in range(len(starts) - 1):
        for i in range(starts[bag], starts[bag + 1]):
            ask_for_halves(table, ids[min(i + 3, len(ids) - 1)])
            add_halves(out, bag, table, ids[i])


@kernel
def sum_lengths(ids: Array, starts: Array, table: Array, scratch: Array, out: Array) -> None:
    """Find the length of each of the sums that `sum_halves` would give."""
    for bag in range(len(out)):
        for lane in range(0, table.shape[1], LANES):
            store(scratch, lane, splat(0))
        for i in range(starts[bag], starts[bag + 1]):
            ask_for_halves(table, ids[min(i + 3, len(ids) - 1)])
            add_halves(scratch, 0, table, ids[i])
        out[bag] = np.sqrt(dot_rows(scratch, 0, scratch, 0))


@kernel
def mean_subwords(
    ids: Array,
    starts: Array,
    subwords: Array,
    subword_starts: Array,
    table: Array,
    scratch: Array,
    first: int,
    width: int,
    out: Array,
) -> None:
    """Average the table's rows over all subwords of each text's words, into some columns."""
    for text in range(len(starts) - 1):
        for lane in range(0, table.shape[1], LANES):
            store(scratch, lane, splat(0))
        count = 0
        for i in range(starts[text], starts[text + 1]):
            for subword in range(subword_starts[ids[i]], subword_starts[ids[i] + 1]):
                add_halves(scratch, 0, table, subwords[subword])
                count += 1
        scale, row = np.float32(1 / max(count, 1)), out[text, first:]
        for column in range(width):
            row[column] = scale * scratch[0, column]


@kernel
def max_and_mean(ids: Array, starts: Array, table: Array, out: Array) -> None:
    """Write the maximum of each bag's rows, and beside it their mean. No bag may be empty."""
    width = table.shape[1]
    for bag in range(len(starts) - 1):
        highest, mean = out[bag, :width], out[bag, width:]
        for column in range(width):
            highest[column] = mean[column] = table[ids[starts[bag]], column]
        for i in range(starts[bag] + 1, starts[bag + 1]):
            row = table[ids[i]]
            for column in range(width):
                highest[column] = row[column] if row[column] > highest[column] else highest[column]
                mean[column] += row[column]
        for column in range(width):
            mean[column] /= np.float32(starts[bag + 1] - starts[bag])
