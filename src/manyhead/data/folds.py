"""Choosing which training rows are held out, and when."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from manyhead.arrays import Array
from manyhead.data.dataset import Dataset, Examples

FOLDS = 5
NEVER = -1  # The fold of rows that are always trained on.


def units_of(rows: Examples, groups: Sequence[Any] | None = None) -> Array:
    """Number the rows so that near-duplicates, and the rows of a group, have one number."""
    _, firsts, units = np.unique(rows.clusters, return_index=True, return_inverse=True)
    units = firsts.argsort().argsort()[units]  # In order of first sight.
    if groups is None:
        return units
    joined = components(units, len(units) + numbered(groups))  # By a shared input.
    return numbered(joined[units].tolist())


def assign_folds(dataset: Dataset, seed: int, count: int = FOLDS) -> Array:
    """Give each training row a fold: seeded, stratified, with copies and groups kept together.

    With a time column there is one fold, the latest rows. A class whose rows would all leave
    together is never held out, since nothing could be learned from that.
    """
    if dataset.folds is not None:
        return dataset.folds
    if not len(dataset.train):
        return np.zeros(0, np.int64)
    units = units_of(dataset.train, dataset.groups)
    strata = strata_of(dataset)
    if dataset.times is not None:
        first_seen = np.full(units.max() + 1, np.inf)
        np.minimum.at(first_seen, units, dataset.times)
        times = first_seen[units]
        earlier = times[times < times.max()]
        cut = min(np.quantile(times, 1 - 1 / count, method="lower"), earlier.max(initial=-np.inf))
        folds = np.where(times > cut, 0, NEVER)
    else:
        folds = dealt(units, strata, count, np.random.default_rng(seed))
    if dataset.kind in ("single-label", "ordinal"):
        places = np.unique(strata * (count + 1) + folds + 1) // (count + 1)
        stranded = np.bincount(places)[strata] == 1
        folds[np.isin(units, units[stranded])] = NEVER
    return np.full_like(folds, NEVER) if folds.min() == folds.max() else folds


def numbered(values: Iterable[Hashable]) -> Array:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values], np.int64)


def components(left: Array, right: Array) -> Array:
    """Number the connected components of the graph with these edges, node by node."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    nodes = max(left.max(), right.max()) + 1
    links = coo_array((np.ones(len(left), bool), (left, right)), shape=(nodes, nodes))
    return connected_components(links, directed=False)[1]


def strata_of(dataset: Dataset) -> Array:
    targets = dataset.train.targets
    if dataset.kind == "regression":
        return np.searchsorted(np.quantile(targets, np.linspace(0.1, 0.9, 9)), targets)
    if dataset.kind == "multi-label":  # Each row goes by its rarest label.
        rarest_first = targets[:, np.argsort(targets.sum(axis=0), kind="stable")]
        return np.where(targets.any(axis=1), rarest_first.argmax(axis=1), targets.shape[1])
    return targets.astype(np.int64)


def dealt(units: Array, strata: Array, count: int, rng: "np.random.Generator") -> Array:
    """Deal the units out to the folds, stratum by stratum. A unit goes by its rarest stratum."""
    rarest_first = np.argsort(np.bincount(strata)[strata], kind="stable")
    leaders = np.full(units.max() + 1, len(units))
    np.minimum.at(leaders, units[rarest_first], np.arange(len(units)))
    # As `np.lexsort`, but several times as fast, since small integers get a radix sort.
    shuffled = np.argsort(rng.random(len(leaders)))
    of_units = strata[rarest_first[leaders]].astype(np.min_scalar_type(strata.max()))
    order = shuffled[np.argsort(of_units[shuffled], kind="stable")]
    folds = np.empty(len(order), np.int64)
    folds[order] = np.arange(len(order)) % count
    return folds[units]
