"""Paths through a taxonomy. A parent's probability is the sum of those of the labels under it."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from manyhead.arrays import Array
from manyhead.schema import Label

Paths = tuple[tuple[Label, ...], ...]


@lru_cache(maxsize=64)
def nodes_of(paths: Paths) -> Array:
    """Return a number for each path at each level, or -1 below its end."""
    numbers: dict[Sequence[Label], int] = {}
    nodes = np.full((len(paths), max(map(len, paths))), -1)
    for row, path in zip(nodes, paths, strict=True):
        for level in range(len(path)):
            row[level] = numbers.setdefault(path[: level + 1], len(numbers))
    return nodes


def parent_confidences(paths: Paths, probabilities: Array, decided: Array) -> Array:
    """Return the probability of each answer's ancestor at each level, or -1 where it has none."""
    nodes = nodes_of(paths)
    confidences = np.empty((len(decided), nodes.shape[1] - 1))
    for level, column in enumerate(nodes.T[:-1]):
        under = np.where(column == column[decided, None], probabilities, 0)
        confidences[:, level] = np.ascontiguousarray(under).sum(axis=1)
    return np.where(nodes[decided, 1:] >= 0, confidences, -1)


def shared_levels(paths: Paths, gold: Array, decided: Array) -> Array:
    """Tell for each row and level whether the two paths are the same down to there."""
    nodes = nodes_of(paths)
    return np.logical_and.accumulate(nodes[gold] == nodes[decided], axis=1)
