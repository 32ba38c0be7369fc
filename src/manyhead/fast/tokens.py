"""The tokens of a task's `features`: one for each common value, or each quantile of a number."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from manyhead.arrays import Array
from manyhead.data.dataset import Dataset
from manyhead.runtime.records import Feature, category

_FEWEST_ROWS, _MOST_VALUES, _QUANTILES = 3, 500, 16


def features_of(dataset: Dataset) -> list[Feature]:
    if not dataset.columns.features:
        return []
    rows, features = [getattr(text, "features", {}) for text in dataset.train.inputs], []
    for name in dataset.columns.features:
        values, edges = [row[name] for row in rows if name in row], None
        if name in dataset.columns.numbers:
            edges = _edges(value for value in values if not isinstance(value, str))
            values = [value for value in values if value == ""]
        counts = Counter(map(category, values)).most_common(_MOST_VALUES)
        features.append(Feature(name, sorted(v for v, n in counts if n >= _FEWEST_ROWS), edges))
    return features


def _edges(numbers: Iterable[float]) -> list[float]:
    """Return where each range but the first begins. A few values, as of a rating, each get one."""
    ordered = np.sort([*numbers])
    if len(starts := np.unique(ordered)) > _QUANTILES:
        starts = np.unique(ordered[np.arange(_QUANTILES) * len(ordered) // _QUANTILES])
    return starts[1:].tolist()


def basis_of(feature: Feature) -> Array:
    """Return a row for each token. Ranges are made of steps, so that neighbours weigh alike."""
    basis, first = np.eye(feature.count, dtype=np.float32), len(feature.values)
    if feature.edges is not None:
        ranges = feature.count - first
        basis[first:, first:] = np.tri(ranges)
        basis[:first, :first] *= ranges**0.5  # A blank is as free as the whole range,
        basis[:first, first:] = 0.5  # and starts from its middle.
    return basis
