"""Scores at each level of a taxonomy."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from manyhead import metrics
from manyhead.arrays import Array
from manyhead.data.taxonomy import Names
from manyhead.model.evaluation.gate import Delivery, Given
from manyhead.model.head import Head
from manyhead.model.paths import Paths, nodes_of
from manyhead.schema import Label


def gold_paths(head: Head, labels: Sequence[Label]) -> Paths:
    """Return the path of each label. One that the head lacks may still be one of its parents."""
    known = {path[n]: path[: n + 1] for path in head.paths for n in range(len(path))}
    names = Names(known, {})
    found = [(label, None if label in known else names.find(label)) for label in labels]
    return tuple(known.get(label if to is None else to, (label,)) for label, to in found)


def level_scores(
    paths: Paths, gold: Array, delivery: Delivery, catch_all: int | None
) -> list[dict[str, Any]]:
    """Score the paths as far as each level. One that ends above a level stands as it is."""
    scores, nodes = [], np.maximum.accumulate(nodes_of(paths), axis=1)
    for level, column in enumerate(nodes.T, 1):
        truth, decided = column[gold], column[delivery.decided]
        given = Given(delivery.labels.answered | (delivery.depths >= level), truth == decided)
        shares = {"coverage": given.coverage, "precision": given.precision}
        # A parent that the catch-all shares with other labels is a class like any other.
        alone = catch_all is not None and (column == column[catch_all]).sum() == 1
        found = metrics.label_scores(truth, decided, column[catch_all].item() if alone else None)
        scores.append({"level": level, **found, **shares})
    return scores
