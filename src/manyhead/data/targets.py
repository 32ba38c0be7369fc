"""From a table's label columns to the targets of one task."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from manyhead.arrays import Array
from manyhead.data.cells import as_number, case_may_matter, folded, key_of
from manyhead.data.label_inference import LabelColumn, ordered
from manyhead.data.label_series import labels_in_slots
from manyhead.errors import DataError, listed
from manyhead.io import limits
from manyhead.schema import Kind, Label


def answers_in(
    columns: Sequence[LabelColumn], kind: Kind, separator: str | None, decimal: str | None
) -> list[Any]:
    """Return each row's label, tuple of labels or number, or `None` where it has none."""
    if len(columns) > 1 and not are_flags(columns):
        return labels_in_slots(columns)
    if len(columns) > 1:  # One 0/1 column for each label. A blank beside a filled cell is a 0.
        names = [column.name.strip() for column in columns]
        flags = [column.flags() for column in columns]
        # With ticks alone, a blank row means "none of them".
        ticks = not any(False in column for column in flags)
        rows = zip(*flags, strict=True)
        return [
            None
            if {*row} == {None} and not ticks
            else tuple(n for n, on in zip(names, row, strict=True) if on)
            for row in rows
        ]
    if kind == "regression":
        return columns[0].numbers(decimal)
    return columns[0].label_sets(separator) if kind == "multi-label" else columns[0].labels()


def are_flags(columns: Sequence[LabelColumn]) -> bool:
    """Tell a 0/1 column for each label from slots that hold labels. A bad cell does not decide."""
    flags = sum(column.holds_flags for column in columns if column.counts)
    return len(columns) > 1 and 2 * flags >= sum(bool(column.counts) for column in columns)


def _occurring(answers: Sequence[Any], kind: Kind) -> list[Label]:
    labels = (label for row in answers for label in row) if kind == "multi-label" else answers
    return list(dict.fromkeys(labels))


def label_list(
    answers: Sequence[Any], kind: Kind, order: Sequence[Label] | None, place: str
) -> tuple[Label, ...]:
    """Return a task's labels in the order of its scores, or refuse what cannot be learned."""
    by_key: dict[str, Label] = {}
    for label in _occurring(answers, kind):
        by_key.setdefault(key_of(label), label)
    if len(by_key) < (1 if kind == "multi-label" else 2):
        only = f"only the label {listed(by_key.values())}" if by_key else "no labels"
        raise DataError(
            f"{place} has {only}, so there is nothing to learn. Add rows with another label. For "
            "columns of ticks, set the kind to multi-label; for pairs that all match, negatives=1."
        )
    if kind == "regression":
        return ()
    if len(by_key) > limits.LABELS:
        raise DataError(
            f"{place} has {len(by_key):,} different labels, and the limit is {limits.LABELS:,}. "
            "Check that this is the label column; for numbers, set the kind to regression."
        )
    if kind != "ordinal":
        return tuple(ordered(list(by_key.values())))
    if order is None and any(as_number(label) is None for label in by_key.values()):
        raise DataError(
            f"{place} is ordinal. Set order to {listed(by_key)}, from lowest to highest."
        )
    ranks = [key_of(label) for label in order or ordered(list(by_key.values()))]
    if missing := [key for key in by_key if key not in ranks]:
        raise DataError(f"{place} has the labels {listed(missing)}. Add them to its order.")
    return tuple(by_key[key] for key in dict.fromkeys(ranks) if key in by_key)


def encode(
    answers: Sequence[Any], kind: Kind, labels: Sequence[Label], place: str
) -> tuple[Array, list[Label]]:
    """Return the targets, and the labels that are new. Those are numbered after the known ones."""
    if kind == "regression":
        return np.array(answers, np.float64), []
    exact = {key_of(label): number for number, label in enumerate(labels)}
    # What people and spreadsheets make of a label on the way: Billing for billing, 1.0 for 1.
    loose = {loosely(label): number for number, label in enumerate(labels)}
    numbers: dict[Label, int] = {}
    new: list[Label] = []
    for label in _occurring(answers, kind):
        number = exact.get(key_of(label), loose.get(loosely(label)))
        numbers[label] = len(labels) + len(new) if number is None else number
        if number is None:
            new.append(label)
    if len(new) > limits.LABELS:
        raise DataError(f"{place} has {len(new):,} unknown labels. Check the label column.")
    if kind != "multi-label":
        return np.array([numbers[label] for label in answers], np.int64), new
    if len(answers) * (len(labels) + len(new)) > limits.TARGET_CELLS:
        raise DataError(
            f"{place} has {len(answers):,} rows of {len(labels) + len(new):,} labels, and the "
            f"limit on their product is {limits.TARGET_CELLS:,}. Leave out the rarest labels."
        )
    targets = np.zeros((len(answers), len(labels) + len(new)), bool)
    rows = np.arange(len(answers)).repeat([len(row) for row in answers])
    targets[rows, [numbers[label] for row in answers for label in row]] = True
    return targets, new


def loosely(label: Label) -> float | str:
    if isinstance(label, str):  # A model may have learned its labels with these marks on.
        label = label.removeprefix("__label__").removeprefix("[").removesuffix("]")
        label = label.strip("<>") if "://" in label else label
    number = as_number(label)
    if number is not None and abs(number) < 2**53:
        return number
    return str(label) if case_may_matter(key := folded(label)) else key
