"""`manyhead audit`: an audit's findings, each with its place and text."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from manyhead.batch.whole_file import write_table
from manyhead.data.dataset import Dataset
from manyhead.data.source_table import train_frame
from manyhead.data.sources import Source
from manyhead.io.table import ABSENT, Frame, RowStream
from manyhead.io.writers.columns import Column, distinct_names, json_values
from manyhead.io.writers.destination import Target
from manyhead.labelling.audit import Audited, by_score, tables_of
from manyhead.progress import log

_FIRST = "task", "row", "file", "line", "text", "text_a", "text_b", "label", "suggested", "score"


def findings(task: Audited) -> dict[str, Any]:
    dataset = task.dataset

    def labelled(row: int) -> dict[str, Any]:
        (label,) = task.evaluated.head.named(dataset.train.targets[[row]])
        return {**_located(dataset, row), "label": label}

    return {
        "rows": len(dataset.train),
        "suspects": [record | _located(dataset, row) for row, record in task.suspects()],
        "confused": task.confused(),
        "conflicts": [
            {"similarity": similarity, "rows": [labelled(other), labelled(row)]}
            for row, other, similarity in task.conflicts()
        ],
        "leaks": [
            {"split": split, "row": row, **_texts(dataset, inputs[row]), "similarity": similarity}
            | {"train": labelled(other)}
            for split, inputs, repeats in task.leaks()
            for row, other, similarity in repeats
        ],
    }


def write_suspects(tasks: list[Audited], target: Target) -> None:
    """The input's other columns come last, with a number after any name that is taken."""
    cells = {task.dataset: _OtherCells(task.dataset) for task in tasks}
    suspects = by_score(tasks)
    records = [record | _located(dataset, row) for dataset, row, record in suspects]
    others = [cells[dataset].of(row) for dataset, row, _ in suspects]
    pairs = {task.dataset.pair for task in tasks}
    names = [name for name in _FIRST if not name.startswith("text") or (name != "text") in pairs]
    columns = [Column(name, [record.get(name) for record in records]) for name in names]
    columns[-1] = columns[-1]._replace(rounded=True, example=0.0)
    for name in dict.fromkeys(name for row in others for name in row):
        columns.append(Column(name, json_values([row.get(name, ABSENT) for row in others])))
    columns = [c._replace(name=n) for c, n in zip(columns, distinct_names(columns), strict=True)]
    write_table(target, RowStream("The audit", [], "csv", iter(())), columns)
    if target.path:
        log.info(f"Wrote {len(records):,} suspect rows to {target.path}")


def _located(dataset: Dataset, row: int) -> dict[str, Any]:
    file, _, line = np.asarray(dataset.train.places)[row]
    return {"file": file, "line": line, **_texts(dataset, dataset.train.inputs[row])}


def _texts(dataset: Dataset, item: Any) -> dict[str, str]:
    return {"text_a": item[0], "text_b": item[1]} if dataset.pair else {"text": item}


class _OtherCells:
    """The cells of a task's rows that are neither its input nor its label."""

    def __init__(self, dataset: Dataset) -> None:
        self._tables = [(table, _read_again(table)) for table in tables_of(dataset)]

    def of(self, row: int) -> dict[str, Any]:
        for table, frame in self._tables:
            if frame and 0 <= row < len(table.train):
                used = {*table.columns.text, *(table.columns.pair or ()), *table.columns.label}
                position = np.asarray(table.positions)[row]
                named = zip(map(str, frame.header), frame.columns, strict=True)
                return {name: column[position] for name, column in named if name not in used}
            row -= len(table.train)
        return {}


def _read_again(table: Dataset) -> Frame | None:
    """Training keeps no other columns. A pipe cannot be read twice, and warnings were given."""
    if not (isinstance(path := table.origin, Path) and (path.is_file() or path.is_dir())):
        return None
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        return train_frame(Source(table.name, False, path, None, {}), table.options)
    finally:
        log.setLevel(level)
