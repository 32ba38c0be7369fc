"""A task's `labels`: names that it learns from, each with a description that may be empty."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from manyhead.data.cells import key_of
from manyhead.data.dataset import Dataset, Examples
from manyhead.data.metric_inputs import chosen_classes
from manyhead.data.targets import encode, label_list
from manyhead.data.task_options import TaskOptions
from manyhead.data.taxonomy import classes_of
from manyhead.errors import DataError, SettingError, listed, unknown
from manyhead.inputs import Inputs
from manyhead.schema import METRICS, Columns, Kind, Label

_JOINTS = re.compile(r"[_/:.-]+|(?<=[a-z])(?=[A-Z])")
_MEANINGFUL = re.compile(r"[a-zA-Z]{3}|[^\x00-\x7f]")  # Unlike "a", "B2" or "7".


def name_texts(dataset: Dataset) -> list[str]:
    """Spell out each label, with its description. Return none if no label says anything."""
    return [" ".join(parts) for parts in _spelled_out(dataset)]


def wordings(dataset: Dataset) -> list[list[str]]:
    """As `name_texts`, with the name and each part of the description, up to a semicolon, apart."""
    split = (";".join(parts).split(";") for parts in _spelled_out(dataset))
    return [[text.strip() for text in texts if text.strip()] or [""] for texts in split]


def _spelled_out(dataset: Dataset) -> list[list[str]]:
    given = dataset.options.labels
    about = {key_of(name): text for name, text in given.items()} if isinstance(given, dict) else {}
    texts, meaningful = [], False
    for label in dataset.labels:
        name = _JOINTS.sub(" ", str(label)).strip() or str(label)
        speaks = isinstance(label, str) and bool(_MEANINGFUL.search(name))
        description = about.get(key_of(label), "")
        texts.append([name] * (speaks or not description) + [description] * bool(description))
        meaningful |= speaks or bool(description)
    return texts if meaningful else []


def with_names(answers: list[Any], kind: Kind, names: Sequence[Label], place: str) -> list[Any]:
    """Return the rows' answers, followed by one for each named label that no row has."""
    if not names:
        return answers
    targets, _ = encode(answers, kind, names, place)
    used = set(np.nonzero(targets)[1] if kind == "multi-label" else targets)
    unused = [name for number, name in enumerate(names) if number not in used]
    return [*answers, *([tuple(unused)] if kind == "multi-label" else unused)]


def of_names(name: str, options: TaskOptions) -> Dataset:
    """Return a task that has no rows."""
    place = f"Task {name!r}"
    if not isinstance(options.labels, dict):
        raise DataError(f"{place} has no data. Give it rows, or its labels' names as labels.")
    kind = options.kind or ("ordinal" if options.order else "single-label")
    if options.metric not in (None, *METRICS[kind]):
        raise SettingError(f"{place}: {unknown('metric', options.metric, METRICS[kind])}")
    names = classes_of(options)
    form: Kind = "ordinal" if kind == "ordinal" else "single-label"
    labels = label_list(names, form, options.order or names, place)
    columns = Columns(
        text=(*options.text,) or ("text",), pair=options.pair, label=(*options.label,) or (name,)
    )
    targets = np.zeros((0, len(labels)), bool) if kind == "multi-label" else np.zeros(0, int)
    empty = Examples(Inputs.of([], bool(options.pair)), targets, places=np.zeros((0, 3), object))
    fields: dict[str, Any] = {"table": name, "classes": chosen_classes(options, labels, place)}
    return Dataset(name, "its labels' names", kind, labels, columns, options, empty, **fields)


def checked(dataset: Dataset) -> Dataset:
    """Refuse `labels` where nothing could be learned from them, and options that do not fit."""
    place, options = f"Task {dataset.name!r}", dataset.options
    if (options.parents or options.catch_all is not None) and dataset.kind != "single-label":
        raise SettingError(f"{place} is {dataset.kind}, so it has no parents or catch_all.")
    known = {*map(key_of, (*dataset.labels, *options.parents.values()))}
    if strange := [label for label in options.parents if key_of(label) not in known]:
        raise SettingError(f"{place}, in parents: {unknown('label', strange[0], sorted(known))}")
    if options.per_label and not (options.min_precision and dataset.kind != "multi-label"):
        raise SettingError(
            f"{place}: per_label is for a task with one label a row, and a min_precision. Give "
            "that, or leave per_label out."
        )
    if options.labels is None:
        return dataset
    if dataset.pair or dataset.kind == "regression":
        raise SettingError(f"{place}: labels are for classes of single texts. Leave them out.")
    if dataset.kind == "multi-label" and not len(dataset.train):
        raise SettingError(f"{place}: names cannot show how many labels apply. Add some rows.")
    if not name_texts(dataset):
        raise SettingError(
            f"{place}: names such as {listed(dataset.labels, 3)} say nothing. Describe each, as "
            "in labels={name: description}."
        )
    return dataset
