"""A teacher's answers on raw text, as further rows for the tasks that it has."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from manyhead.arrays import Array
from manyhead.data.columns import inputs_of, no_inputs, remembered_columns
from manyhead.data.dataset import Dataset, Examples, Inputs, Taught
from manyhead.data.identity import identity
from manyhead.data.loading import reading_for
from manyhead.data.memory import as_inputs, wide_frame
from manyhead.data.reading import read_frame
from manyhead.data.targets import encode
from manyhead.data.task import Columns, TaskOptions
from manyhead.errors import DataError, SettingError, listed
from manyhead.model.head import Head
from manyhead.model.model import Model, heads_of, scores_of
from manyhead.progress import Report, log

_BLOCK = 2048


def taught(datasets: Sequence[Dataset], teacher: Model, raw: Any, report: Report) -> list[Dataset]:
    heads = _heads(datasets, teacher)
    shared = [dataset for dataset in datasets if dataset.name in heads]
    inputs = {name: _new(items, shared) for name, items in _raw_inputs(raw, shared).items()}
    if not any(inputs.values()):
        raise DataError("Every unlabelled row is blank or in the labelled data. Give other text.")
    found = []
    for dataset in datasets:
        if items := inputs.get(dataset.name):
            head, blocks = heads[dataset.name], []
            for first in range(0, len(items), _BLOCK):
                report(f"Labelling {len(items):,} rows for {dataset.name}", first / len(items))
                blocks += scores_of(teacher, items[first : first + _BLOCK], [head])
            dataset = replace(dataset, taught=_lesson(dataset, head, items, np.concatenate(blocks)))
            if not dataset.dev:
                log.warning(
                    f"Task {dataset.name!r} has no dev split. If the teacher was trained on its "
                    "rows, the reported score and the confidences are somewhat too high."
                )
        else:
            log.info(f"Task {dataset.name!r} learns nothing from the teacher.")
        found.append(dataset)
    return found


def _heads(datasets: Sequence[Dataset], teacher: Model) -> dict[str, Head]:
    """Tasks go by name, unless each side has only one."""
    theirs = heads_of(teacher)
    if len(datasets) == len(theirs) == 1:
        theirs = {datasets[0].name: next(iter(theirs.values()))}
    heads = {dataset.name: theirs[dataset.name] for dataset in datasets if dataset.name in theirs}
    if not heads:
        raise SettingError(
            f"The teacher has {listed(theirs)}, but none of {listed(d.name for d in datasets)}. "
            "Give the data the teacher's names, as NAME=PATH."
        )
    for dataset in (dataset for dataset in datasets if dataset.name in heads):
        head = heads[dataset.name]
        kinds = {kind.replace("ordinal", "single-label") for kind in (head.kind, dataset.kind)}
        same = len(head.labels) == len(dataset.labels) and not _places(dataset, head)[1]
        if len(kinds) > 1 or head.pair != dataset.pair or not same:
            raise SettingError(
                f"The teacher's {head.name!r} is {_described(head)}, and task {dataset.name!r} is "
                f"{_described(dataset)}. Train the teacher on the same task."
            )
    return heads


def _described(task: Head | Dataset) -> str:
    labels = f" with {listed(task.labels, 6)}" if task.labels else ""
    return f"{task.kind} on {'pairs' if task.pair else 'texts'}{labels}"


def _places(dataset: Dataset, head: Head) -> tuple[Array, list[Any]]:
    return encode(dataset.labels, "single-label", head.labels, head.name)


def _raw_inputs(raw: Any, datasets: Sequence[Dataset]) -> dict[str, Inputs]:
    """Return the inputs of each task that the raw data fits."""
    if isinstance(raw, str | os.PathLike):
        reading = reading_for(TaskOptions.parse({}), *(dataset.columns for dataset in datasets))
        reading = replace(reading, streaming=True, pairs=all(d.pair for d in datasets))
        frame = read_frame(Path(raw).expanduser(), reading)
    elif (wide := wide_frame(raw, "unlabelled")) is not None:
        frame = wide
    else:
        items = as_inputs(raw, "unlabelled")
        found = {d.name: items for d in datasets if items and d.pair != isinstance(items[0], str)}
        if not found:
            wanted = "pairs" if datasets[0].pair else "single texts"
            raise DataError(f"unlabelled holds no {wanted}, which {datasets[0].name!r} takes.")
        return found
    places = {d: remembered_columns(frame, d.columns, Columns()) for d in datasets}
    if not any(places.values()):
        missing = no_inputs(frame, datasets[0].name, datasets[0].columns)
        raise DataError(missing.rpartition(" Name the")[0] + " Name it as in the labelled data.")
    return {d.name: inputs_of(frame, at, d.pair) for d, at in places.items() if at}


def _new(items: Inputs, datasets: Sequence[Dataset]) -> Inputs:
    """Leave out blanks, repeats, and labelled rows, which must stay unseen while held out."""
    labelled = (rows.inputs for d in datasets for rows in (d.train, d.dev) if rows)
    known = {"", "\n", *(identity(item) for inputs in labelled for item in inputs)}
    distinct = {identity(item): item for item in items}
    return [item for key, item in distinct.items() if key not in known]


def _lesson(dataset: Dataset, head: Head, items: Inputs, scores: Array) -> Taught:
    decided = head.decide(scores)
    if dataset.kind == "regression":
        return Taught(Examples(items, decided), None)
    places = _places(dataset, head)[0]
    shares = head.probabilities(scores)[:, places].astype(np.float32)
    return Taught(
        Examples(items, decided[:, places] if decided.ndim > 1 else shares.argmax(1)), shares
    )
