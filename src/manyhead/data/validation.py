"""What looks wrong in a data set, before any training."""

from collections import defaultdict
from typing import Any

import numpy as np

from manyhead.data.cells import key_of
from manyhead.data.column_inference import inputs_of, no_inputs, remembered_columns
from manyhead.data.dataset import Dataset
from manyhead.data.near_duplicates import matches
from manyhead.data.splits import has_splits, split_of
from manyhead.errors import DataError, listed
from manyhead.inputs import Inputs
from manyhead.io.column_names import plain
from manyhead.io.readers.frames import read_frame
from manyhead.schema import Columns, Label

_RARE = 5


def report(dataset: Dataset) -> dict[str, Any]:
    """Return what was understood, and every warning. This reads the test split too."""
    columns, targets = dataset.columns, dataset.train.targets
    others = other_splits(dataset)
    counts = zip(dataset.labels, dataset.label_counts().tolist(), strict=True)
    return {
        "source": dataset.source,
        "kind": dataset.kind,
        "pair": dataset.pair,
        "columns": {
            "input": (columns.pair or columns.text) + columns.features,
            "label": columns.label,
            "unused": dataset.unused,
        },
        "rows": {"train": len(targets), **{split: len(rows) for split, rows in others.items()}},
        "labels": [{"label": label, "rows": rows} for label, rows in counts],
        "range": None if dataset.labels else [float(targets.min()), float(targets.max())],
        "warnings": omissions(dataset) + label_warnings(dataset) + _row_warnings(dataset, others),
    }


def other_splits(dataset: Dataset) -> dict[str, Inputs]:
    """Return the inputs of the dev and test splits, where there are any."""
    others = {"dev": dev.inputs} if (dev := dataset.whole_dev or dataset.dev) else {}
    if test := [item for part in dataset.parts or [dataset] for item in _test_inputs(part)]:
        others["test"] = Inputs.of(test)
    return others


def _test_inputs(dataset: Dataset) -> Inputs:
    if not has_splits(dataset.origin) or (test := split_of(dataset.origin, "test")) is None:
        return dataset.test_inputs or Inputs.of([])
    frame = read_frame(test, dataset.options.reading(dataset.columns))
    if not (places := remembered_columns(frame, dataset.columns, Columns())):
        raise DataError(no_inputs(frame, dataset.name, dataset.columns))
    return inputs_of(frame, places, dataset.pair)


def omissions(dataset: Dataset) -> list[str]:
    """Count the rows that are left out, or that have no label on purpose."""
    task, notes = f"Task {dataset.name!r}", []
    if dataset.blank:
        notes.append(f"{task} skips {_rows(dataset.blank)} without text.")
    if dataset.unlabelled:
        weightless = " or with a weight of 0" * bool(dataset.options.row_weight)
        notes.append(f"{task} skips {_rows(dataset.unlabelled)} without a label{weightless}.")
    if dataset.kind == "multi-label" and dataset.options.kind is None and dataset.width > 1:
        sizes = dataset.train.targets.sum(axis=1)
        if sizes.max() == 1 and sizes.min() == 0 and len(dataset.columns.label) == 1:
            notes.append(
                f"{task} learns that no label applies to {_rows(int((sizes == 0).sum()))} with an "
                "empty list. If those are unlabelled, set the kind to single-label."
            )
    return notes


def label_warnings(dataset: Dataset) -> list[str]:
    """The cheap checks, which training makes too."""
    task, warnings = f"Task {dataset.name!r}", []
    counts = dict(zip(dataset.labels, dataset.label_counts().tolist(), strict=True))
    if dataset.catch_all is not None:
        del counts[dataset.labels[dataset.catch_all]]
    named = dataset.options.labels is not None  # Then few rows are expected.
    if rare := [label for label, count in counts.items() if count < _RARE and not named]:
        warnings.append(
            f"{task} has under {_RARE} rows of {listed(rare)}. Add more, or merge them."
        )
    for labels in [] if dataset.options.merge_labels is False else _lookalikes(counts)[:10]:
        warnings.append(f"{task} has the near-identical labels {listed(labels)}. Are they one?")
    return warnings


def _lookalikes(counts: dict[Label, int]) -> list[list[Label]]:
    """Group labels that differ in punctuation, or where one is a rare slip of another."""
    spellings: dict[str, list[Label]] = defaultdict(list)
    near: dict[str, list[Label]] = defaultdict(list)
    for label in counts:
        if not (name := plain(key_of(label))).isdecimal():
            spellings[name].append(label)
        if 5 <= len(name) <= 60 and name.isalpha():
            for shorter in {name, *(name[:i] + name[i + 1 :] for i in range(len(name)))}:
                near[shorter].append(label)
    groups = [labels for labels in spellings.values() if len(labels) > 1]
    for labels in near.values():
        sizes = [counts[label] for label in labels]
        if 5 * min(sizes) <= max(sizes) and len(labels) > 1 and labels not in groups:
            groups.append(labels)
    return groups


def _row_warnings(dataset: Dataset, others: dict[str, Inputs]) -> list[str]:
    """The checks that read every input. `others` holds the inputs of the dev and test splits."""
    task, warnings = f"Task {dataset.name!r}", []
    inputs, targets = dataset.train.inputs, dataset.train.targets
    copies: dict[int, list[int]] = {}
    for row, first, _ in matches(inputs):
        copies.setdefault(first, [first]).append(row)
    conflicts = [rows for rows in copies.values() if np.any(targets[rows] != targets[rows[0]])]
    if conflicts:
        warnings.append(
            f"{task} has {len(conflicts):,} repeated input{'s' * (len(conflicts) > 1)} with "
            f"conflicting labels, the first {_where(dataset, min(conflicts))}."
        )
    for split, held_out in others.items():
        if leaked := len(matches(held_out, inputs)):
            warnings.append(
                f"{task} has {leaked:,} of its {len(held_out):,} {split} rows in train too, or "
                f"nearly so. They do not count in the {split} score."
            )
    return warnings


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"


def _where(dataset: Dataset, rows: list[int]) -> str:
    for part in dataset.parts:  # Of several data sets, name the first that has such rows.
        if in_part := [row for row in rows if row < len(part.train)]:
            return _where(part, in_part)
        rows = [row - len(part.train) for row in rows]
    lines = listed((dataset.lines[row] for row in rows), most=5)
    return f"at {dataset.unit}{'s' * (len(rows) > 1)} {lines} of {dataset.source}"
