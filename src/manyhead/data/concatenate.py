"""Several data sets as one task, as SNLI and MultiNLI make AllNLI."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from manyhead.arrays import Array
from manyhead.data.dataset import Dataset, Examples
from manyhead.data.targets import encode, label_list
from manyhead.data.task import Label
from manyhead.errors import DataError, listed
from manyhead.progress import log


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
                log.warning(f"{place}: {part.source} adds the labels {listed(new)}.")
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
        columns=next((part for part in parts if len(part.train)), first).columns,
        train=Examples.joined([_renumbered(part.train, part, labels) for part in parts]),
        dev=Examples.joined(devs) if devs else None,
        groups=groups if any(part.groups for part in parts) else None,
        times=None if first.times is None else np.hstack([np.array(p.times) for p in parts]),
        lines=list(chain.from_iterable(part.lines for part in parts)),
        positions=_positions(parts),
        unlabelled=sum(part.unlabelled for part in parts),
        classes=tuple(labels.index(first.labels[number]) for number in first.classes),
        parts=tuple(parts),
    )


def _positions(parts: Sequence[Dataset]) -> Array:
    """Count on through the parts' tables, where rows without a label count too."""
    found, before = [np.zeros(0, np.int64)], 0
    for part in parts:
        if part.positions is not None:  # Names alone have no table.
            found.append(part.positions + before)
            before += len(np.unique(part.positions)) + part.unlabelled
    return np.concatenate(found)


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
