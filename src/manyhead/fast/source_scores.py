"""Lenders' scores for a borrower's rows, as they will be on text that no lender has seen."""

from collections.abc import Iterable, Mapping

import numpy as np

from manyhead.arrays import Array
from manyhead.data.dataset import Dataset, Inputs
from manyhead.data.digests import identity
from manyhead.fast.backbone import Backbone
from manyhead.fast.stacker import SourceTask
from manyhead.fast.task_fit import Fitted

_SHARED = 0.01  # The share of a task's rows from which it counts as sharing rows with another.


def shares_rows(seen: Array, pair: bool, borrower: Dataset) -> bool:
    """Tell whether a lender was trained on the borrower's inputs. `seen` holds its digests."""
    if pair and not borrower.pair:
        return False
    parts = [borrower.train, *filter(None, [borrower.dev])]
    theirs = np.concatenate([rows.digests if pair else rows.text_digests for rows in parts])
    return bool(np.isin(theirs, seen).sum() > _SHARED * theirs.size)


class SourceScores:
    def __init__(self, backbone: Backbone, overlapping: Mapping[str, Fitted]) -> None:
        """For the inputs that an `overlapping` task trained on, it lends out-of-fold scores."""
        self.backbone, self._out_of_fold = backbone, {}
        for name, task in overlapping.items():
            rows, scores = task.out_of_fold
            inputs = task.dataset.train.take(rows).inputs
            self._out_of_fold[name] = {identity(item): n for n, item in enumerate(inputs)}, scores

    def borrowed(
        self, borrower: Dataset, inputs: Inputs, tasks: Iterable[str]
    ) -> dict[SourceTask, Array]:
        offers, names = self.backbone.offers(borrower.name, borrower.pair), {*tasks}
        sources = [source for source in offers if source.task in names]
        borrowed = self.backbone.all_scores(inputs, sources)
        for source in sources:
            if source.task in self._out_of_fold:
                places, scores = self._out_of_fold[source.task]
                texts = inputs if source.side is None else [pair[source.side] for pair in inputs]
                found = np.array([places.get(identity(item), -1) for item in texts], np.int64)
                borrowed[source][found >= 0] = scores[found[found >= 0]]
        return borrowed
