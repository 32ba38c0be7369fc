"""The passes over all texts by which their words become a design for `dual_descent`."""

import numpy as np

from manyhead.arrays import Array
from manyhead.kernels.embedding_bag import add_row
from manyhead.kernels.jit import kernel
from manyhead.kernels.simd import LANES, larger, load, prefetch, splat, store

_AHEAD = 16  # How many values before its turn one's memory is asked for.


@kernel
def drop_repeats(ids: Array, starts: Array, seen: Array) -> None:
    """Keep, in place, the first of each number in its bag. `seen` starts as zeros."""
    count = first = 0
    for bag in range(1, len(starts)):
        for i in range(first, starts[bag]):
            prefetch(seen, ids[np.uint64(min(i + _AHEAD, len(ids) - 1))])
            number = ids[np.uint64(count)] = ids[np.uint64(i)]
            count += seen[np.uint32(number)] != bag
            seen[np.uint32(number)] = bag
        first, starts[bag] = starts[bag], count


@kernel
def renumber(ids: Array, starts: Array, places: Array) -> None:
    """Replace each number by its place, in place, and drop those whose place is negative."""
    count = first = 0
    for bag in range(1, len(starts)):
        for i in range(first, starts[bag]):
            prefetch(places, ids[np.uint64(min(i + _AHEAD, len(ids) - 1))])
            place = ids[np.uint64(count)] = places[np.uint32(ids[np.uint64(i)])]
            count += place >= 0
        first, starts[bag] = starts[bag], count


@kernel
def count_texts(
    ids: Array, starts: Array, texts: Array, features: Array, feature_starts: Array, out: Array
) -> None:
    """For each feature of a word, count the `texts` that hold it, and note the last, from one.

    `out` has those two columns, and starts as zeros.
    """
    for text in texts:
        for i in range(starts[text], starts[text + 1]):
            later = np.uint32(ids[np.uint64(min(i + 4, len(ids) - 1))])
            prefetch(features, feature_starts[later])
            word = np.uint32(ids[np.uint64(i)])
            for j in range(feature_starts[word], feature_starts[word + np.uint32(1)]):
                feature = np.uint32(features[np.uint64(j)])
                out[feature, 0] += out[feature, 1] != text + 1
                out[feature, 1] = text + 1


@kernel
def count_bags(ids: Array, starts: Array, bags: Array, out: Array) -> None:
    """Like `count_texts`, for the numbers in the bags themselves, where none repeats."""
    for bag in bags:
        for i in range(starts[bag], starts[bag + 1]):
            prefetch(out, 2 * ids[np.uint64(min(i + _AHEAD, len(ids) - 1))])
            out[np.uint32(ids[np.uint64(i)]), 0] += 1
            out[np.uint32(ids[np.uint64(i)]), 1] = bag + 1


@kernel
def sum_values(ids: Array, starts: Array, values: Array, out: Array) -> None:
    """Sum the values that each bag names."""
    for bag in range(len(out)):
        total = 0.0
        for i in range(starts[bag], starts[bag + 1]):
            total += values[np.uint32(ids[np.uint64(i)])]
        out[bag] = total


@kernel
def spread_values(ids: Array, starts: Array, values: Array, out: Array) -> None:
    """Add each bag's value to all that it names."""
    for bag in range(len(values)):
        for i in range(starts[bag], starts[bag + 1]):
            out[np.uint32(ids[np.uint64(i)])] += values[bag]


@kernel
def quantise_sums(
    ids: Array,
    starts: Array,
    table: Array,
    scales: Array,
    centre: Array,
    scratch: Array,
    out: Array,
    out_scales: Array,
) -> None:
    """Write each bag's sum of rows, times its scale and less `centre`, as int8 and a factor.

    `scratch` has two rows. It and `out_scales` start as zeros.
    """
    width, vector, highest = table.shape[1], scratch[0], scratch[1]
    for bag in range(len(out)):
        for i in range(starts[bag], starts[bag + 1]):
            later = ids[np.uint64(min(i + 3, len(ids) - 1))]
            for column in range(0, width, 2 * LANES):
                prefetch(table, later * width + column)
            add_row(scratch, 0, table, ids[np.uint64(i)], scales[bag])
        most = splat(1e-30)
        for column in range(0, width, LANES):
            centred = load(vector, column) - load(centre, column)
            store(vector, column, centred)
            most = larger(most, larger(centred, splat(0) - centred))
        store(highest, 0, most)
        for lane in range(LANES):
            out_scales[bag] = max(out_scales[bag], highest[lane] / np.float32(127))
        row, factor = out[bag], np.float32(1) / out_scales[bag]
        for column in range(width):
            row[column] = np.int32(np.rint(vector[column] * factor))
        for column in range(0, width, LANES):
            store(vector, column, splat(0))
