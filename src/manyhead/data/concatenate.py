"""Several data sets as one task, as SNLI and MultiNLI make AllNLI."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, product

import numpy as np

from manyhead.arrays import Array
from manyhead.data.cells import as_number, folded
from manyhead.data.dataset import Dataset, Examples
from manyhead.data.targets import encode, label_list
from manyhead.errors import DataError, listed
from manyhead.io.column_names import LABELS, plain
from manyhead.progress import log
from manyhead.schema import Columns, Label

_ANSWERS = "yes", "no", "true", "false", "y", "n"


def matched(name: str, tables: Sequence[list[Dataset]]) -> list[list[Dataset]]:
    """Of the tasks in several tables of one name, keep those that are the same task in each."""
    if len(tables) == 1 or all(tasks[0].options.label for tasks in tables):
        return [*tables]
    sure = [tasks for tasks in tables if not tasks[0].inferred]
    # Where all are inferred, any column may be the one that is meant, so each table needs them all.
    for wanted in sure[:1] or [tables[0], max(tables, key=len)]:
        same = [[_like(task, tasks, name) for task in wanted] for tasks in tables]
    for kept, tasks in zip(same, tables, strict=True):
        others = [task for task in tasks if all(task.columns is not k.columns for k in kept)]
        unused = [column for task in others if task.inferred for column in task.columns.label]
        kept[:] = [replace(task, unused=(*task.unused, *unused)) for task in kept]
        kept += [task for task in others if not task.inferred]
    return same


def _like(task: Dataset, candidates: list[Dataset], name: str) -> Dataset:
    """Return the one that has the task's label column, or else shows that it has its labels."""
    columns = {*map(plain, task.columns.label)}
    same = [other for other in candidates if columns & {*map(plain, other.columns.label)}]
    same = same or [other for other in candidates if _has_labels_of(other, task)]
    if len(same) != 1:
        raise DataError(
            f"{candidates[0].source} has no column {listed(task.columns.label)}, which holds "
            f"labels for {name!r} in {task.source}. Give its label column that name, or name the "
            "one that all the files have with --label (label= in Python)."
        )
    return replace(same[0], name=task.name)


def _has_labels_of(other: Dataset, task: Dataset) -> bool:
    """A column such as `label` needs one label in common, and any other needs most."""
    if not other.inferred and other.name == task.name:
        new = encode(other.labels, "single-label", task.labels, other.source)[1]
        both_usual = all(
            plain(d.columns.label[0]) in LABELS for d in (task, other) if d.columns.label
        )
        return both_usual or bool(other.options.label) or len(new) < len(other.labels) or not new
    # Numbers, and answers such as yes and no, fit any question.
    words = [x for x in other.labels if as_number(x) is None and folded(x) not in _ANSWERS]
    new = encode(words, "single-label", task.labels, other.source)[1]
    return 2 * (len(words) - len(new)) > len(other.labels)


def joined(parts: Sequence[Dataset]) -> Dataset:
    """Join training rows, and the dev rows of those that have some. Options are the first's."""
    first = parts[0]
    place = f"Task {first.name!r}"
    for part in parts[1:]:
        if (forms := (_form(first), _form(part)))[0] != forms[1]:
            raise DataError(
                f"{place} cannot join {first.source}, which is {forms[0]}, with {part.source}, "
                f"which is {forms[1]}. Give them the same kind and options, or different names."
            )
    labels = first.labels
    if labels:
        for part in parts[1:]:
            if new := encode(part.labels, "single-label", labels, place)[1]:
                log.info(f"{place}: {part.source} adds the labels {listed(new)}.")
                labels = (*labels, *new)
    if first.kind == "ordinal":
        labels = label_list(labels, first.kind, first.options.order, place)

    groups = [
        (number, row) if part.groups is None else part.groups[row]
        for number, part in enumerate(parts)
        for row in range(len(part.train))
    ]
    devs = [_renumbered(part.dev, part, labels) for part in parts if part.dev]
    return replace(
        first,
        source=" and ".join(part.source for part in parts),
        labels=labels,
        columns=_columns(parts, place),
        train=Examples.joined([_renumbered(part.train, part, labels) for part in parts]),
        dev=Examples.joined(devs) if devs else None,
        groups=groups if any(part.groups for part in parts) else None,
        times=None if first.times is None else np.hstack([np.array(p.times) for p in parts]),
        lines=list(chain.from_iterable(part.lines for part in parts)),
        positions=_positions(parts),
        unlabelled=sum(part.unlabelled for part in parts),
        blank=sum(part.blank for part in parts),
        table_rows=sum(part.table_rows for part in parts),
        inferred=all(part.inferred for part in parts),
        doubt=next((part.doubt for part in parts if part.doubt), ""),
        classes=tuple(labels.index(first.labels[number]) for number in first.classes),
        parts=tuple(parts),
    )


def _columns(parts: Sequence[Dataset], place: str) -> Columns:
    """A feature that is a number in one part must be so in all, or else blank."""
    columns = next((part for part in parts if len(part.train)), parts[0]).columns
    numbers = [n for n in columns.features if any(n in part.columns.numbers for part in parts)]
    for part, name in product(parts, numbers):
        if name in {*part.columns.features} - {*part.columns.numbers} and any(
            text.features[name] != "" for text in part.train.inputs
        ):
            raise DataError(
                f"{place}: {name!r} holds categories in {part.source}, and numbers elsewhere. "
                "Write it alike in all."
            )
    return columns.model_copy(update={"numbers": tuple(numbers)})


def _positions(parts: Sequence[Dataset]) -> Array:
    """Count on through the parts' tables, where rows that are not trained on count too."""
    positions, before = [np.zeros(0, np.int64)], 0
    for part in parts:
        if part.positions is not None:  # Names alone have no table.
            positions.append(part.positions + before)
            before += part.table_rows
    return np.concatenate(positions)


def _form(dataset: Dataset) -> str:
    form = f"{dataset.kind} on {'pairs' if dataset.pair else 'single texts'}"
    form += " with topics" * (dataset.train.topics is not None)
    return form + " with times" * (dataset.times is not None)


def _renumbered(examples: Examples, part: Dataset, labels: Sequence[Label]) -> Examples:
    if not labels:
        return examples
    numbers, _ = encode(part.labels, "single-label", labels, part.source)
    targets: Array
    if part.kind == "multi-label":
        targets = np.zeros((len(examples), len(labels)), bool)
        targets[:, numbers] = examples.targets
    else:
        targets = numbers[examples.targets]
    return replace(examples, targets=targets)
