"""The option `row_weight`: a column that says how much each row counts."""

from dataclasses import replace

import numpy as np

from manyhead.arrays import Array
from manyhead.data.column_inference import require
from manyhead.data.dataset import Dataset
from manyhead.data.label_inference import LabelColumn
from manyhead.errors import DataError
from manyhead.io.table import Frame

_REMEDY = "Give each row a weight of 0 or more."


def weights_in(frame: Frame, column: str, rows: list[int], decimal: str | None) -> Array:
    """Return the weights of these rows. A cell that is blank counts as 1."""
    numbers = LabelColumn(frame, require(frame, column)).numbers(decimal, _REMEDY)
    weights = np.array([1.0 if numbers[row] is None else numbers[row] for row in rows])
    if blank := [frame.lines[row] for row in rows if numbers[row] is None]:
        frame.warn_once(
            f"{frame.at(blank[0])}: {column!r} has no weight, in {len(blank):,} rows in all. "
            "Each counts as 1."
        )
    if (weights < 0).any():
        line = frame.lines[rows[weights.argmin()]]
        raise DataError(f"{frame.at(line)}: {column!r} holds {weights.min():g}. {_REMEDY}")
    if rows and not weights.any():
        raise DataError(f"{frame.source}: every weight in {column!r} is 0. Give some rows more.")
    return weights


def rescaled(dataset: Dataset) -> Dataset:
    """Give the weights a mean of one, so that their unit does not act as a cost."""
    if (weights := dataset.train.weights) is None or not len(weights):
        return dataset
    weights = (weights / weights.mean()).astype(np.float32)
    return replace(dataset, train=replace(dataset.train, weights=weights))
