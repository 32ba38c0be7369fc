"""A source's training table, and what its tasks have from the other splits."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from manyhead.data import column_inference as finding
from manyhead.data import corrections
from manyhead.data.dataset import Dataset
from manyhead.data.further_tables import with_dev
from manyhead.data.scoped_options import ScopedOptions
from manyhead.data.sources import Source
from manyhead.data.split_column import SplitColumn, only_label, split_column
from manyhead.data.splits import has_splits, split_of
from manyhead.data.task_options import TaskOptions
from manyhead.errors import DataError
from manyhead.io.readers.frames import read_frame
from manyhead.io.table import Frame
from manyhead.progress import log
from manyhead.schema import Columns


class SourceTable(NamedTuple):
    """A source's first table, and its training rows as `frame`."""

    source: Source
    whole: Frame
    split: SplitColumn | None
    frame: Frame
    others: Sequence[Columns]


def train_frame(source: Source, options: TaskOptions) -> Frame:
    data = source.data
    train = split_of(data, "train") if has_splits(data) else data
    if train is None:
        raise DataError(
            f"{data!s:.200} has no train split. Put a file such as train.csv in it, "
            "or a folder of texts for each class; or give a file's path."
        )
    return read_frame(train, options.reading(), f"Task {source.name!r}")


def table_of(source: Source, scoped: ScopedOptions, others: Sequence[Columns]) -> SourceTable:
    whole = train_frame(source, scoped.of(source, source.name))
    source = scoped.for_table(source, whole)
    options = scoped.of(source, source.name)
    taken = [*options.text, *(options.pair or ()), *options.label, *[source.name] * source.named]
    taken += scoped.columns_in(source, whole, "group", "time", "topic", "row_weight", "features")
    taken += corrections.added_columns(whole)
    if not (options.label or options.negatives or whole.suggested):
        taken += only_label(whole)
    if not (split := split_column(whole, options.split, taken)):
        return SourceTable(source, whole, None, whole, others)
    sizes = ", ".join(f"{len(rows):,} {name}" for name, rows in sorted(split.rows.items())[::-1])
    if not (frame := split.part(whole, "train")):
        raise DataError(
            f"{whole.source} has no rows to train on, since {split.name!r} marks {sizes} rows. "
            "To use every row, give --set split=none (split= in Python)."
        )
    log.info(f"{whole.source}: {split.name!r} marks {sizes} rows.")
    return SourceTable(source, whole, split, frame, others)


def dev_frame(table: SourceTable, options: TaskOptions, columns: Columns) -> Frame | None:
    source, dev = table.source, table.source.dev
    if dev is None and has_splits(source.data):
        dev = split_of(source.data, "dev")
    if dev is None:
        return table.split and table.split.part(table.whole, "dev")
    return read_frame(dev, options.reading(columns), f"The dev data of {source.name!r}")


def placed(dataset: Dataset, table: SourceTable, dev: Frame | None, seed: int) -> Dataset:
    """Add what a task has from the rest of its source."""
    dataset = replace(dataset, origin=table.source.data, table_rows=len(table.whole.lines))
    if table.split:
        positions = np.array(table.split.rows["train"])[dataset.positions]
        dataset = replace(dataset, positions=positions)
        if test := table.split.part(table.whole, "test"):
            places = finding.remembered_columns(test, dataset.columns, Columns())
            dataset = replace(dataset, test_inputs=finding.inputs_of(test, places, dataset.pair))
    return with_dev(dataset, dev, seed, table.others) if dev else dataset
